"""The sweep against the curves at each of its settings, and its gains against hand-worked cases."""

import numpy as np
import pytest

import evalkit
from tests import routes
from tests.scenes import A, B, C, Found, Target, images_of, random_scene, scene
from tests.writers import save_npz

# Both pairs of boxes have an IoU of 0.6. One is two objects, which NMS at 0.5 merges; the other is one, seen twice.
LEFT, RIGHT = (0, 0, 40, 40), (10, 0, 50, 40)
CHOICES = {"nms_iou_thresholds": [0.5, 0.7], "matching_iou_threshold": 0.7}


def neighbours(score=0.9):
    return [Target(LEFT), Target(RIGHT), Found(LEFT, score), Found(RIGHT, score)]


def duplicate(score=0.9):
    return [Target(LEFT), Found(LEFT, score), Found(RIGHT, score)]


@pytest.fixture
def swept(tmp_path):
    return lambda dump, **options: evalkit.sweep(save_npz(dump, tmp_path / "run.npz"), **options)


@pytest.fixture
def on_two_halves(swept):
    """Give two images that are dealt to different halves: the best score takes part in the deal."""

    def find(first, second):
        dumps = (scene(first(), second(0.9 + step / 1e4)) for step in range(1, 64))
        return next(dump for dump in dumps if swept(dump).sweep.held_out_gain is not None)

    return find


@pytest.mark.parametrize(
    ("seed", "options"),
    [(0, {}), (1, {"multi_label": True}), (2, {"classes": [0, 2], "min_confidence": 0.1, "num_thresholds": 19})],
)
def test_each_point_equals_the_curve_at_its_settings(seed, options, tmp_path):
    path = save_npz(random_scene(seed), tmp_path / "run.npz")
    choices = {"nms_iou_thresholds": [0.6, 0.3, 1], "detection_caps": [300, 1, 4], "try_agnostic": True}
    sweep = evalkit.sweep(path, **choices, **options).sweep
    assert len({tuple(point.f1) for point in sweep.points}) > 6
    assert len(sweep.points) == 18
    for point in sweep.points:
        at = {name: getattr(point, name) for name in ("nms_iou_threshold", "max_detections", "agnostic_nms")}
        curve = evalkit.evaluate(path, **at, **options).pr_curve
        for name in ("f1", "max_f1", "confidence_at_max_f1", "recommended_confidence"):
            assert getattr(point, name) == getattr(curve, name)
    assert sweep.best.f1 == max(point.max_f1 for point in sweep.points)
    assert sweep.current.f1 == evalkit.evaluate(path, **options).pr_curve.max_f1


def test_the_default_sweep_of_a_real_run_equals_its_curves(real_compact):
    points = evalkit.sweep(real_compact).sweep.points
    assert [point.nms_iou_threshold for point in points] == [step / 100 for step in range(30, 81, 5)]
    for point in points:
        assert point.f1 == evalkit.evaluate(real_compact, nms_iou_threshold=point.nms_iou_threshold).pr_curve.f1


def test_a_gain_that_both_halves_show_is_held_out_in_full(swept, on_two_halves):
    sweep = swept(on_two_halves(neighbours, neighbours), **CHOICES).sweep
    assert (sweep.best.nms_iou_threshold, sweep.best.confidence, sweep.best.f1) == (0.7, 0.45, 1)
    assert (sweep.current.f1, sweep.gain, sweep.held_out_gain) == pytest.approx((2 / 3, 1 / 3, 1 / 3))


def test_a_gain_that_one_half_shows_is_a_loss_on_the_other(swept, on_two_halves):
    """Together, F1 goes from 4/5 to 6/7. The neighbours choose 0.7 and cost the duplicate 1/3; it chooses no change."""
    sweep = swept(on_two_halves(neighbours, duplicate), **CHOICES).sweep
    assert (sweep.gain, sweep.held_out_gain) == pytest.approx((6 / 7 - 4 / 5, -1 / 6))


@pytest.mark.parametrize(("confidence", "current"), [(0.95, 0), (0.123, 2 / 3), (0, 2 / 3)])
def test_the_gain_is_over_the_deployed_confidence_if_one_is_given(confidence, current, swept, on_two_halves):
    sweep = swept(on_two_halves(neighbours, neighbours), **CHOICES, confidence=confidence).sweep
    assert sweep.current.confidence == confidence
    assert (sweep.current.f1, sweep.gain, sweep.held_out_gain) == pytest.approx((current, 1 - current, 1 - current))


def test_copies_of_an_image_stay_in_one_half(swept):
    assert swept(scene(*[neighbours()] * 20), **CHOICES).sweep.held_out_gain is None


def test_among_equals_the_current_settings_win(swept):
    sweep = swept(scene([Target(A), Found(A)], iou_thres=0.6), try_agnostic=True, detection_caps=[10, 300]).sweep
    assert (sweep.best, sweep.best.nms_iou_threshold, sweep.gain) == (sweep.current, 0.6, 0)


@pytest.mark.parametrize(("caps", "n_warnings"), [([2], 1), ([1, 2], 1), ([2, 3], 0)])
def test_a_cap_that_binds_at_the_best_settings_is_reported(caps, n_warnings, swept):
    warnings = swept(scene([kind(box) for box in (A, B, C) for kind in (Target, Found)]), detection_caps=caps).warnings
    assert ["1 image filled the cap of 2" in warning for warning in warnings] == [True] * n_warnings


def test_the_sweep_is_the_same_in_any_format_chunking_and_order_of_shards(tmp_path):
    dump, options = random_scene(4, n_images=24), {"detection_caps": [3, 300], "confidence": 0.333}
    expected = evalkit.sweep(save_npz(dump, tmp_path / "whole.npz"), **options).sweep
    assert expected.held_out_gain
    parts = np.split(np.random.default_rng(0).permutation(24), [1, 10])
    shards = [save_npz(images_of(dump, part), tmp_path / f"{index}.npz") for index, part in enumerate(parts)]
    assert evalkit.sweep(shards, chunk_bytes=1, workers=3, **options).sweep == expected
    for route in ("pt batches", "plain parquet", "compact parquet"):
        assert evalkit.sweep(routes.FILES[route](dump, tmp_path, {})[0], workers=1, **options).sweep == expected


@pytest.mark.parametrize(
    ("route", "options", "message"),
    [
        ("dicts", {}, "nothing to sweep"),
        ("npz", {"no_nms": True}, "nothing to sweep"),
        ("npz", {"nms_iou_thresholds": [1.5]}, "nms_iou_thresholds"),
        ("npz", {"detection_caps": range(1, 200)}, "settings to try"),
    ],
)
def test_a_sweep_that_makes_no_sense_is_refused(route, options, message, tmp_path):
    with pytest.raises(evalkit.EvalkitError, match=message):
        evalkit.sweep(routes.FILES[route](scene(neighbours()), tmp_path, {})[0], **options)
