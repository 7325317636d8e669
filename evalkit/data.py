"""Frozen columns: flat arrays for many images, with `offsets` `[B + 1]` saying where each image's rows start."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
BoolArray = NDArray[np.bool_]
Int32Array = NDArray[np.int32]
Int64Array = NDArray[np.int64]
Float32Array = NDArray[np.float32]
Float64Array = NDArray[np.float64]
ImageId = int | str


def offsets_of(counts: Array | Sequence[int]) -> Int64Array:
    """Turn the length of each segment into where each starts, with the total at the end.

    >>> offsets_of([2, 0, 1]).tolist()
    [0, 2, 2, 3]
    """
    offsets = np.zeros(len(counts) + 1, np.int64)
    np.add.accumulate(counts, dtype=np.int64, out=offsets[1:])
    return offsets


def counts_of(offsets: Int64Array) -> Int64Array:
    return offsets[1:] - offsets[:-1]


def owners_of(offsets: Int64Array) -> Int64Array:
    """Give the segment of each row."""
    return np.arange(len(offsets) - 1).repeat(counts_of(offsets))


def owner_of(offsets: Int64Array, row: int | np.integer[Any]) -> int:
    return int(offsets.searchsorted(row, side="right")) - 1


def segment_sums(values: Array, offsets: Int64Array) -> Int64Array:
    """Add up the integers or flags of each segment; an empty one gives 0."""
    return counts_of(offsets_of(values)[offsets])


def rows_of(offsets: Int64Array, segments: Int64Array) -> tuple[Int64Array, Int64Array]:
    """Give the offsets and the row numbers that are left when only `segments` are kept, in that order."""
    counts = offsets[segments + 1] - offsets[segments]
    kept = offsets_of(counts)
    return kept, np.arange(kept[-1]) + (offsets[segments] - kept[:-1]).repeat(counts)


def box_areas(boxes: Array) -> Array:
    return (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])


HEAD_SETTINGS = ("iou_thres", "conf_thres", "max_det", "sigmas")


@dataclass(frozen=True)
class Header:
    """What holds for every image of a dump. Compact dumps store it, so a field is never renamed."""

    class_names: tuple[str, ...] = ()
    n_keypoints: int = 0
    has_candidates: bool = False
    has_candidate_keypoints: bool = False
    has_poses: bool = False
    has_targets: bool = False
    has_target_keypoints: bool = False
    is_classifier: bool = False
    has_boxes: bool = True  # False for COCO keypoint results, whose boxes are only the extent of each pose
    finished: bool = False  # the candidates need no NMS
    fomo: bool = False
    floor: float = 0.0  # scores below it were not stored
    iou_thres: float | None = None
    conf_thres: float | None = None
    max_det: int | None = None
    sigmas: tuple[float, ...] | None = None
    layout: str = "luxonis"
    target_format: str = "xywh"
    row_width: int | None = None
    category_ids: tuple[int | str | None, ...] | None = None  # each class's COCO category, with COCO targets

    @property
    def n_classes(self) -> int:
        return len(self.class_names)


@dataclass(frozen=True)
class Needs:
    """The parts of a dump that a metric reads. Readers may skip the rest."""

    floor: float | None = None  # None: no candidates at all
    further_scores: bool = False
    keypoints: bool = False
    poses: bool = False

    def __or__(self, other: "Needs") -> "Needs":
        return Needs(
            min((floor for floor in (self.floor, other.floor) if floor is not None), default=None),
            self.further_scores or other.further_scores,
            self.keypoints or other.keypoints,
            self.poses or other.poses,
        )


@dataclass(frozen=True)
class Segments:
    """Columns of equal length, cut into segments. A column may be None, or segments with one segment a row."""

    offsets: Int64Array

    def __len__(self) -> int:
        return int(self.offsets[-1])

    def take(self, segments: Int64Array) -> Self:
        return self.with_rows(*rows_of(self.offsets, segments))

    def between(self, start: int, stop: int) -> Self:
        """View the segments from `start` up to `stop`."""
        first, last = self.offsets[start], self.offsets[stop]

        def cut(column: Any) -> Any:
            if isinstance(column, Segments):
                return column.between(first, last)
            return None if column is None else column[first:last]

        return type(self)(self.offsets[start : stop + 1] - first, *map(cut, self._columns()))

    def _columns(self) -> list[Any]:
        return list(vars(self).values())[1:]

    def where(self, keep: BoolArray) -> Self:
        rows = np.flatnonzero(keep)
        return self.with_rows(rows.searchsorted(self.offsets), rows)

    def with_rows(self, offsets: Int64Array, rows: Int64Array) -> Self:
        def pick(column: Any) -> Any:
            if isinstance(column, Segments):
                return column.take(rows)
            return None if column is None else column.take(rows, axis=0)

        return type(self)(offsets, *map(pick, self._columns()))

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        def joined(*columns: Any) -> Any:
            if isinstance(columns[0], Segments):
                return type(columns[0]).join(columns)
            return None if columns[0] is None else np.concatenate(columns)

        if len(parts) == 1:
            return parts[0]
        starts = offsets_of([len(part) for part in parts])
        offsets = np.concatenate([[0], *(part.offsets[1:] for part in parts)])
        offsets[1:] += starts[:-1].repeat([len(part.offsets) - 1 for part in parts])
        return cls(offsets, *map(joined, *(part._columns() for part in parts)))


@dataclass(frozen=True)
class Targets(Segments):
    """Labelled objects and crowd regions, in pixels of the network's input."""

    boxes: Float32Array  # [T, 4] xyxy
    classes: Int32Array
    crowd: BoolArray
    areas: Float64Array  # the COCO file's own, or else the box's
    keypoints: Float32Array | None = None  # [T, K, 3] x, y, visibility
    # As the COCO file gave them, in the original image, so that AP is exactly the leaderboard's.
    coco_boxes: Float64Array | None = None  # [T, 4] xywh
    coco_keypoints: Float64Array | None = None


@dataclass(frozen=True)
class FurtherScores(Segments):
    """For each candidate, the classes other than its best that reach the floor."""

    classes: Int32Array
    scores: Float32Array


@dataclass(frozen=True)
class Candidates(Segments):
    """The rows that reach the floor, each with its best class, in the order the model gave them."""

    boxes: Float32Array  # [R, 4] xyxy
    scores: Float32Array
    classes: Int32Array
    keypoints: Float32Array | None = None  # [R, K, 3] x, y, confidence
    further: FurtherScores | None = None
    # As a COCO results file gave them.
    coco_boxes: Float64Array | None = None
    coco_scores: Float64Array | None = None
    coco_keypoints: Float64Array | None = None


@dataclass(frozen=True)
class Poses(Segments):
    keypoints: Float32Array  # [P, K, 3]


@dataclass(frozen=True)
class Examples(Segments):
    """A classifier's examples, which stand in a chunk as images do: one row each."""

    labels: BoolArray  # [N, C]
    scores: Float32Array  # [N, C]
    weights: Float64Array | None


@dataclass(frozen=True)
class Ranking(Segments):
    """(Candidate, class) pairs, each image's from the highest score down."""

    rows: Int64Array  # into the chunk's candidates
    scores: Float32Array
    classes: Int32Array


@dataclass(frozen=True)
class Detections:
    """What NMS kept, each image's from the highest score down."""

    offsets: Int64Array
    entries: Int64Array  # into the ranking
    rows: Int64Array  # into the chunk's candidates
    scores: Float32Array
    classes: Int32Array
    boxes: Float32Array
    capped: BoolArray  # [B]: the cap cut off a detection of this image


@dataclass(frozen=True)
class Images:
    source: str
    positions: Int64Array  # within the source
    sizes: Int32Array  # [B, 2] height and width of the network's input; 0 where the dump needs none
    ids: list[ImageId] | None = None
    letterbox: Float64Array | None = None  # [B, 4] scale x, scale y, pad x, pad y
    original_sizes: Int32Array | None = None  # [B, 2]
    file_names: list[str] | None = None
    sources: list[str] | None = None  # of each image, once those of several files are joined

    def __len__(self) -> int:
        return len(self.positions)

    def place(self, image: int, noun: str = "image") -> str:
        """Say where an image is, to start a message with."""
        known_as = f" (id {self.ids[image]!r})" if self.ids else ""
        return f"{self.sources[image] if self.sources else self.source}, {noun} {self.positions[image]}{known_as}"

    def take(self, images: Int64Array | slice) -> "Images":
        def pick(column: Any) -> Any:
            if isinstance(column, list) and not isinstance(images, slice):
                return [column[image] for image in images.tolist()]
            return None if column is None else column[images]

        return Images(self.source, *map(pick, list(vars(self).values())[1:]))

    @classmethod
    def join(cls, parts: Sequence["Images"]) -> "Images":
        """Join images. A column that any part lacks is dropped."""

        def joined(*columns: Any) -> Any:
            if any(column is None for column in columns):
                return None
            return list(chain(*columns)) if isinstance(columns[0], list) else np.concatenate(columns)

        columns = list(map(joined, *(list(vars(part).values())[1:-1] for part in parts)))
        if any(part.sources or part.source != parts[0].source for part in parts):
            columns.append([name for part in parts for name in part.sources or [part.source] * len(part)])
        return cls(parts[0].source, *columns)


@dataclass(frozen=True)
class Chunk:
    """Some images of a dump, checked, with all that the metrics asked for."""

    images: Images
    targets: Targets
    candidates: Candidates | None = None
    poses: Poses | None = None
    finished: bool = False
    unlisted: tuple[ImageId, ...] = ()  # images left out because the COCO file lacks them
    examples: Examples | None = None
    memo: dict[Any, Any] = field(default_factory=dict, init=False, repr=False, compare=False)

    def __len__(self) -> int:
        return len(self.images)

    def take(self, images: Int64Array) -> "Chunk":
        return replace(
            self,
            images=self.images.take(images),
            targets=self.targets.take(images),
            candidates=None if self.candidates is None else self.candidates.take(images),
            poses=None if self.poses is None else self.poses.take(images),
            examples=None if self.examples is None else self.examples.take(images),
        )

    @property
    def weight(self) -> int:
        """Estimate the work of scoring the chunk, in candidates."""
        parts = (self.targets, self.candidates, self.poses)
        return 16 * len(self.images) + sum(len(part) for part in parts if part is not None)

    @classmethod
    def join(cls, chunks: Sequence["Chunk"]) -> "Chunk":
        def joined(part: str) -> Any:
            first = getattr(chunks[0], part)
            return None if first is None else first.join([getattr(chunk, part) for chunk in chunks])

        if len(chunks) == 1:
            return chunks[0]
        unlisted = tuple(image_id for chunk in chunks for image_id in chunk.unlisted)
        parts = {part: joined(part) for part in ("images", "targets", "candidates", "poses", "examples")}
        return cls(**parts, finished=chunks[0].finished, unlisted=unlisted)


@dataclass(frozen=True)
class Scene:
    """One image's true positives and errors, to be drawn."""

    image: ImageId
    file_name: str | None
    input_size: Int32Array  # height, width; 0 if the boxes are in the image's own pixels
    original_size: Int32Array | None
    letterbox: Float64Array | None
    boxes: list[tuple[str, str, list[float]]]  # kind, caption, corners in the network's input
