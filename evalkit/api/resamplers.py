"""Each section's figures, recomputed from per-image records under bootstrap draws.

A function here prepares once, and returns what is then called for each block of draws `[images, R]`, from several
threads. That gives each quantity's values `[R]`, with NaN where it is undefined.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from evalkit import rates
from evalkit.binary import average_precisions
from evalkit.data import Array, Examples, Float64Array, Int32Array, owners_of
from evalkit.gate.bootstrap import Resampler
from evalkit.gate.figures import Confidences, Quantity, rate
from evalkit.kernels.resampling import count_draws, sum_precision_envelope
from evalkit.metrics.ap import ApMetric, ApState
from evalkit.metrics.ap_ranking import RECALL_GRID, RankedDetections
from evalkit.metrics.binary_curves import BinaryMetric, BinaryState
from evalkit.metrics.grid import at_or_above
from evalkit.metrics.pr_curve import CurveMetric, CurveState, DetectionRecords, TargetRecords


class _Tally:
    """Counts by image and cell, to be added up under any draws."""

    def __init__(self, images: Array, cells: Array, n_cells: int) -> None:
        pairs, counts = np.unique(images * n_cells + cells, return_counts=True)
        self._images, self._cells = np.divmod(pairs, n_cells)
        self._counts, self._n_cells = counts.astype(np.int32), n_cells

    def under(self, draws: Int32Array) -> Array:
        out = np.zeros((self._n_cells, draws.shape[1]), np.int32)
        count_draws(self._images, self._cells, self._counts, draws, out)
        return out


def combined(parts: Sequence[Resampler]) -> Resampler:
    return lambda draws: {quantity: values for part in parts for quantity, values in part(draws).items()}


def _grouped(quantities: Sequence[Quantity], key: Callable[[Quantity], Any]) -> dict[Any, list[Quantity]]:
    groups: dict[Any, list[Quantity]] = {}
    for quantity in quantities:
        groups.setdefault(key(quantity), []).append(quantity)
    return groups


def is_deployed(found: DetectionRecords, n_classes: int, confidences: Confidences) -> Array:
    return found.scores >= np.array(list(map(confidences, range(n_classes))), np.float32)[found.classes]


def _curves(
    metric: CurveMetric, state: CurveState, quantities: Sequence[Quantity], confidences: Confidences
) -> Resampler:
    found, wanted = DetectionRecords.join(state.detection_records), TargetRecords.join(state.target_records)
    n_classes = len(metric.class_names)

    def best_over(bins: Array, n_bins: int, alike: list[Quantity]) -> Resampler:
        # Each class that is asked about has a slot, and the others share slot 0. A slot's cells are its false and its
        # true positives by bin; bin 0 reaches no threshold, which leaves the first cell free for the targets.
        asked = sorted({quantity.class_id for quantity in alike if quantity.class_id is not None})
        slots = np.zeros(n_classes, np.int64)
        slots[asked] = np.arange(len(asked)) + 1
        rows = np.flatnonzero(bins)
        cells = (slots[found.classes[rows]] * 2 + found.is_true[rows]) * n_bins + bins[rows]
        tally = _Tally(
            np.concatenate([owners_of(found.offsets)[rows], owners_of(wanted.offsets)]),
            np.concatenate([cells, slots[wanted.classes] * 2 * n_bins]),
            (len(asked) + 1) * 2 * n_bins,
        )

        def resample(draws: Int32Array) -> dict[Quantity, Float64Array]:
            binned = tally.under(draws).reshape(-1, 2, n_bins, draws.shape[1])
            binned[0] = binned.sum(axis=0)  # from here on, slot 0 is all classes together
            reached, n_targets = at_or_above(binned.swapaxes(2, 3)), binned[:, 0, 0, :, None]
            names = {quantity.figure.name for quantity in alike}
            best = {
                name: rate(name.removeprefix("max_"), reached[:, 1], reached[:, 0], n_targets).max(axis=2)
                for name in names
            }
            return {
                quantity: best[quantity.figure.name][0 if quantity.class_id is None else slots[quantity.class_id]]
                for quantity in alike
            }

        return resample

    return combined(
        [
            best_over(is_deployed(found, n_classes, confidences), 2, alike)  # a grid of one point
            if at_confidence
            else best_over(metric.grid.bins(found.scores), metric.grid.n_bins, alike)
            for at_confidence, alike in _grouped(quantities, lambda quantity: quantity.figure.at_confidence).items()
        ]
    )


def _poses(_: Any, state: Any, quantities: Sequence[Quantity], __: Confidences) -> Resampler:
    from evalkit.metrics.oks import headline_figures  # brings in SciPy

    records = np.concatenate(state.records)

    def resample(draws: Int32Array) -> dict[Quantity, Float64Array]:
        figures = headline_figures(draws.T @ records)
        return {quantity: figures[quantity.figure.name] for quantity in quantities}

    return resample


def _coco(metric: ApMetric, state: ApState, quantities: Sequence[Quantity], _: Confidences) -> Resampler:
    by_kind = _grouped(quantities, lambda quantity: quantity.figure.path[0])
    return combined([_coco_of_kind(metric.ranked(state, kind), alike) for kind, alike in by_kind.items()])


def _coco_of_kind(ranked: RankedDetections, quantities: Sequence[Quantity]) -> Resampler:
    n_classes, asked = len(ranked.offsets) - 1, {quantity.class_id for quantity in quantities}
    only_at_50 = all(quantity.figure.path[1] == "AP50" for quantity in quantities)
    # Here and in `size_bits`, 0 stands for objects of all sizes.
    outcomes = np.ascontiguousarray(ranked.outcomes[:, 0, : 1 if only_at_50 else None])
    targets = ranked.targets.where(ranked.targets.size_bits & 1 > 0)
    target_tally = _Tally(owners_of(targets.offsets), targets.classes, n_classes)
    is_contender = ranked.contenders >= 0
    counts = (ranked.ranks < ranked.most) & (is_contender | (ranked.size_bits & 1 > 0))
    detections = {}
    for label in range(n_classes) if None in asked else filter(asked.__contains__, range(n_classes)):
        start, stop = ranked.offsets[label : label + 2]
        # What comes after the last contender can raise no precision.
        rows = start + np.flatnonzero(counts[start:][: np.flatnonzero(is_contender[start:stop]).max(initial=-1) + 1])
        detections[label] = ranked.images[rows], ranked.contenders[rows]

    def resample(draws: Int32Array) -> dict[Quantity, Float64Array]:
        n_targets, shape = target_tally.under(draws), (outcomes.shape[1], draws.shape[1])
        sums = np.zeros((n_classes, *shape))
        for label, (images, contenders) in detections.items():
            scratch = np.zeros(shape[1], np.int32), np.zeros((3, *shape), np.int32), np.zeros(shape)
            sum_precision_envelope(
                images, contenders, outcomes, draws, n_targets[label], len(RECALL_GRID) - 1, *scratch, sums[label]
            )
        areas = np.where(n_targets[:, None] > 0, sums / len(RECALL_GRID), np.nan)
        by_name = {"AP": areas.mean(axis=1), "AP50": areas[:, 0]}
        return {quantity: _of_classes(by_name[quantity.figure.path[1]], quantity.class_id) for quantity in quantities}

    return resample


def _binary_curves(
    metric: BinaryMetric, state: BinaryState, quantities: Sequence[Quantity], _: Confidences
) -> Resampler:
    examples, grid = Examples.join(state.records), metric.grid
    rows = np.arange(len(examples))
    weights = np.ones(len(examples)) if examples.weights is None else examples.weights
    columns = zip(examples.labels.T, np.ascontiguousarray(examples.scores.T), strict=True)
    class_cells = [labels * np.int32(grid.n_bins) + grid.bins(scores) for labels, scores in columns]

    def of_class(cells: Array, draws: Int32Array) -> Float64Array:
        binned = np.zeros((2 * grid.n_bins, draws.shape[1]))
        count_draws(rows, cells, weights, draws, binned)
        by_label = binned.reshape(2, grid.n_bins, -1).swapaxes(1, 2)
        (fp, tp), n_positives = at_or_above(by_label), by_label[1].sum(axis=1)
        figures = average_precisions(tp, fp, n_positives)[0], rates.f1(tp, fp, n_positives[:, None]).max(axis=1)
        return np.where(n_positives > 0, figures, np.nan)

    def resample(draws: Int32Array) -> dict[Quantity, Float64Array]:
        ap, max_f1 = np.stack([of_class(cells, draws) for cells in class_cells], axis=1)
        by_name = {"ap": ap, "max_f1": max_f1}
        return {quantity: _of_classes(by_name[quantity.figure.name], quantity.class_id) for quantity in quantities}

    return resample


def _of_classes(values: Float64Array, class_id: int | None) -> Float64Array:
    """Pick one class of `[C, R]`, or take the mean of those that are defined."""
    if class_id is not None:
        return values[class_id]
    return rates.ratio(np.nansum(values, axis=0), (~np.isnan(values)).sum(axis=0), np.nan)


_BY_SECTION: dict[str, Callable[..., Resampler]] = {
    "pr_curve": _curves,
    "oks": _poses,
    "ap": _coco,
    "binary_curves": _binary_curves,
}


def resampler_of(metrics: Any, states: Any, quantities: Sequence[Quantity], confidences: Confidences) -> Resampler:
    by_section = _grouped(quantities, lambda quantity: quantity.figure.section)
    return combined(
        [_BY_SECTION[name](metrics[name], states[name], alike, confidences) for name, alike in by_section.items()]
    )
