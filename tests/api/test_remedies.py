import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import evalkit

ROW = [10, 10, 30, 30, 1, 0.9]


def test_one_number_is_a_square_image_size():
    metric = evalkit.PrecisionRecallCurve(n_classes=1, image_size=100)
    metric.update([[ROW]], [[0, 0, 0.1, 0.1, 0.2, 0.2]])
    assert metric.compute()["max_f1"] == 1


def test_a_dump_without_targets_is_told_a_flag_that_it_still_takes(tmp_path):
    dump, coco = tmp_path / "run.parquet", tmp_path / "coco.json"
    with evalkit.DumpWriter(dump, n_classes=1, original_in_shape=(100, 100)) as writer:
        writer.add(np.array([[[10, 35, 30, 45, 1, 0.9]]]), image_ids=[Path("photos/a.jpg")])
    images = [{"id": 1, "file_name": "a.jpg", "width": 100, "height": 50}]
    annotations = [{"image_id": 1, "category_id": 1, "bbox": [10, 10, 20, 10]}]
    coco.write_text(json.dumps({"images": images, "annotations": annotations, "categories": [{"id": 1}]}))

    (warning,) = evalkit.evaluate(dump, targets=coco, resize="stretch").warnings
    assert warning.endswith("If so, pass --resize letterbox.")
    assert evalkit.evaluate(dump, targets=coco, resize="letterbox").pr_curve.max_f1 == 1


def test_a_low_ap_names_the_reading_that_fits(tmp_path):
    centres = [[image, 0, 0.2, 0.2, 0.2, 0.2] for image in range(8)]
    np.savez(tmp_path / "run.npz", detections_pre_nms=[[ROW]] * 8, target_boundingbox=centres)
    warnings = evalkit.average_precision(tmp_path / "run.npz", image_size=100).warnings
    assert warnings[-1].endswith("If so, pass --target-format cxcywh.")


def coco_file(path, images, categories, annotations):
    listed = [{"id": number, "file_name": name, "width": 100, "height": 100} for number, name in enumerate(images)]
    boxes = [{"image_id": image, "category_id": category, "bbox": box} for image, category, box in annotations]
    named = [{"id": number, "name": name} for number, name in enumerate(categories)]
    path.write_text(json.dumps({"images": listed, "categories": named, "annotations": boxes}))
    return path


@pytest.fixture
def renamed(tmp_path):
    """A model whose motorbike is the COCO file's motorcycle, and which misses it."""
    names = ["person", "motorbike", "car"]
    np.savez(tmp_path / "run.npz", detections_pre_nms=[[[*ROW, 0, 0]]], class_names=names, original_in_shape=[100, 100])
    annotations = [(0, 0, [10, 10, 20, 20]), (0, 1, [60, 60, 20, 20])]
    return tmp_path / "run.npz", coco_file(tmp_path / "coco.json", ["a.jpg"], ["person", "motorcycle"], annotations)


def test_a_chosen_class_never_loses_its_targets_to_another_spelling(renamed):
    with pytest.raises(evalkit.DumpError, match=r"'motorbike' has no category.*'motorcycle' has no class"):
        evalkit.evaluate(renamed[0], targets=renamed[1], classes=["person", "motorbike"])
    assert evalkit.evaluate(renamed[0], targets=renamed[1], classes=["person"]).pr_curve.max_f1 == 1


def test_a_shared_config_does_not_thin_out_a_compact_dump(renamed, tmp_path):
    config, compact = tmp_path / "shared.toml", tmp_path / "run.parquet"
    config.write_text('classes = ["person"]\nnms_conf_threshold = 0.95')
    with pytest.raises(evalkit.DumpError, match="motorcycle"):
        evalkit.convert(renamed[0], targets=renamed[1], config=config, to=compact)
    evalkit.convert(renamed[0], config=config, to=compact)
    assert evalkit.evaluate(compact, targets=renamed[1], classes=["person"]).pr_curve.max_f1 == 1


def test_a_lone_npy_is_joined_by_its_name_and_a_subset_never_by_position(tmp_path):
    coco = coco_file(
        tmp_path / "coco.json", ["a.jpg", "b.jpg"], ["x"], [(0, 0, [60, 60, 9, 9]), (1, 0, [10, 10, 20, 20])]
    )
    np.save(tmp_path / "b.npy", [[ROW]])
    assert evalkit.evaluate(tmp_path / "b.npy", targets=coco, image_size=100, subset=True).pr_curve.max_f1 == 1
    np.savez(tmp_path / "b.npz", detections_pre_nms=[[ROW]])
    with pytest.raises(evalkit.DumpError, match="needs image_ids"):
        evalkit.evaluate(tmp_path / "b.npz", targets=coco, image_size=100, subset=True)


def test_keypoints_of_two_values_are_not_taken_for_three():
    rows = np.array([[[20, 20, 20, 20, 0.9, 0, 0, 15, 15, 25, 25]]]).swapaxes(1, 2)
    metric = evalkit.PrecisionRecallCurve(layout="ultralytics", n_keypoints=2, image_size=100)
    with pytest.raises(evalkit.DumpError, match="--n-classes"):
        metric.update(rows, [[0, 0, 0.1, 0.1, 0.2, 0.2]])


def test_a_class_column_without_a_name_is_pointed_out():
    metric = evalkit.PrecisionRecallCurve(class_names=["a"], image_size=100)
    metric.update([[[*ROW, 0.2]]], [[0, 0, 0.1, 0.1, 0.2, 0.2]])
    with pytest.warns(evalkit.EvalkitWarning, match="1 more after the 1 classes"):
        metric.compute()


def test_normalised_dict_targets_are_named_and_then_read():
    found = [{"boxes": [ROW[:4]], "scores": [0.9], "labels": [0]}]
    wanted = [{"boxes": [[0.2, 0.2, 0.2, 0.2]], "labels": [0]}]
    misread = evalkit.PrecisionRecallCurve(n_classes=1, image_size=100, target_format="cxcywh-pixels")
    misread.update(found, wanted)
    with pytest.warns(evalkit.EvalkitWarning, match=r"pass --target-format cxcywh\."):
        misread.compute()
    metric = evalkit.PrecisionRecallCurve(n_classes=1, image_size=100, target_format="cxcywh")
    metric.update(found, wanted)
    assert metric.compute()["max_f1"] == 1


def test_pose_dicts_may_start_with_an_empty_image():
    def image(count):
        return [
            {
                "boxes": np.tile(ROW[:4], (count, 1)),
                "scores": np.ones(count),
                "labels": np.zeros(count),
                "keypoints": np.full((count, 2, 3), 20),
            }
        ]

    metric = evalkit.ObjectKeypointSimilarity(n_keypoints=2, n_classes=1, sigmas=[".04", ".04"])
    for count in (0, 1):
        metric.update(image(count), image(count))
    assert metric.compute() == 1


def test_one_inverted_box_in_the_first_batch_condemns_no_run():
    metric = evalkit.PrecisionRecallCurve(n_classes=1, image_size=100)
    metric.update([[[30, 30, 10, 10, 1, 0.002]]], [])
    for _ in range(5):
        metric.update([[ROW]], [[0, 0, 0.1, 0.1, 0.2, 0.2]])
    assert metric.compute()["max_f1"] == 1


def test_crowd_flags_cannot_slip_to_another_image(tmp_path):
    box = [0, 0.1, 0.1, 0.2, 0.2]
    columns = {
        "detections_pre_nms": [[ROW]] * 2,
        "target_boundingbox": [[box, box], [box]],
        "target_iscrowd": [[0], [1, 0]],
    }
    pq.write_table(pa.table(columns), tmp_path / "run.parquet")
    with pytest.raises(evalkit.DumpError, match="image 0: target_iscrowd must have one flag"):
        evalkit.evaluate(tmp_path / "run.parquet", image_size=100)


def test_edited_thresholds_survive_the_run_that_reads_them(cli, sample_data, tmp_path):
    edited = tmp_path / "thresholds.csv"
    edited.write_text("class,recommended_confidence\nall,0.77\n")
    ran = cli("pr-curve", sample_data / "run.parquet", "--class-thresholds", edited, "--out", ".", "--no-plots")
    assert (ran.code, edited.read_text()) == (0, "class,recommended_confidence\nall,0.77\n")


def test_a_writer_outlives_a_change_of_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with evalkit.DumpWriter("run.parquet", n_classes=1, image_size=100) as writer:
        writer.add([[ROW]], [[0, 0, 0.1, 0.1, 0.2, 0.2]])
        monkeypatch.chdir(tmp_path.parent)
    assert evalkit.evaluate(tmp_path / "run.parquet").pr_curve.max_f1 == 1


def test_a_refused_merge_changes_nothing():
    metrics = [evalkit.PrecisionRecallCurve(n_classes=1, image_size=100, max_detections=cap) for cap in (9, 9, 5)]
    for metric in metrics:
        metric.update([[ROW]], [[0, 0, 0.1, 0.1, 0.2, 0.2]])
    with pytest.raises(evalkit.ComparisonError):
        metrics[0].merge(*metrics[1:])
    assert metrics[0].target_count == 1


def test_a_report_keeps_two_models_of_one_name_apart(cli, sample_data, tmp_path):
    for model, command, n_runs in (("run", "ap", 1), ("run", "sweep", 1), ("run_worse", "eval", 2)):
        (tmp_path / "m.parquet").write_bytes((sample_data / f"{model}.parquet").read_bytes())
        cli(command, "m.parquet", "--no-plots")
        assert len(cli("report", "evalkit-out/m", "--no-plots", "--json").json["runs"]) == n_runs


def test_logits_in_a_run_are_clipped_with_a_warning(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with evalkit.init("project") as run, pytest.warns(evalkit.EvalkitWarning, match="logits"):
        assert run.add_pr_curve("key", [0, 0, 1, 1], [2, 3, 8, 9]).ap == 0.5
