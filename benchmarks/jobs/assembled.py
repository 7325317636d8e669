"""The fastest pipeline that a user can put together: torch, torchvision's NMS and ultrafast-pycocotools.

As a script, `DUMP.pt OUT` writes the counts and the figure of the curves.
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import torch
from matplotlib.figure import Figure
from torchvision.ops import batched_nms
from ultrafast_pycocotools._detection_metrics import TRUE_POSITIVE
from ultrafast_pycocotools.metrics import DetectionMetrics

from benchmarks.jobs import (
    BATCH_SIZE,
    CURVE_FLOOR,
    MAX_DETECTIONS,
    NMS_IOU,
    Job,
    curve_batches,
    curve_counts,
    load,
    scored,
    write_curve_counts,
)
from benchmarks.jobs.rewrites import to_pixels

GRID = (np.arange(101) / 100).astype(np.float32)


class Pipeline:
    def __init__(self, dump: dict[str, Any]) -> None:
        self._classes = slice(5, 5 + dump["n_classes"])
        self._to_pixels = to_pixels(dump)
        self._metric = DetectionMetrics(iou_thrs=0.5, score_thr="best_f1", optimize="micro", batch_results=False)

    def reset(self) -> None:
        self._metric.reset()

    def update(self, dense: torch.Tensor, targets: torch.Tensor) -> None:
        above_floor = dense[..., self._classes].amax(dim=2) >= CURVE_FLOOR
        detections = [self._detect(rows[mask]) for rows, mask in zip(dense, above_floor, strict=True)]
        boxes = (torch.cat([targets[:, 2:4], targets[:, 2:4] + targets[:, 4:]], dim=1) * self._to_pixels).numpy()
        image, labels = targets[:, :2].long().numpy().T
        masks = (image == index for index in range(len(dense)))
        self._metric.update(detections, [{"boxes": boxes[mask], "labels": labels[mask]} for mask in masks])

    def _detect(self, rows: torch.Tensor) -> dict[str, Any]:
        scores, labels = rows[:, self._classes].max(dim=1)
        kept = batched_nms(rows[:, :4], scores, labels, NMS_IOU)[:MAX_DETECTIONS].numpy()
        return {"boxes": rows.numpy()[kept, :4], "scores": scores.numpy()[kept], "labels": labels.numpy()[kept]}

    def compute(self) -> "Pipeline":
        """Find the best F1, and count on the grid.

        The library's public results are for one threshold at a time; reading its stored outcomes spares it 101 passes.
        """
        best = self._metric.compute()["micro"]
        self.target_count = best["tp"] + best["fn"]
        highest_reached = np.searchsorted(GRID, np.concatenate(self._metric._scores), side="right") - 1
        is_true = np.concatenate(self._metric._outcomes).ravel() == TRUE_POSITIVE
        self.true_positives, self.false_positives = (
            np.bincount(highest_reached[mask], minlength=len(GRID))[::-1].cumsum()[::-1] for mask in (is_true, ~is_true)
        )
        return self


def curve_updates(path: str, batch_size: int = BATCH_SIZE) -> Job:
    dump = load(path)
    pipeline, inputs = Pipeline(dump), curve_batches(dump, batch_size)
    return Job(lambda: scored(pipeline, inputs), lambda: curve_counts(pipeline))


def script(path: str, out: Path) -> None:
    dump = load(path, mmap=True)
    counts = scored(Pipeline(dump), curve_batches(dump))
    n_detections = counts.true_positives + counts.false_positives
    curves = {
        "Confidence": GRID,
        "Precision": np.where(n_detections > 0, counts.true_positives / np.maximum(n_detections, 1), 1),
        "Recall": counts.true_positives / counts.target_count,
    }
    figure = Figure(figsize=(12, 4), dpi=100, layout="constrained")
    panels = [("Recall", "Precision"), ("Confidence", "Precision"), ("Confidence", "Recall")]
    for axes, (x, y) in zip(figure.subplots(1, 3), panels, strict=True):
        axes.plot(curves[x], curves[y])
        axes.set(xlabel=x, ylabel=y, xlim=(0, 1), ylim=(0, 1))
    figure.savefig(out / "curves.png")
    write_curve_counts(counts, out)


if __name__ == "__main__":
    script(sys.argv[1], Path(sys.argv[2]))
