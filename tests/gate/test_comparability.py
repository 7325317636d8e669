"""Which runs may be compared, and what is refused."""

from pathlib import Path

import numpy as np
import pytest

from tests import writers
from tests.gate.runs import finding, pets, posing
from tests.scenes import BOXES, POSES, ROWS, A, B, Found, Target, edited, images_of, scene, without

HIT = [Target(A), Found(A)]


@pytest.mark.parametrize(
    ("candidate", "baseline", "message"),
    [
        (scene(HIT), scene([Target(B)]), "in other places"),
        (scene(HIT), scene([*HIT, Target(B)]), "1 targets against the baseline's 2"),
        (scene(HIT), scene(HIT, []), "1 images against the baseline's 2"),
        (scene(HIT, n_classes=2), scene([Target(A, 1)], n_classes=2), "other labels"),
        (scene(HIT, iou_thres=0.7), scene(HIT), "nms_iou_threshold is 0.7 for the candidate and 0.45"),
        (pets(names=["dog", "cat", "bird"]), pets(), "class 0 is 'dog' for the candidate and 'cat'"),
        (finding(20), posing(20), "The baseline has oks, but the candidate has no such figure"),
    ],
)
def test_runs_that_measure_different_things_are_refused(candidate, baseline, message, gate, either):
    ran = gate(candidate, either(baseline))
    assert ran.code == 2 and message in ran.err and message in ran.error


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--max-drop", "max_fl=0.01"], "Did you mean 'max_f1'"),
        (["--max-drop", "oks=0.01"], "the candidate has no such figure"),
        (["--min", "recall/dgo=0.5"], "Did you mean 'dog'"),
        (["--min", "keypoint_ap=0.5"], "undefined for the candidate"),
        (["--min", "keypoint_ap/*=0.5", "--min", "f1=0"], "undefined for every class"),
        (["--min", "f1/*=0.5", "--min-targets", "21"], "no class has 21 targets"),
        (["--min", "f1"], "METRIC=VALUE"),
        (["--min", "f1=50"], "from 0 to 1"),
        (["--min", "f1=50%"], "from 0 to 1"),
        (["--max-drop", "f1=nan"], "from 0 to 1"),
        (["--max-drop", "f1=-0.1"], "from 0 to 1"),
    ],
    ids=str,
)
def test_a_rule_that_cannot_be_judged_is_refused(flags, message, gate):
    ran = gate(pets(), pets(), *flags)
    assert ran.code == 2 and message in ran.err


def test_a_gate_needs_a_rule_or_a_baseline(gate):
    assert "nothing to check" in gate(pets()).err
    assert "Give one with --baseline" in gate(pets(), None, "--max-drop", "f1=0.1").err


def test_a_summary_lacking_the_figure_is_refused(gate, summarised):
    assert "evalkit eval --ap" in gate(pets(), summarised(pets()), "--max-drop", "ap=0.1").err


@pytest.mark.parametrize(
    ("made_with", "other"),
    [
        (["--matching-iou-threshold", 0.3], ["--matching-iou-threshold", 0.5]),
        (["--num-thresholds", 11], ["--num-thresholds", 21]),
        (["--confidence-thresholds", "0.1,0.2,0.7"], ["--max-confidence", 0.7]),
        (["--classes", "cat"], ["--classes", "dog"]),
        (["--agnostic-nms"], ["--class-nms"]),
    ],
    ids=str,
)
def test_the_candidate_takes_a_summarys_settings_and_no_flag_can_change_them(made_with, other, gate, summarised):
    baseline, plain = summarised(pets(), *made_with), summarised(pets(), name="plain")
    assert gate(pets(), baseline).code == gate(pets(), baseline, *made_with).code == 0
    assert "The summary was made with" in gate(pets(), baseline, *other).err
    assert "different pr_curve settings" in gate(plain, baseline).err


def test_a_flag_beats_each_dumps_own_setting_and_the_baselines_beats_the_default(gate):
    twins = [*HIT, Found((12, 10, 32, 30))]  # their IoU is 0.82
    flags = "--min", "precision=0", "--confidence", 0.5
    assert gate(scene(twins), scene(twins, iou_thres=0.9), *flags).checks["precision"].candidate == 0.5
    ran = gate(scene(twins, iou_thres=0.95), scene(twins, iou_thres=0.9), *flags, "--nms-iou-threshold", 0.5)
    assert ran.checks["precision"].candidate == ran.checks["precision"].baseline == 1


def test_each_side_has_its_own_reading_options(gate):
    dump = finding(15)
    exported = writers.in_layout(dump, "ultralytics")
    assert gate(exported, dump, "--layout", "ultralytics").checks["f1"].difference == 0
    assert gate(dump, exported, "--baseline-layout", "ultralytics").checks["f1"].difference == 0
    message = gate(dump, without(dump, BOXES)).err
    assert "Baseline: " in message and "pass --baseline-targets COCO.json" in message


@pytest.mark.parametrize("protocol", ["deployed", "coco"])
def test_finished_detections_meet_candidates(protocol, gate, either):
    rules = [*(f"--max-drop={name}=0" for name in ("f1", "oks", "ap")), "--protocol", protocol]
    dense, finished = posing(15) | {"iou_thres": 0.6}, writers.in_layout(posing(15), "end-to-end")
    finished["layout"] = "end-to-end"
    for candidate, baseline in ((finished, dense), (dense, finished)):
        ran = gate(candidate, either(baseline, "--ap", "--protocol", protocol), *rules)
        assert ran.code == 0 and [check.difference for check in ran.checks.values()] == [0, 0, 0], ran.err


def _with_coco_targets(dump, moved_by=0.0):
    """Take the targets out into a COCO file with two decimals, and move one."""
    coco = writers.coco_targets(dump)
    for annotation in coco["annotations"]:
        annotation["bbox"] = [round(value, 2) for value in annotation["bbox"]]
    coco["annotations"][5]["bbox"][0] += moved_by
    writers.save_json(coco, Path("coco.json"))
    return without(dump, BOXES, POSES)


@pytest.fixture
def unrounded():
    corners = np.random.default_rng(0).uniform(0, 200, (400, 3, 4)).cumsum(axis=2) * (1, 0.5, 0.6, 0.5)
    boxes = np.concatenate([corners[..., :2], corners[..., :2] + 20 + corners[..., 2:] / 2], axis=2)
    images = ([*map(Target, image), Found(image[0])] for image in boxes)
    return scene(*images, size=(416, 416), image_ids=list(range(400)))


def test_targets_that_differ_by_rounding_compare_and_moved_ones_do_not(unrounded, gate, either):
    baseline = either(unrounded)
    ran = gate(_with_coco_targets(unrounded), baseline, "--targets", "coco.json")
    assert ran.code == 0 and ran.resamples == (1000 if baseline is unrounded else 0)
    assert "in other places" in gate(_with_coco_targets(unrounded, 2), baseline, "--targets", "coco.json").err


def test_two_dumps_show_even_a_small_move_and_name_its_image(unrounded, gate):
    assert (
        "image 1 are in other places"
        in gate(_with_coco_targets(unrounded, 0.2), unrounded, "--targets", "coco.json").err
    )


def test_images_pair_by_id_or_by_position_or_not_at_all(gate):
    baseline = pets()
    candidate = edited(baseline, ROWS, (slice(30, 35), 0, 6), 0)
    backwards, interval = images_of(candidate, range(41, -1, -1)), gate(candidate, baseline).checks["f1"].interval
    assert interval[0] < -5 / 79 < interval[1]
    assert gate(backwards, baseline).checks["f1"].interval == interval
    assert gate(without(candidate, "image_ids"), baseline).checks["f1"].interval == interval
    ran = gate(without(backwards, "image_ids"), baseline)
    assert (ran.code, ran.checks["f1"].interval) == (1, None) and "neither by id nor by position" in ran.out
