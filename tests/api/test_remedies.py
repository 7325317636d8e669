import json
from pathlib import Path

import numpy as np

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
