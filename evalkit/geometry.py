"""Ways to write a box."""

from typing import Literal

import numpy as np

from evalkit.data import Array

BoxFormat = Literal["xyxy", "xywh", "cxcywh"]


def to_corners(boxes: Array, box_format: BoxFormat) -> Array:
    """Give `[N, 4]` boxes as xyxy, in a new array unless they are already."""
    if box_format == "xyxy":
        return boxes
    corners = np.empty(boxes.shape, boxes.dtype)
    with np.errstate(over="ignore", invalid="ignore"):
        for axis in (0, 1):  # whole columns: NumPy is slow on rows of two
            start, size = boxes[:, axis], boxes[:, axis + 2]
            reach = size if box_format == "xywh" else size / 2
            corners[:, axis] = start if box_format == "xywh" else start - reach
            corners[:, axis + 2] = start + reach
    return corners


def from_corners(boxes: Array, box_format: BoxFormat) -> Array:
    if box_format == "xyxy":
        return boxes
    values = np.empty(boxes.shape, boxes.dtype)
    for axis in (0, 1):
        low, high = boxes[:, axis], boxes[:, axis + 2]
        values[:, axis] = low if box_format == "xywh" else (low + high) / 2
        values[:, axis + 2] = high - low
    return values
