"""COCO AP against pycocotools."""

import json
import runpy

import numpy as np
import pytest

import evalkit
from evalkit.api import plan
from evalkit.api.evaluation import analyse, built, open_dump
from evalkit.options import Options
from tests import oracles, routes, writers
from tests.coco_reference import figures_of, pycocotools_eval, random_pair
from tests.scenes import ROWS, A, B, Found, Target, images_of, random_scene, scene, without
from tests.writers import TARGET_KEYS, save_json, save_npz

SIZES = ["all", "small", "medium", "large"]


def assert_as_pycocotools(path, options, reference):
    """Compare the whole precision and recall arrays, the summary's figures and each class's AP."""
    dump = open_dump([path], Options(**options))
    analysis, params = analyse(dump, built(dump, {"ap": plan.ap_metric})), reference.params
    ranked = analysis.metrics["ap"].ranked(analysis.states["ap"], params.iouType)
    for area, size in enumerate(params.areaRngLbl):
        for cap, most in enumerate(params.maxDets):
            precision, recall = (np.nan_to_num(part, nan=-1) for part in ranked.accumulate(SIZES.index(size), most))
            expected = reference.eval["precision"][..., area, cap].transpose(2, 0, 1)
            np.testing.assert_allclose(precision, expected, rtol=0, atol=1e-12, err_msg=f"{size}, {most}")
            np.testing.assert_allclose(recall, reference.eval["recall"][..., area, cap].T, rtol=0, atol=1e-12)
    ap = analysis.summary.ap
    assert getattr(ap, params.iouType) == pytest.approx(figures_of(reference), abs=1e-12)
    by_class = reference.eval["precision"][..., 0, -1].mean(axis=(0, 1))
    assert [getattr(part, params.iouType)["AP"] for part in ap.classes.values()] == pytest.approx(
        [None if value == -1 else value for value in by_class], abs=1e-12
    )


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize(("kind", "with_boxes"), [("bbox", True), ("keypoints", True), ("keypoints", False)])
def test_a_results_file_scores_as_in_pycocotools(kind, with_boxes, seed, tmp_path):
    truth, results = random_pair(seed, kind == "keypoints", with_boxes)
    options = {"targets": str(save_json(truth, tmp_path / "truth.json")), "chunk_bytes": 1 if seed % 3 == 0 else None}
    assert_as_pycocotools(save_json(results, tmp_path / "r.json"), options, pycocotools_eval(truth, results, kind))


def oracle_results(dump, **settings):
    """Give what the oracle's NMS keeps as COCO results, with the keypoints but without the box if there are any."""
    results = []
    for image_id, rows in zip(writers.image_ids(dump), dump[ROWS], strict=True):
        for row, label, score in oracles.detections(rows, dump["n_classes"], **settings):
            x1, y1, x2, y2 = rows[row, :4].tolist()
            keypoints = rows[row, 5 + dump["n_classes"] :].tolist()
            shape = {"keypoints": keypoints} if keypoints else {"bbox": [x1, y1, x2 - x1, y2 - y1]}
            results.append({"image_id": image_id, "category_id": 10 * label + 1, "score": float(score), **shape})
    return results


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("options", "settings"),
    [
        ({}, {}),
        ({"protocol": "coco"}, {"multi_label": True, "nms_iou_threshold": 0.65, "max_detections": 100}),
        ({"protocol": "coco", "max_detections": 5}, {"multi_label": True, "nms_iou_threshold": 0.65}),
    ],
)
def test_a_dump_with_its_own_targets_scores_unclipped_in_input_pixels(options, settings, seed, tmp_path):
    dump = random_scene(seed) | {"image_ids": [5, 3, 8, 1, 9, 2, 7, 4]}
    results = oracle_results(dump, **settings | without(options, "protocol"))
    reference = pycocotools_eval(writers.coco_targets(dump), results, "bbox")
    assert_as_pycocotools(save_npz(dump, tmp_path / "run.npz"), options, reference)


@pytest.mark.parametrize("seed", range(3))
def test_without_a_coco_file_the_area_factor_scales_pose_similarity(seed, tmp_path):
    dump = random_scene(seed, n_keypoints=17)
    expected = figures_of(pycocotools_eval(writers.coco_targets(dump), oracle_results(dump), "keypoints", 0.53))
    summary = evalkit.average_precision(save_npz(dump, tmp_path / "run.npz"))
    assert summary.ap.keypoints == pytest.approx(expected, abs=1e-12)
    assert (summary.ap.settings.area_frame, summary.ap.settings.area_factor) == ("input", 0.53)
    assert "pixels of the network's input" in summary.warnings[0]


def test_with_coco_targets_boxes_are_mapped_to_the_original_and_clipped(tmp_path):
    """Half scale and 25 px of padding: the box is (100, -40)-(260, 100), and (100, 0)-(200, 100) once clipped."""
    dump = without(scene([Found((50, 5, 130, 75))]), *TARGET_KEYS)
    truth = {
        "images": [{"id": 1, "width": 200, "height": 100}],
        "categories": [{"id": 1}],
        "annotations": [{"image_id": 1, "category_id": 1, "bbox": [100, 0, 100, 100]}],
    }
    targets = save_json(truth, tmp_path / "truth.json")
    summary = evalkit.average_precision(save_npz(dump, tmp_path / "run.npz"), targets=targets, resize="letterbox")
    assert [summary.ap.bbox[name] for name in ("AP", "APl", "APm")] == pytest.approx([1, 1, None])
    assert (summary.ap.settings.area_frame, summary.warnings) == ("original", [])


@pytest.mark.parametrize(("image", "ap"), [([Target(A)], 0), ([Found(A)], None), ([], None)])
def test_ap_is_0_without_detections_and_undefined_without_targets(image, ap, tmp_path):
    figures = evalkit.average_precision(save_npz(scene(image), tmp_path / "run.npz")).ap.bbox
    assert (figures["AP"], figures["AR100"], figures["APl"]) == (ap, ap, None)


def test_an_empty_results_file_scores_0(tmp_path):
    targets = save_json(writers.coco_targets(scene([Target(A)])), tmp_path / "truth.json")
    assert evalkit.average_precision(save_json([], tmp_path / "r.json"), targets=targets).ap.bbox["AP"] == 0


def test_chosen_classes_alone_make_the_mean(tmp_path):
    path = save_npz(scene([Target(A), Target(B, 1), Found(B, label=1)], n_classes=2), tmp_path / "run.npz")
    assert evalkit.average_precision(path).ap.bbox["AP"] == pytest.approx(0.5)
    ap = evalkit.average_precision(path, classes=[1]).ap
    assert (ap.bbox["AP"], list(ap.classes)) == (pytest.approx(1), ["1"])


def test_ap_is_the_same_in_any_format_chunking_and_order_of_shards(tmp_path):
    dump = random_scene(5, n_images=12, n_keypoints=17) | {"image_ids": list(range(12, 0, -1))}
    expected = evalkit.evaluate(save_npz(dump, tmp_path / "whole.npz"), ap=True).ap
    shards = [save_npz(images_of(dump, range(start, 12, 3)), tmp_path / f"{start}.npz") for start in (2, 0, 1)]
    assert evalkit.average_precision(shards, chunk_bytes=1, workers=3).ap == expected
    for route in ("pt batches", "plain parquet", "compact parquet"):
        assert evalkit.average_precision(routes.FILES[route](dump, tmp_path, {})[0], workers=1).ap == expected


@pytest.mark.parametrize("index", range(3))
def test_real_results_files_give_the_reference_figures(index, real):
    case = json.loads((real / "coco" / "expected.json").read_text())["cases"][index]
    ap = evalkit.average_precision(real / "coco" / case["results"], targets=real / "coco" / case["gt"]).ap
    assert getattr(ap, case["iou_type"]) == pytest.approx(case["stats"], abs=1e-12)


@pytest.mark.parametrize("name", ["yolox_nano", "yolox_nano_int8", "yolo11n_pose", "yolo11n_pose_int8"])
def test_real_runs_give_the_reference_figures_under_the_coco_protocol(name, real, tmp_path):
    expected = json.loads((real / "expected.json").read_text())[name]["ap"]
    dense = save_npz(runpy.run_path(str(real / "expand.py"))["load"](name), tmp_path / "run.npz")
    targets = real / "coco" / f"val2017_{'136_keypoints' if 'pose' in name else '206'}_gt.json"
    ap = evalkit.average_precision(dense, targets=targets, protocol="coco").ap
    evalkit.convert(dense, to=tmp_path / "run.parquet", targets=targets)
    dense.unlink()
    for kind, figures in expected.items():
        assert getattr(ap, kind) == pytest.approx(figures, abs=1e-3)
    assert evalkit.average_precision(tmp_path / "run.parquet", protocol="coco").ap == ap
