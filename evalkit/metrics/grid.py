"""Counting scores against a grid of thresholds, for detection and binary curves alike."""

from collections.abc import Sequence

import numpy as np

from evalkit.data import Array, Float32Array, Int32Array
from evalkit.kernels.thresholds import thresholds_reached

_HINT_STEPS = 4096


class Grid:
    """Rising thresholds. They and the scores are float32, so a score of 0.53 reaches the threshold 0.53."""

    def __init__(self, thresholds: Sequence[float]) -> None:
        self._guarded = np.array([*thresholds, np.inf], np.float32)
        self.points = self._guarded[:-1]
        steps = np.arange(_HINT_STEPS + 1, dtype=np.float32) / _HINT_STEPS
        self._hints = self.points.searchsorted(steps, side="right").astype(np.int32)

    @property
    def n_bins(self) -> int:
        return len(self.points) + 1

    def bins(self, scores: Float32Array) -> Int32Array:
        """Give the number of thresholds that each score reaches."""
        bins = np.empty(len(scores), np.int32)
        thresholds_reached(scores, self._guarded, self._hints, bins)
        return bins


def at_or_above(binned: Array) -> Array:
    """Turn counts for each bin `[..., T + 1]` into counts that reach each threshold `[..., T]`."""
    return binned[..., :0:-1].cumsum(axis=-1)[..., ::-1]
