"""Max F1 at many NMS settings, from one ranking of the candidates."""

from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import ClassVar, NamedTuple

import numpy as np
from msgspec.structs import replace

from evalkit import rates
from evalkit.data import Chunk, Detections, Float64Array, Int64Array, Needs, counts_of, segment_sums
from evalkit.metrics.base import State, totals
from evalkit.metrics.census import fingerprints, mixed
from evalkit.metrics.grid import at_or_above
from evalkit.metrics.matching import Outcomes, outcomes
from evalkit.metrics.pr_curve import CurveMetric, cap_warning
from evalkit.results import ShipSettings, Sweep, SweepPoint

_BOTH_HALVES = [0, 1]


class Trial(NamedTuple):
    agnostic_nms: bool
    nms_iou_threshold: float
    max_detections: int


# F1 at each grid point, for each trial. One more point, at the end, is the deployed confidence.
Scores = dict[Trial, Float64Array]


@dataclass
class SweepState(State):
    binned: Int64Array  # [trial, half of the images, false or true, T + 1]
    deployed: Int64Array  # [trial, half, false or true]: those that reach the deployed confidence
    capped: Int64Array  # [trial, T + 1], as for the curves
    n_targets: Int64Array  # [half]


@dataclass(frozen=True)
class SweepMetric:
    curves: CurveMetric  # at the current settings
    asked: tuple[Trial, ...]
    headline_name: ClassVar[str] = "Max F1"

    @property
    def needs(self) -> Needs:
        return self.curves.needs

    @cached_property
    def _current(self) -> Trial:
        return Trial(*(getattr(self.curves.settings, name) for name in Trial._fields))

    @cached_property
    def _trials(self) -> list[Trial]:
        return sorted({*self.asked, self._current})

    def start(self) -> SweepState:
        count, n_bins = len(self._trials), self.curves.grid.n_bins
        return SweepState(totals(count, 2, 2, n_bins), totals(count, 2, 2), totals(count, n_bins), totals(2))

    def update(self, state: SweepState, chunk: Chunk) -> None:
        halves = None
        # A lower cap only cuts the list short, so the trials that differ in nothing else share NMS and matching.
        for _, group in groupby(self._trials, lambda trial: (trial.agnostic_nms, trial.nms_iou_threshold)):
            alike = list(group)
            result = outcomes(chunk, replace(self.curves.matching, **alike[-1]._asdict()))
            if halves is None:
                halves = _halves(chunk, result.detections)
                np.add.at(state.n_targets, halves, segment_sums(~result.targets.crowd, result.targets.offsets))
            self._add(state, alike, result, halves)

    def _add(self, state: SweepState, trials: list[Trial], result: Outcomes, halves: Int64Array) -> None:
        found, grid = result.detections, self.curves.grid
        counts, bins = counts_of(found.offsets), grid.bins(found.scores)
        cells = (2 * halves).repeat(counts) + result.is_true
        for trial in trials:
            index, cap = self._trials.index(trial), trial.max_detections
            counted = result.is_true | result.is_false
            if cap < counts.max(initial=0):
                counted &= np.arange(len(cells)) - found.offsets[:-1].repeat(counts) < cap
            places = (cells * grid.n_bins + bins)[counted]
            state.binned[index] += np.bincount(places, minlength=4 * grid.n_bins).reshape(2, 2, -1)
            np.add.at(state.capped[index], bins[found.offsets[:-1][found.capped | (counts > cap)] + cap - 1], 1)
            if trial == self._current and self.curves.deployed is not None:
                counted &= found.scores >= self.curves.deployed[found.classes]
                state.deployed[index] += np.bincount(cells[counted], minlength=4).reshape(2, 2)

    def headline(self, state: SweepState) -> float:
        return float(self._scores(state, _BOTH_HALVES)[self._current][:-1].max())

    def compute(self, state: SweepState, warnings: list[str]) -> Sweep:
        grid, scores = self.curves.settings.confidence_thresholds, self._scores(state, _BOTH_HALVES)
        trial, point = self._best(scores)
        best, current = self._ship(scores, trial, point), self._ship(scores, *self._as_deployed(scores))
        if n_capped := int(at_or_above(state.capped[self._trials.index(trial)])[point]):
            warnings.append(cap_warning(n_capped, best.max_detections, best.confidence))
        if not state.n_targets.any():
            warnings.append("There are no targets, so F1 is 0 at all settings.")
        return Sweep(
            settings=self.curves.settings,
            best=best,
            current=current,
            gain=best.f1 - current.f1,
            held_out_gain=self._held_out_gain(state) if state.n_targets.all() else None,
            confidence=list(grid),
            points=[_point(trial, scores[trial][:-1], grid) for trial in sorted(self.asked)],
        )

    def _scores(self, state: SweepState, halves: list[int]) -> Scores:
        reached = np.concatenate([at_or_above(state.binned), state.deployed[..., None]], axis=-1)
        false_positives, true_positives = reached[:, halves].sum(axis=1).swapaxes(0, 1)
        f1 = rates.f1(true_positives, false_positives, state.n_targets[halves].sum())
        return dict(zip(self._trials, f1, strict=True))

    def _best(self, scores: Scores) -> tuple[Trial, int]:
        """Take the highest max F1 and, among equals, the least change from the current settings."""

        def rank(trial: Trial) -> tuple[float, ...]:
            changes = (abs(new - old) for new, old in zip(trial, self._current, strict=True))
            return -scores[trial][:-1].max(), *changes

        trial = min(sorted(self.asked), key=rank)
        return trial, rates.first_plateau(scores[trial][:-1])[1]

    def _as_deployed(self, scores: Scores) -> tuple[Trial, int]:
        """Where no confidence is given, the current settings get their recommended one."""
        is_given = self.curves.deployed is not None
        return self._current, -1 if is_given else rates.first_plateau(scores[self._current][:-1])[1]

    def _ship(self, scores: Scores, trial: Trial, point: int) -> ShipSettings:
        confidences = (*self.curves.settings.confidence_thresholds, self.curves.deployment.confidence or 0.0)
        return ShipSettings(**trial._asdict(), confidence=confidences[point], f1=float(scores[trial][point]))

    def _held_out_gain(self, state: SweepState) -> float:
        first, second = (self._scores(state, [half]) for half in _BOTH_HALVES)
        gains = [
            self._ship(scoring, *self._best(tuning)).f1 - self._ship(scoring, *self._as_deployed(tuning)).f1
            for tuning, scoring in ((first, second), (second, first))
        ]
        return sum(gains) / 2


def _point(trial: Trial, f1: Float64Array, grid: tuple[float, ...]) -> SweepPoint:
    start, middle, _ = rates.first_plateau(f1)
    return SweepPoint(
        **trial._asdict(),
        max_f1=float(f1[start]),
        confidence_at_max_f1=grid[start],
        recommended_confidence=grid[middle],
        f1=f1.tolist(),
    )


def _halves(chunk: Chunk, found: Detections) -> Int64Array:
    """Deal images to halves by their targets and their best score, which neither file order nor NMS can change."""
    best = np.append(found.scores, np.float32(0))[found.offsets[:-1]] * (counts_of(found.offsets) > 0)
    return mixed(fingerprints(chunk).exact + best.view(np.int32)) & 1
