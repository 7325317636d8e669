"""Paired bootstrap intervals: both runs are scored on the same random draws of the images."""

from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from evalkit.data import Float64Array, Int32Array, Int64Array
from evalkit.gate.comparability import Pairing
from evalkit.gate.figures import Quantity

COVERAGE = 0.95
_DRAWS_AT_ONCE = 2**22  # images times resamples, for each thread
_WIDEST_BLOCK = 64

# Gives each quantity `[R]` from draws `[images, R]`, which say how often each image was drawn.
Resampler = Callable[[Int32Array], Mapping[Quantity, Float64Array]]


def intervals(
    candidate: Resampler, baseline: Resampler, pairing: Pairing, resamples: int, seed: int, workers: int
) -> dict[Quantity, tuple[float, float] | None]:
    """Give the percentile interval of each quantity's difference, candidate minus baseline."""
    n_images = len(pairing.order)
    our_ranks = _ranks(pairing)
    their_ranks = np.empty_like(our_ranks)
    their_ranks[pairing.order] = our_ranks
    width = min(max(_DRAWS_AT_ONCE // n_images, 1), _WIDEST_BLOCK)

    def differences(start: int) -> dict[Quantity, Float64Array]:
        draws = _draws(np.random.default_rng([seed, start]), n_images, min(width, resamples - start))
        ours, theirs = candidate(draws[our_ranks]), baseline(draws[their_ranks])
        return {quantity: values - theirs[quantity] for quantity, values in ours.items()}

    pool = ThreadPoolExecutor(workers)
    try:
        blocks = list(pool.map(differences, range(0, resamples, width)))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
    return {quantity: _percentiles(np.concatenate([block[quantity] for block in blocks])) for quantity in blocks[0]}


def _ranks(pairing: Pairing) -> Int64Array:
    """Number the images in the order of their ids, so that the order of the files cannot move an interval."""
    if pairing.ids is None:
        return np.arange(len(pairing.order))
    return np.argsort(np.argsort(list(map(str, pairing.ids))))


def _draws(random: np.random.Generator, n_images: int, count: int) -> Int32Array:
    draws = np.empty((count, n_images), np.int32)
    for resample, picks in enumerate(random.integers(n_images, size=draws.shape)):
        draws[resample] = np.bincount(picks, minlength=n_images)
    return np.ascontiguousarray(draws.T)


def _percentiles(sample: Float64Array) -> tuple[float, float] | None:
    """Leave out draws in which the figure is undefined, such as those that miss every image of a rare class."""
    defined = sample[~np.isnan(sample)]
    if 2 * len(defined) < len(sample):
        return None
    low, high = np.quantile(defined, [(1 - COVERAGE) / 2, (1 + COVERAGE) / 2], method="weibull")
    return float(low), float(high)
