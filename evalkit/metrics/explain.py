"""Why a detector errs at the confidence that it ships with."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import numpy as np

from evalkit import rates
from evalkit.data import (
    Array,
    Chunk,
    Float32Array,
    Float64Array,
    Images,
    Int32Array,
    Int64Array,
    Needs,
    Segments,
    box_areas,
    owners_of,
    segment_sums,
)
from evalkit.metrics.base import State, fixed_point, needs_of, totals
from evalkit.metrics.causes import FALSE_POSITIVE, MISSED, NONE, Causes, find_causes
from evalkit.metrics.coco_frame import SIZE_RANGES
from evalkit.metrics.grid import Grid
from evalkit.metrics.matching import UNMATCHED, Outcomes, outcomes
from evalkit.metrics.pr_curve import Deployment
from evalkit.postprocess import only_classes
from evalkit.results import CalibrationBin, Confusion, Explanation, ImageErrors, MatchSettings, SizeFigures

FOUND, MISS, FALSE = range(3)
KINDS = ("true_positive", "missed", "false_positive")
_SIZES = ("small", "medium", "large")
_SIZE_EDGES = [SIZE_RANGES[size][0] for size in _SIZES[1:]]
_CALIBRATION_EDGES = [step / 10 for step in range(11)]
_SCORE_UNIT = 2**32
_MOST_IMAGES = 10
_ADVICE = {
    (
        MISS,
        "low_confidence",
    ): "targets found below the confidence: try per-class thresholds, or train on more like them",
    (MISS, "max_detections"): "targets cut off by the cap: raise --max-detections",
    (MISS, "suppressed"): "targets whose good box NMS removed: try other NMS settings with `evalkit sweep`",
    (MISS, "taken"): "targets whose detection went to a neighbour: close objects are seen as one",
    (MISS, "wrong_class"): "targets taken for another class: see the confusion matrix",
    (MISS, "poor_box"): "targets with only a poor box: improve localisation, or raise the input size",
    (MISS, "not_proposed"): "targets that no candidate comes near: raise the input size, or train on more like them",
    (FALSE, "duplicate"): "duplicates: lower the NMS IoU, with `evalkit sweep`",
    (FALSE, "wrong_class"): "detections of the wrong class: see the confusion matrix, or try --agnostic-nms",
    (FALSE, "poor_box"): "detections that fit their target poorly: improve localisation",
    (FALSE, "background"): "detections on the background: look for missing labels, or add hard negatives",
}


@dataclass(frozen=True)
class Verdicts(Segments):
    """A row for each true positive, missed target and false positive."""

    kinds: Array
    causes: Array  # into MISSED or FALSE_POSITIVE, by kind
    classes: Int32Array
    scores: Float32Array  # NaN for a missed target
    boxes: Float32Array
    areas: Float64Array  # a true positive has its target's


@dataclass
class ExplainState(State):
    calibration: Int64Array  # [count, true, summed score; bin]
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
        return ExplainState(totals(3, self._calibration_grid.n_bins))

    def update(self, state: ExplainState, chunk: Chunk) -> None:
        result = outcomes(chunk, self.settings)
        causes = find_causes(only_classes(chunk, self.settings.classes), result, self.settings, self._confidences)
        found, targets = result.detections, result.targets
        shipped = np.flatnonzero(causes.is_shipped & (result.is_true | result.is_false))
        bins = self._calibration_grid.bins(found.scores[shipped])
        for row, values in enumerate(
            (1, result.is_true[shipped], fixed_point(found.scores[shipped].astype(float), _SCORE_UNIT))
        ):
            np.add.at(state.calibration[row], bins, np.asarray(values, np.int64))

        partners = np.where(result.is_true, result.matches, causes.mistaken_for)[shipped]
        is_alone = causes.of_targets != NONE
        is_alone[partners[partners != UNMATCHED]] = False
        state.confusion.update(
            zip(np.append(targets.classes, NONE)[partners].tolist(), found.classes[shipped].tolist(), strict=True)
        )
        state.confusion.update((label, NONE) for label in targets.classes[is_alone].tolist())
        state.images.append(chunk.images)
        state.verdicts.append(self._verdicts(chunk, result, causes, shipped))

    def _verdicts(self, chunk: Chunk, result: Outcomes, causes: Causes, shipped: Int64Array) -> Verdicts:
        found, targets = result.detections, result.targets
        missed, is_true = np.flatnonzero(causes.of_targets != NONE), result.is_true[shipped]
        images = np.concatenate([owners_of(found.offsets)[shipped], owners_of(targets.offsets)[missed]])
        areas = box_areas(found.boxes[shipped].astype(np.float64))
        if self.area_frame == "original" and chunk.images.letterbox is not None:
            areas /= chunk.images.letterbox[images[: len(shipped)], :2].prod(axis=1)
        areas[is_true] = targets.areas[result.matches[shipped][is_true]]
        columns = [
            (np.where(is_true, FOUND, FALSE), np.full(len(missed), MISS)),
            (causes.of_detections[shipped], causes.of_targets[missed]),
            (found.classes[shipped], targets.classes[missed]),
            (found.scores[shipped], np.full(len(missed), np.nan, np.float32)),
            (found.boxes[shipped], targets.boxes[missed]),
            (areas, targets.areas[missed]),
        ]
        order = images.argsort(kind="stable")
        offsets = images[order].searchsorted(np.arange(len(chunk) + 1))
        return Verdicts(offsets, *(np.concatenate(halves)[order] for halves in columns))

    def compute(self, state: ExplainState, warnings: list[str]) -> Explanation:
        rows = Verdicts.join(state.verdicts)
        n_found, n_missed, n_false = np.bincount(rows.kinds, minlength=3).tolist()
        n_targets = n_found + n_missed
        f1 = float(rates.f1(n_found, n_false, n_targets))
        counts, gains = {}, {}
        for kind, names in ((MISS, MISSED), (FALSE, FALSE_POSITIVE)):
            tally = np.bincount(rows.causes[rows.kinds == kind], minlength=len(names))
            mended = (
                rates.f1(n_found + tally, n_false, n_targets)
                if kind == MISS
                else rates.f1(n_found, n_false - tally, n_targets)
            )
            counts[kind], gains[kind] = (
                dict(zip(names, values.tolist(), strict=True)) for values in (tally, mended - f1)
            )
        kind, cause = max(_ADVICE, key=lambda key: (gains[key[0]][key[1]], counts[key[0]][key[1]]))
        advice = (
            f"Worth most, at {gains[kind][cause]:+.3f} F1, is {cause}: {counts[kind][cause]:,} {_ADVICE[kind, cause]}."
        )
        calibration = _calibration(state.calibration)
        gaps = [part.count * abs((part.confidence or 0) - (part.precision or 0)) for part in calibration]
        names_or_none = [*self.class_names, None]
        return Explanation(
            settings=self.settings,
            confidence=self.deployment.confidence,
            f1=f1,
            true_positives=n_found,
            missed=counts[MISS],
            false_positives=counts[FALSE],
            missed_gains=gains[MISS],
            false_positive_gains=gains[FALSE],
            advice=advice if n_missed + n_false else "There is no error to mend.",
            confusion=[
                Confusion(names_or_none[a], names_or_none[b], count)
                for (a, b), count in sorted(state.confusion.items())
            ],
            area_frame=self.area_frame,
            sizes=_by_size(rows),
            calibration=calibration,
            expected_calibration_error=sum(gaps) / (n_found + n_false) if n_found + n_false else None,
            worst_images=[errors for _, errors in worst_images(state, rows)],
        )


def image_labels(state: ExplainState) -> tuple[list[int | str], list[str | None]]:
    """Give each image's id, or else its position in the run, and its file name."""
    ids: list[int | str] = []
    file_names: list[str | None] = []
    for part in state.images:
        ids += part.ids or range(len(ids), len(ids) + len(part))
        file_names += part.file_names or [None] * len(part)
    return ids, file_names


def worst_images(state: ExplainState, rows: Verdicts) -> list[tuple[int, ImageErrors]]:
    ids, file_names = image_labels(state)
    missed, false = (segment_sums(rows.kinds == kind, rows.offsets) for kind in (MISS, FALSE))
    return [
        (
            image,
            ImageErrors(
                image=ids[image],
                file_name=file_names[image] or None,
                missed=int(missed[image]),
                false_positives=int(false[image]),
            ),
        )
        for image in np.argsort(-missed - false, kind="stable")[:_MOST_IMAGES].tolist()
        if missed[image] + false[image]
    ]


def _share(part: float, whole: int) -> float | None:
    return part / whole if whole else None


def _by_size(rows: Verdicts) -> dict[str, SizeFigures]:
    table = np.bincount(np.digitize(rows.areas, _SIZE_EDGES) * 3 + rows.kinds, minlength=9).reshape(3, 3).tolist()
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
        for start, end, count, true, scores in zip(
            _CALIBRATION_EDGES, _CALIBRATION_EDGES[1:], *table.tolist(), strict=False
        )
    ]
