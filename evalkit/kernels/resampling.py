"""Counting under many bootstrap draws at once."""

import numpy as np

from evalkit.kernels.compiler import Array, kernel


@kernel
def count_draws(images: Array, cells: Array, counts: Array, draws: Array, out: Array) -> None:
    """Add to `out[cell]` `[R]` each entry's count, as often as each of the draws `[images, R]` took its image."""
    for entry in range(len(cells)):
        image, cell, count = np.uint64(images[entry]), np.uint64(cells[entry]), counts[entry]
        for resample in range(draws.shape[1]):
            out[cell, resample] += count * draws[image, resample]
