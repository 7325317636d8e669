"""Detections and targets as COCO sees them: float64 xywh, in the original image where that is known."""

from dataclasses import dataclass

import numpy as np

from evalkit.data import Chunk, Float64Array, Int32Array, Int64Array, Segments, counts_of, owners_of
from evalkit.geometry import from_corners, to_corners
from evalkit.metrics.matching import Boxes
from evalkit.postprocess import detections, order_by_exact_score, unranked_segments
from evalkit.results import NmsSettings

# COCO's object sizes, by area in pixels. Both ends belong to a range.
SIZE_RANGES = {"all": (0, 1e10), "small": (0, 32**2), "medium": (32**2, 96**2), "large": (96**2, 1e10)}


@dataclass(frozen=True)
class CocoDetections(Segments):
    """Each image's from the highest score down."""

    boxes: Float64Array
    scores: Float64Array
    classes: Int32Array
    keypoints: Float64Array | None


def coco_boxes(offsets: Int64Array, xywh: Float64Array, classes: Int32Array) -> Boxes:
    return Boxes(offsets, to_corners(xywh, "xywh"), xywh[:, 2] * xywh[:, 3], classes)


def coco_detections(chunk: Chunk, settings: NmsSettings, to_original: bool) -> CocoDetections:
    candidates = chunk.candidates
    assert candidates is not None
    if candidates.coco_scores is not None and candidates.coco_boxes is not None:
        given = CocoDetections(
            candidates.offsets,
            candidates.coco_boxes,
            candidates.coco_scores,
            candidates.classes,
            candidates.coco_keypoints,
        )
        return _as_given(given, settings)
    found = detections(chunk, settings)
    corners = found.boxes.astype(np.float64)
    keypoints = None if candidates.keypoints is None else candidates.keypoints[found.rows].astype(np.float64)
    letterbox, sizes = chunk.images.letterbox, chunk.images.original_sizes
    if to_original and letterbox is not None:
        counts = counts_of(found.offsets)
        for axis in (0, 1):
            scale, pad = letterbox[:, axis].repeat(counts), letterbox[:, axis + 2].repeat(counts)
            for side in (axis, axis + 2):
                corners[:, side] = (corners[:, side] - pad) / scale
                if sizes is not None:
                    corners[:, side] = corners[:, side].clip(
                        0, np.where(sizes > 0, sizes, np.inf)[:, 1 - axis].repeat(counts)
                    )
            if keypoints is not None:
                keypoints[..., axis] = (keypoints[..., axis] - pad[:, None]) / scale[:, None]
    return CocoDetections(
        found.offsets, from_corners(corners, "xywh"), found.scores.astype(np.float64), found.classes, keypoints
    )


def _as_given(found: CocoDetections, settings: NmsSettings) -> CocoDetections:
    """Rank a results file's own numbers. Unlike NMS, this keeps a score of 0, as pycocotools does."""
    if unranked_segments(found.scores, found.offsets):  # most detectors write each image's best first
        found = found.with_rows(found.offsets, order_by_exact_score(found.scores, found.offsets))
    if settings.classes is not None:
        found = found.where(np.isin(found.classes, settings.classes))
    if settings.nms_conf_threshold > 0 or counts_of(found.offsets).max(initial=0) > settings.max_detections:
        ranks = np.arange(len(found)) - found.offsets[owners_of(found.offsets)]
        found = found.where((found.scores >= settings.nms_conf_threshold) & (ranks < settings.max_detections))
    return found
