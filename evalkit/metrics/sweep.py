"""Max F1 at many NMS settings, from one ranking of the candidates."""

from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from evalkit import rates
from evalkit.data import Chunk, Float64Array, Int64Array, Needs, counts_of, owners_of
from evalkit.metrics.base import State, totals
from evalkit.metrics.census import fingerprints, mixed
from evalkit.metrics.grid import at_or_above
from evalkit.metrics.matching import Outcomes, outcomes
from evalkit.metrics.pr_curve import CurveMetric
from evalkit.results import ShipSettings, Sweep, SweepPoint


class Trial(NamedTuple):
    agnostic_nms: bool
    nms_iou_threshold: float
    max_detections: int


@dataclass
class SweepState(State):
    binned: Int64Array  # [trial, half of the images, false or true, T + 1]
    deployed: Int64Array  # [half, false or true]: the current settings at the deployed confidence
    n_targets: Int64Array  # [half]


@dataclass(frozen=True)
class SweepMetric:
    curves: CurveMetric  # at the current settings
    asked: tuple[Trial, ...]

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
        return SweepState(totals(len(self._trials), 2, 2, self.curves.grid.n_bins), totals(2, 2), totals(2))

    def update(self, state: SweepState, chunk: Chunk) -> None:
        grid, halves = self.curves.grid, None
        # A lower cap only cuts the list short, so the trials that differ in nothing else share NMS and matching.
        for _, group in groupby(enumerate(self._trials), lambda item: item[1][:2]):
            alike = list(group)
            result = outcomes(chunk, replace(self.curves.matching, **alike[-1][1]._asdict()))
            found = result.detections
            if halves is None:
                halves = _halves(chunk, result)
                np.add.at(state.n_targets, halves[owners_of(result.targets.offsets)][~result.targets.crowd], 1)
            counts = counts_of(found.offsets)
            cells = (2 * halves).repeat(counts) + result.is_true
            bins = cells * grid.n_bins + grid.bins(found.scores)
            for index, trial in alike:
                counted = result.is_true | result.is_false
                if trial.max_detections < counts.max():
                    counted &= np.arange(len(cells)) - found.offsets[:-1].repeat(counts) < trial.max_detections
                state.binned[index] += np.bincount(bins[counted], minlength=4 * grid.n_bins).reshape(2, 2, -1)
                if trial == self._current and self.curves.deployed is not None:
                    np.add.at(
                        state.deployed.reshape(-1),
                        cells[counted & (found.scores >= self.curves.deployed[found.classes])],
                        1,
                    )

    def compute(self, state: SweepState, warnings: list[str]) -> Sweep:
        grid, reached = self.curves.settings.confidence_thresholds, at_or_above(state.binned)
        f1 = dict(zip(self._trials, _f1(reached.sum(axis=1), state.n_targets.sum()), strict=True))
        best = self._choose(f1)
        shipped = self.curves.deployment.confidence
        current = self._ship(self._current, f1)
        if shipped is not None:
            current = replace(
                current,
                confidence=shipped,
                f1=float(_f1(state.deployed.sum(axis=0)[:, None], state.n_targets.sum())[0]),
            )
        points = []
        for trial in sorted(self.asked):
            start, middle, _ = rates.first_plateau(f1[trial])
            points.append(
                SweepPoint(
                    **trial._asdict(),
                    max_f1=float(f1[trial][start]),
                    confidence_at_max_f1=grid[start],
                    recommended_confidence=grid[middle],
                    f1=f1[trial].tolist(),
                )
            )
        return Sweep(
            settings=self.curves.settings,
            best=best,
            current=current,
            gain=best.f1 - current.f1,
            held_out_gain=self._held_out_gain(state, reached) if state.n_targets.all() else None,
            confidence=list(grid),
            points=points,
        )

    def _ship(self, trial: Trial, f1: dict[Trial, Float64Array]) -> ShipSettings:
        middle = rates.first_plateau(f1[trial])[1]
        return ShipSettings(
            **trial._asdict(),
            confidence=self.curves.settings.confidence_thresholds[middle],
            f1=float(f1[trial][middle]),
        )

    def _choose(self, f1: dict[Trial, Float64Array]) -> ShipSettings:
        """Take the highest max F1 and, among equals, the least change from the current settings."""

        def rank(trial: Trial) -> tuple[float, ...]:
            return -f1[trial].max(), *(abs(new - old) for new, old in zip(trial, self._current, strict=True))

        return self._ship(min(sorted(self.asked), key=rank), f1)

    def _held_out_gain(self, state: SweepState, reached: Int64Array) -> float:
        halves = [dict(zip(self._trials, _f1(reached[:, half], state.n_targets[half]), strict=True)) for half in (0, 1)]
        grid = self.curves.settings.confidence_thresholds

        def scored(chosen: ShipSettings, half: int) -> float:
            return halves[half][Trial(*(getattr(chosen, name) for name in Trial._fields))][
                grid.index(chosen.confidence)
            ]

        gains = []
        for tuning, scoring in ((0, 1), (1, 0)):
            current = scored(self._ship(self._current, halves[tuning]), scoring)
            if self.curves.deployed is not None:
                current = _f1(state.deployed[scoring][:, None], state.n_targets[scoring])[0]
            gains.append(scored(self._choose(halves[tuning]), scoring) - current)
        return float(np.mean(gains))


def _f1(reached: Int64Array, n_targets: int) -> Float64Array:
    return rates.f1(reached[..., 1, :], reached[..., 0, :], n_targets)


def _halves(chunk: Chunk, result: Outcomes) -> Int64Array:
    """Deal images to halves by their targets and their best score, which neither file order nor NMS can change."""
    found = result.detections
    best = np.append(found.scores, np.float32(0))[found.offsets[:-1]] * (counts_of(found.offsets) > 0)
    return mixed(fingerprints(chunk).exact + best.view(np.int32)) & 1
