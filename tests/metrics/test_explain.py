"""The causes of errors, and the rest of an explanation."""

import io
from collections import Counter

import numpy as np
import pyarrow.parquet as pq
import pytest

import evalkit
from evalkit.api.error_rows import errors_parquet
from evalkit.api.evaluation import open_dump
from evalkit.api.studies import explanation
from evalkit.options import make_options
from evalkit.results import Confusion, SizeFigures
from tests import cause_oracle, routes
from tests.scenes import BOXES, A, B, C, Found, Target, edited, images_of, random_scene, scene, without
from tests.writers import coco_targets, save_json, save_npz

NEXT_TO_A, OFF_A = (14, 10, 34, 30), (20, 10, 40, 30)  # their IoUs with A are 2/3 and 1/3


@pytest.fixture
def explained(tmp_path):
    return lambda dump, **options: evalkit.explain(save_npz(dump, tmp_path / "run.npz"), **options).explain


def errors_of(path, **options):
    analysis = explanation(open_dump([path], make_options(options)))
    return analysis.summary.explain, pq.read_table(io.BytesIO(errors_parquet(analysis))).to_pylist()


def occurring(counts):
    return [cause for cause, count in counts.items() for _ in range(count)]


SCENES = {
    "found below the confidence": ([Target(A), Found(A, 0.3)], ["low_confidence"], []),
    "cut off by the cap": ([Target(A), Found(B), Found(C), Found(A, 0.8)], ["max_detections"], ["background"] * 2),
    "suppressed by a neighbour": ([Target(A), Target(NEXT_TO_A), Found(A), Found(NEXT_TO_A, 0.8)], ["suppressed"], []),
    "one box for two": ([Target(A), Target(NEXT_TO_A), Found(A)], ["taken"], []),
    "another class": ([Target(A), Found(A, label=1)], ["wrong_class"], ["wrong_class"]),
    "a loose box": ([Target(A), Found(OFF_A)], ["poor_box"], ["poor_box"]),
    "a box elsewhere": ([Target(A), Found(B)], ["not_proposed"], ["background"]),
    "seen twice": ([Target(A), Found(NEXT_TO_A), Found((6, 10, 26, 30))], [], ["duplicate"]),
    "a weak box that is also suppressed": (
        [Target(A), Found((18, 10, 38, 30)), Found(NEXT_TO_A, 0.3)],
        ["low_confidence"],
        ["poor_box"],
    ),
    "a weak box of another class": ([Target(A), Found(A, 0.1, 1)], ["wrong_class"], []),
    "a confident sign beats a weak one": ([Target(A), Found(A, 0.1, 1), Found(OFF_A)], ["poor_box"], ["poor_box"]),
    "a neighbour's box is no poor box": ([Target(A), Target(OFF_A), Found(OFF_A)], ["not_proposed"], []),
    "a rider's box is no wrong class": ([Target(A), Target(A, 1), Found(A, label=1)], ["not_proposed"], []),
    "a box on a crowd": ([Target((50, 50, 100, 100), crowd=True), Found(B)], [], []),
}


@pytest.mark.parametrize(("image", "missed", "false"), SCENES.values(), ids=SCENES)
def test_each_cause_has_a_scene(image, missed, false, explained):
    explain = explained(scene(image, n_classes=2), confidence=0.5, max_detections=2)
    assert (occurring(explain.missed), occurring(explain.false_positives)) == (missed, false)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"max_detections": 3, "agnostic_nms": True},
        {"multi_label": True, "nms_iou_threshold": 0.7, "max_detections": 8},
        {"classes": [0, 2], "matching_iou_threshold": 0.75},
        {"no_nms": True, "max_detections": 6, "matching_iou_threshold": 0.05, "nms_conf_threshold": 0.1},
    ],
)
def test_each_error_has_the_oracles_cause_and_all_add_up_to_the_curve(options, seed, tmp_path):
    dump, confidence = random_scene(seed, n_images=10, most_targets=12), [0.05, 0.25, 0.537][seed]
    path = save_npz(dump, tmp_path / "run.npz")
    explain, rows = errors_of(path, confidence=confidence, **options)
    expected = cause_oracle.errors(dump, confidence, **options)
    assert sorted(expected) == sorted(
        (row["image_id"], row["kind"], row["cause"], row["class_id"], [row[side] for side in ("x1", "y1", "x2", "y2")])
        for row in rows
    )
    for kind, counts in (("missed", explain.missed), ("false_positive", explain.false_positives)):
        assert Counter(counts) == Counter(error[2] for error in expected if error[1] == kind)
    assert_adds_up(explain, evalkit.evaluate(path, confidence=confidence, **options).pr_curve, "at_confidence")


def assert_adds_up(explain, curve, where):
    point = getattr(curve, where)
    assert (explain.confidence, explain.f1) == (point.confidence, point.f1)
    assert explain.true_positives == point.true_positives == sum(part.true_positives for part in explain.sizes.values())
    assert sum(explain.missed.values()) == point.false_negatives
    assert sum(explain.false_positives.values()) == point.false_positives
    assert sum(part.count for part in explain.calibration) == point.true_positives + point.false_positives
    assert (
        sum(cell.count for cell in explain.confusion if cell.detected) == point.true_positives + point.false_positives
    )
    for name, part in curve.classes.items():
        assert sum(cell.count for cell in explain.confusion if cell.target == name) == part.target_count


def test_a_real_run_adds_up_at_the_recommended_confidence(real_compact):
    assert_adds_up(evalkit.explain(real_compact).explain, evalkit.evaluate(real_compact).pr_curve, "at_recommended")


def test_each_class_may_have_its_own_confidence(explained, tmp_path):
    (tmp_path / "own.csv").write_text("class,recommended_confidence\n0,0.2\n1,0.6\n")
    dump = scene([Target(A), Target(B, 1), Found(A, 0.4), Found(B, 0.4, 1)], n_classes=2)
    explain = explained(dump, class_thresholds=tmp_path / "own.csv")
    assert (explain.confidence, explain.true_positives, occurring(explain.missed)) == (None, 1, ["low_confidence"])


def test_gains_and_advice(explained):
    """One found, two missed and one false make F1 2/5. Finding both gives 6/7, and losing the false one 1/2."""
    explain = explained(scene([Target(A), Found(A)], [Target(A), Target(B), Found(C)]), confidence=0.5)
    assert explain.missed_gains == pytest.approx(dict.fromkeys(explain.missed, 0) | {"not_proposed": 6 / 7 - 2 / 5})
    assert explain.false_positive_gains["background"] == pytest.approx(1 / 2 - 2 / 5)
    assert explain.advice.startswith("Worth most, at +0.457 F1, is not_proposed (2 missed)")


def test_the_confusion_matrix_counts_each_target_and_detection_once(explained):
    images = [Target(A), Found(A), Found(A, label=1), Target(B)], [Target(A), Found(A, 0.9, 1), Found(A, 0.8, 2)]
    assert explained(scene(*images, n_classes=3, class_names=["cat", "dog", "fox"]), confidence=0.5).confusion == [
        Confusion(None, "dog", 1),
        Confusion(None, "fox", 1),
        Confusion("cat", None, 1),
        Confusion("cat", "cat", 1),
        Confusion("cat", "dog", 1),
    ]


def test_a_true_positive_has_the_size_of_its_target(explained):
    small, medium, large = (0, 0, 30, 30), (64, 0, 96, 32), (128, 128, 224, 224)
    dump = scene([Target(small), Found((0, 0, 34, 34)), Target(medium), Found(large)], size=(256, 256))
    assert explained(dump, confidence=0.5).sizes == {
        "small": SizeFigures(target_count=1, true_positives=1, false_positives=0, precision=1, recall=1),
        "medium": SizeFigures(target_count=1, true_positives=0, false_positives=0, precision=None, recall=0),
        "large": SizeFigures(target_count=0, true_positives=0, false_positives=1, precision=0, recall=None),
    }


def test_with_coco_targets_sizes_are_of_boxes_in_the_original_image(tmp_path):
    coco = coco_targets(scene([Target((0, 0, 128, 128))], size=(512, 512)))
    coco["annotations"][0]["area"] = 500  # of its mask
    truth = save_json(coco, tmp_path / "truth.json")
    path = save_npz(without(scene([Found(B, 0.75)], size=(128, 128)), BOXES), tmp_path / "run.npz")
    explain, rows = errors_of(path, targets=truth, resize="stretch", confidence=0.5)
    assert (explain.area_frame, explain.sizes["medium"].false_positives) == ("original", 1)
    assert [list(row.values()) for row in rows] == [
        [100, "false_positive", "background", 0, "0", 0.75, *B, 80 * 80],
        [100, "missed", "not_proposed", 0, "0", None, 0, 0, 32, 32, 128 * 128],
    ]
    assert list(rows[0]) == ["image_id", "kind", "cause", "class_id", "class", "score", "x1", "y1", "x2", "y2", "area"]


def test_calibration_compares_mean_score_and_precision_in_tenths(explained):
    images = [Target(A), Found(A, 1), Found(B, 0.9)], [Target(A), Found(A, 0.6), Found(B, 0.2)]
    explain = explained(scene(*images), confidence=0.5)
    filled = [(part.start, part.count, part.confidence, part.precision) for part in explain.calibration if part.count]
    np.testing.assert_allclose(filled, [(0.6, 1, 0.6, 1), (0.9, 2, 0.95, 0.5)], atol=1e-7)
    assert explain.expected_calibration_error == pytest.approx((0.4 + 2 * 0.45) / 3)


def test_the_worst_images_have_the_most_errors_and_tie_by_id(explained):
    dump = scene([Target(A)], [Target(A), Found(A)], [Target(A), Found(B)], [Found(B)], image_ids=[30, 5, 40, 4])
    worst = explained(dump, confidence=0.5).worst_images
    assert [(item.image, item.missed, item.false_positives) for item in worst] == [(40, 1, 1), (4, 0, 1), (30, 1, 0)]


def test_the_explanation_is_the_same_in_any_format_chunking_and_order_of_shards(tmp_path):
    dump = random_scene(4, n_images=24) | {"image_ids": list(range(100, 124))}
    expected = evalkit.explain(save_npz(dump, tmp_path / "whole.npz")).explain
    parts = np.split(np.random.default_rng(0).permutation(24), [1, 10])
    shards = [save_npz(images_of(dump, part), tmp_path / f"{index}.npz") for index, part in enumerate(parts)]
    assert evalkit.explain(shards, chunk_bytes=1, workers=3).explain == expected
    for route in ("pt batches", "plain parquet", "compact parquet"):
        assert evalkit.explain(routes.FILES[route](dump, tmp_path, {})[0], workers=1).explain == expected


@pytest.mark.parametrize("route", ["end-to-end", "dicts", "coco results"])
def test_finished_detections_are_explained_without_nms(route, tmp_path):
    dump = random_scene(1)
    path, options = routes.FILES[route](dump, tmp_path, {"confidence": 0.25})
    explain = evalkit.explain(path, **options).explain
    expected = Counter(error[2] for error in cause_oracle.errors(dump, 0.25, no_nms=True))
    assert Counter(explain.missed) + Counter(explain.false_positives) == expected


@pytest.mark.parametrize("options", [{}, {"confidence": 0.5}])
@pytest.mark.parametrize("study", [evalkit.explain, evalkit.sweep])
def test_a_misread_dump_gets_the_warning_that_names_the_flag(study, options, tmp_path):
    centred = edited(scene(*[[Target(A), Found(A)]] * 4), BOXES, np.s_[:, 2:4], 0.2)
    summary = study(save_npz(centred, tmp_path / "run.npz"), **options)
    assert (["--target-format cxcywh" in warning for warning in summary.warnings], summary.pr_curve) == ([True], None)
