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
    owners_of,
    rows_of,
)
from evalkit.kernels.precision import accumulate_precision
from evalkit.postprocess import order_by_exact_score

IOU_THRESHOLDS = np.linspace(0.5, 0.95, 10)
RECALL_GRID = np.linspace(0, 1, 101)
_EACH_ONCE = np.empty(0, np.int32)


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
    def of(cls, records: list[Records], ids: list[ImageId] | None, n_classes: int, most: int) -> "RankedDetections":
        """Rank by class, then score. Equal scores go in the order of the image ids, as in pycocotools."""
        found = ScoredDetections.join([part.detections for part in records])
        keys = found.classes.astype(np.uint16) if n_classes <= 2**16 else found.classes  # 16 bits sort by radix
        if ids is None or ids == (ordered := sorted(ids, key=_id_order)):
            order = keys.argsort(kind="stable")
        else:
            place = {image_id: image for image, image_id in enumerate(ids)}
            order = rows_of(found.offsets, np.array([place[image_id] for image_id in ordered]))[1]
            order = order.take(keys.take(order).argsort(kind="stable"))
        offsets = offsets_of(np.bincount(found.classes, minlength=n_classes))
        order = order.take(order_by_exact_score(found.scores.take(order), offsets))
        outcomes = np.concatenate([part.outcomes for part in records])
        contenders = np.full(len(found), -1, np.int32)
        contenders[found.is_contender] = np.arange(len(outcomes), dtype=np.int32)
        images = np.arange(len(found.offsets) - 1, dtype=np.int32).repeat(counts_of(found.offsets))
        ranks, size_bits, contenders, images = (
            column.take(order) for column in (found.ranks, found.size_bits, contenders, images)
        )
        targets = SizedTargets.join([part.targets for part in records])
        return cls(offsets, ranks, size_bits, contenders, outcomes, images, targets, most)

    def target_counts(self, size: int, draws: Int32Array = _EACH_ONCE) -> Int64Array:
        weights = (self.targets.size_bits >> size) & 1
        if len(draws):
            weights = weights * draws[owners_of(self.targets.offsets)]
        return np.bincount(self.targets.classes, weights, len(self.offsets) - 1).astype(np.int64)

    def accumulate(self, size: int, most: int, draws: Int32Array = _EACH_ONCE) -> tuple[Float64Array, Float64Array]:
        """Give precision `[C, IoU, recall grid]` and recall `[C, IoU]`; NaN for a class without targets."""
        n_targets = self.target_counts(size, draws)
        recall = np.zeros((len(n_targets), len(IOU_THRESHOLDS)))
        precision = np.zeros((*recall.shape, len(RECALL_GRID)))
        running = np.empty((3, len(IOU_THRESHOLDS)), np.int64)
        accumulate_precision(
            self.offsets, self.ranks, self.size_bits, self.contenders, self.outcomes, self.images, draws, n_targets,
            size, most, RECALL_GRID, running, precision, recall,
        )  # fmt: skip
        precision[n_targets == 0] = recall[n_targets == 0] = np.nan
        return precision, recall

    def average_precisions(self, draws: Int32Array) -> Float64Array:
        """Give AP `[C, IoU]` over all sizes, with each image counted as often as it was drawn."""
        return self.accumulate(0, self.most, draws)[0].mean(axis=2)


def _id_order(image_id: ImageId) -> tuple[bool, ImageId]:
    return isinstance(image_id, str), image_id
