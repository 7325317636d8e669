"""Counting under many bootstrap draws at once. `draws` `[images, R]` says how often each draw took each image."""

import numpy as np

from evalkit.kernels.compiler import Array, kernel
from evalkit.kernels.precision import FALSE, TRUE


@kernel
def count_draws(images: Array, cells: Array, counts: Array, draws: Array, out: Array) -> None:
    """Add each entry's count to `out[cell]` `[R]`, as often as its image was drawn."""
    for entry in range(len(cells)):
        image, cell, count = np.uint64(images[entry]), np.uint64(cells[entry]), counts[entry]
        for resample in range(draws.shape[1]):
            out[cell, resample] += count * draws[image, resample]


@kernel
def sum_precision_envelope(
    images: Array,
    contenders: Array,
    outcomes: Array,
    draws: Array,
    n_targets: Array,
    n_steps: int,
    always_false: Array,
    counts: Array,
    best: Array,
    sums: Array,
) -> None:
    """Add one class's interpolated precision at the recalls 0, 1 / `n_steps`, ... 1 to `sums` `[H, R]`.

    The detections come best first; only contenders have a row in `outcomes` `[., H]`, and the others are false.
    Walking back from the totals needs no branch on the draw, so all R are done in vector registers.
    `always_false` `[R]`, `counts` `[3, H, R]` (by outcome) and `best` `[H, R]` are scratch space, zero on entry.
    """
    n_levels, n_resamples = sums.shape
    step = 1 / n_steps
    for turn in range(2 * len(images)):
        is_back = turn >= len(images)
        row, sign = (2 * len(images) - 1 - turn, np.int32(-1)) if is_back else (turn, np.int32(1))
        image = np.uint64(images[row])
        if contenders[row] < 0:
            for r in range(n_resamples):
                always_false[r] += sign * draws[image, r]
            continue
        for level in range(n_levels):
            outcome = np.uint64(outcomes[contenders[row], level])
            for r in range(n_resamples if is_back and outcome == TRUE else 0):
                found = counts[TRUE, level, r]
                peak = max(best[level, r], found / max(found + counts[FALSE, level, r] + always_false[r], 1))
                before, after = (found - draws[image, r]) / n_targets[r], found / n_targets[r]
                # The last grid point that each recall reaches, rounded as the grid itself is.
                first, last = np.rint(before * n_steps), np.rint(after * n_steps)
                n_points = (last - (last * step > after)) - (first - (first * step > before))
                best[level, r] = peak
                sums[level, r] += peak * n_points
            for r in range(n_resamples):
                counts[outcome, level, r] += sign * draws[image, r]
    for level in range(n_levels):
        for r in range(n_resamples):
            sums[level, r] += best[level, r]  # at recall 0
