"""The one cause of each missed target and each false positive, found from the candidates."""

from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from evalkit.data import Array, BoolArray, Chunk, Float32Array, Int32Array, Int64Array, Ranking
from evalkit.metrics.matching import Boxes, Outcomes, Pairs, box_pairs, match, outcomes
from evalkit.postprocess import detections, only_classes, ranking
from evalkit.results import MatchSettings

MISSED = ("low_confidence", "max_detections", "suppressed", "taken", "wrong_class", "poor_box", "not_proposed")
FALSE_POSITIVE = ("duplicate", "wrong_class", "poor_box", "background")
NEAR_IOU = 0.1  # a box that overlaps a target less has nothing to do with it
NONE = -1


@dataclass(frozen=True)
class Causes:
    outcomes: Outcomes
    counted: Int64Array  # the true and false positives that reach the confidence
    of_counted: Array  # an index into FALSE_POSITIVE, or NONE
    partners: Int32Array  # for each counted one: its target, the missed one that it mistook, or UNMATCHED
    missed: Int64Array
    of_missed: Array  # an index into MISSED


def find_causes(chunk: Chunk, settings: MatchSettings, confidences: Float32Array) -> Causes:
    """Judge the chunk at a confidence for each class."""
    result = outcomes(chunk, settings)
    found = result.detections
    counted = np.flatnonzero((found.scores >= confidences[found.classes]) & (result.is_true | result.is_false))
    partners, is_false = result.matches[counted], result.is_false[counted]
    is_missed = ~result.targets.crowd
    is_missed[partners[~is_false]] = False

    judge = _Judge(only_classes(chunk, settings.classes), settings, confidences, result, is_missed)
    of_counted = np.full(len(counted), NONE, np.int8)
    of_counted[is_false], partners[is_false] = judge.false_positives(counted[is_false])
    return Causes(result, counted, of_counted, partners, np.flatnonzero(is_missed), judge.misses())


@dataclass(frozen=True)
class _Judge:
    chunk: Chunk
    settings: MatchSettings
    confidences: Float32Array
    result: Outcomes
    is_missed: BoolArray

    def false_positives(self, rows: Int64Array) -> tuple[Array, Int32Array]:
        """Give each one's cause, and the missed target of another class that it lies on, if any."""
        found, crowd = self.result.detections, self.chunk.targets.crowd
        false = Boxes.from_corners(rows.searchsorted(found.offsets), found.boxes[rows], found.classes[rows])
        pairs, is_same, fits = self._near(false, ~crowd)
        signs = [
            ("duplicate", pairs.rows[is_same & fits]),
            ("wrong_class", pairs.rows[fits]),
            ("poor_box", pairs.rows[is_same]),
        ]
        confusable = pairs.where(~is_same & self.is_missed[pairs.targets])
        mistaken = match(confusable, len(rows), self.settings.matching_iou_threshold, crowd)
        return _first_that_holds(len(rows), signs, FALSE_POSITIVE), mistaken

    def misses(self) -> Array:
        ranked = ranking(self.chunk, self.settings.nms_conf_threshold, self.settings.multi_label)
        pairs, is_same, fits = self._near(self._boxes(ranked), self.is_missed)
        is_confident = (ranked.scores >= self.confidences[ranked.classes])[pairs.rows]
        is_kept, survives = (flags[pairs.rows] for flags in self._fates(ranked))
        is_good = is_same & fits
        is_stray = ~self._fit_their_own(ranked, pairs.rows[is_same != fits])[pairs.rows]
        by_pair = [
            ("max_detections", is_good & is_confident & survives & ~is_kept),
            ("suppressed", is_good & is_confident & ~survives),
            ("taken", is_good & is_confident),
            ("low_confidence", is_good),
            ("wrong_class", is_stray & fits & is_confident),
            ("poor_box", is_stray & is_same & is_confident),
            ("wrong_class", is_stray & fits),
            ("poor_box", is_stray & is_same),
        ]
        signs: list[tuple[str, Array]] = [("low_confidence", self.result.matches[self.result.is_true])]
        signs += [(cause, pairs.targets[sign]) for cause, sign in by_pair]
        return _first_that_holds(len(self.is_missed), signs, MISSED)[self.is_missed]

    def _boxes(self, ranked: Ranking) -> Boxes:
        assert self.chunk.candidates is not None
        return Boxes.from_corners(ranked.offsets, self.chunk.candidates.boxes.take(ranked.rows, axis=0), ranked.classes)

    def _near(self, boxes: Boxes, among: BoolArray) -> tuple[Pairs, BoolArray, BoolArray]:
        """Pair boxes with the chosen targets nearby. Tell which pairs share a class, and which overlap enough."""
        targets, threshold = self.chunk.targets.where(among), self.settings.matching_iou_threshold
        pairs = box_pairs(boxes, Boxes.of(targets), targets.crowd, min(NEAR_IOU, threshold), any_class=True)
        is_same = boxes.classes[pairs.rows] == targets.classes[pairs.targets]
        renumbered = Pairs(pairs.rows, np.flatnonzero(among)[pairs.targets], pairs.overlaps)
        return renumbered, is_same, pairs.overlaps >= np.float32(threshold)

    def _fit_their_own(self, ranked: Ranking, asked: Int64Array) -> BoolArray:
        """Flag the `asked` entries that are a good box for some target, and so say nothing about its neighbours."""
        is_asked, targets = np.zeros(len(ranked), np.bool_), self.chunk.targets
        is_asked[asked] = True
        threshold = self.settings.matching_iou_threshold
        pairs = box_pairs(self._boxes(ranked.where(is_asked)), Boxes.of(targets), targets.crowd, threshold)
        flags = np.zeros(len(ranked), np.bool_)
        flags[np.flatnonzero(is_asked)[pairs.rows[~targets.crowd[pairs.targets]]]] = True
        return flags

    def _fates(self, ranked: Ranking) -> tuple[BoolArray, BoolArray]:
        """Tell which confident entries were kept, and which would survive NMS if there were no cap."""
        found = self.result.detections
        kept = np.zeros(len(ranked), np.bool_)
        kept[found.entries] = True
        if not (found.scores[found.offsets[1:][found.capped] - 1] >= self.confidences.min()).any():
            return kept, kept
        survives = np.zeros(len(ranked), np.bool_)
        survives[detections(self.chunk, replace(self.settings, max_detections=len(ranked))).entries] = True
        return kept, survives


def _first_that_holds(count: int, signs: list[tuple[str, Array]], causes: tuple[str, ...]) -> Array:
    """Give each of `count` items the cause of the first sign that lists it, or else the last of `causes`."""
    first = np.full(count, len(causes) - 1, np.int8)
    for cause, items in reversed(signs):
        first[items] = causes.index(cause)
    return first
