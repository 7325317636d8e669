"""A batch's targets: grouped by image, checked, and in pixels."""

from typing import Any

import numpy as np

from evalkit import limits
from evalkit.data import Array, Float32Array, Header, Images, Int64Array, Targets, counts_of, owner_of
from evalkit.dumps.arrays import first_false, floats, is_index, table
from evalkit.dumps.facts import RawBatch
from evalkit.dumps.select import scale_to_pixels
from evalkit.errors import DumpError
from evalkit.geometry import to_corners
from evalkit.kernels.batches import group_by_image
from evalkit.options import Options

# A normalised box may poke over the edge, but not by the width of the image.
_LOWEST, _HIGHEST = -1, 2


def read_targets(raw: RawBatch, images: Images, header: Header, options: Options) -> Targets:
    """Read `target_boundingbox` and the keys that go with it. Without it, the images have no targets."""
    source = images.source
    rows = table(raw.get("target_boundingbox", ()), "target_boundingbox", source, 6, "[Nt, 6]")
    if len(rows) == 0 and not header.has_target_keypoints and "target_iscrowd" not in raw:
        return no_targets(len(images))
    order, offsets = _by_image(rows, images, "target_boundingbox")
    rows = rows.take(order, axis=0)
    crowd = np.zeros(len(rows), np.bool_)
    if "target_iscrowd" in raw:
        crowd = crowd_flags(floats(raw["target_iscrowd"], "target_iscrowd", source), len(rows), source)[order]
    keypoints = _keypoints(raw, offsets, images, header.n_keypoints) if header.has_target_keypoints else None

    box_format: Any
    box_format, _, unit = header.target_format.partition("-")
    boxes = np.ascontiguousarray(to_corners(rows[:, 2:], box_format))
    if unit != "pixels":
        check_normalised(rows[:, 2:], keypoints, offsets, images)
        scale_to_pixels(boxes, keypoints, images.sizes, offsets)
    classes = rows[:, 1] + options.target_class_offset if options.target_class_offset else rows[:, 1]
    return checked_targets(offsets, boxes, classes, crowd, keypoints, images, header)


def no_targets(n_images: int) -> Targets:
    offsets = np.zeros(n_images + 1, np.int64)
    return Targets(offsets, np.empty((0, 4), np.float32), np.empty(0, np.int32), np.empty(0, np.bool_), np.empty(0))


def crowd_flags(values: Array, count: int, place: str) -> Array:
    if values.size != count or not is_index(values, 2).all():
        raise DumpError(f"{place}: the crowd flags (iscrowd) must be one 0 or 1 for each of the {count} target boxes.")
    return values.reshape(-1) == 1


def checked_targets(
    offsets: Int64Array,
    boxes: Float32Array,
    classes: Array,
    crowd: Array,
    keypoints: Float32Array | None,
    images: Images,
    header: Header,
) -> Targets:
    def place(row: int) -> str:
        return images.place(owner_of(offsets, row))

    for what, values in (("box", boxes), ("keypoint", keypoints)):
        if values is not None and (row := first_false(np.isfinite(values))) is not None:
            raise DumpError(f"{place(row)}: a target has a NaN or infinite {what}.")
    bound = header.n_classes or limits.MAX_CLASSES  # finished poses alone need no class count
    if (row := first_false(is_index(classes, bound))) is not None:
        raise DumpError(
            f"{place(row)}: a target has class {classes[row]:g}, but classes are whole numbers from 0 to "
            f"{bound - 1}.\nIf your labels start at 1, pass --target-class-offset -1. "
            "If the model has more classes, check --n-classes and --layout (such as end-to-end)."
        )
    sides = np.subtract(boxes[:, 2:], boxes[:, :2], dtype=np.float64)
    if (row := first_false(sides >= 0)) is not None:
        raise DumpError(f"{place(row)}: a target box has a negative width or height. Check --target-format.")
    if len(boxes) > limits.MAX_TARGETS_PER_IMAGE:
        counts = counts_of(offsets)
        limits.check_limit(counts.max(), limits.MAX_TARGETS_PER_IMAGE, "targets", images.place(int(counts.argmax())))
    return Targets(offsets, boxes, classes.astype(np.int32), crowd, sides[:, 0] * sides[:, 1], keypoints)


def _by_image(rows: Float32Array, images: Images, key: str) -> tuple[Int64Array, Int64Array]:
    order, offsets = np.empty(len(rows), np.int64), np.zeros(len(images) + 1, np.int64)
    if (row := group_by_image(np.ascontiguousarray(rows), offsets, order)) >= 0:
        raise DumpError(
            f"{images.source}: row {row} of {key} has the batch index {rows[row, 0]:g}, but the batch that starts at "
            f"image {images.positions[:1].sum()} has {len(images)} images. Each batch counts its images from 0."
        )
    return order, offsets


def _keypoints(raw: RawBatch, box_offsets: Int64Array, images: Images, count: int) -> Float32Array:
    key = "target_keypoints"
    rows = table(raw.get(key, ()), key, images.source, 1 + 3 * count, f"[Nt, {1 + 3 * count}]")
    order, offsets = _by_image(rows, images, key)
    if (image := first_false(offsets[1:] == box_offsets[1:])) is not None:
        raise DumpError(
            f"{images.place(image)}: target_boundingbox has {counts_of(box_offsets)[image]} rows and {key} has "
            f"{counts_of(offsets)[image]}, but they must pair up. Give an unlabelled target a row with visibility 0."
        )
    return np.ascontiguousarray(rows[order, 1:]).reshape(len(rows), count, 3)


def check_normalised(boxes: Float32Array, keypoints: Float32Array | None, offsets: Int64Array, images: Images) -> None:
    for key, values in (("target_boundingbox", boxes), ("target_keypoints", keypoints)):
        if values is None or len(values) == 0 or _LOWEST <= values.min() <= values.max() <= _HIGHEST:
            continue
        if values is keypoints:  # an unlabelled one may lie anywhere
            values = np.where(values[..., 2:] > 0, values[..., :2], 0)
        if (row := first_false(~((values < _LOWEST) | (values > _HIGHEST)))) is not None:
            raise DumpError(
                f"{images.place(owner_of(offsets, row))}: {key} has values from {values[row].min():g} to "
                f"{values[row].max():g}, but must be normalised to 0..1.\n"
                "If the targets are in pixels, pass --target-format xywh-pixels, xyxy-pixels or cxcywh-pixels."
            )
