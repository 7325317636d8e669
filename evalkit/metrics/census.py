"""How many images and targets a run has, and a digest that tells whether two runs have the same ones."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from evalkit.data import Array, Chunk, Images, Int64Array, Needs, counts_of
from evalkit.kernels.hashing import SKETCH_UNIT, hash_rows, hash_targets
from evalkit.metrics.base import State, totals
from evalkit.results import DumpFacts, TargetsSketch

_READ_BY_ALL = 0.25
_UNFITTED = np.array([[1.0, 1.0, 0.0, 0.0]])


def _row_hashes(*columns: Array) -> Int64Array:
    hashes = np.empty(len(columns[0]), np.int64)
    hash_rows(np.ascontiguousarray(np.column_stack(columns), np.int64), hashes)
    return hashes


def mixed(values: Array) -> Int64Array:
    """Scramble integers."""
    return _row_hashes(values)


class Fingerprints(NamedTuple):
    """Hashes of each image's targets, whatever their order."""

    exact: Int64Array  # [B]
    labels: Int64Array  # [B], without the coordinates
    sketches: Int64Array  # [B, 2, 6]: signed sums of coordinates, normalised and in the original's pixels
    n_targets: Int64Array


def fingerprints(chunk: Chunk) -> Fingerprints:
    if (examples := chunk.examples) is not None:
        weights = np.ones(len(examples)) if examples.weights is None else examples.weights
        hashes = _row_hashes(examples.labels, weights.astype(np.float32).view(np.int32))
        return Fingerprints(hashes, hashes, totals(len(examples), 2, 0), counts_of(examples.offsets))
    targets, images = chunk.targets, chunk.images
    keypoints = np.empty((len(targets), 0, 3), np.float32) if targets.keypoints is None else targets.keypoints
    is_labelled = keypoints[..., 2] > 0
    points = targets.boxes.reshape(-1, 2, 2)
    if keypoints.size:
        points = np.concatenate([points, np.where(is_labelled[..., None], keypoints[..., :2], np.nan)], axis=1)
    letterbox = _UNFITTED.repeat(len(images), axis=0) if images.letterbox is None else images.letterbox
    prints = Fingerprints(
        totals(len(images)), totals(len(images)), totals(len(images), 2, 6), counts_of(targets.offsets)
    )
    label_hashes = _row_hashes(targets.classes, targets.crowd, is_labelled)
    hash_targets(
        targets.offsets, label_hashes, points, images.sizes, letterbox, prints.exact, prints.labels, prints.sketches
    )
    return prints


def _outputs_hash(chunk: Chunk, floor: float | None) -> int:
    """Hash the outputs that every command reads at its usual floor, whatever their order."""
    scored = chunk.examples or chunk.candidates
    if scored is not None:
        values = scored.scores[scored.scores >= max(_READ_BY_ALL, floor or 0)]
    else:
        values = np.empty(0, np.float32) if chunk.poses is None else chunk.poses.keypoints[..., :2].reshape(-1)
    return int(mixed(values.view(np.int32)).sum())


@dataclass
class CensusState(State):
    digests: Int64Array  # [3]: exact, labels and outputs; the sums wrap around
    sketch: Int64Array  # [2, 6]
    n_images: int = 0
    n_targets: int = 0
    n_crowd_regions: int = 0
    records: list[tuple[Images, Fingerprints]] = field(default_factory=list)


@dataclass(frozen=True)
class Census:
    files: list[str]
    finished: bool
    floor: float | None
    keep_records: bool = False
    needs: Needs = field(default_factory=Needs)

    def start(self) -> CensusState:
        return CensusState(totals(3), totals(2, 6))

    def update(self, state: CensusState, chunk: Chunk) -> None:
        prints = fingerprints(chunk)
        state.digests += (prints.exact.sum(), prints.labels.sum(), _outputs_hash(chunk, self.floor))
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
        exact, labels, outputs = (f"{digest:016x}" for digest in state.digests.view(np.uint64).tolist())
        normalized, pixels = (state.sketch / SKETCH_UNIT).tolist()
        return DumpFacts(
            files=self.files,
            n_images=state.n_images,
            n_targets=state.n_targets,
            targets_digest=exact,
            n_crowd_regions=state.n_crowd_regions,
            finished=self.finished,
            targets_sketch=TargetsSketch(labels=labels, normalized=normalized, pixels=pixels),
            outputs_digest=outputs,
        )
