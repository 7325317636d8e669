"""Paired bootstrap intervals: both runs are scored on the same random draws of the images.

An interval is the difference ± t × its bootstrap standard error. Two exports differ much on only a few images, so
that error is itself uncertain, and plain percentiles cover too seldom. Student's t allows for it.
"""

from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from evalkit.data import Float64Array, Int32Array, Int64Array
from evalkit.gate.comparability import Pairing
from evalkit.gate.figures import Quantity

# The 97.5% point of Student's t as a series in 1 / degrees of freedom; from 2 degrees up, it is within 1%.
_STUDENT = (1.959964, 2.372271, 2.822499, 2.555850, 1.589534)
_JACKKNIFE_GROUPS = 256
_DRAWS_AT_ONCE = 2**22  # images times resamples, for each thread
_WIDEST_BLOCK = 64

# Gives each quantity `[R]` from draws `[images, R]`, which say how often each image was drawn.
Resampler = Callable[[Int32Array], Mapping[Quantity, Float64Array]]


def intervals(
    candidate: Resampler, baseline: Resampler, pairing: Pairing, resamples: int, seed: int, workers: int
) -> dict[Quantity, tuple[float, float] | None]:
    """Give the 95% interval of each quantity's difference, candidate minus baseline."""
    n_images = len(pairing.order)
    our_ranks = _ranks(pairing)
    their_ranks = np.empty_like(our_ranks)
    their_ranks[pairing.order] = our_ranks
    width, n_groups = min(max(_DRAWS_AT_ONCE // n_images, 1), _WIDEST_BLOCK), min(n_images, _JACKKNIFE_GROUPS)

    def differences(draws: Int32Array) -> dict[Quantity, Float64Array]:
        ours, theirs = candidate(draws[our_ranks]), baseline(draws[their_ranks])
        return {quantity: values - theirs[quantity] for quantity, values in ours.items()}

    def drawn(start: int) -> dict[Quantity, Float64Array]:
        return differences(_draws(np.random.default_rng([seed, start]), n_images, min(width, resamples - start)))

    def left_out(start: int) -> dict[Quantity, Float64Array]:
        groups = np.arange(start, min(start + width, n_groups))
        return differences((np.arange(n_images)[:, None] % n_groups != groups).astype(np.int32))

    observed = differences(np.ones((n_images, 1), np.int32))
    pool = ThreadPoolExecutor(workers)
    try:
        samples = list(pool.map(drawn, range(0, resamples, width))), list(pool.map(left_out, range(0, n_groups, width)))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
    return {
        quantity: _interval(value[0], *(np.concatenate([block[quantity] for block in blocks]) for blocks in samples))
        for quantity, value in observed.items()
    }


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


def _interval(difference: float, drawn: Float64Array, left_out: Float64Array) -> tuple[float, float] | None:
    """Pass over draws in which the figure is undefined, such as those that miss every image of a rare class."""
    defined, effects = drawn[~np.isnan(drawn)], left_out[~np.isnan(left_out)]
    if len(defined) < max(len(drawn) / 2, 2):
        return None
    # Satterthwaite's degrees of freedom: twice the number of images that in effect carry the variance.
    squares = np.square(effects - effects.mean()) if len(effects) else effects
    degrees = 2 * squares.sum() ** 2 / np.square(squares).sum() if squares.any() else np.inf
    reach = student_quantile(degrees) * (defined - difference).std(ddof=1)
    return max(float(difference - reach), -1.0), min(float(difference + reach), 1.0)


def student_quantile(degrees: float) -> float:
    """Importing SciPy for this would take longer than all the draws.

    >>> round(student_quantile(10), 3)
    2.228
    """
    return sum(term / degrees**power for power, term in enumerate(_STUDENT))
