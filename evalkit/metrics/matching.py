"""Which detection finds which target."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from evalkit.data import Array, BoolArray, Chunk, Detections, Int32Array, Int64Array, Targets, box_areas
from evalkit.kernels.matching import match_greedily
from evalkit.kernels.overlap import overlapping_pairs
from evalkit.postprocess import detections, only_classes
from evalkit.results import MatchSettings

UNMATCHED = -1


class Boxes(NamedTuple):
    """One side of a comparison, in float32 or float64."""

    offsets: Int64Array
    corners: Array
    areas: Array
    classes: Array

    @classmethod
    def of(cls, part: Any) -> "Boxes":
        return cls.from_corners(part.offsets, part.boxes, part.classes)

    @classmethod
    def from_corners(cls, offsets: Int64Array, corners: Array, classes: Array) -> "Boxes":
        with np.errstate(over="ignore", invalid="ignore"):
            return cls(offsets, corners, box_areas(corners), classes)


@dataclass(frozen=True)
class Pairs:
    """The (detection, target) pairs that overlap enough to matter, ordered by detection, then target."""

    rows: Int64Array
    targets: Int64Array
    overlaps: Array

    def where(self, keep: BoolArray) -> "Pairs":
        return Pairs(self.rows[keep], self.targets[keep], self.overlaps[keep])


def box_pairs(found: Boxes, wanted: Boxes, crowd: BoolArray, least: float, any_class: bool = False) -> Pairs:
    dtype = found.corners.dtype
    room = 2 * len(found.corners)
    while True:
        out = np.empty(room, np.int64), np.empty(room, np.int64), np.empty(room, dtype)
        count = overlapping_pairs(*found, *wanted, crowd, dtype.type(least), any_class, *out)
        if count <= room:
            return Pairs(*(column[:count] for column in out))
        room = count


def match_all(
    pairs: Pairs, n_rows: int, thresholds: Any, ignored: BoolArray, crowd: BoolArray, last_on_tie: bool
) -> Int32Array:
    """Give each detection's target, or `UNMATCHED`, `[D, S, H]` for `ignored` `[T, S]` and `thresholds` `[H]`."""
    levels = np.array(thresholds, pairs.overlaps.dtype)
    matches = np.full((n_rows, ignored.shape[1], len(levels)), UNMATCHED, np.int32)
    taken = np.zeros((*ignored.shape, len(levels)), np.bool_)
    match_greedily(pairs.rows, pairs.targets, pairs.overlaps, levels, ignored, crowd, last_on_tie, taken, matches)
    return matches


def match(pairs: Pairs, n_rows: int, threshold: float, crowd: BoolArray) -> Int32Array:
    """Match as the curves do: one threshold, only crowd regions ignored, and the first target on a tie."""
    return match_all(pairs, n_rows, [threshold], crowd.reshape(-1, 1), crowd, last_on_tie=False).reshape(-1)


@dataclass(frozen=True)
class Outcomes:
    detections: Detections
    targets: Targets
    matches: Int32Array
    is_true: BoolArray
    is_false: BoolArray  # a detection on a crowd region is neither


def outcomes(chunk: Chunk, settings: MatchSettings) -> Outcomes:
    """Run NMS and match, as the curves do."""
    chunk = only_classes(chunk, settings.classes)
    found, targets = detections(chunk, settings), chunk.targets
    threshold = settings.matching_iou_threshold
    pairs = box_pairs(Boxes.of(found), Boxes.of(targets), targets.crowd, threshold)
    matches = match(pairs, len(found.scores), threshold, targets.crowd)
    is_false = matches == UNMATCHED
    is_true = ~is_false
    if targets.crowd.any():
        is_true &= ~targets.crowd[matches]
    return Outcomes(found, targets, matches, is_true, is_false)
