"""The binary curve that torch's TensorBoard writer computes."""

from typing import Any

import numpy as np
from torch.utils.tensorboard.summary import compute_curve

from benchmarks.jobs import Job


def binary_curve(path: str, dtype: str, weighted: bool) -> Job:
    examples = dict(np.load(path))
    scores, weights = examples["scores"].astype(dtype), examples["weights"] if weighted else None
    figures: dict[str, Any] = {}

    def run() -> None:
        tp, fp, *_ = compute_curve(examples["labels"], scores, 201, weights)
        figures.update(tp=tp.tolist(), fp=fp.tolist())

    return Job(run, lambda: figures)
