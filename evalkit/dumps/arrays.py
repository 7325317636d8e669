"""Tensors, arrays and nested lists as NumPy arrays, without importing torch."""

import re
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np

from evalkit.data import Array, Float32Array, Images
from evalkit.errors import DumpError, first_line

# NumPy has no bfloat16, so such a tensor travels as its bits, under a type that nothing else has.
BFLOAT16 = np.dtype([("bfloat16", np.uint16)])


def is_tensor(value: Any) -> bool:
    return hasattr(type(value), "is_cpu")


def shape_of(value: Any, key: str, place: str) -> tuple[int, ...]:
    return tuple(value.shape if hasattr(value, "shape") else as_array(value, key, place).shape)


def as_array(value: Any, key: str, place: str) -> Array:
    """View `value` as an array of numbers of its own type. CPU tensors are not copied."""
    try:
        if not is_tensor(value):
            array = np.asarray(value)
        elif value.dtype.itemsize == 2 and str(value.dtype) == "torch.bfloat16":
            import torch

            return value.detach().view(torch.int16).numpy(force=True).view(BFLOAT16)
        else:
            array = value.numpy(force=True)
    except (TypeError, ValueError, RuntimeError) as error:
        raise DumpError(f"{place}: {key} is not an array of numbers of one shape: {first_line(error)}") from None
    if array.dtype.kind not in "fiub" and array.dtype != BFLOAT16:
        raise DumpError(f"{place}: {key} must hold only numbers, with no null or text, but has type {array.dtype}.")
    return array


@cache
def _every_float16() -> Float32Array:
    with np.errstate(invalid="ignore"):
        return np.arange(2**16, dtype=np.uint16).view(np.float16).astype(np.float32)


def to_float32(array: Array) -> Float32Array:
    if array.dtype == np.float32:
        return array
    if array.dtype == np.float16:  # a table is several times as fast as NumPy's own conversion
        return np.asarray(_every_float16().take(array.view(np.uint16)))
    if array.dtype == BFLOAT16:
        return (array.view(np.uint16).astype(np.uint32) << 16).view(np.float32)
    with np.errstate(over="ignore", invalid="ignore"):  # what overflows is refused later, as infinite
        return array.astype(np.float32)


def floats(value: Any, key: str, place: str) -> Float32Array:
    return to_float32(as_array(value, key, place))


def concatenated(items: Any, key: str, images: Images) -> tuple[Float32Array, list[int]]:
    """Join an array for each image into a new one, and give their lengths. An empty one may have any shape."""
    if isinstance(items, list | tuple) and len(items) > 1 and all(map(is_tensor, items)):
        import torch

        with suppress(RuntimeError, TypeError):  # one call, and one copy off the device; what it refuses is named below
            return floats(torch.cat(items), key, images.source), [item.shape[0] for item in items]
    arrays = [floats(item, key, images.source) for item in items]
    filled = [array for array in arrays if array.size]
    for image, array in enumerate(arrays):
        if array.size and (array.ndim == 0 or array.shape[1:] != filled[0].shape[1:]):
            raise DumpError(f"{images.place(image)}: {key} has the shape {list(array.shape)}, unlike the other images.")
    return np.concatenate(filled) if filled else np.empty(0, np.float32), [len(a) if a.size else 0 for a in arrays]


def table(value: Any, key: str, place: str, width: int, shape: str) -> Float32Array:
    """Read `[N, width]`. Anything empty is a table without rows."""
    array = floats(value, key, place)
    if array.size == 0:
        return np.empty((0, width), np.float32)
    if array.ndim != 2 or array.shape[1] != width:
        raise DumpError(f"{place}: {key} must have the shape {shape}, but has {list(array.shape)}.")
    return array


def first_false(flags: Any) -> int | None:
    """Give the first row in which any flag is false."""
    if np.count_nonzero(flags) == flags.size:  # several times as fast as all() on a small array
        return None
    return int(np.argmin(flags.reshape(len(flags), -1).all(axis=1)))


def whole_number(label: int | str) -> int | None:
    """Give the number that an id spells, if it spells one."""
    return int(label) if re.fullmatch(r"-?[0-9]{1,40}", str(label)) else None


def is_index(values: Array, count: int) -> Array:
    return (values >= 0) & (values < count) & (values == np.floor(values))


def keypoint_triples(values: Array, n_keypoints: int) -> Array:
    """Give `[N, K, 3]` from rows of x, y and perhaps more for each keypoint. A missing third value is 1."""
    per_keypoint = values.reshape(len(values), n_keypoints, -1) if values.size else values.reshape(0, n_keypoints, 3)
    if per_keypoint.shape[2] == 2:
        return np.concatenate([per_keypoint, np.ones_like(per_keypoint[..., :1])], axis=2)
    return np.ascontiguousarray(per_keypoint[..., :3])
