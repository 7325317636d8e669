"""Hashes of targets. Summaries store them, so their values never change."""

import math
from typing import Any

import numpy as np

from evalkit.kernels.compiler import Array, formula, kernel

SKETCH_UNIT = 2**24
_GRAIN = 2**16
_OFF_ROUND_NUMBERS = 0.381966  # keeps the steps of the rounding away from the values that people write
_FAR = 1e6


@formula
def _mix(state: Any, value: Any) -> Any:
    """Fold a value into a hash, with the SplitMix64 finaliser."""
    bits = np.uint64(state) + np.uint64(np.int64(value)) + np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64(bits ^ (bits >> np.uint64(31)))


@kernel
def hash_rows(table: Array, out: Array) -> None:
    for row in range(len(table)):
        state = 0
        for column in range(table.shape[1]):
            state = _mix(state, table[row, column])
        out[row] = state


@kernel
def hash_targets(
    offsets: Array,
    label_hashes: Array,
    points: Array,
    sizes: Array,
    letterbox: Array,
    exact: Array,
    labels: Array,
    sketches: Array,
) -> None:
    """Hash each image's targets, whatever their order, from `points` `[T, 2 + K, 2]`: two corners, then keypoints.

    An unlabelled keypoint is NaN. `sketches` `[B, 2, 6]`, zero on entry, gets signed sums of the corners and the
    mean keypoint: normalised, and in the original image's pixels.
    """
    for image in range(len(offsets) - 1):
        total = 0
        for target in range(offsets[image], offsets[image + 1]):
            total += label_hashes[target]
        labels[image] = _mix(total, 0)
        total = 0
        for target in range(offsets[image], offsets[image + 1]):
            state = label_hashes[target]
            sign = (_mix(labels[image], state) & 2) - 1
            n_labelled = 0
            for point in range(2, points.shape[1]):
                n_labelled += not math.isnan(points[target, point, 0])
            for point in range(points.shape[1]):
                for axis in range(0 if math.isnan(points[target, point, 0]) else 2):
                    value = min(max(np.float64(points[target, point, axis]), -_FAR), _FAR)
                    normalised = value / max(sizes[image, 1 - axis], 1)
                    original = min(max((value - letterbox[image, 2 + axis]) / letterbox[image, axis], -_FAR), _FAR)
                    state = _mix(state, math.floor(normalised * _GRAIN + _OFF_ROUND_NUMBERS))
                    unit = SKETCH_UNIT / (1 if point < 2 else n_labelled)
                    sketches[image, 0, 2 * min(point, 2) + axis] += sign * math.floor(normalised * unit + 0.5)
                    sketches[image, 1, 2 * min(point, 2) + axis] += sign * math.floor(original * unit + 0.5)
            total += state
        exact[image] = _mix(total, 0)
