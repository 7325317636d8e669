"""Binary curves beside TensorBoard's."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.inputs import HeadlineRuns, cached
from benchmarks.measure import Warm, medians
from benchmarks.tables import Row, milliseconds, speed_up

_N_EXAMPLES = 10_000_000
_MISPLACED = 4  # float32 scores lie 6e-8 apart, so few of 10 million are the neighbour of one threshold


def binary(runs: HeadlineRuns, repeats: int) -> Iterator[Row]:
    """`add_pr_curve` on 10 million simulated scores at 201 thresholds, input checks and the log's write included.
    `compute_curve` floors a rounded product, which can move a score next to a threshold across it."""
    path = cached("binary.npz", _write_examples)
    for dtype, weighted in [("float32", False), ("float64", False), ("float32", True)]:
        systems = [("evalkit", "ours:binary_curve"), ("TensorBoard", "tensorboard:binary_curve")]
        ours, peer = medians([Warm(name, job, path, dtype, weighted) for name, job in systems], repeats)
        slack = dict.fromkeys(("tp", "fp"), _MISPLACED * (2 if weighted else 1))
        yield speed_up(f"{dtype}{', weighted' * weighted}", ours, peer, 4, milliseconds, slack)


def _write_examples(path: Path) -> None:
    rng = np.random.default_rng(0)
    labels = rng.random(_N_EXAMPLES) < 0.3
    scores = 1 / (1 + np.exp(-rng.normal(2.0 * labels - 1, 1.5)))
    # Quarters add up exactly in any order.
    np.savez(path, labels=labels, scores=scores, weights=rng.integers(1, 9, _N_EXAMPLES) / 4)
