"""Input past a stated limit is refused before the work starts."""

import numpy as np
import pytest
import torch

import evalkit
from evalkit import limits
from tests.scenes import BOXES, POSES, ROWS, A, Found, Target, scene, without

HIT = without(scene([Target(A), Found(A)]), "n_classes")


def zeros(*shape):
    """Make a tensor that takes no room, in memory or in a file."""
    return torch.zeros(1).expand(shape)


TOO_MANY_POSES = limits.MAX_POSE_PAIRS_PER_IMAGE // 1000 + 1
CASES = {
    "classes": (HIT | {ROWS: zeros(1, 1, 6 + limits.MAX_CLASSES)}, {}),
    "keypoints": (HIT | {POSES: zeros(1, 4 + 3 * limits.MAX_KEYPOINTS)}, {}),
    "candidates": (HIT | {ROWS: zeros(1, 10**10, 6)}, {}),
    "targets": (HIT | {BOXES: zeros(limits.MAX_TARGETS_PER_IMAGE + 1, 6)}, {}),
    "images in one batch": (HIT | {ROWS: zeros(10**10, 1, 6)}, {}),
    "curve points": (HIT | {ROWS: zeros(1, 1, 1005)}, {"num_thresholds": 50_000}),
    "pairs of a pose and a target": (
        without(HIT, ROWS) | {"keypoints": [zeros(TOO_MANY_POSES, 1, 3)], BOXES: zeros(1000, 6), POSES: zeros(1000, 4)},
        {},
    ),
}


@pytest.mark.parametrize("what", CASES)
def test_too_many(what, through):
    dump, options = CASES[what]
    with pytest.raises(evalkit.EvalkitError, match=rf"{what} are more than the limit|limit of [\d,]+ {what}"):
        through("pt", dump, **options)


@pytest.mark.parametrize(
    ("option", "value"),
    [
        ("num_thresholds", limits.MAX_GRID_POINTS + 1),
        ("max_detections", limits.MAX_DETECTIONS + 1),
        ("n_classes", limits.MAX_CLASSES + 1),
        ("image_size", (1, limits.MAX_IMAGE_SIDE + 1)),
    ],
)
def test_an_option_past_its_limit(option, value, through):
    with pytest.raises(evalkit.SettingsError, match=f"{option}.*<="):
        through("pt", HIT, **{option: value})


def test_far_more_than_real_use_is_accepted(through):
    dump = scene([Target(A, 20_000), Found(A, label=20_000)], n_classes=20_001)
    dump[ROWS] = np.pad(dump[ROWS], ((0, 0), (0, 9), (0, 0)))
    assert through("pt", dump, num_thresholds=2).pr_curve.max_f1 == 1
