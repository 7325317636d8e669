"""Arrow lists as flat NumPy arrays with offsets, and back.

These go through buffers: `pyarrow.array` and `to_numpy` import pandas where it is installed, which takes
longer than a whole evaluation.
"""

from typing import Any

import numpy as np
import pyarrow as pa

from evalkit.data import Array, Int64Array


def is_list(kind: Any) -> bool:
    return pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind)


def numbers(array: Any) -> Array:
    """View an Arrow array of numbers or flags. What lies under a null is unspecified."""
    kind = array.type
    if len(array) == 0 or pa.types.is_null(kind):
        return np.zeros(len(array), np.float32)
    if pa.types.is_boolean(kind):
        bits = np.unpackbits(np.frombuffer(array.buffers()[1], np.uint8), bitorder="little")
        return bits[array.offset : array.offset + len(array)].view(np.bool_)
    if not (pa.types.is_floating(kind) or pa.types.is_integer(kind)):
        raise TypeError(f"expected numbers, but found {kind}")
    code = "f" if pa.types.is_floating(kind) else "i" if pa.types.is_signed_integer(kind) else "u"
    dtype = np.dtype(f"{code}{kind.byte_width}")
    return np.frombuffer(array.buffers()[1], dtype, len(array), array.offset * dtype.itemsize)


def unnest(array: Any) -> tuple[Int64Array, Any]:
    """Give a list array's offsets, from 0, and the items that they point into."""
    if pa.types.is_fixed_size_list(array.type):
        offsets = (np.arange(len(array) + 1) + array.offset) * array.type.list_size
    else:
        offsets = numbers(array.offsets).astype(np.int64)
    return offsets - offsets[0], array.values.slice(offsets[0], offsets[-1] - offsets[0])


def first_null(array: Any) -> int | None:
    return int(np.argmax(numbers(array.is_null()))) if array.null_count else None


def to_arrow(values: Array, is_valid: Array | None = None) -> Any:
    flat = np.ascontiguousarray(values).reshape(-1)
    validity = None if is_valid is None else pa.py_buffer(np.packbits(is_valid, bitorder="little"))
    return pa.Array.from_buffers(pa.from_numpy_dtype(flat.dtype), len(flat), [validity, pa.py_buffer(flat)])


def nest(values: Array, offsets: Int64Array) -> Any:
    """Make one flat list for each segment of `values` `[N, ...]`."""
    values_per_row = int(np.prod(values.shape[1:]))
    return pa.LargeListArray.from_arrays(to_arrow(offsets * values_per_row), to_arrow(values))


def texts(items: list[str]) -> Any:
    encoded = [item.encode(errors="backslashreplace") for item in items]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int64)
    return pa.LargeStringArray.from_buffers(len(items), pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded)))


def labels_array(labels: list[Any]) -> Any:
    """Store ids as integers if all of them fit, and otherwise as text."""
    fits = all(type(label) is int and abs(label) < 2**63 for label in labels)
    return to_arrow(np.array(labels, np.int64)) if fits else texts(list(map(str, labels)))
