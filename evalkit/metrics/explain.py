"""Why a detector errs at the confidence that it ships with."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Literal

import numpy as np

from evalkit import rates
from evalkit.data import Chunk, Float32Array, Images, Int64Array, Needs
from evalkit.metrics.base import State, fixed_point, needs_of, totals
from evalkit.metrics.causes import FALSE_POSITIVE, MISSED, NONE, Causes, find_causes
from evalkit.metrics.coco_frame import SIZE_RANGES
from evalkit.metrics.grid import Grid
from evalkit.metrics.matching import UNMATCHED
from evalkit.metrics.pr_curve import Deployment
from evalkit.metrics.verdicts import FALSE, FOUND, MISS, Verdicts, worst_images
from evalkit.results import CalibrationBin, Confusion, Explanation, MatchSettings, SizeFigures

_SIZES = ("small", "medium", "large")
_CALIBRATION_EDGES = [step / 10 for step in range(11)]
_SCORE_UNIT = 2**32
_ADVICE = {
    "missed": {
        "low_confidence": "the good boxes score too low. Try a threshold for each class, or train on more like them",
        "max_detections": "the cap cuts off good boxes. Raise --max-detections",
        "suppressed": "NMS removes good boxes. Try other settings with `evalkit sweep`",
        "taken": "close objects are seen as one. Raise the input size, or train on more crowded scenes",
        "wrong_class": "objects are taken for another class. See the confusion matrix",
        "poor_box": "the boxes fit too loosely. Improve localisation, or raise the input size",
        "not_proposed": "no candidate comes near. Raise the input size, or train on more like them",
    },
    "false": {
        "duplicate": "objects are detected twice. Lower the NMS IoU",
        "wrong_class": "objects are taken for another class. See the confusion matrix, or try --agnostic-nms",
        "poor_box": "the boxes fit too loosely. Improve localisation",
        "background": "nothing is labelled there. Look for missing labels, or add hard negatives",
    },
}


@dataclass
class ExplainState(State):
    calibration: Int64Array  # [bin; count, true, summed score]
    confusion: Counter[tuple[int, int]] = field(default_factory=Counter)
    images: list[Images] = field(default_factory=list)
    verdicts: list[Verdicts] = field(default_factory=list)


@dataclass(frozen=True)
class ExplainMetric:
    settings: MatchSettings
    class_names: tuple[str, ...]
    deployment: Deployment
    area_frame: Literal["original", "input"]

    @property
    def needs(self) -> Needs:
        return needs_of(self.settings)

    @cached_property
    def _confidences(self) -> Float32Array:
        return np.array(self.deployment.of_classes(len(self.class_names)), np.float32)

    @cached_property
    def _calibration_grid(self) -> Grid:
        return Grid(_CALIBRATION_EDGES[1:-1])

    def start(self) -> ExplainState:
        return ExplainState(totals(self._calibration_grid.n_bins, 3))

    def update(self, state: ExplainState, chunk: Chunk) -> None:
        causes = find_causes(chunk, self.settings, self._confidences)
        scores, is_true = causes.outcomes.detections.scores[causes.counted], causes.outcomes.is_true[causes.counted]
        rows = np.column_stack([np.ones(len(scores), np.int64), is_true, fixed_point(scores, _SCORE_UNIT)])
        np.add.at(state.calibration, self._calibration_grid.bins(scores), rows)
        state.confusion.update(_confusions(causes))
        state.images.append(chunk.images)
        state.verdicts.append(Verdicts.of(causes, chunk.images.letterbox if self.area_frame == "original" else None))

    def compute(self, state: ExplainState, warnings: list[str]) -> Explanation:
        rows = Verdicts.join(state.verdicts)
        missed, false = _tally(rows, MISS, MISSED), _tally(rows, FALSE, FALSE_POSITIVE)
        n_found, n_false = int(np.count_nonzero(rows.kinds == FOUND)), sum(false.values())
        n_targets = n_found + sum(missed.values())

        def f1(more_found: int = 0, fewer_false: int = 0) -> float:
            return float(rates.f1(n_found + more_found, n_false - fewer_false, n_targets))

        missed_gains = {cause: f1(more_found=count) - f1() for cause, count in missed.items()}
        false_gains = {cause: f1(fewer_false=count) - f1() for cause, count in false.items()}
        names = dict(enumerate(self.class_names))
        calibration = _calibration(state.calibration)
        gaps = [part.count * abs((part.confidence or 0) - (part.precision or 0)) for part in calibration]
        return Explanation(
            settings=self.settings,
            confidence=self.deployment.confidence,
            f1=f1(),
            true_positives=n_found,
            missed=missed,
            false_positives=false,
            missed_gains=missed_gains,
            false_positive_gains=false_gains,
            advice=_advice({"missed": missed, "false": false}, {"missed": missed_gains, "false": false_gains}),
            confusion=[Confusion(names.get(a), names.get(b), n) for (a, b), n in sorted(state.confusion.items())],
            area_frame=self.area_frame,
            sizes=_by_size(rows),
            calibration=calibration,
            expected_calibration_error=_share(sum(gaps), n_found + n_false),
            worst_images=list(worst_images(state.images, rows).values()),
        )


def _confusions(causes: Causes) -> list[tuple[int, int]]:
    """Pair the classes of targets and detections, so that each target and each detection is in one pair."""
    wanted, found = causes.outcomes.targets.classes, causes.outcomes.detections.classes[causes.counted]
    has_partner = causes.partners != UNMATCHED
    of_partners = np.full(len(found), NONE)
    of_partners[has_partner] = wanted[causes.partners[has_partner]]
    alone = wanted[causes.missed[~np.isin(causes.missed, causes.partners)]]
    return [*zip(of_partners.tolist(), found.tolist(), strict=True), *((label, NONE) for label in alone.tolist())]


def _tally(rows: Verdicts, kind: int, causes: tuple[str, ...]) -> dict[str, int]:
    return dict(zip(causes, np.bincount(rows.causes[rows.kinds == kind], minlength=len(causes)).tolist(), strict=True))


def _advice(counts: dict[str, dict[str, int]], gains: dict[str, dict[str, float]]) -> str:
    errors = [(gains[kind][cause], count, kind, cause) for kind in counts for cause, count in counts[kind].items()]
    gain, count, kind, cause = max(errors, key=lambda error: error[:2])
    if count == 0:
        return "There is no error to mend."
    return f"Worth most, at {gain:+.3f} F1, is {cause} ({count:,} {kind}): {_ADVICE[kind][cause]}."


def _share(part: float, whole: int) -> float | None:
    return part / whole if whole else None


def _by_size(rows: Verdicts) -> dict[str, SizeFigures]:
    sizes = np.digitize(rows.areas, [SIZE_RANGES[size][0] for size in _SIZES[1:]])
    table = np.bincount(sizes * 3 + rows.kinds, minlength=9).reshape(3, 3).tolist()
    return {
        size: SizeFigures(
            target_count=found + missed,
            true_positives=found,
            false_positives=false,
            precision=_share(found, found + false),
            recall=_share(found, found + missed),
        )
        for size, (found, missed, false) in zip(_SIZES, table, strict=True)
    }


def _calibration(table: Int64Array) -> list[CalibrationBin]:
    return [
        CalibrationBin(
            start=start,
            end=end,
            count=count,
            confidence=_share(scores / _SCORE_UNIT, count),
            precision=_share(true, count),
        )
        for (start, end), (count, true, scores) in zip(pairwise(_CALIBRATION_EDGES), table.tolist(), strict=True)
    ]
