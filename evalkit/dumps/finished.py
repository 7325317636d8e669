"""Finished detections and targets as torchvision and torchmetrics hold them: a dict for each image, in pixels."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from evalkit.data import Float32Array, Header, Images, Targets, offsets_of
from evalkit.dumps.arrays import floats, keypoint_triples, table
from evalkit.dumps.facts import RawBatch
from evalkit.dumps.select import Rows, scale_to_pixels
from evalkit.dumps.targets import check_normalised, checked_targets, crowd_flags
from evalkit.errors import DumpError
from evalkit.geometry import to_corners
from evalkit.options import Options

_FORMATS = ("xyxy", "xywh", "cxcywh")


def with_image_keys(raw: RawBatch) -> RawBatch:
    """Take the image ids from the targets' dicts, where torchvision's datasets put them."""
    targets = raw.get("targets")
    if "image_ids" in raw or not isinstance(targets, list | tuple):
        return raw
    if not all(isinstance(item, Mapping) and "image_id" in item for item in targets):
        return raw
    return {**raw, "image_ids": [item["image_id"] for item in targets]}


def read_rows(predictions: Any, images: Images, header: Header) -> Rows:
    """Join the dicts into rows of the end-to-end layout."""
    tables = []
    for image, item in enumerate(predictions):
        place = images.place(image)
        boxes = _boxes(item, "predictions", place, "xyxy")
        columns = [boxes, *(_column(item, key, len(boxes), place)[:, None] for key in ("scores", "labels"))]
        if header.has_candidate_keypoints:
            columns.append(_keypoints(item, len(boxes), header.n_keypoints, place).reshape(-1, 3 * header.n_keypoints))
        tables.append(np.concatenate(columns, axis=1))
    return Rows(np.concatenate(tables)[None], offsets_of([len(rows) for rows in tables]))


def read_targets(items: Any, images: Images, header: Header, options: Options) -> Targets:
    box_format = header.target_format.removesuffix("-pixels")
    boxes, classes, crowd, keypoints = [], [], [], []
    for image, item in enumerate(items):
        place = images.place(image)
        boxes.append(_boxes(item, "targets", place, box_format))
        count = len(boxes[-1])
        classes.append(_column(item, "labels", count, place) + (options.target_class_offset or 0))
        crowd.append(crowd_flags(floats(item.get("iscrowd", np.zeros(count)), "iscrowd", place), count, place))
        if header.has_target_keypoints:
            keypoints.append(_keypoints(item, count, header.n_keypoints, place))
    offsets, corners = offsets_of([len(part) for part in boxes]), np.concatenate(boxes)
    poses = np.concatenate(keypoints) if keypoints else None
    if not header.target_format.endswith("-pixels"):
        check_normalised(corners, poses, offsets, images)
        scale_to_pixels(corners, poses, images.sizes, offsets)
    return checked_targets(offsets, corners, np.concatenate(classes), np.concatenate(crowd), poses, images, header)


def _boxes(item: Any, key: str, place: str, default_format: Any) -> Float32Array:
    # torchvision's COCO wrapper leaves everything but the id out of an image without objects.
    if not isinstance(item, Mapping) or ("boxes" not in item and not set(item) <= {"image_id"}):
        raise DumpError(f"{place}: each item of {key} must be a dict with boxes and labels.")
    boxes = item.get("boxes", ())
    box_format = boxes.format.name.lower() if hasattr(boxes, "canvas_size") else default_format
    if box_format not in _FORMATS:
        raise DumpError(f"{place}: boxes in the format {box_format} are rotated, and only upright ones are scored.")
    return to_corners(table(boxes, "boxes", place, 4, "[N, 4]"), box_format)


def _column(item: Mapping[str, Any], key: str, count: int, place: str) -> Float32Array:
    values = floats(item.get(key, ()), key, place).reshape(-1)
    if len(values) != count:
        raise DumpError(f"{place}: there are {count} boxes, but {len(values)} {key}.")
    return values


def _keypoints(item: Mapping[str, Any], count: int, n_keypoints: int, place: str) -> Float32Array:
    values = floats(item.get("keypoints", ()), "keypoints", place)
    if (count or values.size) and values.shape not in ((count, n_keypoints, 2), (count, n_keypoints, 3)):
        raise DumpError(
            f"{place}: keypoints must have the shape [{count}, {n_keypoints}, 3], not {list(values.shape)}."
        )
    return keypoint_triples(values, n_keypoints)
