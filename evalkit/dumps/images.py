"""A batch's image ids, sizes and letterboxes."""

import os
from functools import lru_cache
from typing import Any

import numpy as np

from evalkit import limits
from evalkit.data import Float64Array, ImageId, Images, Int32Array
from evalkit.dumps.arrays import BFLOAT16, as_array, first_false, floats, is_index, to_float32
from evalkit.dumps.facts import RawBatch
from evalkit.errors import DumpError
from evalkit.options import Options


def read_images(raw: RawBatch, count: int, source: str, first: int, options: Options, needs_size: bool) -> Images:
    shape = options.image_size or raw.get("original_in_shape")
    if shape is None and needs_size:
        raise DumpError(f"{source}: the network's input size is missing. Add original_in_shape, or pass --image-size.")
    return Images(
        source,
        np.arange(first, first + count),
        np.zeros((count, 2), np.int32) if shape is None else input_sizes(shape, count, source),
        _ids(raw["image_ids"], count, source) if "image_ids" in raw else None,
        _letterbox(raw["letterbox"], count, source) if "letterbox" in raw else None,
    )


def input_sizes(shape: Any, count: int, source: str) -> Int32Array:
    """Give each image's height and width, from one shape or from one for each image."""
    if isinstance(shape, list | tuple) and all(type(side) is int for side in shape):
        return _checked_size(tuple(shape), source).repeat(count, axis=0)
    return _checked_sizes(shape, count, source)


@lru_cache(maxsize=8)
def _checked_size(shape: tuple[int, ...], source: str) -> Int32Array:
    """Check once the shape that a loop hands over with every batch."""
    return _checked_sizes(shape, 1, source)


def _checked_sizes(shape: Any, count: int, source: str) -> Int32Array:
    given = floats(shape, "original_in_shape", source)
    if given.shape not in ((2,), (3,), (count, 2), (count, 3)) or not is_index(given - 1, limits.MAX_IMAGE_SIDE).all():
        raise DumpError(
            f"{source}: original_in_shape must be [C, H, W] or [H, W] in whole pixels, not {str(given.tolist())[:60]}."
        )
    if np.shape(given)[-1] > 2 and ((given[..., 2] <= 4) & (given[..., 0] > 4)).any():
        raise DumpError(f"{source}: original_in_shape looks like [H, W, C]. Give [C, H, W], or pass --image-size.")
    sizes = np.empty((count, 2), np.int32)
    sizes[:] = given[..., -2:]
    return sizes


def _ids(value: Any, count: int, source: str) -> list[ImageId]:
    given = value.tolist() if hasattr(value, "tolist") else value
    if not isinstance(given, list | tuple | range) or len(given) != count:
        raise DumpError(f"{source}: image_ids must list one id for each of the batch's {count} images.")
    return [item if type(item) in (int, str) else _id(item, source) for item in given]


def _id(item: Any, source: str) -> ImageId:
    item = item.tolist() if hasattr(item, "tolist") else os.fspath(item) if isinstance(item, os.PathLike) else item
    if isinstance(item, list) and len(item) == 1:  # torchvision's datasets give tensor([id])
        item = item[0]
    if isinstance(item, float) and item.is_integer():
        return int(item)
    if type(item) in (int, str):
        return item
    raise DumpError(f"{source}: image_ids must be integers or strings, but one is {repr(item)[:60]}.")


def _letterbox(value: Any, count: int, source: str) -> Float64Array:
    given = as_array(value, "letterbox", source)
    if given.shape not in ((4,), (count, 4)):
        raise DumpError(f"{source}: letterbox must have the shape [{count}, 4], but has {list(given.shape)}.")
    letterbox = np.empty((count, 4))
    letterbox[:] = to_float32(given) if given.dtype == BFLOAT16 else given
    return check_letterbox(letterbox, source)


def check_letterbox(letterbox: Float64Array, source: str) -> Float64Array:
    sound = (np.abs(letterbox) <= limits.MAX_IMAGE_SIDE).all(axis=1) & (letterbox[:, :2] > 1e-6).all(axis=1)
    if (image := first_false(sound)) is not None:
        raise DumpError(
            f"{source}: the letterbox {letterbox[image].tolist()} is not two positive scales and two pads in pixels."
        )
    return letterbox
