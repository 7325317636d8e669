"""A record of every true positive, missed target and false positive, and the images with the most errors."""

import heapq
from dataclasses import dataclass

import numpy as np

from evalkit.data import (
    Array,
    Float32Array,
    Float64Array,
    ImageId,
    Images,
    Int32Array,
    Segments,
    box_areas,
    owners_of,
    segment_sums,
)
from evalkit.metrics.causes import Causes
from evalkit.results import ImageErrors

FOUND, MISS, FALSE = range(3)
KINDS = ("true_positive", "missed", "false_positive")
_MOST_IMAGES = 10


@dataclass(frozen=True)
class Verdicts(Segments):
    kinds: Array
    causes: Array  # into MISSED or FALSE_POSITIVE, by kind
    classes: Int32Array
    scores: Float32Array  # NaN for a missed target
    boxes: Float32Array
    areas: Float64Array  # of the box; a true positive has its target's

    @classmethod
    def of(cls, causes: Causes, letterbox: Float64Array | None) -> "Verdicts":
        """With a `letterbox`, the area of a false positive is in the original image's pixels."""
        found, targets = causes.outcomes.detections, causes.outcomes.targets
        counted, missed = causes.counted, causes.missed
        owners, is_true = owners_of(found.offsets)[counted], causes.outcomes.is_true[counted]
        areas = box_areas(found.boxes[counted].astype(np.float64))
        if letterbox is not None:
            areas /= letterbox[owners, :2].prod(axis=1)
        # Not COCO's own areas: those of masks are smaller, so small objects would seem to have few false positives.
        target_areas = targets.areas if targets.coco_boxes is None else targets.coco_boxes[:, 2:].prod(axis=1)
        areas[is_true] = target_areas[causes.partners[is_true]]
        columns: list[tuple[Array, Array]] = [
            (np.where(is_true, FOUND, FALSE).astype(np.int8), np.full(len(missed), MISS, np.int8)),
            (causes.of_counted, causes.of_missed),
            (found.classes[counted], targets.classes[missed]),
            (found.scores[counted], np.full(len(missed), np.nan, np.float32)),
            (found.boxes[counted], targets.boxes[missed]),
            (areas, target_areas[missed]),
        ]
        order = np.concatenate([owners, owners_of(targets.offsets)[missed]]).argsort(kind="stable")
        offsets = counted.searchsorted(found.offsets) + missed.searchsorted(targets.offsets)
        return cls(offsets, *(np.concatenate(both)[order] for both in columns))


def image_labels(parts: list[Images]) -> tuple[list[ImageId], list[str]]:
    """Give each image's id, or else its position in the run, and its file name, if any."""
    ids: list[ImageId] = []
    file_names: list[str] = []
    for part in parts:
        ids += part.ids or range(len(ids), len(ids) + len(part))
        file_names += part.file_names or [""] * len(part)
    return ids, file_names


def worst_images(parts: list[Images], rows: Verdicts) -> dict[int, ImageErrors]:
    """Give the images with the most errors, by position. Ties go by id, which no order of shards can change."""
    ids, file_names = image_labels(parts)
    missed, false = (segment_sums(rows.kinds == kind, rows.offsets).tolist() for kind in (MISS, FALSE))
    worst = heapq.nsmallest(
        _MOST_IMAGES,
        (image for image in range(len(ids)) if missed[image] + false[image]),
        key=lambda image: (-missed[image] - false[image], isinstance(ids[image], str), ids[image]),
    )
    return {
        image: ImageErrors(
            image=ids[image], file_name=file_names[image] or None, missed=missed[image], false_positives=false[image]
        )
        for image in worst
    }
