"""Precision, recall and F1 from counts, for arrays of any shape."""

from typing import Any

import numpy as np

from evalkit.data import Float64Array


def ratio(part: Any, whole: Any, when_empty: float) -> Float64Array:
    part, whole = np.broadcast_arrays(part, whole)
    return np.divide(part, whole, out=np.full(part.shape, when_empty), where=whole > 0)


def precision(true_positives: Any, false_positives: Any) -> Float64Array:
    """Give 1 where nothing is detected, so that the curve does not drop at high thresholds."""
    return ratio(true_positives, true_positives + false_positives, 1.0)


def recall(true_positives: Any, n_targets: Any) -> Float64Array:
    return ratio(true_positives, n_targets, 0.0)


def f1(true_positives: Any, false_positives: Any, n_targets: Any) -> Float64Array:
    """Give 2PR / (P + R) by a single division, so that equal fractions tie exactly.

    >>> f1(np.array([1, 2]), np.array([0, 2]), 2).round(4).tolist()
    [0.6667, 0.6667]
    """
    return ratio(2 * true_positives, true_positives + false_positives + n_targets, 0.0)


def first_plateau(values: Float64Array) -> tuple[int, int, int]:
    """Give the start, the middle (rounded up) and the end of the first run of points at the maximum.

    >>> first_plateau(np.array([0.2, 0.5, 0.5, 0.1, 0.5]))
    (1, 2, 2)
    """
    start = int(values.argmax())
    end = start + int(np.append(values[start:] == values[start], False).argmin()) - 1
    return start, (start + end + 1) // 2, end
