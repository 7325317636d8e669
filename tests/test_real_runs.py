"""Real models' outputs against the figures of luxonis-train."""

import json
import runpy
import shutil

import numpy as np
import pytest

import evalkit
from tests import oracles, routes, writers
from tests.scenes import POSES, ROWS, n_classes, without

RUNS = ("yolox_nano", "yolox_nano_int8", "yolo11n_pose", "yolo11n_pose_int8")


@pytest.fixture(scope="module", params=RUNS)
def run(request, real):
    """Give a run's dense dump, and the figures expected of it."""
    dump = runpy.run_path(str(real / "expand.py"))["load"](request.param)
    return dump, json.loads((real / "expected.json").read_text())[request.param]


@pytest.fixture(scope="module")
def finished(run):
    """Give the dump with only the rows that the oracle's NMS keeps, and their best class."""
    dump, count = run[0], n_classes(run[0])
    rows = np.zeros((len(dump[ROWS]), 300, dump[ROWS].shape[2]), np.float32)
    for kept, table in zip(rows, dump[ROWS], strict=True):
        for row, (source, label, score) in zip(kept, oracles.detections(table, count), strict=False):
            row[:] = table[source]
            row[5 : 5 + count] = score * (np.arange(count) == label)
    return dump | {ROWS: rows}


@pytest.fixture(autouse=True)
def _free_the_disk(tmp_path):
    yield
    shutil.rmtree(tmp_path)


def assert_headlines(summary, expected, tolerance):
    assert summary.pr_curve.max_f1 == pytest.approx(expected["pr_curve"]["max_f1"], abs=tolerance)
    for name, value in expected.get("oks", {}).items():
        assert getattr(summary.oks, name) == pytest.approx(value, abs=tolerance)
    assert summary.warnings == []


@pytest.mark.parametrize("route", ["pt", "plain parquet", "compact parquet", "api"])
def test_the_reference_counts_are_met_exactly(route, run, through):
    dump, expected = run
    summary = through(route, dump)
    assert_headlines(summary, expected, 1e-6)
    for name, value in without(expected["pr_curve"], "max_f1").items():
        assert getattr(summary.pr_curve, name) == value


@pytest.mark.parametrize("layout", ["ultralytics", "yolov5"])
def test_each_layout_before_nms(layout, run, through):
    assert_headlines(through("api", writers.in_layout(run[0], layout), layout=layout), run[1], 1e-3)


@pytest.mark.parametrize("route", ["end-to-end", "detr", "rt-detr", "dicts"])
def test_each_layout_after_nms(route, run, finished, through):
    if route in routes.QUERIES:
        assert_headlines(through(route, without(finished, POSES)), without(run[1], "oks"), 1e-3)
    else:
        assert_headlines(through(route, finished), run[1], 1e-3)


@pytest.mark.parametrize("fit", ["letterbox key", "resize option"])
def test_targets_from_the_coco_file(fit, run, real, tmp_path):
    dump, expected = run
    is_pose = "oks" in expected
    coco = json.loads((real / "coco" / f"val2017_{'136_keypoints' if is_pose else '206'}_gt.json").read_text())
    coco["annotations"] = [item for item in coco["annotations"] if not item["iscrowd"]]
    options = {"targets": writers.save_json(coco, tmp_path / "coco.json")}
    if fit == "resize option":
        dump = without(dump, "letterbox")
        options["resize"] = "letterbox" if is_pose else "letterbox-top-left"
    unlabelled = without(dump, *writers.TARGET_KEYS) | {"n_keypoints": 17 * is_pose}
    path, _ = routes.FILES["compact parquet"](unlabelled, tmp_path, {})
    assert_headlines(evalkit.evaluate(path, **options), expected, 1e-3)
