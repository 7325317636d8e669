"""A classifier's precision-recall curves: one for each class, against the rest."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from evalkit.binary import binary_curve
from evalkit.data import Array, BoolArray, Chunk, Examples, Float32Array, Float64Array, Int64Array, Needs
from evalkit.kernels.tally import LIMB, tally_labels
from evalkit.metrics.base import State, totals
from evalkit.metrics.grid import Grid, at_or_above
from evalkit.results import BinaryCurve

_LIMBS = 3
_UNWEIGHTED = np.empty(0)


@dataclass
class BinaryState(State):
    binned: Int64Array  # [C, limb, label, T + 1]
    records: list[Examples] = field(default_factory=list)


@dataclass(frozen=True)
class BinaryMetric:
    thresholds: tuple[float, ...]
    class_names: tuple[str, ...]
    keep_records: bool = False
    needs: Needs = field(default_factory=Needs)

    @cached_property
    def grid(self) -> Grid:
        return Grid(self.thresholds)

    def start(self) -> BinaryState:
        return BinaryState(totals(len(self.class_names), _LIMBS, 2, self.grid.n_bins))

    def update(self, state: BinaryState, chunk: Chunk) -> None:
        examples = chunk.examples
        assert examples is not None
        by_class = (np.ascontiguousarray(column.T) for column in (examples.labels, examples.scores))
        for binned, labels, scores in zip(state.binned, *by_class, strict=True):
            self.count(binned, labels, scores, examples.weights)
        if self.keep_records:
            state.records.append(examples)

    def count(self, binned: Int64Array, labels: BoolArray, scores: Float32Array, weights: Float64Array | None) -> None:
        assert len(labels) == len(scores) and (weights is None or len(weights) == len(scores))
        tally_labels(self.grid.bins(scores), labels, _UNWEIGHTED if weights is None else weights, binned)

    def compute(self, state: BinaryState, warnings: list[str]) -> dict[str, BinaryCurve]:
        curves = {}
        for name, binned in zip(self.class_names, state.binned, strict=True):
            reached = at_or_above(binned)
            (fp, tp), (tn, fn) = _weights(reached), _weights(binned.sum(axis=-1, keepdims=True) - reached)
            curves[name] = binary_curve(self.thresholds, tp, fp, tn, fn)
        if n_undefined := sum(curve.ap is None for curve in curves.values()):
            warnings.append(f"{n_undefined} of the {len(curves)} curves have no positive label, and so no AP.")
        return curves


def _weights(limbs: Int64Array) -> Array:
    return limbs[0] + (limbs[1] + limbs[2] / LIMB) / LIMB if limbs[1:].any() else limbs[0]
