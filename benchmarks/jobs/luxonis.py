"""luxonis-train's metrics. As a script, `DUMP.pt OUT` writes the counts and the figure of the curves."""

import sys
from pathlib import Path
from typing import Any

from luxonis_train.attached_modules.metrics import ObjectKeypointSimilarity, PrecisionRecallCurve
from luxonis_train.nodes import EfficientBBoxHead, EfficientKeypointBBoxHead
from torch import Size

from benchmarks.jobs import (
    BATCH_SIZE,
    Job,
    curve_batches,
    curve_counts,
    feed,
    load,
    pose_batches,
    write_curve_counts,
)


def _head_settings(dump: dict[str, Any]) -> dict[str, Any]:
    return {
        "n_heads": 1,
        "n_classes": dump["n_classes"],
        "input_shapes": [{"features": [Size([1, 8, 8, 8])]}],
        "original_in_shape": Size(dump["original_in_shape"]),
    }


def _curve_metric(dump: dict[str, Any]) -> PrecisionRecallCurve:
    return PrecisionRecallCurve(node=EfficientBBoxHead(**_head_settings(dump)))


def curve_updates(path: str, batch_size: int = BATCH_SIZE) -> Job:
    dump = load(path)
    metric, inputs = _curve_metric(dump), curve_batches(dump, batch_size)
    return Job(lambda: feed(metric, inputs), lambda: curve_counts(metric))


def oks(path: str, batch_size: int = BATCH_SIZE) -> Job:
    dump = load(path)
    head = EfficientKeypointBBoxHead(n_keypoints=dump["keypoints"][0].shape[1], **_head_settings(dump))
    metric, inputs = ObjectKeypointSimilarity(node=head), pose_batches(dump, batch_size)
    return Job(lambda: feed(metric, inputs).compute(), lambda: {"oks": float(metric.compute())})


def script(path: str, out: Path) -> None:
    dump = load(path, mmap=True)
    metric = feed(_curve_metric(dump), curve_batches(dump))
    metric.build_curve_figure(metric.compute()).savefig(out / "curves.png", dpi=100)
    write_curve_counts(metric, out)


if __name__ == "__main__":
    script(sys.argv[1], Path(sys.argv[2]))
