"""From raw rows in any layout to the checked candidates that reach the floor."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple, NoReturn

import numpy as np

from evalkit import limits
from evalkit.data import (
    Array,
    Candidates,
    Float32Array,
    FurtherScores,
    Header,
    Images,
    Int32Array,
    Int64Array,
    Needs,
    counts_of,
    owner_of,
)
from evalkit.dumps.arrays import BFLOAT16, first_false, is_index, keypoint_triples, to_float32
from evalkit.dumps.layouts import LAYOUT_HINT, LAYOUTS
from evalkit.errors import DumpError
from evalkit.geometry import to_corners
from evalkit.kernels.batches import scale_points
from evalkit.kernels.select import Scale, gather, screen_planes, screen_rows
from evalkit.postprocess import least_score

_BITS = {np.dtype(np.float32): np.uint32, np.dtype(np.float16): np.uint16, BFLOAT16: np.uint16}


class Rows:
    """The rows of some images, read in place whether they lie row by row or channel by channel."""

    def __init__(self, values: Array, offsets: Int64Array) -> None:
        """`values` is `[B, N, W]`, or `[1, N, W]` with the rows of several images, as `offsets` divides them."""
        if values.dtype not in _BITS:
            values = to_float32(values)
        self.offsets = offsets
        self.dtype = values.dtype
        _, self.rows_per_plane, self.width = values.shape
        # A copy keeps the order that the memory has, so a channels-first slice is not transposed either.
        self.in_planes = min(values.shape[1:]) > 1 and abs(values.strides[1]) < abs(values.strides[2])
        stored = np.ascontiguousarray(values.swapaxes(1, 2) if self.in_planes else values)
        self.bits = stored.reshape(-1).view(_BITS[self.dtype])
        self.column_step = self.rows_per_plane if self.in_planes else 1

    def columns(self, rows: Int64Array, first: int, count: int) -> Float32Array:
        if self.in_planes:
            starts = rows + rows // self.rows_per_plane * (self.rows_per_plane * (self.width - 1))
        else:
            starts = rows * self.width
        out = np.empty((len(starts), count), self.bits.dtype)
        gather(self.bits, starts, first, self.column_step, out)
        return to_float32(out.view(self.dtype))

    def screen(self, first: int, count: int, scale: Scale, weight_scale: Scale) -> "Screened | int":
        """Give the rows that may reach the floor, or the number of the first row with an illegal value."""
        most, bits = len(self.bits) // self.width, self.bits.dtype
        out = np.empty(most, np.int64), np.empty(most, np.int32), np.empty((most, 4), bits), *np.empty((2, most), bits)
        arguments: Any = (self.bits, self.width, first, count, scale, weight_scale, out)
        if self.in_planes:
            label_type = bits if count <= np.iinfo(bits).max else np.uint32
            scratch: Any = np.empty(self.rows_per_plane, bits), np.empty(self.rows_per_plane, label_type)
            found = screen_planes(*arguments, *scratch)
        else:
            found = screen_rows(*arguments)
        if found < 0:
            return -1 - found
        # Copies, so that a chunk does not hold on to the room that was made for every row.
        rows, classes, *values = (column[:found].copy() for column in out)
        return Screened(rows, classes, *(to_float32(column.view(self.dtype)) for column in values))


class Screened(NamedTuple):
    rows: Int64Array
    classes: Int32Array
    boxes: Float32Array
    weights: Float32Array
    scores: Float32Array


@lru_cache(maxsize=64)
def _scale(dtype: np.dtype, floor: float | None, logits: bool) -> Scale:
    """Describe the legal values, and the lowest that may reach `floor`. With no floor, anything passes."""
    bits_type = _BITS[dtype]
    sign = 1 << (8 * dtype.itemsize - 1)
    if floor is None:
        return bits_type(sign), bits_type(0), bits_type(0), bits_type(2 * sign - 1)

    def key(value: float) -> int:
        single = np.float32(value)
        bits = int(single.view(np.uint32)) >> 16 if dtype == BFLOAT16 else int(single.astype(dtype).view(bits_type))
        return 2 * sign - 1 - bits if bits >= sign else bits + sign

    lowest, highest = (key(-math.inf), key(math.inf)) if logits else (key(-0.0), key(1.0))
    # Rounding to a narrower type never passes a value that reaches the floor; exact scores decide afterwards.
    least = key(logit_below(floor)) if logits else max(key(floor), key(0.0) + 1)
    return bits_type(sign), bits_type(lowest), bits_type(least - lowest), bits_type(highest - lowest)


def logit_below(floor: float) -> float:
    """Give a logit just under any whose sigmoid, rounded to float32, reaches `floor`."""
    share = min(float(least_score(floor)), 0.999) * 0.999 if floor > 1e-30 else 1e-50
    return math.log(share / (1 - share))


def sigmoid(logits: Array) -> Float32Array:
    with np.errstate(over="ignore"):
        return (1 / (1 + np.exp(-logits.astype(np.float64)))).astype(np.float32)


@dataclass(frozen=True)
class Selector:
    header: Header
    logits: bool
    normalized: bool
    guessed_class_count: bool = False

    @property
    def n_scores(self) -> int:
        return 1 if LAYOUTS[self.header.layout].class_column else self.header.n_classes

    def candidates(self, rows: Rows, images: Images, needs: Needs) -> Candidates:
        assert needs.floor is not None
        layout = LAYOUTS[self.header.layout]
        weight_logits = self.logits and layout.objectness
        found = rows.screen(
            layout.first_class,
            self.n_scores,
            _scale(rows.dtype, needs.floor, self.logits),
            _scale(rows.dtype, needs.floor if layout.weighted else None, weight_logits),
        )
        if isinstance(found, int):
            self._refuse_scores(rows, owner_of(rows.offsets, found), images)
        selected, classes, boxes, weights, scores = found
        weights = sigmoid(weights) if weight_logits else weights
        scores = self._scores(scores, weights)
        stays = scores >= least_score(needs.floor)
        if np.count_nonzero(stays) < len(stays):
            columns = (selected, classes, boxes, weights, scores)
            selected, classes, boxes, weights, scores = (column.compress(stays, axis=0) for column in columns)
        offsets = selected.searchsorted(rows.offsets)

        further = None
        if needs.further_scores:
            all_scores = self._scores(rows.columns(selected, layout.first_class, self.n_scores), weights[:, None])
            further = _further_scores(all_scores, classes, needs.floor)
        if layout.class_column:
            classes = self._class_ids(rows.columns(selected, layout.first_class + 1, 1)[:, 0], offsets, images)
        boxes = to_corners(boxes, layout.box_format)
        keypoints = None
        if (needs.keypoints or self.guessed_class_count) and self.header.has_candidate_keypoints:
            first = layout.extras_start(self.header.n_classes)
            keypoints = keypoint_triples(rows.columns(selected, first, rows.width - first), self.header.n_keypoints)
            if (
                self.guessed_class_count
                and not self.logits
                and (row := first_false(~(keypoints[..., 2] > 1))) is not None
            ):
                raise DumpError(
                    f"{images.place(owner_of(offsets, row))}: with C = {self.header.n_classes}, a keypoint's "
                    "confidence is above 1. If the keypoints are only x and y, pass --n-classes."
                )
        if self.normalized:
            scale_to_pixels(boxes, keypoints, images.sizes, offsets)
        return check_geometry(Candidates(offsets, boxes, scores, classes, keypoints, further), images)

    def _scores(self, values: Float32Array, weights: Float32Array) -> Float32Array:
        scores = sigmoid(values) if self.logits else values
        return scores * weights if LAYOUTS[self.header.layout].weighted else scores

    def _class_ids(self, ids: Float32Array, offsets: Int64Array, images: Images) -> Array:
        if (row := first_false(is_index(ids, self.header.n_classes))) is not None:
            remedy = "Check --n-classes; with --targets, see --category-ids." if ids[row] % 1 == 0 else LAYOUT_HINT
            raise DumpError(
                f"{images.place(owner_of(offsets, row))}: a detection has class {ids[row]:g}, "
                f"but classes are whole numbers from 0 to {self.header.n_classes - 1}.\n{remedy}"
            )
        return ids.astype(np.int32)

    def _refuse_scores(self, rows: Rows, image: int, images: Images) -> NoReturn:
        layout = LAYOUTS[self.header.layout]
        own = np.arange(rows.offsets[image], rows.offsets[image + 1])
        what, values = "class scores", rows.columns(own, layout.first_class, self.n_scores)
        poses = " (or give the dump n_keypoints)" * (rows.width > 8 and not self.header.n_keypoints)
        remedy = f"If they are logits, pass --logits. If the last columns are not classes, pass --n-classes{poses}.\n"
        if not np.isnan(values).any() and (self.logits or 0 <= values.min() <= values.max() <= 1):
            what, values = "the values of column 4", rows.columns(own, 4, 1)
            remedy = "If they are logits, pass --logits.\n" if layout.objectness else ""
        if np.isnan(values).any():
            raise DumpError(f"{images.place(image)}: {what} include NaN. Check the model's export and its input.")
        raise DumpError(
            f"{images.place(image)}: {what} run from {values.min():.7g} to {values.max():.7g}, "
            f"but must lie in [0, 1].\n{remedy}{LAYOUT_HINT}"
        )


def _further_scores(scores: Float32Array, best: Array, floor: float) -> FurtherScores:
    n_rows, n_classes = scores.shape
    row_starts = np.arange(n_rows + 1) * n_classes
    stays = (scores >= least_score(floor)).reshape(-1)
    stays[row_starts[:-1] + best] = False
    found = np.flatnonzero(stays)
    return FurtherScores(found.searchsorted(row_starts), (found % n_classes).astype(np.int32), scores.take(found))


def scale_to_pixels(boxes: Array | None, keypoints: Array | None, sizes: Array, offsets: Int64Array) -> None:
    """Multiply normalised xyxy boxes and keypoints, in place, by the size of their image."""
    factors = sizes.astype(np.float32, order="C")
    for points in (None if boxes is None else boxes.reshape(-1, 2, 2), keypoints):
        if points is not None:
            scale_points(points, offsets, factors)


def check_geometry(candidates: Candidates, images: Images) -> Candidates:
    for what, values in (("box", candidates.boxes), ("keypoint", candidates.keypoints)):
        if values is not None and (row := first_false(np.isfinite(values))) is not None:
            raise DumpError(
                f"{images.place(owner_of(candidates.offsets, row))}: a candidate with the score "
                f"{candidates.scores[row]:.3g} has a NaN or infinite {what}. Check the model's export."
            )
    if len(candidates) > limits.MAX_CANDIDATES_PER_IMAGE:
        counts = counts_of(candidates.offsets)
        limits.check_limit(
            counts.max(), limits.MAX_CANDIDATES_PER_IMAGE, "candidates", images.place(int(counts.argmax()))
        )
    return candidates
