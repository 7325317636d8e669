"""A run's per-image records, as the gate's bootstrap uses them."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from itertools import chain, groupby
from threading import Lock
from typing import Any

import numpy as np

from evalkit import rates
from evalkit.api.evaluation import Analysis
from evalkit.binary import average_precisions
from evalkit.data import Array, Examples, Float64Array, Int32Array, Int64Array, counts_of, segment_sums
from evalkit.gate.bootstrap import ImageList, Key
from evalkit.gate.figures import Confidences, rate
from evalkit.kernels.resampling import count_draws
from evalkit.metrics.census import SKETCH_UNIT
from evalkit.metrics.grid import at_or_above
from evalkit.metrics.pr_curve import DetectionRecords, TargetRecords

_COCO_FIGURES = {"ap": ("bbox", "AP"), "ap50": ("bbox", "AP50"), "keypoint_ap": ("keypoints", "AP")}


class _Tally:
    """Counts by image and cell, to be added up under any draws."""

    def __init__(self, images: Int64Array, cells: Array, n_cells: int) -> None:
        pairs, counts = np.unique(images * n_cells + cells, return_counts=True)
        self.images, self.cells = np.divmod(pairs, n_cells)
        self.counts, self.n_cells = counts.astype(np.int32), n_cells

    def under(self, draws: Int32Array) -> Int64Array:
        out = np.zeros((self.n_cells, draws.shape[1]), np.int64)
        count_draws(self.images, self.cells, self.counts, draws, out)
        return out.T


class RunEvidence:
    def __init__(self, analysis: Analysis) -> None:
        self._metrics, self._states = analysis.metrics, analysis.states
        self._lock = Lock()
        self._prepared: dict[Any, Any] = {}

    @cached_property
    def images(self) -> ImageList:
        images, prints = zip(*self._states["dump"].records, strict=True)
        has_ids = all(part.ids is not None for part in images)
        exact, labels, sketches, n_targets = (np.concatenate(column) for column in zip(*prints, strict=True))
        ids = list(chain.from_iterable(part.ids for part in images)) if has_ids else None
        return ImageList(ids, exact, labels, sketches / SKETCH_UNIT, n_targets)

    def _once(self, key: Any, prepare: Callable[[], Any]) -> Any:
        with self._lock:
            if key not in self._prepared:
                self._prepared[key] = prepare()
            return self._prepared[key]

    def resample(self, keys: Sequence[Key], confidences: Confidences, draws: Int32Array) -> Mapping[Key, Float64Array]:
        figures: dict[Key, Float64Array] = {}
        for section, alike in groupby(sorted(keys, key=lambda key: key[0]), lambda key: key[0]):
            figures |= getattr(self, f"_resample_{section}")(list(alike), confidences, draws)
        return figures

    @cached_property
    def _curve_records(self) -> tuple[DetectionRecords, TargetRecords]:
        state = self._states["pr_curve"]
        return DetectionRecords.join(state.detection_records), TargetRecords.join(state.target_records)

    def _is_deployed(self, confidences: Confidences) -> Array:
        found, _ = self._curve_records
        n_classes = len(self._metrics["pr_curve"].class_names)
        return found.scores >= np.array(list(map(confidences, range(n_classes))), np.float32)[found.classes]

    def _curve_tally(self, class_id: int | None, confidences: Confidences | None) -> _Tally:
        """Make the cells false and true positives by bin, then the targets. A deployed confidence is a grid of one."""
        (found, wanted), grid = self._curve_records, self._metrics["pr_curve"].grid
        n_bins = grid.n_bins if confidences is None else 2
        bins = self._prepared.get(("bins", confidences))
        if bins is None:
            bins = grid.bins(found.scores) if confidences is None else self._is_deployed(confidences)
            self._prepared["bins", confidences] = bins
        rows, target_rows = (
            np.flatnonzero(part.classes == class_id) if class_id is not None else np.arange(len(part))
            for part in (found, wanted)
        )
        rows = rows[bins[rows] > 0]
        images = [
            part.offsets.searchsorted(chosen, side="right") - 1
            for part, chosen in ((found, rows), (wanted, target_rows))
        ]
        cells = [found.is_true[rows] * n_bins + bins[rows], np.full(len(target_rows), 2 * n_bins)]
        return _Tally(np.concatenate(images), np.concatenate(cells), 2 * n_bins + 1)

    def _resample_pr_curve(self, keys: list[Key], confidences: Confidences, draws: Int32Array) -> dict[Key, Any]:
        figures = {}
        for key in keys:
            _, name, class_id = key
            where = None if name == "max_f1" else confidences
            counts = self._once(("curve", class_id, where), partial(self._curve_tally, class_id, where)).under(draws)
            reached = at_or_above(counts[:, :-1].reshape(len(counts), 2, -1))
            figures[key] = rate(name.removeprefix("max_"), reached[:, 1], reached[:, 0], counts[:, -1:]).max(axis=1)
        return figures

    @cached_property
    def _pose_records(self) -> Int64Array:
        return np.concatenate(self._states["oks"].records)

    def _resample_oks(self, keys: list[Key], _: Confidences, draws: Int32Array) -> dict[Key, Any]:
        from evalkit.metrics.oks import headline_figures

        figures = headline_figures(draws.T @ self._pose_records)
        return {key: figures[key[1]] for key in keys}

    def _resample_ap(self, keys: list[Key], _: Confidences, draws: Int32Array) -> dict[Key, Any]:
        figures = {}
        for kind in {_COCO_FIGURES[name][0] for _, name, _ in keys}:
            ranked = self._once(kind, partial(self._metrics["ap"].ranked, self._states["ap"], kind))
            by_class = np.stack([ranked.average_precisions(column) for column in np.ascontiguousarray(draws.T)])
            for key in keys:
                if _COCO_FIGURES[key[1]][0] == kind:
                    values = by_class[..., 0] if key[1] == "ap50" else by_class.mean(axis=-1)
                    figures[key] = _of_classes(values, key[2])
        return figures

    def _resample_binary_curves(self, keys: list[Key], _: Confidences, draws: Int32Array) -> dict[Key, Any]:
        grid = self._metrics["binary_curves"].grid

        def prepare() -> tuple[Examples, list[Array]]:
            examples = Examples.join(self._states["binary_curves"].records)
            columns = zip(examples.labels.T, np.ascontiguousarray(examples.scores.T), strict=True)
            return examples, [labels * np.int32(grid.n_bins) + grid.bins(scores) for labels, scores in columns]

        examples, class_cells = self._once("examples", prepare)
        rows, weights = (
            np.arange(len(examples)),
            np.ones(len(examples)) if examples.weights is None else examples.weights,
        )
        binned = np.zeros((len(class_cells), 2 * grid.n_bins, draws.shape[1]))
        for cells, out in zip(class_cells, binned, strict=True):
            count_draws(rows, cells, weights, draws, out)
        binned = binned.transpose(2, 0, 1).reshape(draws.shape[1], len(class_cells), 2, grid.n_bins)
        fp, tp = np.moveaxis(at_or_above(binned), 2, 0)
        n_positives = binned[:, :, 1].sum(axis=-1)
        values = {
            "ap": average_precisions(tp, fp, n_positives)[0],
            "max_f1": rates.f1(tp, fp, n_positives[..., None]).max(axis=-1),
        }
        return {key: _of_classes(np.where(n_positives > 0, values[key[1]], np.nan), key[2]) for key in keys}

    def image_scores(self, confidences: Confidences) -> Mapping[str, tuple[Float64Array, int]]:
        scores: dict[str, tuple[Any, int]] = {}
        if "pr_curve" in self._states:
            (found, wanted), is_deployed = self._curve_records, self._is_deployed(confidences)
            n_found = segment_sums(is_deployed & found.is_true, found.offsets)
            scores["errors"] = (segment_sums(is_deployed, found.offsets) + counts_of(wanted.offsets) - 2 * n_found, -1)
        if "oks" in self._states:
            from evalkit.metrics.oks import SIMILARITY, UNIT

            scores["summed OKS"] = (self._pose_records[:, SIMILARITY] / UNIT, 1)
        return scores


def _of_classes(values: Float64Array, class_id: int | None) -> Float64Array:
    """Pick one class of `[R, C]`, or take the mean of those that are defined."""
    if class_id is not None:
        return values[:, class_id]
    return rates.ratio(np.nansum(values, axis=1), (~np.isnan(values)).sum(axis=1), np.nan)
