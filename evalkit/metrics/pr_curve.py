"""Precision, recall and F1 over a confidence grid, for each class and pooled."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from msgspec.structs import replace

from evalkit import rates
from evalkit.data import BoolArray, Chunk, Float32Array, Int32Array, Int64Array, Needs, Segments
from evalkit.metrics.base import State, needs_of, totals
from evalkit.metrics.grid import Grid, at_or_above
from evalkit.metrics.matching import Outcomes, outcomes
from evalkit.results import ClassCurve, CurveSettings, OperatingPoint, PrCurve


@dataclass(frozen=True)
class Deployment:
    """The operating points that the user asked about."""

    confidence: float | None = None
    class_confidences: tuple[float, ...] | None = None
    target_precision: float | None = None
    target_recall: float | None = None

    def of_classes(self, n_classes: int) -> tuple[float, ...] | None:
        return self.class_confidences if self.confidence is None else (self.confidence,) * n_classes


@dataclass(frozen=True)
class DetectionRecords(Segments):
    scores: Float32Array
    classes: Int32Array
    is_true: BoolArray


@dataclass(frozen=True)
class TargetRecords(Segments):
    classes: Int32Array


@dataclass
class CurveState(State):
    binned: Int64Array  # [C, 2, T + 1]: false and true positives by the number of thresholds they reach
    deployed: Int64Array  # [C, 2]: those that reach the deployed confidence
    n_targets: Int64Array  # [C]
    capped: Int64Array  # [T + 1]: images that lost detections to the cap, by the bin of their lowest kept one
    detection_records: list[DetectionRecords] = field(default_factory=list)
    target_records: list[TargetRecords] = field(default_factory=list)


@dataclass(frozen=True)
class CurveMetric:
    settings: CurveSettings
    class_names: tuple[str, ...]
    deployment: Deployment = field(default_factory=Deployment)
    keep_records: bool = False
    headline_name: ClassVar[str] = "Max F1"

    @cached_property
    def grid(self) -> Grid:
        return Grid(self.settings.confidence_thresholds)

    @cached_property
    def deployed(self) -> Float32Array | None:
        confidences = self.deployment.of_classes(len(self.class_names))
        return None if confidences is None else np.array(confidences, np.float32)

    @cached_property
    def matching(self) -> CurveSettings:
        """Raise the floor to the lowest confidence that is counted: lower scores cannot change higher ones."""
        lowest = min((self.settings.confidence_thresholds[0], *(self.deployment.of_classes(1) or ())))
        return replace(self.settings, nms_conf_threshold=max(self.settings.nms_conf_threshold, lowest))

    @property
    def needs(self) -> Needs:
        return needs_of(self.matching)

    def start(self) -> CurveState:
        n_classes, n_bins = len(self.class_names), self.grid.n_bins
        return CurveState(totals(n_classes, 2, n_bins), totals(n_classes, 2), totals(n_classes), totals(n_bins))

    def update(self, state: CurveState, chunk: Chunk) -> None:
        self.add(state, outcomes(chunk, self.matching))

    def add(self, state: CurveState, result: Outcomes) -> None:
        found, targets = result.detections, result.targets
        if found.capped.any():
            np.add.at(state.capped, self.grid.bins(found.scores[found.offsets[1:][found.capped] - 1]), 1)
        counted = DetectionRecords(found.offsets, found.scores, found.classes, result.is_true)
        wanted = TargetRecords(targets.offsets, targets.classes)
        if targets.crowd.any():
            counted, wanted = counted.where(result.is_true | result.is_false), wanted.where(~targets.crowd)
        cells = counted.classes * np.int64(2) + counted.is_true
        np.add.at(state.binned.reshape(-1), cells * self.grid.n_bins + self.grid.bins(counted.scores), 1)
        np.add.at(state.n_targets, wanted.classes, 1)
        if self.deployed is not None:
            np.add.at(state.deployed.reshape(-1), cells[counted.scores >= self.deployed[counted.classes]], 1)
        if self.keep_records:
            state.detection_records.append(counted)
            state.target_records.append(wanted)

    def pooled_counts(self, state: CurveState) -> tuple[Int64Array, Int64Array, int]:
        """Give the true positives and the false positives at each threshold, and the number of targets."""
        false_positives, true_positives = at_or_above(state.binned.sum(axis=0))
        return true_positives, false_positives, int(state.n_targets.sum())

    def headline(self, state: CurveState) -> float:
        return float(rates.f1(*self.pooled_counts(state)).max())

    def warn(self, state: CurveState, warnings: list[str]) -> None:
        best = int(rates.f1(*self.pooled_counts(state)).argmax())
        if n_capped := int(at_or_above(state.capped)[best]):
            warnings.append(
                cap_warning(n_capped, self.settings.max_detections, self.settings.confidence_thresholds[best])
            )
        if not state.n_targets.any():
            warnings.append("There are no targets, so recall and F1 are 0.")

    def compute(self, state: CurveState, warnings: list[str]) -> PrCurve:
        self.warn(state, warnings)
        grid, asked = self.settings.confidence_thresholds, self.deployment
        false_positives, true_positives = at_or_above(state.binned).swapaxes(0, 1)
        deployed = asked.of_classes(len(self.class_names))
        classes = {}
        for label in self.settings.classes or range(len(self.class_names)):
            n_targets = int(state.n_targets[label])
            curve = _Counts(grid, true_positives[label], false_positives[label], n_targets, is_defined=n_targets > 0)
            point = curve.point(deployed[label], *state.deployed[label, ::-1]) if deployed else None
            classes[self.class_names[label]] = ClassCurve(**curve.figures(asked), at_confidence=point, class_id=label)

        pooled = _Counts(grid, *self.pooled_counts(state), is_defined=True)
        figures = pooled.figures(asked)
        for what, goal in (("precision", asked.target_precision), ("recall", asked.target_recall)):
            if goal is not None and figures[f"at_target_{what}"] is None:
                warnings.append(f"No confidence on the grid reaches a {what} of {goal:g}.")
        judged = state.n_targets > 0
        class_f1 = rates.f1(true_positives, false_positives, state.n_targets[:, None])[judged]
        macro = class_f1.mean(axis=0) if judged.any() else None
        return PrCurve(
            **figures,
            at_confidence=pooled.point(asked.confidence, *state.deployed.sum(axis=0)[::-1]) if deployed else None,
            settings=self.settings,
            macro_f1=None if macro is None else float(macro[grid.index(figures["recommended_confidence"])]),
            max_macro_f1=None if macro is None else float(macro.max()),
            confidence_at_max_macro_f1=None if macro is None else grid[macro.argmax()],
            target_precision=asked.target_precision,
            target_recall=asked.target_recall,
            confidence=list(grid),
            classes=classes,
        )


def cap_warning(n_images: int, cap: int, confidence: float) -> str:
    return (
        f"{n_images:,} image{'s' * (n_images != 1)} filled the cap of {cap} detections at confidence {confidence:g} "
        "or above, and lost the rest. Raise --max-detections, unless you deploy with this cap."
    )


def _goal(value: float | None) -> float:
    return np.inf if value is None else value


@dataclass(frozen=True)
class _Counts:
    grid: tuple[float, ...]
    true_positives: Int64Array
    false_positives: Int64Array
    n_targets: int
    is_defined: bool  # whether recall is; the pooled curve has 0 by definition where a class has None

    def point(self, confidence: float | None, true_positives: Any, false_positives: Any) -> OperatingPoint:
        return OperatingPoint(
            confidence=confidence,
            precision=float(rates.precision(true_positives, false_positives)),
            recall=float(rates.recall(true_positives, self.n_targets)) if self.is_defined else None,
            f1=float(rates.f1(true_positives, false_positives, self.n_targets)) if self.is_defined else None,
            true_positives=int(true_positives),
            false_positives=int(false_positives),
            false_negatives=self.n_targets - int(true_positives),
        )

    def _on_grid(self, indices: Any) -> OperatingPoint | None:
        for index in indices[:1] if self.is_defined else ():
            return self.point(self.grid[index], self.true_positives[index], self.false_positives[index])
        return None

    def figures(self, asked: Deployment) -> dict[str, Any]:
        precision = rates.precision(self.true_positives, self.false_positives)
        recall = rates.recall(self.true_positives, self.n_targets)
        f1 = rates.f1(self.true_positives, self.false_positives, self.n_targets)
        start, middle, end = rates.first_plateau(f1)
        need_targets = {
            "max_f1": float(f1[start]),
            "confidence_at_max_f1": self.grid[start],
            "recommended_confidence": self.grid[middle],
            "plateau": (self.grid[start], self.grid[end]),
            "recall": recall.tolist(),
            "f1": f1.tolist(),
        }
        if not self.is_defined:
            need_targets = dict.fromkeys(need_targets) | {name: [None] * len(f1) for name in ("recall", "f1")}
        # A precision of 1 that rests on no detection meets no goal.
        precise = (precision >= _goal(asked.target_precision)) & (self.true_positives > 0)
        complete = recall >= _goal(asked.target_recall)
        return {
            **need_targets,
            "target_count": self.n_targets,
            "at_recommended": self._on_grid([middle]),
            "at_target_precision": self._on_grid(np.flatnonzero(precise)),
            "at_target_recall": self._on_grid(np.flatnonzero(complete)[::-1]),
            "precision": precision.tolist(),
            "true_positives": self.true_positives.tolist(),
            "false_positives": self.false_positives.tolist(),
        }
