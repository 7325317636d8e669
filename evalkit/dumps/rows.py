"""A batch's raw rows, whole or image by image, as blocks that the kernels can read."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

import numpy as np

from evalkit import limits
from evalkit.data import Array, Header, Images, Int64Array, offsets_of
from evalkit.dumps.arrays import as_array, floats, shape_of, to_float32
from evalkit.dumps.device import is_on_device, rows_that_matter
from evalkit.dumps.facts import ROWS, RawBatch, logits_of
from evalkit.dumps.layouts import LAYOUT_HINT, LAYOUTS
from evalkit.dumps.select import Rows, Selector
from evalkit.errors import DumpError

_WORTH_READING_IN_PLACE = 256 * 1024  # bytes; smaller images are joined, to pay the Python overhead once


def raw_rows(raw: RawBatch, header: Header, place: str) -> Any:
    """Give what holds the batch's rows: anything that can be sliced by image."""
    if LAYOUTS[header.layout].activation is None:
        return raw[ROWS]
    return _QueryRows(raw["pred_boxes"], logits_of(raw, place), LAYOUTS[header.layout].activation == "softmax", place)


class _QueryRows:
    """DETR's separate boxes and logits, joined into rows as they are sliced."""

    def __init__(self, boxes: Any, logits: Any, softmax: bool, place: str) -> None:
        self.boxes, self.logits = as_array(boxes, "pred_boxes", place), as_array(logits, "logits", place)
        self.softmax, self.place = softmax, place
        if self.logits.ndim != 3 or self.boxes.shape != (*self.logits.shape[:2], 4):
            raise DumpError(
                f"{place}: pred_boxes {list(self.boxes.shape)} and logits {list(self.logits.shape)} "
                "must have the shapes [B, N, 4] and [B, N, C]."
            )
        self.nbytes = self.logits.nbytes

    def __len__(self) -> int:
        return len(self.boxes)

    def __getitem__(self, images: slice) -> Array:
        scores = floats(self.logits[images], "logits", self.place)
        if self.softmax and scores.size:
            with np.errstate(invalid="ignore", over="ignore"):  # NaN is refused with its image
                scores = np.exp(scores - scores.max(axis=2, keepdims=True))
                scores = scores[..., :-1] / scores.sum(axis=2, keepdims=True)
        return np.concatenate([to_float32(self.boxes[images]), scores], axis=2)


def blocks_of(rows: Any, images: Images, selector: Selector, floor: float) -> Iterator[tuple[Rows, Images]]:
    """Cut the rows of `images` into blocks of whole images, in order."""

    def on_cpu(value: Any, image: int, n_axes: int) -> tuple[Array, Int64Array]:
        values = _checked(value, images, image, selector.header, n_axes)
        values = values[None] if n_axes == 2 else values
        if not is_on_device(values):
            return values, np.arange(len(values) + 1) * values.shape[1]
        kept, offsets = rows_that_matter(values, selector, floor)
        return as_array(kept, ROWS, images.source)[None], offsets

    if not isinstance(rows, list | tuple):
        yield Rows(*on_cpu(rows, 0, n_axes=3)), images
        return
    tables = [on_cpu(item, image, n_axes=2)[0][0] for image, item in enumerate(rows)]

    def block_key(image: int) -> tuple[int, Any]:
        return image if tables[image].nbytes >= _WORTH_READING_IN_PLACE else -1, tables[image].dtype

    for _, group in groupby(range(len(tables)), block_key):
        members = list(group)
        parts = [tables[image] for image in members]
        values = parts[0] if len(parts) == 1 else np.concatenate(parts)
        yield Rows(values[None], offsets_of([len(part) for part in parts])), images.take(np.array(members))


def _checked(value: Any, images: Images, image: int, header: Header, n_axes: int) -> Any:
    """Give `[..., N, W]`, whichever way the layout stores it."""
    layout = LAYOUTS[header.layout]
    width = header.row_width or layout.extras_start(header.n_classes) + 3 * header.n_keypoints
    place = images.place(image)
    shape = shape_of(value, ROWS, place)
    if 0 in shape:
        return np.empty((len(images), 0, width)[-n_axes:], np.float32)
    values = value if is_on_device(value) else as_array(value, ROWS, place)
    if values.ndim == n_axes and layout.channels_first:
        values = values.swapaxes(-1, -2)
    if values.ndim != n_axes or values.shape[-1] != header.row_width:
        raise DumpError(
            f"{place}: {ROWS} has the shape {list(shape)}, which does not fit {layout.shape} "
            f"with rows of {width} values.\n{LAYOUT_HINT}"
        )
    limits.check_limit(values.shape[-2], limits.MAX_CANDIDATES_PER_IMAGE, "candidates", place)
    return values
