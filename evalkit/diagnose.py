"""When a result is suspiciously low, try the usual other readings on a sample and name the one that fits."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import combinations
from typing import Any, get_args

import numpy as np

from evalkit.data import Chunk, Header, Int64Array, counts_of
from evalkit.dumps.coco_join import in_input_pixels, letterbox_for
from evalkit.dumps.layouts import LAYOUTS
from evalkit.dumps.select import scale_to_pixels
from evalkit.geometry import BoxFormat, from_corners, to_corners
from evalkit.metrics.base import HeadlineMetric
from evalkit.options import Options, Resize, flag_of

SUSPICIOUS = 0.4
_SAMPLE_IMAGES = 64
_HOPELESS = 0.1  # below this, two mistakes at once are tried too


@dataclass
class Sample:
    """The first images that have targets."""

    picks: list[tuple[Chunk, Int64Array]] = field(default_factory=list)
    room: int = _SAMPLE_IMAGES

    @property
    def chunks(self) -> list[Chunk]:
        return [chunk.take(images) for chunk, images in self.picks]

    def add(self, chunks: Iterable[Chunk]) -> "Sample":
        for chunk in chunks if self.room else ():
            images = np.flatnonzero(counts_of(chunk.targets.offsets))[: self.room]
            self.room -= len(images)
            if len(images):
                self.picks.append((replace(chunk), images))  # a copy without what the metrics memoised
            if not self.room:
                break
        return self


@dataclass(frozen=True)
class _Reading:
    part: str  # readings of one part exclude each other
    meaning: str
    flag: str
    apply: Callable[[Chunk], Chunk]


def diagnose(
    sample: Sample, header: Header, options: Options, metric: HeadlineMetric, baked: Collection[str] = ()
) -> list[str]:
    """Give warnings about the reading. Another one is named only if it raises the metric's headline clearly."""
    chunks = sample.chunks

    def score(readings: Iterable[_Reading]) -> float:
        state = metric.start()
        for chunk in chunks:
            for reading in readings:
                chunk = reading.apply(chunk)
            metric.update(state, chunk)
        return metric.headline(state)

    if not chunks:
        return []
    if all(chunk.poses is None and not len(chunk.candidates or ()) for chunk in chunks):
        hint = " If each row is x1, y1, x2, y2, score, class id, pass --layout end-to-end." * (not header.finished)
        return [f"No candidate reaches the floor in the first images that have targets.{hint}"]
    current = score([])
    of_poses = metric.needs.keypoints or metric.needs.poses
    readings = list(_readings(chunks[0], header, options, of_poses))
    singles = [(reading,) for reading in readings]
    pairs = [pair for pair in combinations(readings, 2) if pair[0].part != pair[1].part] * (current < _HOPELESS)
    with np.errstate(all="ignore"):
        scored = [(score(trial), trial) for trial in (*singles, *pairs)]
    size = _SAMPLE_IMAGES - sample.room
    # A simpler reading comes first, and wins unless a later one is clearly better.
    top = max((value for value, _ in scored), default=0.0)
    for value, trial in scored:
        if value >= max(1.5 * current, current + 0.1, 0.85 * top):
            flags = " ".join(reading.flag for reading in trial).strip()
            if [reading.part for reading in trial] == ["targets", "target scale"]:  # one flag says both
                flags = trial[0].flag.removesuffix("-pixels")
            is_baked = any(flag_of(name) in flags.split() for name in baked)
            remedy = f"{'Write the dump again with' if is_baked else 'If so, pass'} {flags}." if flags else ""
            return [
                f"{metric.headline_name} is {current:.2f} on a sample of {size} image{'s' * (size != 1)}, but "
                f"{value:.2f} if {' and '.join(reading.meaning for reading in trial)}. {remedy}".strip()
            ]
    return []


def _readings(example: Chunk, header: Header, options: Options, of_poses: bool) -> Iterator[_Reading]:
    """OKS rises with any larger target and with any pose that escapes NMS, so it cannot judge the size of a box."""
    sizes, original_sizes = example.images.sizes, example.images.original_sizes
    if example.targets.coco_boxes is None:
        given: Any
        given, dash, unit = header.target_format.partition("-")
        for other in get_args(BoxFormat):
            if other != given and not (of_poses and "xyxy" in (given, other)):
                reread = partial(_reread_boxes, "targets", given, other)
                yield _Reading(
                    "targets", f"the target boxes are {other}", f"--target-format {other}{dash}{unit}", reread
                )
        if unit and sizes.all():
            yield _Reading(
                "target scale", "the targets are normalised", f"--target-format {given}", _denormalise_targets
            )
    elif original_sizes is not None and original_sizes.all():
        for resize in get_args(Resize):
            yield _Reading("targets", f"images were fitted by {resize}", f"--resize {resize}", partial(_refit, resize))
    height, width = sizes[0].tolist()
    if height != width and example.targets.coco_boxes is None:
        yield _Reading("size", "height and width are swapped", f"--image-size {width}x{height}", _swap_sides)
    if height:
        yield _Reading("scale", "the model's coordinates are normalised", "--normalized-boxes", _denormalise)
    if example.candidates is None or of_poses:
        return
    layout = LAYOUTS[header.layout]
    for name, other in LAYOUTS.items():
        if replace(other, box_format=layout.box_format, objectness=layout.objectness) == layout != other:
            reread = partial(_reread_boxes, "candidates", layout.box_format, other.box_format)
            yield _Reading("boxes", f"the model's boxes are {other.box_format}", f"--layout {name}", reread)
    if header.n_classes > 1:
        for shift in (-1, 1):
            flag = f"--target-class-offset {(options.target_class_offset or 0) + shift}"
            yield _Reading(
                "classes", "the class ids are off by one", flag, partial(_shift_classes, shift, header.n_classes)
            )
        meaning = "classes are ignored, so the model and the targets may number them differently (see class_names)"
        yield _Reading("classes", meaning, "", _ignore_classes)


def _changed(chunk: Chunk, part: str, **columns: Any) -> Chunk:
    return replace(chunk, **{part: replace(getattr(chunk, part), **columns)})


def _reread_boxes(part: str, given: BoxFormat, other: BoxFormat, chunk: Chunk) -> Chunk:
    boxes = np.nan_to_num(to_corners(from_corners(getattr(chunk, part).boxes, given), other))
    boxes[:, 2:] = np.maximum(boxes[:, 2:], boxes[:, :2])  # the metrics rely on targets without a negative area
    return _changed(chunk, part, boxes=boxes)


def _refit(resize: Resize, chunk: Chunk) -> Chunk:
    assert chunk.images.original_sizes is not None
    letterbox = letterbox_for(resize, chunk.images.sizes, np.maximum(chunk.images.original_sizes, 1))
    return replace(chunk, targets=in_input_pixels(chunk.targets, letterbox))


def _scaled(chunk: Chunk, part: str, factors: Any) -> Chunk:
    """Multiply a part's coordinates by each image's (y, x) `factors`."""
    columns = getattr(chunk, part)
    if columns is None:
        return chunk
    copies = {
        name: values.copy() for name in ("boxes", "keypoints") if (values := getattr(columns, name, None)) is not None
    }
    scale_to_pixels(copies.get("boxes"), copies.get("keypoints"), factors, columns.offsets)
    return _changed(chunk, part, **{name: np.nan_to_num(values) for name, values in copies.items()})


def _swap_sides(chunk: Chunk) -> Chunk:
    sizes = chunk.images.sizes
    swapped = _scaled(chunk, "targets", sizes[:, ::-1] / np.maximum(sizes, 1))
    return _changed(swapped, "images", sizes=sizes[:, ::-1])


def _denormalise(chunk: Chunk) -> Chunk:
    return _scaled(_scaled(chunk, "candidates", chunk.images.sizes), "poses", chunk.images.sizes)


def _denormalise_targets(chunk: Chunk) -> Chunk:
    return _scaled(chunk, "targets", chunk.images.sizes)


def _shift_classes(shift: int, n_classes: int, chunk: Chunk) -> Chunk:
    return _changed(chunk, "targets", classes=(chunk.targets.classes + shift) % n_classes)


def _ignore_classes(chunk: Chunk) -> Chunk:
    assert chunk.candidates is not None
    blind = _changed(chunk, "targets", classes=np.zeros_like(chunk.targets.classes))
    return _changed(blind, "candidates", classes=np.zeros_like(chunk.candidates.classes), further=None)
