"""A classifier's labels, scores and weights."""

from collections.abc import Callable
from typing import Any

import numpy as np

from evalkit import limits
from evalkit.data import Array, BoolArray, Examples, Float64Array, Images
from evalkit.dumps.arrays import BFLOAT16, as_array, first_false, floats, is_index, to_float32
from evalkit.dumps.facts import RawBatch
from evalkit.dumps.select import sigmoid
from evalkit.errors import DumpError

Place = Callable[[int], str]
_SLICE = 2**20  # examples


def in_slices(raw: RawBatch, count: int) -> list[RawBatch]:
    """Cut a long batch into views, since a batch costs memory for each of its examples. Ids cost it anyway."""
    if count <= _SLICE or "image_ids" in raw:
        return [raw]
    keys = [key for key in ("labels", "predictions", "weights") if key in raw]
    return [{**raw, **{key: raw[key][start : start + _SLICE] for key in keys}} for start in range(0, count, _SLICE)]


def numbers(value: Any, key: str, place: str) -> Array:
    array = as_array(value, key, place)
    return to_float32(array) if array.dtype == BFLOAT16 else array


def binary_labels(labels: Array, place: Place) -> BoolArray:
    if labels.dtype == np.bool_:
        return labels
    flags = labels == 1
    if (row := first_false(flags | (labels == 0))) is not None:
        raise DumpError(f"{place(row)}: labels must be 0 or 1, but here is {str(labels[row].tolist())[:60]}.")
    return flags


def checked_weights(weights: Array, place: Place) -> Float64Array:
    weights = np.ascontiguousarray(weights, np.float64)
    if (row := first_false((weights >= 0) & (weights <= limits.MAX_WEIGHT))) is not None:
        raise DumpError(
            f"{place(row)}: weights must lie from 0 to {limits.MAX_WEIGHT:g}, but here is {weights[row]:g}."
        )
    return weights


def refuse_nan(scores: Array, place: Place) -> None:
    if scores.size and np.isnan(scores.min()):
        raise DumpError(f"{place(first_false(scores == scores) or 0)}: a score in predictions is NaN.")


def read_examples(raw: RawBatch, part: slice, images: Images, n_classes: int, logits: bool) -> Examples:
    source, count = images.source, len(images)

    def place(row: int) -> str:
        return images.place(row, "example")

    scores = floats(raw["predictions"][part], "predictions", source).reshape(count, -1)
    labels = numbers(raw["labels"][part], "labels", source).reshape(count, -1)
    if scores.shape[1] != n_classes or labels.shape[1] not in (1, n_classes):
        raise DumpError(
            f"{source}: with {n_classes} scores an example, labels must have the shape [N] or [N, {n_classes}], "
            f"but there are {scores.shape[1]} scores and {labels.shape[1]} labels."
        )
    refuse_nan(scores, place)
    if logits:
        scores = sigmoid(scores)
    elif (row := first_false((scores >= 0) & (scores <= 1))) is not None:
        raise DumpError(
            f"{place(row)}: predictions run from {scores[row].min():.7g} to {scores[row].max():.7g}, but must lie in "
            "[0, 1].\nIf they are logits, pass --logits, or save their softmax."
        )
    if labels.shape[1] < n_classes:
        if (row := first_false(is_index(labels, n_classes))) is not None:
            raise DumpError(f"{place(row)}: the label {labels[row, 0]:g} is not a class from 0 to {n_classes - 1}.")
        labels = labels == np.arange(n_classes)
    weights = None
    if "weights" in raw:
        weights = numbers(raw["weights"][part], "weights", source).reshape(-1)
        if len(weights) != count:
            raise DumpError(f"{source}: weights must be one number for each example.")
        weights = checked_weights(weights.copy(), place)
    # Copies, because a view would bring back the pages of a mapped file after they were released.
    return Examples(np.arange(count + 1), binary_labels(labels, place).copy(), scores.copy(), weights)
