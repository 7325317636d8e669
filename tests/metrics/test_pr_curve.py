import numpy as np
import pytest
import torch

from tests import oracles, routes
from tests.scenes import ROWS, A, B, C, Found, Target, random_scene, scene

D = (10, 60, 30, 80)
SETTINGS = [
    {},
    {"nms_iou_threshold": 0.0},
    {"nms_iou_threshold": 0.6, "matching_iou_threshold": 0.75},
    {"nms_iou_threshold": 1.0, "matching_iou_threshold": 1.0},
    {"matching_iou_threshold": 0.0},
    {"nms_conf_threshold": 0.35},
    {"max_detections": 3},
    {"multi_label": True},
    {"multi_label": True, "agnostic_nms": True},
    {"multi_label": True, "classes": [1], "max_detections": 4},
    {"agnostic_nms": True},
    {"agnostic_nms": True, "classes": [0, 2]},
    {"no_nms": True},
    {"no_nms": True, "multi_label": True, "max_detections": 9},
]


def assert_counts_as_the_oracle(curve, dump, grid=oracles.GRID, **settings):
    counted, wanted = oracles.outcomes(dump, **settings)
    assert (curve.true_positives, curve.false_positives) == oracles.counts(counted, grid)
    assert curve.target_count == len(wanted)
    for part in curve.classes.values():
        assert (part.true_positives, part.false_positives) == oracles.counts(counted, grid, part.class_id)
        assert part.target_count == wanted.count(part.class_id)


@pytest.mark.parametrize("settings", SETTINGS, ids=str)
@pytest.mark.parametrize("route", ["api", "compact parquet", "ultralytics", "yolov5", "coco targets"])
def test_counts_equal_the_oracle(route, settings, through):
    for seed in range(3):
        dump = random_scene([seed, SETTINGS.index(settings), len(route)])
        assert_counts_as_the_oracle(through(route, dump, **settings).pr_curve, dump, **settings)


@pytest.mark.parametrize("route", ["end-to-end", "dicts", "coco results"])
def test_finished_detections_are_not_suppressed(route, through):
    dump = random_scene(1, n_images=20)
    assert_counts_as_the_oracle(through(route, dump).pr_curve, dump, no_nms=True)


@pytest.mark.parametrize("settings", [{}, {"max_detections": 2000}, {"multi_label": True, "nms_iou_threshold": 0.1}])
def test_hundreds_of_kept_boxes_in_a_class(settings, through):
    dump = random_scene(2, n_images=3, n_classes=2, most_targets=120, most_strays=900)
    assert_counts_as_the_oracle(through("api", dump, **settings).pr_curve, dump, **settings)


@pytest.mark.parametrize("n_classes", [1, 7, 33, 300])
@pytest.mark.parametrize("route", ["api", "ultralytics"])
def test_any_number_of_classes(route, n_classes, through):
    dump = random_scene(n_classes, n_classes=n_classes)
    assert_counts_as_the_oracle(through(route, dump, num_thresholds=3).pr_curve, dump, [0, 0.5, 1])


@pytest.mark.parametrize("route", ["api", "yolov5"])
@pytest.mark.parametrize("settings", [{}, {"multi_label": True, "nms_conf_threshold": 0.2}])
def test_column_4_multiplies_the_class_scores(route, settings, through):
    dump = random_scene(3, n_images=20)
    dump[ROWS][..., 4] = np.random.default_rng(0).choice([0, 0.004, 0.3, 0.5, 1], dump[ROWS].shape[:2])
    assert_counts_as_the_oracle(through(route, dump, **settings).pr_curve, dump, **settings)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64])
@pytest.mark.parametrize("layout", ["luxonis", "yolov5", "ultralytics"])
@pytest.mark.parametrize("logits", [False, True])
@pytest.mark.parametrize("floor", [0, 0.3])
def test_every_float_type_counts_as_its_float32_values(dtype, layout, logits, floor, through):
    dump = random_scene(4)
    stored = torch.tensor((dump if layout == "luxonis" else routes.writers.in_layout(dump, layout))[ROWS])
    rows = stored.transpose(1, 2) if layout == "ultralytics" else stored
    first = 5 if layout == "luxonis" else 4  # the objectness of yolov5 is a logit too
    if logits:
        rows[..., first:] = torch.logit(rows[..., first:])
    exact = rows.to(dtype).double()
    if layout != "luxonis":
        exact[..., :4] = torch.cat([exact[..., :2] - exact[..., 2:4] / 2, exact[..., :2] + exact[..., 2:4] / 2], 2)
    if logits:
        exact[..., first:] = exact[..., first:].sigmoid()
    exact = np.insert(exact.numpy(), 4, 1, axis=2) if layout == "ultralytics" else exact.numpy()
    settings = {"nms_conf_threshold": floor, "multi_label": floor > 0}
    curve = through("api", dump | {ROWS: stored.to(dtype)}, layout=layout, logits=logits, **settings).pr_curve
    assert_counts_as_the_oracle(curve, dump | {ROWS: np.float32(exact)}, **settings)


def test_the_start_of_the_grid_does_not_change_the_counts(through):
    dump, grid = random_scene(5), [0.15, 0.153, 0.6]
    assert_counts_as_the_oracle(through("api", dump, confidence_thresholds=grid).pr_curve, dump, grid)


def test_overlap_must_exceed_the_nms_threshold_but_only_reach_the_matching_one(through):
    half = (10, 10, 30, 20)
    dump = scene([Found(A), Found(half, 0.8)], [Target(A), Found(half)], size=(128, 128))
    curve = through("api", dump, nms_iou_threshold=0.5).pr_curve
    assert (curve.true_positives[0], curve.false_positives[0]) == (1, 2)


def test_of_equal_overlaps_the_first_target_is_taken(through):
    left, middle, right = (8, 8, 40, 40), (16, 8, 48, 40), (24, 8, 56, 40)
    for first, second, n_found in ((left, right, 2), (right, left, 1)):
        dump = scene([Target(first), Target(second), Found(middle), Found(right, 0.8)], size=(128, 128))
        assert through("api", dump, no_nms=True).pr_curve.true_positives[0] == n_found


def test_a_cap_that_cuts_only_below_the_best_confidence_is_not_warned_of(through):
    dump = scene([Target(A), Found(A), Found(B, 0.2), Found(C, 0.1)])
    assert through("api", dump, max_detections=2).warnings == []


# Class 0: true at 0.9 and false at 0.6. Class 1: true at 0.4, false at 0.2 and one target missed.
TWO_CLASSES = scene(
    [Target(A), Found(A), Found(C, 0.6), Target(B, 1), Found(B, 0.4, 1), Found(D, 0.2, 1)], [Target(A, 1)], n_classes=2
)


def test_the_recommended_confidence_is_the_middle_of_the_plateau_rounded_up(through):
    curve = through("pt", TWO_CLASSES).pr_curve
    figures = [(c.max_f1, c.confidence_at_max_f1, c.plateau, c.recommended_confidence) for c in curve.classes.values()]
    assert figures == [(1, 0.61, (0.61, 0.9), 0.76), (2 / 3, 0.21, (0.21, 0.4), 0.31)]
    assert (curve.max_f1, curve.plateau, curve.recommended_confidence) == (2 / 3, (0.21, 0.4), 0.31)
    assert (curve.at_recommended.precision, curve.at_recommended.false_negatives) == (2 / 3, 1)


def test_the_first_of_two_plateaus_is_chosen(through):
    dump = scene([Target(A), Target(B), Found(A), Found(C, 0.6), Found(D, 0.6), Found(B, 0.3)])
    curve = through("api", dump).pr_curve
    assert (curve.f1[30], curve.f1[90], curve.plateau) == (2 / 3, 2 / 3, (0, 0.3))


def test_macro_f1_is_the_mean_over_classes(through):
    curve = through("pt", TWO_CLASSES).pr_curve
    assert (curve.macro_f1, curve.max_macro_f1) == pytest.approx((2 / 3, 2 / 3))
    assert curve.confidence_at_max_macro_f1 == 0.21


@pytest.mark.parametrize("grid", [{}, {"confidence_thresholds": [0.7, 0.8]}])
@pytest.mark.parametrize(("confidence", "counts"), [(0.4, (2, 1, 1)), (0.4001, (1, 1, 2)), (0.1234, (2, 2, 1))])
def test_a_deployed_confidence_is_counted_exactly_even_off_the_grid(grid, confidence, counts, through):
    point = through("pt", TWO_CLASSES, confidence=confidence, **grid).pr_curve.at_confidence
    assert (point.confidence, point.true_positives, point.false_positives, point.false_negatives) == (
        confidence,
        *counts,
    )


@pytest.mark.parametrize(
    ("goal", "value", "confidence"),
    [
        ("precision", 0.6, 0.21),
        ("precision", 1, 0.61),
        ("recall", 0.3, 0.9),
        ("recall", 0.5, 0.4),
        ("recall", 0.7, None),
    ],
)
def test_the_threshold_that_meets_a_goal(goal, value, confidence, through):
    summary = through("pt", TWO_CLASSES, **{f"target_{goal}": value})
    assert getattr(getattr(summary.pr_curve, f"at_target_{goal}"), "confidence", None) == confidence
    assert len(summary.warnings) == (confidence is None)


def test_a_precision_that_rests_on_no_detection_meets_no_goal(through):
    summary = through("pt", scene([Target(A), Found(A, 0.5), Found(B)]), target_precision=0.9)
    assert summary.pr_curve.at_target_precision is None
    assert "precision of 0.9" in summary.warnings[0]
