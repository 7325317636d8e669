"""luxonis-train's metrics. As a script, `DUMP.pt OUT` writes the counts and the figure of the curves."""

import sys
from itertools import chain
from pathlib import Path
from typing import Any

import torch
from luxonis_train.attached_modules.metrics import ObjectKeypointSimilarity, PrecisionRecallCurve
from luxonis_train.nodes import EfficientBBoxHead, EfficientKeypointBBoxHead
from luxonis_train.utils import non_max_suppression
from torch import Size

from benchmarks.jobs import (
    BATCH_SIZE,
    CURVE_FLOOR,
    MAX_DETECTIONS,
    NMS_IOU,
    Job,
    curve_batches,
    curve_counts,
    feed,
    load,
    pose_batches,
    scored,
    write_curve_counts,
)
from benchmarks.jobs.readers import read_batches
from benchmarks.jobs.rewrites import cast


def _head_settings(dump: dict[str, Any]) -> dict[str, Any]:
    return {
        "n_heads": 1,
        "n_classes": dump["n_classes"],
        "input_shapes": [{"features": [Size([1, 8, 8, 8])]}],
        "original_in_shape": Size(dump["original_in_shape"]),
    }


def _curve_metric(dump: dict[str, Any], **settings: Any) -> PrecisionRecallCurve:
    return PrecisionRecallCurve(node=EfficientBBoxHead(**_head_settings(dump)), **settings)


def curve_updates(path: str, batch_size: int = BATCH_SIZE, dtype: str = "float32", **settings: Any) -> Job:
    dump = cast(load(path), dtype)
    metric, inputs = _curve_metric(dump, **settings), curve_batches(dump, batch_size)
    # torchvision's NMS takes no 16-bit floats on a CPU.
    return Job(
        lambda: scored(metric, ((rows.float(), targets) for rows, targets in inputs)), lambda: curve_counts(metric)
    )


def multi_label_nms(path: str) -> Job:
    """Time NMS alone, since the metric has no multi-label setting. Its matcher then gives the counts."""
    dump = load(path)
    metric, inputs = _curve_metric(dump), curve_batches(dump)
    settings = {"multi_label": True, "max_det": MAX_DETECTIONS, "predicts_objectness": False}
    kept: list[Any] = []

    def run() -> None:
        kept[:] = [non_max_suppression(rows, dump["n_classes"], CURVE_FLOOR, NMS_IOU, **settings) for rows, _ in inputs]

    def counts() -> dict[str, Any]:
        matched = [metric._match_predictions(found, targets) for found, (_, targets) in zip(kept, inputs, strict=True)]
        scores, is_true = map(torch.cat, zip(*matched, strict=True))
        reached = scores >= metric.thresholds[:, None]
        return {
            "true_positives": (reached & is_true).sum(dim=1).tolist(),
            "false_positives": (reached & ~is_true).sum(dim=1).tolist(),
        }

    return Job(run, counts)


def oks(path: str, batch_size: int = BATCH_SIZE) -> Job:
    dump = load(path)
    head = EfficientKeypointBBoxHead(n_keypoints=dump["keypoints"][0].shape[1], **_head_settings(dump))
    metric, inputs = ObjectKeypointSimilarity(node=head), pose_batches(dump, batch_size)
    return Job(lambda: scored(metric, inputs), lambda: {"oks": float(metric.compute())})


def curves_from_file(path: str, head: dict[str, Any]) -> Job:
    metric = _curve_metric(head)
    files = sorted(Path(path).iterdir()) if Path(path).is_dir() else [Path(path)]
    return Job(lambda: scored(metric, chain.from_iterable(map(read_batches, files))), lambda: curve_counts(metric))


def script(path: str, out: Path) -> None:
    dump = load(path, mmap=True)
    metric = feed(_curve_metric(dump), curve_batches(dump))
    metric.build_curve_figure(metric.compute()).savefig(out / "curves.png", dpi=100)
    write_curve_counts(metric, out)


if __name__ == "__main__":
    script(sys.argv[1], Path(sys.argv[2]))
