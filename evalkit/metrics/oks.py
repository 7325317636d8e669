"""Object keypoint similarity of optimally paired poses."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar

import numpy as np
from scipy.optimize import linear_sum_assignment

from evalkit import rates
from evalkit.data import (
    Chunk,
    Float32Array,
    Float64Array,
    Int64Array,
    Needs,
    Poses,
    Targets,
    box_areas,
    counts_of,
    segment_sums,
)
from evalkit.kernels.poses import keypoint_errors
from evalkit.metrics.base import State, fixed_point, needs_of, totals
from evalkit.metrics.pose_pairs import Similarities, similarities
from evalkit.metrics.pr_curve import cap_warning
from evalkit.postprocess import detections, only_classes
from evalkit.results import KeypointFigures, Oks, OksSettings

# The assignment pairs even far-off poses. Below this similarity a pair is one missed target and one extra pose.
LEAST_PAIR_SIMILARITY = 0.1
HISTOGRAM_BINS = 20
UNIT = 2**32
_PIXEL_UNIT = 2**16
_LARGEST_PIXEL_ERROR = 1e7
# The columns of a per-image record, whose totals give both headline figures.
SCORE, HAS_TARGETS, SIMILARITY, N_LABELLED = range(4)


@dataclass
class OksState(State):
    totals: Int64Array  # [4], as a record
    keypoint_totals: Int64Array  # [3, K]: count, similarity, pixel error
    histogram: Int64Array
    n_targets: int = 0
    n_poses: int = 0
    n_paired: int = 0
    n_capped: int = 0
    records: list[Int64Array] = field(default_factory=list)


def headline_figures(sums: Float64Array | Int64Array) -> dict[str, Float64Array]:
    return {
        "oks": rates.ratio(sums[..., SCORE] / UNIT, sums[..., HAS_TARGETS], 0.0),
        "oks_per_target": rates.ratio(sums[..., SIMILARITY] / UNIT, sums[..., N_LABELLED], np.nan),
    }


@dataclass(frozen=True)
class OksMetric:
    settings: OksSettings
    keypoint_names: tuple[str, ...]
    from_poses: bool
    notes: tuple[str, ...] = ()
    keep_records: bool = False
    headline_name: ClassVar[str] = "OKS per target"

    @property
    def needs(self) -> Needs:
        return Needs(poses=True) if self.from_poses else needs_of(self.settings, keypoints=True)

    @cached_property
    def _tolerances(self) -> Float64Array:
        return (np.array(self.settings.sigmas) * (2 if self.settings.use_cocoeval_oks else 1)) ** 2

    def start(self) -> OksState:
        return OksState(totals(4), totals(3, len(self.keypoint_names)), totals(HISTOGRAM_BINS))

    def update(self, state: OksState, chunk: Chunk) -> None:
        chunk = only_classes(chunk, self.settings.classes)
        poses = self._poses(state, chunk)
        targets = chunk.targets.where(~chunk.targets.crowd) if chunk.targets.crowd.any() else chunk.targets
        wanted = _centres(targets) if self.settings.fomo else targets.keypoints
        assert wanted is not None
        areas = box_areas(targets.boxes.astype(np.float64)) * self.settings.area_factor + 1e-9
        table = similarities(
            chunk.images, poses.offsets, poses.keypoints, targets.offsets, wanted, areas, self._tolerances
        )
        cells = _best_assignment(table)
        images, pose_rows, target_rows = table.locate(cells)
        values = table.values[cells]
        is_visible = wanted[..., 2] > 0
        is_labelled = np.logical_or.reduce(is_visible, axis=1)

        n_targets = counts_of(targets.offsets)
        sums = np.bincount(images, values, len(chunk))
        n_pairs = np.minimum(n_targets, counts_of(poses.offsets))
        record = np.empty((len(chunk), 4), np.int64)
        record[:, SCORE] = fixed_point(sums / np.maximum(n_pairs, 1), UNIT)
        record[:, HAS_TARGETS] = n_targets > 0
        record[:, SIMILARITY] = fixed_point(sums, UNIT)
        record[:, N_LABELLED] = segment_sums(is_labelled, targets.offsets)
        state.totals += record.sum(axis=0)
        if self.keep_records:
            state.records.append(record)

        bins = np.minimum(values[is_labelled[target_rows]] * HISTOGRAM_BINS, HISTOGRAM_BINS - 1).astype(np.int64)
        state.histogram += np.bincount(bins, minlength=HISTOGRAM_BINS)
        is_close = values >= LEAST_PAIR_SIMILARITY
        pose_rows, target_rows = pose_rows[is_close], target_rows[is_close]
        errors = np.empty((2, len(pose_rows), len(self.keypoint_names)))
        keypoint_errors(poses.keypoints[pose_rows], wanted[target_rows], areas[target_rows], self._tolerances, *errors)
        visible = is_visible[target_rows]
        state.keypoint_totals[0] += visible.sum(axis=0)
        state.keypoint_totals[1] += fixed_point(errors[0] * visible, UNIT).sum(axis=0)
        state.keypoint_totals[2] += fixed_point(np.minimum(errors[1], _LARGEST_PIXEL_ERROR) * visible, _PIXEL_UNIT).sum(
            axis=0
        )
        state.n_targets += len(targets)
        state.n_poses += len(poses)
        state.n_paired += len(pose_rows)

    def _poses(self, state: OksState, chunk: Chunk) -> Poses:
        if self.from_poses:
            assert chunk.poses is not None
            return chunk.poses
        assert chunk.candidates is not None and chunk.candidates.keypoints is not None
        found = detections(chunk, self.settings)
        state.n_capped += int(found.capped.sum())
        return Poses(found.offsets, chunk.candidates.keypoints.take(found.rows, axis=0))

    def headline(self, state: OksState) -> float:
        return float(np.nan_to_num(headline_figures(state.totals)["oks_per_target"]))

    def compute(self, state: OksState, warnings: list[str]) -> Oks:
        warnings += self.notes
        if state.n_capped:
            warnings.append(cap_warning(state.n_capped, self.settings.max_detections, self.settings.nms_conf_threshold))
        n_labelled = int(state.totals[N_LABELLED])
        if n_labelled == 0:
            warnings.append("No target has a labelled keypoint, so OKS is 0.")
        figures = headline_figures(state.totals)
        return Oks(
            settings=self.settings,
            source="poses" if self.from_poses else "candidates",
            oks=float(figures["oks"]),
            oks_per_target=float(figures["oks_per_target"]) if n_labelled else None,
            n_paired=state.n_paired,
            n_missed=n_labelled - state.n_paired,
            n_extra=state.n_poses - state.n_paired,
            n_unlabelled=state.n_targets - n_labelled,
            keypoints=[
                KeypointFigures(
                    name=name,
                    count=count,
                    similarity=similarity / UNIT / count if count else None,
                    pixel_error=error / _PIXEL_UNIT / count if count else None,
                )
                for name, count, similarity, error in zip(
                    self.keypoint_names, *state.keypoint_totals.tolist(), strict=True
                )
            ],
            histogram=state.histogram.tolist(),
        )


def _centres(targets: Targets) -> Float32Array:
    points = np.ones((len(targets), 1, 3), np.float32)
    points[:, 0, :2] = (targets.boxes[:, :2] + targets.boxes[:, 2:]) / 2
    return points


def _best_assignment(table: Similarities) -> Int64Array:
    """Give the cells of the pairs whose similarities have the largest sum, image by image."""
    starts, widths = table.offsets.tolist(), counts_of(table.target_offsets).tolist()
    cells = []
    for start, stop, width in zip(starts, starts[1:], widths, strict=False):
        if stop - start == 1:
            cells.append(start)
        elif stop > start:
            poses, targets = linear_sum_assignment(table.values[start:stop].reshape(-1, width), maximize=True)
            cells += [
                start + pose * width + target for pose, target in zip(poses.tolist(), targets.tolist(), strict=True)
            ]
    return np.array(cells, np.int64)
