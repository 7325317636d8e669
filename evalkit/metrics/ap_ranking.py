"""A whole run's detections, ranked within each class, from which AP follows for any size, cap or bootstrap draw."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from evalkit.data import (
    Array,
    BoolArray,
    Float64Array,
    ImageId,
    Int32Array,
    Int64Array,
    Segments,
    counts_of,
    offsets_of,
)
from evalkit.kernels.precision import accumulate_precision, group_by_class
from evalkit.postprocess import order_by_exact_score
from evalkit.threads import in_parts

IOU_THRESHOLDS = np.linspace(0.5, 0.95, 10)
RECALL_GRID = np.linspace(0, 1, 101)


@dataclass(frozen=True)
class ScoredDetections(Segments):
    scores: Float64Array
    classes: Int32Array
    ranks: Array  # within the image and class
    size_bits: Array  # a bit for each size range that the detection lies in
    is_contender: BoolArray


@dataclass(frozen=True)
class SizedTargets(Segments):
    classes: Int32Array
    size_bits: Array  # a bit for each size range in which the target counts


class Records(NamedTuple):
    detections: ScoredDetections
    outcomes: Array  # [contenders, sizes, IoU thresholds]
    targets: SizedTargets


@dataclass(frozen=True)
class RankedDetections:
    offsets: Int64Array  # of the classes
    ranks: Array
    size_bits: Array
    contenders: Int32Array
    outcomes: Array
    images: Int32Array
    targets: SizedTargets
    most: int

    @classmethod
    def of(
        cls, records: list[Records], ids: list[ImageId] | None, n_classes: int, most: int, workers: int
    ) -> "RankedDetections":
        """Rank by class, then score. Equal scores go in the order of the image ids, as in pycocotools."""
        found = ScoredDetections.join([part.detections for part in records])
        n_images = len(found.offsets) - 1
        image_order = np.array(range(n_images) if ids is None else _by_id(ids), np.int64)
        offsets = offsets_of(np.bincount(found.classes, minlength=n_classes))
        order = np.empty(len(found), np.int64)
        group_by_class(image_order, found.offsets, found.classes, offsets.copy(), order)
        outcomes = np.concatenate([part.outcomes for part in records])
        contenders = np.full(len(found), -1, np.int32)
        contenders[np.flatnonzero(found.is_contender)] = np.arange(len(outcomes), dtype=np.int32)
        images = np.arange(n_images, dtype=np.int32).repeat(counts_of(found.offsets))
        columns = (found.ranks, found.size_bits, contenders, images)

        def rank(start: int, stop: int) -> list[Array]:
            """Rank the classes that begin in this share of the rows."""
            own = offsets[offsets.searchsorted(start) : offsets.searchsorted(stop) + 1]
            rows = order[own[0] : own[-1]]
            rows = rows.take(order_by_exact_score(found.scores.take(rows), own - own[0]))
            return [column.take(rows) for column in columns]

        ranks, size_bits, contenders, images = map(
            np.concatenate, zip(*in_parts(rank, len(found), workers), strict=True)
        )
        targets = SizedTargets.join([part.targets for part in records])
        return cls(offsets, ranks, size_bits, contenders, outcomes, images, targets, most)

    def target_counts(self, size: int) -> Int64Array:
        weights = (self.targets.size_bits >> size) & 1
        return np.bincount(self.targets.classes, weights, len(self.offsets) - 1).astype(np.int64)

    def accumulate(self, size: int, most: int) -> tuple[Float64Array, Float64Array]:
        """Give precision `[C, IoU, recall grid]` and recall `[C, IoU]`; NaN for a class without targets."""
        n_targets = self.target_counts(size)
        recall = np.zeros((len(n_targets), len(IOU_THRESHOLDS)))
        precision = np.zeros((*recall.shape, len(RECALL_GRID)))
        running = np.empty((3, len(IOU_THRESHOLDS)), np.int64)
        accumulate_precision(
            self.offsets, self.ranks, self.size_bits, self.contenders, self.outcomes, n_targets,
            size, most, RECALL_GRID, running, precision, recall,
        )  # fmt: skip
        precision[n_targets == 0] = recall[n_targets == 0] = np.nan
        return precision, recall


def _by_id(ids: list[ImageId]) -> list[int]:
    keys = ids if len(set(map(type, ids))) == 1 else list(map(str, ids))
    return sorted(range(len(ids)), key=keys.__getitem__)
