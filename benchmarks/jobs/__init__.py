"""The work that is timed: one module a system, importing only what a user's script would."""

import json
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

# evalkit's defaults, which the peers are given too.
CURVE_FLOOR = 0.001
OKS_FLOOR = 0.25
NMS_IOU = 0.45
MAX_DETECTIONS = 300

BATCH_SIZE = 32


class Job(NamedTuple):
    run: Callable[[], object]
    """The timed part. It can be called again and again."""
    figures: Callable[[], dict[str, Any] | None] = lambda: None
    """The results of the last run, under the keys of evalkit's summary."""
    set_up: Callable[[], object] = lambda: None
    """Called before each run, outside the timer."""


def load(path: str, *, mmap: bool = False) -> Any:
    import torch  # a script that reads only JSON must not pay for it

    return torch.load(path, weights_only=True, mmap=mmap)


def batches(dump: dict[str, Any], keys: tuple[str, ...], size: int = BATCH_SIZE) -> list[tuple[Any, ...]]:
    """Cut the predictions `keys[0]` and the targets `keys[1:]` as a validation loop would give them."""
    predictions = dump[keys[0]]

    def targets_from(first: int, key: str) -> Any:
        image = dump[key][:, 0]
        rows = dump[key][(image >= first) & (image < first + size)]
        rows[:, 0] -= first
        return rows

    return [
        (predictions[first : first + size], *(targets_from(first, key) for key in keys[1:]))
        for first in range(0, len(predictions), size)
    ]


def curve_batches(dump: dict[str, Any], size: int = BATCH_SIZE) -> list[tuple[Any, ...]]:
    return batches(dump, ("detections_pre_nms", "target_boundingbox"), size)


def pose_batches(dump: dict[str, Any], size: int = BATCH_SIZE) -> list[tuple[Any, ...]]:
    return batches(dump, ("keypoints", "target_boundingbox", "target_keypoints"), size)


def feed(metric: Any, inputs: Iterable[tuple[Any, ...]]) -> Any:
    """Reset a metric, give it every batch, and return it."""
    metric.reset()
    for batch in inputs:
        metric.update(*batch)
    return metric


def scored(metric: Any, inputs: Iterable[tuple[Any, ...]]) -> Any:
    """Feed a metric and compute it, since `update` may put work off until then."""
    return feed(metric, inputs).compute()


def curve_counts(metric: Any) -> dict[str, Any]:
    return {
        "true_positives": metric.true_positives.tolist(),
        "false_positives": metric.false_positives.tolist(),
        "target_count": int(metric.target_count),
    }


def write_curve_counts(metric: Any, out: Path) -> None:
    (out / "pr_curve.json").write_text(json.dumps({"pr_curve": curve_counts(metric)}))
