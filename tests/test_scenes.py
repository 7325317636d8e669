"""Scenes that break evaluators, each with its answer worked out by hand, through every route that can express it."""

import math
from typing import NamedTuple

import numpy as np
import pytest

from tests import routes
from tests.routes import AS_IS, FINISHED, QUERIES, all_but
from tests.scenes import ROWS, A, B, C, Found, Target, scene, without


class Case(NamedTuple):
    dump: dict
    expected: dict
    routes: tuple = routes.ALL
    options: dict = {}  # noqa: RUF012
    warning: str = ""


def figure(summary, name):
    """Read a figure such as `oks`, `recall` (at 0.5), `precision@51` (a grid point) or `1:max_f1` (of a class)."""
    if summary.oks and hasattr(summary.oks, name):
        return getattr(summary.oks, name)
    label, _, name = name.rpartition(":")
    name, _, point = name.partition("@")
    value = getattr(summary.pr_curve.classes[label] if label else summary.pr_curve, name)
    return value[int(point or 50)] if isinstance(value, list) else value


def tiles(count, side):
    across = 100 // side
    return [np.array([0, 0, side - 1, side - 1]) + side * np.tile(divmod(at, across), 2) for at in range(count)]


def centre(box):
    return [((box[0] + box[2]) / 2, (box[1] + box[3]) / 2, 1)]


HIT = [Target(A), Found(A)]
FULL = (0, 0, 100, 100)
PACKED = scene([item for box in tiles(400, 5) for item in (Target(box), Found(box))])
WITH_NMS, EXACT_SCORES, WITH_POSES = all_but(*FINISHED), all_but(*QUERIES), all_but(*QUERIES)
FOUR = np.array([(20, 20, 2), (40, 20, 2), (20, 60, 2), (60, 60, 2)])
TEN_PEOPLE = [Target(box, pose=centre(box)) for box in tiles(10, 25)]
STRAY = Found(B, pose=centre(B))
PERSON = [Target(A, pose=centre(A)), Found(A, pose=centre(A))]
PERSON_WITH_GAP = scene([PERSON[0]], PERSON, keypoints=[np.empty((0, 1, 3)), np.array([centre(A)])])

CASES = {
    "a detection on a background image is false": Case(scene(HIT, [Found(B)]), {"precision": 0.5, "recall": 1}),
    "so it is when the background image comes first": Case(scene([Found(B)], HIT), {"precision": 0.5, "recall": 1}),
    "an image without candidates keeps its targets": Case(scene(HIT, [Target(A)]), {"recall": 0.5}),
    "a class without targets has false positives and no recall": Case(
        scene([*HIT, Found(B, label=1)], n_classes=2),
        {"precision": 0.5, "1:recall": None, "1:max_f1": None, "1:false_positives": 1, "macro_f1": 1},
    ),
    "a detection falls back to the next free target": Case(
        scene(
            [Target(FULL), Target((40, 0, 140, 100)), Found(FULL), Found((15, 0, 115, 100), 0.8)],
            size=(100, 200),
        ),
        {"true_positives": 2},
        options={"nms_iou_threshold": 0.8},
    ),
    "tied scores leave the curve together": Case(
        scene([*HIT, Found(B, 0.5), Found(C, 0.5)]), {"precision@50": 1 / 3, "precision@51": 1}, EXACT_SCORES
    ),
    "a score counts at its own grid point and not at the next": Case(
        scene(*([Target(A), Found(A, step / 100)] for step in range(1, 101))),
        {f"true_positives@{step}": 101 - step for step in range(1, 101)},
        EXACT_SCORES,
    ),
    "a full cap costs recall and warns": Case(PACKED, {"recall": 0.75}, warning="--max-detections"),
    "a higher cap gives it back": Case(PACKED, {"recall": 1}, options={"max_detections": 400}),
    "each class has its own best threshold": Case(
        scene([*HIT, Found(C, 0.6), Target(B, 1), Found(B, 0.4, 1), Found((10, 60, 30, 80), 0.2, 1)], n_classes=2),
        {"max_f1": 0.8, "0:max_f1": 1, "1:max_f1": 1},
    ),
    "a detection on a crowd region counts neither way": Case(
        scene([*HIT, Target((50, 50, 100, 100), crowd=True), Found(B)]),
        {"precision": 1, "recall": 1, "target_count": 1},
    ),
    "a crowd region shields only its own class": Case(
        scene([*HIT, Target((50, 50, 100, 100), crowd=True), Found(B, label=1)], n_classes=2), {"precision": 0.5}
    ),
    "targets stay with their own batch": Case(
        scene(HIT, [], [Target(B), Found(B)]), {"precision": 1, "recall": 1, "target_count": 2}
    ),
    "areas that overflow half precision still suppress": Case(
        (big := scene([Found((0, 0, 400, 400)), Found((4, 4, 400, 400), 0.8)], size=(640, 640)))
        | {ROWS: big[ROWS].astype(np.float16)},
        {"false_positives": 1},
        WITH_NMS,
        warning="no targets",
    ),
    "negative coordinates do not let classes suppress each other": Case(
        scene([*HIT, Found((-50, -50, 50, 50), 0.8), Found((-90, -90, 10, 10), 0.8, 1)], n_classes=2),
        {"0:false_positives": 1, "1:false_positives": 1},
    ),
    "of equal scores the earlier row wins": Case(
        scene([Target(A), Found((14, 10, 34, 30), 0.5), Found((18, 10, 38, 30), 0.5)]),
        {"true_positives": 1, "false_positives": 0},
        WITH_NMS,
    ),
    "boxes without area match nothing": Case(
        scene(HIT, HIT, [Target(A), Found((20, 20, 20, 20))], [Target((20, 20, 20, 20)), Found((20, 20, 20, 20))]),
        {"true_positives": 2, "false_positives": 2, "max_f1": 0.5},
    ),
    "a normalised target may poke over the edge": Case(
        scene([Target((-3, 80, 30, 104)), Found((-3, 80, 30, 104))]), {"max_f1": 1}
    ),
    "logits go through a sigmoid even where they look like scores": Case(
        scene([Target(A), Found(A, 0.3)], [Target(A), Found(A, 0.3)], [Target(A), Found(A, 2.0)]),
        {"true_positives@57": 3, "true_positives@58": 1, "true_positives@88": 1, "true_positives@89": 0},
        (*AS_IS, "npy", "coco targets", "ultralytics", "end-to-end", "dicts"),
        {"logits": True},
    ),
    "only oks_per_target sees missed people": Case(
        scene([*TEN_PEOPLE, Found(TEN_PEOPLE[0].box, pose=TEN_PEOPLE[0].pose)]),
        {"oks": 1, "oks_per_target": 0.1, "n_paired": 1, "n_missed": 9},
        WITH_POSES,
    ),
    "a pose below the floor does not rescue the score": Case(
        scene([PERSON[0], STRAY, Found(A, 0.01, pose=centre(A))]),
        {"oks": 0, "n_paired": 0, "n_missed": 1, "n_extra": 1},
        WITH_POSES,
    ),
    "the floor of OKS is inclusive": Case(scene([PERSON[0], Found(A, 0.25, pose=centre(A))]), {"oks": 1}, WITH_POSES),
    "poses in images without targets do not lower oks": Case(
        scene([STRAY], PERSON, [STRAY]), {"oks": 1, "n_extra": 2}, WITH_POSES
    ),
    "the default sigma is used and reported": Case(
        scene([Target(FULL, pose=FOUR), Found(FULL, pose=np.add(FOUR, (6, 8, -1)))]),
        {"oks": math.exp(-100 / (2 * 5300 * 0.08**2))},
        WITH_POSES,
        warning="default sigma of 0.04",
    ),
    **{
        f"a keypoint of visibility {hidden} does not count": Case(
            scene([Target(A, pose=[(10, 10, 2), (20, 20, 1), (30, 30, hidden)]), Found(A, pose=[(10, 10, 1)] * 3)]),
            {"oks": 0.5},
            WITH_POSES,
        )
        for hidden in (0, -1)
    },
    "finished poses are used in preference to candidates": Case(
        scene([PERSON[0], STRAY], keypoints=[np.array([centre(A)])]), {"oks": 1, "source": "poses"}, AS_IS
    ),
    "an image with targets and no pose scores 0": Case(
        without(PERSON_WITH_GAP, ROWS), {"oks": 0.5}, tuple(route for route in AS_IS if route != "npz")
    ),
}


@pytest.mark.parametrize(("name", "route"), [(name, route) for name, case in CASES.items() for route in case.routes])
def test_scene(name, route, through):
    case = CASES[name]
    summary = through(route, case.dump, **case.options)
    assert {name: figure(summary, name) for name in case.expected} == pytest.approx(case.expected, abs=1e-5)
    warnings = [text for text in summary.warnings if case.warning or "default sigma" not in text]
    assert any(case.warning in text for text in warnings) if case.warning else warnings == []
