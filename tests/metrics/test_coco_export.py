"""`convert --to results.json`."""

import json

import pytest

import evalkit
from tests.coco_reference import figures_of, pycocotools_eval, random_pair
from tests.scenes import BOXES, A, B, Found, Target, random_scene, scene, without
from tests.writers import TARGET_KEYS, coco_targets, save_json, save_npz


@pytest.fixture
def exported(tmp_path):
    def export(path, **options):
        evalkit.convert(path, to=tmp_path / "out.json", **options)
        return json.loads((tmp_path / "out.json").read_text())

    return export


@pytest.mark.parametrize("options", [{}, {"protocol": "coco"}, {"agnostic_nms": True, "chunk_bytes": 1}])
def test_exported_boxes_score_the_same_in_pycocotools(options, exported, tmp_path):
    dump = random_scene(2)
    truth = coco_targets(dump)
    path = save_npz(without(dump, *TARGET_KEYS) | {"letterbox": [0.98, 1.03, 1, -1]}, tmp_path / "run.npz")
    options = options | {"targets": save_json(truth, tmp_path / "truth.json")}
    expected = figures_of(pycocotools_eval(truth, exported(path, **options), "bbox"))
    assert expected["AP"] > 0.05
    assert evalkit.average_precision(path, **options).ap.bbox == pytest.approx(expected, abs=1e-12)


def test_an_exported_real_run_scores_the_same_in_pycocotools(real, real_compact, exported):
    is_pose = "pose" in real_compact.name
    truth = json.loads((real / "coco" / f"val2017_{'136_keypoints' if is_pose else '206'}_gt.json").read_text())
    results = exported(real_compact, protocol="coco")
    ap = evalkit.average_precision(real_compact, protocol="coco").ap
    assert ap.bbox == pytest.approx(figures_of(pycocotools_eval(truth, results, "bbox")), abs=1e-12)
    if is_pose:
        with_boxes = figures_of(pycocotools_eval(truth, results, "keypoints"))
        assert without(ap.keypoints, "APm", "APl") == pytest.approx(without(with_boxes, "APm", "APl"), abs=1e-12)
        poses_only = pycocotools_eval(truth, [without(item, "bbox") for item in results], "keypoints")
        assert ap.keypoints == pytest.approx(figures_of(poses_only), abs=1e-12)


def test_results_have_the_coco_files_ids_and_pixels_and_only_its_classes(exported, tmp_path):
    dump = scene([Found((50, 5, 130, 75), 0.5), Found(A, label=1)], [], n_classes=2, class_names=["cat", "dog"])
    path = save_npz(without(dump, BOXES) | {"image_ids": ["b.jpg", "a.jpg"]}, tmp_path / "run.npz")
    images = [{"id": id_, "file_name": name, "width": 200, "height": 100} for id_, name in ((3, "a.jpg"), (8, "b.jpg"))]
    test_set = save_json({"images": images, "categories": [{"id": 17, "name": "cat"}]}, tmp_path / "test.json")
    assert exported(path, targets=test_set, resize="letterbox", chunk_bytes=1) == [
        {"image_id": 8, "category_id": 17, "score": 0.5, "bbox": [100, 0, 100, 100]}
    ]


def test_poses_without_boxes_are_not_given_any(exported, tmp_path):
    truth, results = random_pair(0, poses=True, with_boxes=False)
    again = exported(save_json(results, tmp_path / "r.json"), targets=save_json(truth, tmp_path / "truth.json"))
    assert sorted(sorted(item.items()) for item in again) == sorted(sorted(item.items()) for item in results)


def test_exporting_poses_with_boxes_warns_that_sizes_differ(tmp_path):
    path = save_npz(random_scene(0, n_images=2, n_keypoints=17) | {"image_ids": [1, 2]}, tmp_path / "run.npz")
    assert "keypoint APm and APl" in evalkit.convert(path, to=tmp_path / "out.json").warnings[-1]


def test_no_detections_are_an_empty_list(exported, tmp_path):
    assert exported(save_npz(scene([Target(A)], [], image_ids=[1, 2]), tmp_path / "run.npz")) == []


def test_a_dump_without_ids_is_refused_and_writes_nothing(exported, tmp_path):
    with pytest.raises(evalkit.DumpError, match="need image_ids"):
        exported(save_npz(scene([Target(B), Found(B)]), tmp_path / "run.npz"))
    assert [path.name for path in tmp_path.iterdir()] == ["run.npz"]
