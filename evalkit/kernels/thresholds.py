"""Placing scores on a grid of thresholds."""

import numpy as np

from evalkit.kernels.compiler import Array, kernel


@kernel
def thresholds_reached(scores: Array, grid: Array, hints: Array, out: Array) -> None:
    """Count, for each score, the thresholds of the rising `grid` that it reaches, clipping it to [0, 1].

    `grid` ends in infinity. `hints[i]` is the count for the score `i / (len(hints) - 1)`; that divisor is a
    power of two, so the hint is exact, and the comparisons alone decide. No score may be NaN.
    """
    steps = np.float32(len(hints) - 1)
    for index in range(len(scores)):
        score = min(max(scores[index], np.float32(0)), np.float32(1))
        reached = hints[np.uint32(score * steps)]
        reached += score >= grid[np.uint32(reached)]  # the usual step, taken without a branch
        while score >= grid[np.uint32(reached)]:
            reached += 1
        out[index] = reached
