"""From a chunk's candidates to its detections: rank, suppress, cap."""

from dataclasses import replace

import numpy as np

from evalkit.data import (
    BoolArray,
    Candidates,
    Chunk,
    Detections,
    Float32Array,
    Float64Array,
    Int64Array,
    Ranking,
    counts_of,
    offsets_of,
    owners_of,
)
from evalkit.kernels.nms import BLOCK, suppress
from evalkit.kernels.ranking import SCORE_BITS, pack_keys, unpack_keys
from evalkit.results import NmsSettings

_SMALLEST_SCORE = np.finfo(np.float32).smallest_subnormal


def least_score(floor: float) -> np.float32:
    """Give the lowest score that stays: at least the floor, and above 0."""
    return max(np.float32(floor), _SMALLEST_SCORE)


def order_by_score(scores: Float32Array, offsets: Int64Array) -> Int64Array:
    """Order the rows of each segment by falling score in [0, 1]; on a tie the earlier row is first."""
    keys = np.empty(len(scores), np.int64)
    index_bits = int(counts_of(offsets).max(initial=0)).bit_length()
    segments_per_sort = 1 << (63 - SCORE_BITS - index_bits)
    for first in range(0, len(offsets) - 1, segments_per_sort):
        part = offsets[first : first + segments_per_sort + 1]
        pack_keys(scores.view(np.uint32), part, index_bits, keys)
        keys[part[0] : part[-1]].sort()
        unpack_keys(part, index_bits, keys)
    return keys


def unranked_segments(scores: Float64Array, offsets: Int64Array) -> set[int]:
    rises = np.flatnonzero(scores[1:] > scores[:-1]) + 1
    segments = offsets.searchsorted(rises, side="right") - 1
    return set(segments[offsets[segments] != rises].tolist())


def order_by_exact_score(scores: Float64Array, offsets: Int64Array) -> Int64Array:
    """Order as `order_by_score` does, in float64. Only a segment where float32 hides a difference is sorted again."""
    order = order_by_score(scores.astype(np.float32), offsets)
    for segment in unranked_segments(scores.take(order), offsets):
        start, stop = offsets[segment : segment + 2]
        order[start:stop] = start + np.argsort(-scores[start:stop], kind="stable")
    return order


def ranking(chunk: Chunk, floor: float, multi_label: bool) -> Ranking:
    """Rank the chunk's candidates that reach `floor`: by their best class, or once for each class."""
    key = ("ranking", floor, multi_label)
    if key not in chunk.memo:
        assert chunk.candidates is not None
        entries = _entries(chunk.candidates, multi_label)
        stays = entries.scores >= least_score(floor)
        if not stays.all():
            entries = entries.where(stays)
        order = order_by_score(entries.scores, entries.offsets)
        chunk.memo[key] = Ranking(entries.offsets, entries.rows[order], entries.scores[order], entries.classes[order])
    return chunk.memo[key]


def _entries(candidates: Candidates, multi_label: bool) -> Ranking:
    rows = np.arange(len(candidates))
    further = candidates.further
    if not multi_label or further is None:
        return Ranking(candidates.offsets, rows, candidates.scores, candidates.classes)
    starts = offsets_of(counts_of(further.offsets) + 1)
    return Ranking(
        starts[candidates.offsets],
        owners_of(starts),
        np.insert(further.scores, further.offsets[:-1], candidates.scores),
        np.insert(further.classes, further.offsets[:-1], candidates.classes),
    )


def detections(chunk: Chunk, settings: NmsSettings) -> Detections:
    """Run NMS on the chunk. Metrics that ask for the same floor share one ranking."""
    assert chunk.candidates is not None
    ranked = ranking(chunk, settings.nms_conf_threshold, settings.multi_label)
    if chunk.finished or settings.no_nms:
        counts = counts_of(ranked.offsets)
        offsets = offsets_of(np.minimum(counts, settings.max_detections))
        kept = np.arange(offsets[-1]) + (ranked.offsets - offsets)[:-1].repeat(counts_of(offsets))
        capped = counts > settings.max_detections
    else:
        offsets, kept, capped = _suppress(ranked, chunk.candidates.boxes, settings)
    rows = ranked.rows[kept]
    boxes = chunk.candidates.boxes.take(rows, axis=0)
    return Detections(offsets, kept, rows, ranked.scores[kept], ranked.classes[kept], boxes, capped)


def _suppress(ranked: Ranking, boxes: Float32Array, settings: NmsSettings) -> tuple[Int64Array, Int64Array, BoolArray]:
    # As in torchvision, the float32 IoU must exceed the threshold as written, not its float32 neighbour.
    threshold = np.float32(settings.nms_iou_threshold)
    if float(threshold) > settings.nms_iou_threshold:
        threshold = np.nextafter(threshold, np.float32(0))
    groups = np.zeros_like(ranked.classes) if settings.agnostic_nms else ranked.classes
    most_kept = min(settings.max_detections, len(ranked))
    kept = np.empty(len(ranked), np.int64)
    offsets = np.zeros(len(ranked.offsets), np.int64)
    capped = np.zeros(len(offsets) - 1, np.bool_)
    suppress(
        ranked.offsets,
        ranked.rows,
        groups,
        boxes,
        threshold,
        settings.max_detections,
        np.full(groups.max(initial=0) + 1, -1, np.int64),
        np.empty((most_kept, 2), np.int64),
        np.empty((most_kept, 5, BLOCK), np.float32),
        kept,
        offsets,
        capped,
    )
    return offsets, kept[: offsets[-1]], capped


def only_classes(chunk: Chunk, classes: tuple[int, ...] | None) -> Chunk:
    """Drop the targets and the scores of all other classes. A row whose best class goes is not relabelled."""
    if classes is None:
        return chunk
    key = ("classes", classes)
    if key not in chunk.memo:
        candidates = chunk.candidates
        if candidates is not None:
            further = candidates.further
            candidates = replace(
                candidates,
                scores=candidates.scores * np.isin(candidates.classes, classes),
                further=None if further is None else further.where(np.isin(further.classes, classes)),
            )
        targets = chunk.targets.where(np.isin(chunk.targets.classes, classes))
        chunk.memo[key] = replace(chunk, candidates=candidates, targets=targets)
    return chunk.memo[key]
