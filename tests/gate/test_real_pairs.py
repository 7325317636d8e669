"""Real models against their int8 exports, and the sample pair."""

import json
import runpy

import pytest
from pytest import approx

import evalkit
from tests import routes, writers
from tests.scenes import without


@pytest.fixture(scope="module")
def compact(real, tmp_path_factory):
    load = runpy.run_path(str(real / "expand.py"))["load"]

    def write(dump):
        return routes.FILES["compact parquet"](dump, tmp_path_factory.mktemp("real"), {})[0]

    paths = {name: write(load(name)) for name in ("yolox_nano", "yolo11n_pose", "yolo11n_pose_int8")}
    export = load("yolox_nano_int8")
    return paths | {"yolox_nano_int8": write(export), "unlabelled": write(without(export, *writers.TARGET_KEYS))}


def test_the_int8_detector_passes_unless_the_limit_is_tight(compact, gate, either):
    runs = compact["yolox_nano_int8"], either(compact["yolox_nano"])
    ran = gate(*runs)
    assert ran.code == 0
    assert (ran.checks["max_f1"].baseline, ran.checks["max_f1"].candidate) == approx((0.4784, 0.4749), abs=5e-5)
    assert gate(*runs, "--max-drop", "max_f1=0.002").code == 1


def test_the_int8_pose_model_fails(compact, gate, either):
    ran = gate(compact["yolo11n_pose_int8"], either(compact["yolo11n_pose"]))
    check = ran.checks["oks_per_target"]
    assert ran.code == 1 and not check.passed
    assert (check.baseline, check.candidate) == approx((0.6534, 0.6316), abs=5e-5)


def test_targets_from_the_coco_file_meet_those_of_a_dump(compact, real, gate, tmp_path):
    coco = json.loads((real / "coco" / "val2017_206_gt.json").read_text())
    runs = compact["unlabelled"], compact["yolox_nano"], "--targets", tmp_path / "coco.json"
    writers.save_json(coco, runs[-1])
    assert "crowd regions against the baseline's 0" in gate(*runs).err
    writers.save_json(coco | {"annotations": [item for item in coco["annotations"] if not item["iscrowd"]]}, runs[-1])
    check = gate(*runs).checks["max_f1"]
    assert check.candidate == approx(0.4749, abs=1e-3) and check.interval is not None


@pytest.mark.parametrize("name", ["run.parquet", "dump.pt"])
def test_each_worse_sample_fails(name, sample_data):
    assert not evalkit.compare(sample_data / name.replace(".", "_worse."), sample_data / name).gate.passed
