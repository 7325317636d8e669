"""Which detection finds which target."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from evalkit.data import Array, BoolArray, Chunk, Detections, Int64Array, Targets, box_areas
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
        with np.errstate(over="ignore", invalid="ignore"):
            return cls(part.offsets, part.boxes, box_areas(part.boxes), part.classes)


@dataclass(frozen=True)
class Pairs:
    """The (detection, target) pairs that overlap enough to matter, ordered by detection, then target."""

    rows: Int64Array
    targets: Int64Array
    overlaps: Array


def box_pairs(found: Boxes, wanted: Boxes, crowd: BoolArray, least: float, any_class: bool = False) -> Pairs:
    dtype = found.corners.dtype
    room = 2 * len(found.corners)
    while True:
        out = np.empty(room, np.int64), np.empty(room, np.int64), np.empty(room, dtype)
        count = overlapping_pairs(*found, *wanted, crowd, dtype.type(least), any_class, *out)
        if count <= room:
            return Pairs(*(column[:count] for column in out))
        room = count


def match(
    pairs: Pairs, n_rows: int, threshold: float, ignored: BoolArray, crowd: BoolArray, last_on_tie: bool = False
) -> Int64Array:
    """Give each detection's target, or `UNMATCHED`."""
    matches = np.full(n_rows, UNMATCHED, np.int64)
    least = pairs.overlaps.dtype.type(threshold)
    taken = np.zeros(len(crowd), np.bool_)
    match_greedily(pairs.rows, pairs.targets, pairs.overlaps, least, ignored, crowd, last_on_tie, taken, matches)
    return matches


@dataclass(frozen=True)
class Outcomes:
    detections: Detections
    targets: Targets
    matches: Int64Array
    is_true: BoolArray
    is_false: BoolArray  # a detection on a crowd region is neither


def outcomes(chunk: Chunk, settings: MatchSettings) -> Outcomes:
    """Run NMS and match, as the curves do."""
    chunk = only_classes(chunk, settings.classes)
    found, targets = detections(chunk, settings), chunk.targets
    threshold = settings.matching_iou_threshold
    pairs = box_pairs(Boxes.of(found), Boxes.of(targets), targets.crowd, threshold)
    matches = match(pairs, len(found.scores), threshold, targets.crowd, targets.crowd)
    is_false = matches == UNMATCHED
    is_true = ~is_false
    if targets.crowd.any():
        is_true &= ~targets.crowd[matches]
    return Outcomes(found, targets, matches, is_true, is_false)
