import numpy as np
import pytest

from tests import routes
from tests.scenes import BOXES, POSES, ROWS, A, B, Target, edited, images_of, random_scene, scene

RUN = random_scene(0, n_keypoints=2)
CROWD = "target_iscrowd"
LABELLED = int(np.argmax(RUN[POSES][:, 3] > 0))
EMPTY_IMAGE = {ROWS: np.concatenate([RUN[ROWS], RUN[ROWS][:1]])}


@pytest.fixture
def digest(through):
    return lambda dump, route="pt": through(route, dump).dump.targets_digest


def test_images_targets_and_crowd_regions_are_counted(through):
    facts = through("pt", scene([Target(A), Target(B, crowd=True)], [], [Target(A)])).dump
    assert (facts.files, facts.n_images, facts.n_targets, facts.n_crowd_regions) == (["run.pt"], 3, 2, 1)


@pytest.mark.parametrize("route", [route for route in routes.FILES if route not in routes.QUERIES])
def test_the_digest_does_not_depend_on_the_format(route, digest):
    assert digest(RUN, route) == digest(RUN)


@pytest.mark.parametrize(
    "same",
    [
        images_of(RUN, [3, 7, 0, 2, 6, 1, 5, 4]),
        RUN | {key: RUN[key][::-1].copy() for key in (BOXES, POSES, CROWD)},
        RUN | {ROWS: RUN[ROWS][:, :2]},
        RUN | {"image_ids": list("abcdefgh")},
    ],
    ids=["order of images", "order of targets", "candidates", "ids"],
)
def test_the_digest_ignores(same, digest):
    assert digest(same) == digest(RUN)


@pytest.mark.parametrize(
    "other",
    [
        RUN | EMPTY_IMAGE,
        images_of(RUN, [*range(8), 0]),
        edited(RUN, BOXES, (0, 1), (RUN[BOXES][0, 1] + 1) % 3),
        edited(RUN, BOXES, (0, 2), RUN[BOXES][0, 2] + 0.001),
        edited(RUN, CROWD, 0, ~RUN[CROWD][0]),
        edited(RUN, POSES, (LABELLED, 1), RUN[POSES][LABELLED, 1] + 0.001),
        edited(RUN, POSES, (LABELLED, 3), 0),
        edited(edited(RUN, BOXES, (0, 0), 1), POSES, (0, 0), 1),
    ],
    ids=["background image", "repeated image", "class", "box", "crowd", "keypoint", "visibility", "owner"],
)
def test_the_digest_sees(other, digest):
    assert digest(other) != digest(RUN)
