"""How many images and targets a run has, and a digest that tells whether two runs have the same ones."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from evalkit.data import Array, Chunk, Float64Array, Images, Int64Array, Needs, counts_of, owners_of, segment_sums
from evalkit.metrics.base import State, fixed_point, totals
from evalkit.results import DumpFacts, TargetsSketch

_GRAIN = 2**16
_OFF_ROUND_NUMBERS = 0.381966  # keeps the steps of the rounding away from the values that people write
SKETCH_UNIT = 2**24
_FAR = 1e6


def mixed(values: Array) -> Int64Array:
    """Scramble 64-bit integers (the SplitMix64 finaliser), so that sums of them do not collide."""
    bits: NDArray[np.uint64] = values.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    return (bits ^ (bits >> np.uint64(31))).view(np.int64)


def _row_hashes(table: Int64Array) -> Int64Array:
    return mixed(table @ (mixed(np.arange(table.shape[1])) | 1))


class Fingerprints(NamedTuple):
    """Hashes of each image's targets, whatever their order."""

    exact: Int64Array  # [B]
    labels: Int64Array  # [B], without the coordinates
    sketches: Int64Array  # [B, 2, 6]: signed sums of coordinates, normalised and in the original's pixels
    n_targets: Int64Array


def fingerprints(chunk: Chunk) -> Fingerprints:
    if "fingerprints" in chunk.memo:
        return chunk.memo["fingerprints"]
    if (examples := chunk.examples) is not None:
        weights = (
            np.ones(len(examples), np.float32) if examples.weights is None else examples.weights.astype(np.float32)
        )
        hashes = _row_hashes(np.column_stack([examples.labels, weights.view(np.int32)]).astype(np.int64))
        return Fingerprints(hashes, hashes, np.zeros((len(examples), 2, 0), np.int64), counts_of(examples.offsets))
    targets, images = chunk.targets, chunk.images
    owners = owners_of(targets.offsets)
    keypoints = np.empty((len(targets), 0, 3)) if targets.keypoints is None else targets.keypoints
    # The two corners, then the keypoints; an unlabelled one has no place.
    points = np.concatenate([targets.boxes.reshape(-1, 2, 2), keypoints[..., :2]], axis=1, dtype=np.float64)
    present = np.concatenate([np.ones((len(targets), 2), np.bool_), keypoints[..., 2] > 0], axis=1)
    fit = np.array([[1.0, 1, 0, 0]]) if images.letterbox is None else images.letterbox[owners]
    frames = np.stack(
        [points / np.maximum(images.sizes[owners, None, ::-1], 1), (points - fit[:, None, 2:]) / fit[:, None, :2]]
    )
    frames = frames.clip(-_FAR, _FAR) * present[..., None]

    label_hashes = _row_hashes(np.column_stack([targets.classes, targets.crowd, present]).astype(np.int64))
    grains = (
        np.floor(frames[0] * _GRAIN + _OFF_ROUND_NUMBERS).astype(np.int64).reshape(len(targets), 2 * points.shape[1])
    )
    exact = mixed(segment_sums(_row_hashes(np.column_stack([label_hashes, grains])), targets.offsets))
    labels = mixed(segment_sums(label_hashes, targets.offsets))

    signs = (mixed(labels[owners] + label_hashes) & 2) - 1
    mean_keypoint: Float64Array = frames[:, :, 2:].sum(axis=2) / np.maximum(
        present[:, 2:].sum(axis=1, keepdims=True), 1
    )
    features = np.concatenate([frames[:, :, 0], frames[:, :, 1], mean_keypoint], axis=2).swapaxes(0, 1)
    running = np.zeros((len(targets) + 1, 2, 6), np.int64)
    np.cumsum(fixed_point(features, SKETCH_UNIT) * signs[:, None, None], axis=0, out=running[1:])
    chunk.memo["fingerprints"] = Fingerprints(
        exact, labels, np.diff(running[targets.offsets], axis=0), counts_of(targets.offsets)
    )
    return chunk.memo["fingerprints"]


@dataclass
class CensusState(State):
    digests: Int64Array  # [2]: exact and labels; the sums wrap around
    sketch: Int64Array  # [2, 6]
    n_images: int = 0
    n_targets: int = 0
    n_crowd_regions: int = 0
    records: list[tuple[Images, Fingerprints]] = field(default_factory=list)


@dataclass(frozen=True)
class Census:
    files: list[str]
    finished: bool
    keep_records: bool = False
    needs: Needs = field(default_factory=Needs)

    def start(self) -> CensusState:
        return CensusState(totals(2), totals(2, 6))

    def update(self, state: CensusState, chunk: Chunk) -> None:
        prints = fingerprints(chunk)
        state.digests += (prints.exact.sum(), prints.labels.sum())
        if chunk.examples is None:
            state.sketch += prints.sketches.sum(axis=0)
        else:
            state.n_targets += int(np.count_nonzero(chunk.examples.labels))
        n_crowd_regions = int(chunk.targets.crowd.sum())
        state.n_images += len(chunk)
        state.n_targets += len(chunk.targets) - n_crowd_regions
        state.n_crowd_regions += n_crowd_regions
        if self.keep_records:
            state.records.append((chunk.images, prints))

    def compute(self, state: CensusState, warnings: list[str]) -> DumpFacts:
        exact, labels = (f"{digest:016x}" for digest in state.digests.view(np.uint64).tolist())
        normalized, pixels = (state.sketch / SKETCH_UNIT).tolist()
        return DumpFacts(
            files=self.files,
            n_images=state.n_images,
            n_targets=state.n_targets,
            targets_digest=exact,
            n_crowd_regions=state.n_crowd_regions,
            finished=self.finished,
            targets_sketch=TargetsSketch(labels=labels, normalized=normalized, pixels=pixels),
        )
