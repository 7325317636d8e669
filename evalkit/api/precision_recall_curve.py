"""Detection precision, recall and F1 over a confidence grid, batch by batch."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from evalkit import rates
from evalkit.api import plan
from evalkit.api.feed import batch_keys
from evalkit.api.streaming import StreamingMetric
from evalkit.data import Array, Float32Array, Header, Int64Array
from evalkit.metrics.pr_curve import CurveMetric
from evalkit.options import CURVES, NMS, THRESHOLDS, Options, names_in
from evalkit.results import PrCurve

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class PrecisionRecallCurve(StreamingMetric):
    """Runs NMS on each batch's candidates and counts true and false positives at every threshold.

    Further keywords are the head's other settings (`class_names`, `iou_thres`, `max_det`) and the options of
    `evalkit pr-curve`, such as `layout`, `logits`, `multi_label` or `confidence`.

    >>> metric = PrecisionRecallCurve(n_classes=1, original_in_shape=(3, 64, 64), confidence_thresholds=[0, 0.5, 0.9])
    >>> metric.update([[[0, 0, 32, 32, 1, 0.8]]], [[0, 0, 0, 0, 0.5, 0.5]])
    >>> values = metric.compute()
    >>> values["precision"].tolist(), values["recall"].tolist()
    ([1.0, 1.0, 1.0], [1.0, 1.0, 0.0])
    """

    supported_tasks = ("boundingbox", "instance_keypoints", "instance_segmentation")

    def __init__(
        self,
        *,
        n_classes: int | None = None,
        original_in_shape: Sequence[int] | None = None,
        confidence_thresholds: Sequence[float] | None = None,
        num_thresholds: int | None = None,
        min_confidence: float | None = None,
        max_confidence: float | None = None,
        matching_iou_threshold: float = 0.5,
        nms_conf_threshold: float = 0.001,
        nms_iou_threshold: float | None = None,
        max_detections: int | None = None,
        **options: Any,
    ) -> None:
        named = {
            "n_classes": n_classes,
            "original_in_shape": original_in_shape,
            "confidence_thresholds": confidence_thresholds,
            "num_thresholds": num_thresholds,
            "min_confidence": min_confidence,
            "max_confidence": max_confidence,
            "matching_iou_threshold": matching_iou_threshold,
            "nms_conf_threshold": nms_conf_threshold,
            "nms_iou_threshold": nms_iou_threshold,
            "max_detections": max_detections,
        }
        super().__init__(named | options, names_in(NMS, CURVES, THRESHOLDS))

    def _build(self, options: Options, header: Header) -> CurveMetric:
        return plan.curve_metric(options, header, type(self).__name__)

    def update(self, detections_pre_nms: Any = None, target_boundingbox: Any = None, **keys: Any) -> None:
        """Count one batch: candidates `[B, N, 5 + C + E]` and targets `[Nt, 6]`, or other keys of the dump format."""
        self._update(batch_keys(detections_pre_nms, target_boundingbox) | keys)

    def compute(self) -> dict[str, Any]:
        """Give `confidence`, `precision`, `recall` and `f1` `[T]`, with `max_f1` and `confidence_at_max_f1`."""
        notes: list[str] = []
        self._metric.warn(self._state, notes)
        self._finish(notes)
        true_positives, false_positives, n_targets = self._metric.pooled_counts(self._state)
        f1 = rates.f1(true_positives, false_positives, n_targets)
        return {
            "confidence": self.thresholds,
            "precision": rates.precision(true_positives, false_positives),
            "recall": rates.recall(true_positives, n_targets),
            "f1": f1,
            "max_f1": f1.max(),
            "confidence_at_max_f1": self.thresholds[f1.argmax()],
        }

    def result(self) -> PrCurve:
        """Give all that the summary's `pr_curve` section holds: each class, the plateau and the operating points."""
        notes: list[str] = []
        result = self._metric.compute(self._state, notes)
        self._finish(notes)
        return result

    @property
    def thresholds(self) -> Float32Array:
        return self._metric.grid.points.copy()

    @property
    def true_positives(self) -> Int64Array:
        return self._metric.pooled_counts(self._state)[0]

    @property
    def false_positives(self) -> Int64Array:
        return self._metric.pooled_counts(self._state)[1]

    @property
    def target_count(self) -> np.int64:
        return self._state.n_targets.sum()

    def get_loggable_values(self, values: Mapping[str, Any]) -> tuple[Any, dict[str, Any]]:
        return values["max_f1"], {"confidence_at_max_f1": values["confidence_at_max_f1"]}

    def get_artifact_names(self) -> tuple[str, ...]:
        return ("curves",)

    def build_curve_figure(self, values: Mapping[str, Any]) -> "Figure":
        """Draw precision over recall, and each over the confidence, on 12 × 4 inches."""
        from evalkit.outputs.figures.curves import curves_figure

        figure = curves_figure(values["confidence"], values["precision"], values["recall"])
        figure.set_layout_engine("constrained")
        return figure

    def get_artifacts(self, values: Mapping[str, Any]) -> dict[str, Array]:
        """Give that figure as a `uint8` RGB image `[3, 400, 1200]`."""
        from evalkit.outputs.figures.canvas import rgb_pixels

        return {"curves": np.ascontiguousarray(rgb_pixels(self.build_curve_figure(values)).transpose(2, 0, 1))}
