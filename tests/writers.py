"""A dump of `tests.scenes` in each format and layout, written without the package."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import torch
from torchvision import tv_tensors

from tests.scenes import BOXES, POSES, ROWS, n_classes, n_images, targets_of, without

TARGET_KEYS = (BOXES, POSES, "target_iscrowd")


def tensors(value):
    if isinstance(value, dict):
        return {key: tensors(item) for key, item in value.items()}
    if isinstance(value, list):
        return [tensors(item) for item in value]
    return torch.from_numpy(value) if isinstance(value, np.ndarray) else value


def save_pt(dump, path):
    torch.save(tensors(dump), path)
    return path


def save_npz(dump, path):
    np.savez(path, **dump)
    return path


def save_json(value, path):
    path.write_text(json.dumps(value, ensure_ascii=False), encoding="utf-8")
    return path


def plain_table(dump):
    """Give one row an image, with tensors as nested lists."""

    def nested(items):
        values = np.concatenate(items)
        array = pa.array(values.ravel())
        for axis in range(values.ndim - 1, 0, -1):
            array = pa.ListArray.from_arrays(np.arange(np.prod(values.shape[:axis]) + 1) * values.shape[axis], array)
        return pa.ListArray.from_arrays(np.cumsum([0, *map(len, items)]), array)

    images = range(n_images(dump))
    columns = {}
    for key, value in dump.items():
        if key in (BOXES, POSES):
            columns[key] = nested([value[value[:, 0] == image, 1:] for image in images])
        elif key == "target_iscrowd":
            columns[key] = nested([value[dump[BOXES][:, 0] == image] for image in images])
        elif key in (ROWS, "keypoints", "letterbox", "logits", "pred_boxes"):
            columns[key] = nested(list(value))
        else:
            columns[key.replace("image_ids", "image_id")] = value if key == "image_ids" else [value] * len(images)
    return pa.table(columns)


def save_parquet(dump, path, row_group_size=16):
    pq.write_table(plain_table(dump), path, row_group_size, use_dictionary=False, compression="none")
    return path


def centre_size(boxes):
    with np.errstate(invalid="ignore"):
        return np.concatenate([(boxes[..., :2] + boxes[..., 2:4]) / 2, boxes[..., 2:4] - boxes[..., :2]], axis=-1)


def in_layout(dump, layout):
    """Rearrange the rows. The layouts without NMS keep every row as a detection."""
    rows, count = dump[ROWS], n_classes(dump)
    boxes, scores = centre_size(rows[..., :4]), rows[..., 5 : 5 + count]
    if layout == "yolov5":
        return dump | {ROWS: np.concatenate([boxes, rows[..., 4:]], axis=2)}
    if layout == "ultralytics":
        return dump | {ROWS: np.ascontiguousarray(np.concatenate([boxes, rows[..., 5:]], axis=2).swapaxes(1, 2))}
    if layout == "end-to-end":
        best = np.stack([scores.max(axis=2), np.abs(scores).argmax(axis=2)], axis=2, dtype=np.float32)
        return dump | {ROWS: np.concatenate([rows[..., :4], best, rows[..., 5 + count :]], axis=2)}
    shares = scores.astype(float).clip(1e-12, 1 - 1e-12)
    if layout == "detr":
        logits = np.log(np.concatenate([shares, (1 - shares.sum(axis=2, keepdims=True)).clip(1e-12)], axis=2))
    else:
        logits = np.log(shares / (1 - shares))
    height, width = dump["original_in_shape"][-2:]
    return without(dump, ROWS) | {"logits": np.float32(logits), "pred_boxes": np.float32(boxes / ([width, height] * 2))}


def finished_rows(dump):
    """Give each image's rows of the end-to-end layout, without the padding."""
    return [rows[rows[:, 4] != 0] for rows in in_layout(dump, "end-to-end")[ROWS]]


def as_dicts(dump):
    """Give `predictions` and `targets` as torchvision holds them; the targets' boxes are tv_tensors in xywh."""
    predictions, targets = [], []
    for image, rows in enumerate(finished_rows(dump)):
        boxes, labels, crowd, poses = targets_of(dump, image)
        sized = np.c_[boxes[:, :2], boxes[:, 2:] - boxes[:, :2]]
        wrapped = tv_tensors.BoundingBoxes(sized, format="XYWH", canvas_size=tuple(dump["original_in_shape"][-2:]))
        predictions.append({"boxes": rows[:, :4], "scores": rows[:, 4], "labels": rows[:, 5].astype(int)})
        targets.append({"boxes": wrapped, "labels": labels, "iscrowd": crowd})
        if POSES in dump:
            predictions[-1]["keypoints"] = rows[:, 6:].reshape(len(rows), *poses.shape[1:])
            targets[-1]["keypoints"] = poses
    return without(dump, ROWS, *TARGET_KEYS) | {"predictions": predictions, "targets": targets}


def image_ids(dump):
    return dump.get("image_ids") or [100 + image for image in range(n_images(dump))]


def _coco_object(image_id, box, label, pose):
    x1, y1, x2, y2 = box.tolist()
    fields = {"image_id": image_id, "category_id": 10 * float(label) + 1, "bbox": [x1, y1, x2 - x1, y2 - y1]}
    if fields["category_id"].is_integer():
        fields["category_id"] = int(fields["category_id"])
    return fields | ({"keypoints": pose.ravel().tolist()} if pose.size else {})


def coco_targets(dump):
    """Give a COCO file's content, for images of the network's size. Class c has the category id 10c + 1."""
    height, width = dump["original_in_shape"][-2:]
    names = dump.get("class_names") or map(str, range(n_classes(dump)))
    annotations = [
        _coco_object(image_id, box, label, pose) | {"iscrowd": int(crowd)}
        for image, image_id in enumerate(image_ids(dump))
        for box, label, crowd, pose in zip(*targets_of(dump, image), strict=True)
    ]
    return {
        "images": [{"id": id_, "file_name": f"{id_}.jpg", "height": height, "width": width} for id_ in image_ids(dump)],
        "annotations": [
            fields | {"id": number, "area": fields["bbox"][2] * fields["bbox"][3]}
            for number, fields in enumerate(annotations, 1)
        ],
        "categories": [{"id": 10 * label + 1, "name": name} for label, name in enumerate(names)],
    }


def coco_results(dump):
    return [
        _coco_object(image_id, row[:4], row[5], row[6:]) | {"score": float(row[4])}
        for image_id, rows in zip(image_ids(dump), finished_rows(dump), strict=True)
        for row in rows
    ]
