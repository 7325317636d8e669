"""The one cause of each missed target and each false positive, found from the candidates."""

from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from evalkit.data import Array, BoolArray, Chunk, Float32Array, Int32Array, Ranking
from evalkit.metrics.matching import UNMATCHED, Boxes, Outcomes, box_pairs, match
from evalkit.postprocess import detections, ranking
from evalkit.results import MatchSettings

MISSED = ("low_confidence", "max_detections", "suppressed", "taken", "wrong_class", "poor_box", "not_proposed")
FALSE_POSITIVE = ("duplicate", "wrong_class", "poor_box", "background")
NEAR_IOU = 0.1  # a box that overlaps a target less has nothing to do with it
NONE = -1


@dataclass(frozen=True)
class Causes:
    of_targets: Array  # an index into MISSED, or NONE
    of_detections: Array  # an index into FALSE_POSITIVE, or NONE
    is_shipped: BoolArray  # the detection reaches the confidence
    mistaken_for: Int32Array  # for a false positive, the missed target of another class that it lies on


def find_causes(chunk: Chunk, result: Outcomes, settings: MatchSettings, confidences: Float32Array) -> Causes:
    found, targets = result.detections, result.targets
    is_shipped = found.scores >= confidences[found.classes]
    is_missed = ~targets.crowd
    is_missed[result.matches[result.is_true & is_shipped]] = False
    threshold = np.float32(settings.matching_iou_threshold)
    near = min(NEAR_IOU, float(threshold))

    false_rows = np.flatnonzero(result.is_false & is_shipped)
    false = Boxes.from_corners(
        false_rows.searchsorted(found.offsets), found.boxes[false_rows], found.classes[false_rows]
    )
    pairs = box_pairs(false, Boxes.of(targets), targets.crowd, near, any_class=True)
    pairs = pairs.where(~targets.crowd[pairs.targets])
    is_same, is_good = false.classes[pairs.rows] == targets.classes[pairs.targets], pairs.overlaps >= threshold
    of_detections = np.full(len(found.scores), NONE, np.int8)
    signs = (is_same & is_good, ~is_same & is_good, is_same)
    of_detections[false_rows] = _first_that_holds(len(false_rows), [pairs.rows[sign] for sign in signs])
    mistaken_for = np.full(len(found.scores), UNMATCHED, np.int32)
    confusable = pairs.where(signs[1] & is_missed[pairs.targets])
    mistaken_for[false_rows] = match(confusable, len(false_rows), float(threshold), targets.crowd)

    of_targets = np.full(len(targets), NONE, np.int8)
    of_targets[is_missed] = _missed_causes(chunk, result, is_missed, settings, confidences, near)
    return Causes(of_targets, of_detections, is_shipped, mistaken_for)


def _first_that_holds(count: int, holders: list[Array]) -> Array:
    """Give each of `count` items the index of the first list that has it, or the number of lists."""
    first = np.full(count, len(holders), np.int8)
    for index, items in reversed(list(enumerate(holders))):
        first[items] = index
    return first


def _missed_causes(
    chunk: Chunk,
    result: Outcomes,
    is_missed: BoolArray,
    settings: MatchSettings,
    confidences: Float32Array,
    near: float,
) -> Array:
    assert chunk.candidates is not None
    missed, ranked = result.targets.where(is_missed), ranking(chunk, settings.nms_conf_threshold, settings.multi_label)
    corners = chunk.candidates.boxes.take(ranked.rows, axis=0)
    pairs = box_pairs(
        Boxes.from_corners(ranked.offsets, corners, ranked.classes),
        Boxes.of(missed),
        missed.crowd,
        near,
        any_class=True,
    )
    is_same = ranked.classes[pairs.rows] == missed.classes[pairs.targets]
    is_good = pairs.overlaps >= np.float32(settings.matching_iou_threshold)
    pairs, is_same, is_good = pairs.where(keep := is_same | is_good), is_same[keep], is_good[keep]
    is_confident = (ranked.scores >= confidences[ranked.classes])[pairs.rows]
    is_right = is_same & is_good
    is_kept, survives = (flags[pairs.rows] for flags in _fates(chunk, ranked, result, settings, confidences))

    found_lower = np.zeros(len(is_missed), np.bool_)
    found_lower[result.matches[result.is_true]] = True
    order = {
        "low_confidence": found_lower[is_missed][pairs.targets],
        "max_detections": is_right & is_confident & survives & ~is_kept,
        "suppressed": is_right & is_confident & ~survives,
        "taken": is_right & is_confident,
        "low_confidence again": is_right,
        "wrong_class": is_good & is_confident,
        "poor_box": is_confident,
        "wrong_class again": is_good,
        "poor_box again": is_same,
    }
    causes = np.array([MISSED.index(name.removesuffix(" again")) for name in (*order, "not_proposed")])
    return causes[_first_that_holds(len(missed), [pairs.targets[sign] for sign in order.values()])]


def _fates(
    chunk: Chunk, ranked: Ranking, result: Outcomes, settings: MatchSettings, confidences: Float32Array
) -> tuple[BoolArray, BoolArray]:
    """Tell which ranked entries were kept, and which would survive NMS if there were no cap."""
    kept = np.zeros(len(ranked), np.bool_)
    kept[result.detections.entries] = True
    found = result.detections
    last_scores = found.scores[found.offsets[1:][found.capped] - 1]
    if not (last_scores >= confidences.min()).any():  # the cap cut off nothing that is confident
        return kept, kept
    survives = np.zeros(len(ranked), np.bool_)
    survives[detections(chunk, replace(settings, max_detections=len(ranked))).entries] = True
    return kept, survives
