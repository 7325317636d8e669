"""Paired bootstrap intervals: both runs are scored on the same random draws of the images."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from evalkit.data import Float64Array, ImageId, Int32Array, Int64Array
from evalkit.gate.comparability import sketches_agree
from evalkit.gate.figures import Confidences

COVERAGE = 0.95
_DRAWS_IN_MEMORY = 2**20  # images times resamples
# A figure's section, its name, and its class id or None.
Key = tuple[str, str, int | None]


@dataclass(frozen=True)
class ImageList:
    ids: list[ImageId] | None
    exact: Int64Array  # a hash of each image's targets
    labels: Int64Array  # the same without coordinates
    sketches: Float64Array
    n_targets: Int64Array


class Evidence(Protocol):
    """What a run knows image by image."""

    @property
    def images(self) -> ImageList: ...

    def resample(self, keys: Sequence[Key], confidences: Confidences, draws: Int32Array) -> Mapping[Key, Float64Array]:
        """Give each figure for each column of `draws` `[images, R]`, which says how often each image was drawn."""

    def image_scores(self, confidences: Confidences) -> Mapping[str, tuple[Float64Array, int]]:
        """Give measures of each image, each with 1 if more is better and -1 if not."""


def pair_images(candidate: ImageList, baseline: ImageList) -> Int64Array | None:
    """Give the baseline's image for each of the candidate's: by id, else by position, if their targets agree."""
    orders = [np.arange(len(candidate.exact))]
    if candidate.ids is not None and baseline.ids is not None:
        place = {str(image_id): image for image, image_id in enumerate(baseline.ids)}
        by_id = np.array([place.get(str(image_id), -1) for image_id in candidate.ids])
        if by_id.min() >= 0:
            orders.insert(0, by_id)
    for order in orders:
        is_near = sketches_agree(candidate.sketches, baseline.sketches[order], candidate.n_targets)
        if (
            (candidate.exact == baseline.exact[order]) | ((candidate.labels == baseline.labels[order]) & is_near)
        ).all():
            return order
    return None


def _draws(n_images: int, seed: int, block: int, count: int) -> Int32Array:
    picks = np.random.default_rng([seed, block]).integers(n_images, size=(count, n_images), dtype=np.int32)
    draws = np.empty((count, n_images), np.int32)
    for resample, picked in enumerate(picks):
        draws[resample] = np.bincount(picked, minlength=n_images)
    return draws.T


def intervals(
    candidate: Evidence,
    baseline: Evidence,
    pairing: Int64Array,
    keys: Sequence[Key],
    confidences: Confidences,
    resamples: int,
    seed: int,
    workers: int,
) -> dict[Key, tuple[float, float] | None]:
    """Give the percentile interval of each figure's difference, candidate minus baseline."""
    n_images, ids = len(pairing), candidate.images.ids
    # Draws go to images in the order of their ids, so that the order of the files cannot move an interval.
    rank = np.arange(n_images) if ids is None else np.argsort(np.argsort(list(map(str, ids))))
    baseline_rank = np.empty_like(rank)
    baseline_rank[pairing] = rank
    per_block = min(max(_DRAWS_IN_MEMORY // n_images, 16 if n_images < 10**6 else 1), 128)

    def differences(start: int) -> list[Float64Array]:
        draws = _draws(n_images, seed, start, min(per_block, resamples - start))
        ours = candidate.resample(keys, confidences, np.ascontiguousarray(draws[rank]))
        theirs = baseline.resample(keys, confidences, np.ascontiguousarray(draws[baseline_rank]))
        return [ours[key] - theirs[key] for key in keys]

    pool = ThreadPoolExecutor(workers)
    try:
        samples = np.concatenate(list(pool.map(differences, range(0, resamples, per_block))), axis=1)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
    return dict(zip(keys, map(_percentiles, samples), strict=True))


def _percentiles(sample: Float64Array) -> tuple[float, float] | None:
    """Leave out draws in which the figure is undefined, such as those that miss every image of a rare class."""
    defined = sample[~np.isnan(sample)]
    if 2 * len(defined) < len(sample):
        return None
    low, high = np.quantile(defined, [(1 - COVERAGE) / 2, (1 + COVERAGE) / 2], method="weibull")
    return float(low), float(high)
