"""What a dump holds: sizes, densities, ranges and ties."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

import numpy as np

from evalkit.data import HEAD_SETTINGS, Array, Chunk, Header, Int64Array, Needs, counts_of, owners_of
from evalkit.metrics.base import State
from evalkit.postprocess import ranking
from evalkit.results import Inspection, Spread

_MOST_SIZES_LISTED = 5


@dataclass
class InspectionState(State):
    class_targets: Int64Array
    sizes: Counter[tuple[int, int]] = field(default_factory=Counter)
    counts: list[tuple[str, Int64Array]] = field(default_factory=list)
    extremes: list[tuple[str, float, float]] = field(default_factory=list)
    n_scores: int = 0
    n_tied: int = 0


@dataclass(frozen=True)
class Inspector:
    header: Header
    file_format: str
    floor: float

    @property
    def needs(self) -> Needs:
        return Needs(self.floor if self.header.has_candidates else None, keypoints=True, poses=True)

    def start(self) -> InspectionState:
        return InspectionState(np.zeros(self.header.n_classes, np.int64))

    def update(self, state: InspectionState, chunk: Chunk) -> None:
        state.sizes.update(map(tuple, chunk.images.sizes.tolist()))
        targets = chunk.targets.where(~chunk.targets.crowd)
        state.counts.append(("targets", counts_of(targets.offsets)))
        if self.header.n_classes:
            np.add.at(state.class_targets, targets.classes, 1)
        columns: dict[str, Array] = {"target x": targets.boxes[:, ::2], "target y": targets.boxes[:, 1::2]}
        if chunk.candidates is not None:
            ranked = ranking(chunk, self.floor, multi_label=False)
            boxes = chunk.candidates.boxes[ranked.rows]
            columns |= {"candidate x": boxes[:, ::2], "candidate y": boxes[:, 1::2], "score": ranked.scores}
            state.counts.append(("candidates", counts_of(ranked.offsets)))
            repeats = (np.diff(ranked.scores) == 0) & (np.diff(owners_of(ranked.offsets)) == 0)
            state.n_tied += int(np.count_nonzero(np.append(repeats, False) | np.append(False, repeats)))
            state.n_scores += len(ranked)
        if chunk.examples is not None:
            columns["score"] = chunk.examples.scores
            state.class_targets += chunk.examples.labels.sum(axis=0)
            state.counts[-1] = ("targets", chunk.examples.labels.sum(axis=1))
        if chunk.poses is not None:
            columns |= {"pose x": chunk.poses.keypoints[..., 0], "pose y": chunk.poses.keypoints[..., 1]}
            state.counts.append(("poses", counts_of(chunk.poses.offsets)))
        state.extremes += [
            (name, float(values.min()), float(values.max())) for name, values in columns.items() if values.size
        ]

    def compute(self, state: InspectionState, warnings: list[str]) -> Inspection:
        header = self.header
        parts = defaultdict(list)
        for name, part in state.counts:
            parts[name].append(part)
        counts = {name: np.concatenate(part) for name, part in parts.items()}
        ranges: dict[str, tuple[float, float]] = {}
        for name, low, high in sorted(state.extremes):
            ranges[name] = (ranges.get(name, (low,))[0], max(high, ranges.get(name, (high,))[-1]))
        holds = {
            "finished detections" if header.finished else "candidates": header.has_candidates,
            "their keypoints": header.has_candidate_keypoints,
            "FOMO points" if header.fomo else "finished poses": header.has_poses,
            "a classifier's scores and labels" if header.is_classifier else "target boxes": header.has_targets,
            "target keypoints": header.has_target_keypoints,
        }
        stated = {name: getattr(header, name) for name in HEAD_SETTINGS}
        return Inspection(
            format=self.file_format,
            layout=header.layout,
            row_width=header.row_width,
            n_classes=header.n_classes,
            n_keypoints=header.n_keypoints,
            holds=[name for name, is_held in holds.items() if is_held],
            stated={name: value for name, value in stated.items() if value is not None},
            input_sizes=sorted(state.sizes, key=lambda size: (-state.sizes[size], size))[:_MOST_SIZES_LISTED],
            floor=self.floor,
            per_image={name: Spread(*np.percentile(values, (0, 50, 100)).tolist()) for name, values in counts.items()},
            ranges=ranges,
            tied_scores=state.n_tied / state.n_scores if state.n_scores else None,
            n_images_without_targets=int(np.count_nonzero(counts["targets"] == 0)),
            class_targets=dict(zip(header.class_names, state.class_targets.tolist(), strict=True)),
        )
