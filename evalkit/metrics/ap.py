"""COCO AP and AR of boxes and keypoints, as pycocotools computes them."""

from dataclasses import dataclass, field
from itertools import chain

import numpy as np

from evalkit.data import Array, BoolArray, Chunk, Float64Array, ImageId, Needs, Targets
from evalkit.geometry import from_corners
from evalkit.kernels.precision import judge_matches, ranks_within_class
from evalkit.metrics.ap_ranking import IOU_THRESHOLDS, RankedDetections, Records, ScoredDetections, SizedTargets
from evalkit.metrics.base import State, needs_of
from evalkit.metrics.coco_frame import SIZE_RANGES, CocoDetections, coco_boxes, coco_detections
from evalkit.metrics.matching import Pairs, box_pairs, match_all
from evalkit.metrics.pose_pairs import similarities
from evalkit.postprocess import only_classes
from evalkit.results import Ap, ApFigures, ApSettings, ClassAp
from evalkit.threads import in_parts

_ALL, _SMALL, _MEDIUM, _LARGE = range(4)
_AT_50, _AT_75 = 0, 5
# Each figure's object size, its cap on detections of one class in an image, and its one IoU threshold, if any.
_FIGURES: dict[str, dict[str, tuple[int, int, int | None]]] = {
    "bbox": {
        "AP": (_ALL, 100, None),
        "AP50": (_ALL, 100, _AT_50),
        "AP75": (_ALL, 100, _AT_75),
        "APs": (_SMALL, 100, None),
        "APm": (_MEDIUM, 100, None),
        "APl": (_LARGE, 100, None),
        "AR1": (_ALL, 1, None),
        "AR10": (_ALL, 10, None),
        "AR100": (_ALL, 100, None),
        "ARs": (_SMALL, 100, None),
        "ARm": (_MEDIUM, 100, None),
        "ARl": (_LARGE, 100, None),
    },
    "keypoints": {
        measure + suffix: (size, 20, level)
        for measure in ("AP", "AR")
        for suffix, size, level in (
            ("", _ALL, None),
            ("50", _ALL, _AT_50),
            ("75", _ALL, _AT_75),
            ("m", _MEDIUM, None),
            ("l", _LARGE, None),
        )
    },
}


@dataclass
class ApState(State):
    ids: list[list[ImageId] | None] = field(default_factory=list)
    bbox: list[Records] = field(default_factory=list)
    keypoints: list[Records] = field(default_factory=list)


@dataclass(frozen=True)
class ApMetric:
    settings: ApSettings
    class_names: tuple[str, ...]
    kinds: tuple[str, ...]
    workers: int

    @property
    def needs(self) -> Needs:
        return needs_of(self.settings, keypoints="keypoints" in self.kinds)

    def start(self) -> ApState:
        return ApState()

    def update(self, state: ApState, chunk: Chunk) -> None:
        chunk = only_classes(chunk, self.settings.classes)
        found, targets = coco_detections(chunk, self.settings, self.settings.area_frame == "original"), chunk.targets
        xywh = (
            from_corners(targets.boxes.astype(np.float64), "xywh") if targets.coco_boxes is None else targets.coco_boxes
        )
        boxes = coco_boxes(found.offsets, found.boxes, found.classes)
        ranks = np.empty(len(found), np.uint8)
        ranks_within_class(found.offsets, found.classes, np.zeros(len(self.class_names), np.int64), ranks)
        state.ids.append(chunk.images.ids)
        if "bbox" in self.kinds:
            pairs = box_pairs(
                boxes, coco_boxes(targets.offsets, xywh, targets.classes), targets.crowd, IOU_THRESHOLDS[0]
            )
            state.bbox.append(_records(found, ranks, boxes.areas, targets, targets.crowd, pairs))
        if "keypoints" in self.kinds:
            assert found.keypoints is not None and targets.keypoints is not None
            wanted = targets.keypoints.astype(np.float64) if targets.coco_keypoints is None else targets.coco_keypoints
            ignored = targets.crowd | ~(wanted[..., 2] > 0).any(axis=1)
            areas = boxes.areas
            if chunk.candidates is not None and chunk.candidates.coco_boxes is None:
                areas = np.ptp(found.keypoints[..., :2], axis=1).prod(axis=1)  # as for a results file of poses
            state.keypoints.append(
                _records(found, ranks, areas, targets, ignored, self._pose_pairs(chunk, found, wanted, xywh))
            )

    def _pose_pairs(self, chunk: Chunk, found: CocoDetections, wanted: Float64Array, xywh: Float64Array) -> Pairs:
        assert found.keypoints is not None
        targets = chunk.targets
        areas = targets.areas * (self.settings.area_factor or 1) + np.spacing(1)
        surroundings = np.hstack([xywh[:, :2] - xywh[:, 2:], xywh[:, :2] + 2 * xywh[:, 2:]])
        tolerances = (2 * np.array(self.settings.sigmas)) ** 2
        table = similarities(
            chunk.images, found.offsets, found.keypoints, targets.offsets, wanted, areas, tolerances, surroundings
        )
        cells = np.flatnonzero(table.values >= IOU_THRESHOLDS[0])
        _, rows, columns = table.locate(cells)
        return Pairs(rows, columns, table.values[cells]).where(found.classes[rows] == targets.classes[columns])

    def ranked(self, state: ApState, kind: str) -> RankedDetections:
        has_ids = all(ids is not None for ids in state.ids)
        ids = list(chain.from_iterable(ids or () for ids in state.ids)) if has_ids else None
        return RankedDetections.of(
            getattr(state, kind), ids, len(self.class_names), _FIGURES[kind]["AP"][1], self.workers
        )

    def compute(self, state: ApState, warnings: list[str]) -> Ap:
        if self.settings.area_frame == "input":
            warnings.append(
                "AP: without --targets COCO.json, areas are those of the boxes, in pixels of the network's input."
            )
        ranked = {kind: self.ranked(state, kind) for kind in self.kinds}
        by_class = {kind: _figures_by_class(ranked[kind], _FIGURES[kind], self.workers) for kind in self.kinds}
        n_targets = ranked[self.kinds[0]].target_counts(_ALL).tolist()
        listed = {
            kind: {name: values.tolist() for name, values in figures.items()} for kind, figures in by_class.items()
        }

        def of_class(label: int) -> dict[str, ApFigures]:
            return {
                kind: {name: None if np.isnan(values[label]) else values[label] for name, values in figures.items()}
                for kind, figures in listed.items()
            }

        return Ap(
            settings=self.settings,
            **{kind: {name: _mean(values) for name, values in figures.items()} for kind, figures in by_class.items()},
            classes={
                self.class_names[label]: ClassAp(class_id=label, target_count=n_targets[label], **of_class(label))
                for label in self.settings.classes or range(len(self.class_names))
            },
        )


def _in_size_ranges(areas: Float64Array) -> BoolArray:
    return np.stack([(areas >= low) & (areas <= high) for low, high in SIZE_RANGES.values()])


def _size_bits(counts_in: BoolArray) -> Array:
    return np.bitwise_or.reduce(counts_in.view(np.uint8) * (1 << np.arange(len(counts_in), dtype=np.uint8))[:, None])


def _records(
    found: CocoDetections, ranks: Array, areas: Float64Array, targets: Targets, ignored: BoolArray, pairs: Pairs
) -> Records:
    """Match only the contenders, the few detections that overlap a target at all."""
    is_first = np.diff(pairs.rows, prepend=-1) > 0
    contenders = pairs.rows[is_first]
    found_counts, target_counts = _in_size_ranges(areas), _in_size_ranges(targets.areas) & ~ignored
    renumbered = Pairs(is_first.cumsum() - 1, pairs.targets, pairs.overlaps)
    set_aside = np.ascontiguousarray(~target_counts.T)
    matches = match_all(renumbered, len(contenders), IOU_THRESHOLDS, set_aside, targets.crowd, last_on_tie=True)
    size_bits, outcomes = _size_bits(found_counts), np.empty(matches.shape, np.int8)
    judge_matches(matches, set_aside, size_bits[contenders], outcomes)
    is_contender = np.zeros(len(found), np.bool_)
    is_contender[contenders] = True
    return Records(
        ScoredDetections(found.offsets, found.scores, found.classes, ranks, size_bits, is_contender),
        outcomes,
        SizedTargets(targets.offsets, targets.classes, _size_bits(target_counts)),
    )


def _figures_by_class(
    ranked: RankedDetections, wanted: dict[str, tuple[int, int, int | None]], workers: int
) -> dict[str, Float64Array]:
    limits = list(dict.fromkeys((size, most) for size, most, _ in wanted.values()))

    def accumulate(start: int, stop: int) -> list[dict[str, Float64Array]]:
        curves = (ranked.accumulate(size, most) for size, most in limits[start:stop])
        return [{"AP": precision.mean(axis=2), "AR": recall} for precision, recall in curves]

    areas_under = dict(zip(limits, chain(*in_parts(accumulate, len(limits), workers)), strict=True))
    return {
        name: areas_under[size, most][name[:2]][:, slice(None) if level is None else [level]].mean(axis=1)
        for name, (size, most, level) in wanted.items()
    }


def _mean(values: Float64Array) -> float | None:
    defined = values[~np.isnan(values)]
    return float(defined.mean()) if len(defined) else None
