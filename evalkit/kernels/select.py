"""Find the rows of a raw head output that may reach the floor, in one read.

Floats are read as unsigned integers of the same width and mapped to *keys* that sort as the floats do,
with the lowest legal value at 0. A value that is too low, or NaN, then has a key above every legal one.
So one integer maximum both finds a row's best score and checks all of them, in 32 or 16 bits alike.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from evalkit.kernels.compiler import Array, formula, kernel

# A scale is the sign bit, the offset of the keys, and the keys of the floor and of the highest legal value.
Scale = tuple[Any, Any, Any, Any]
# For each row found: its number, its best class, and the bits of its box, its column 4 and its best score.
Found = tuple[Array, Array, Array, Array, Array]
_ROWS_AHEAD = 8
_CACHE_LINE = 64
_PLANES_AT_ONCE = 4
_MOST_LINES_AHEAD = 8


@intrinsic  # type: ignore[untyped-decorator]
def _prefetch(_typing: Any, array: Any, index: Any) -> Any:
    """Ask for the cache line of `array[index]`. It never faults, so the index may lie past the end."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        word = ir.IntType(32)
        function_type = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, word, word, word])
        function = cgutils.get_or_insert_function(builder.module, function_type, "llvm.prefetch.p0")
        builder.call(function, [address, word(0), word(3), word(1)])  # to read, keep close, data

    return types.void(array, index), emit


@formula
def _key(bits: Array, index: int, scale: Scale) -> Any:
    sign, lowest, _, _ = scale
    narrow = bits.dtype.type  # Numba widens every result to 64 bits, which would halve the vector width
    value = bits[np.uint64(index)]
    return narrow((narrow(~value) if value >= sign else narrow(value | sign)) - lowest)


@formula
def _verdict(peak: Any, scale: Scale, objectness: Any, objectness_scale: Scale) -> int:
    """Judge a row by its keys: 1 if it may reach the floor, 0 if not, -1 if it holds an illegal value."""
    if (peak < scale[2]) & (objectness <= objectness_scale[3]):  # nearly every row
        return 0
    if (peak > scale[3]) | (objectness > objectness_scale[3]):
        return -1
    return int(objectness >= objectness_scale[2])


@formula
def _note(out: Found, found: int, bits: Array, row: int, start: int, step: int, first_class: int, best: Any) -> None:
    """Copy what is always needed of a row while it is still in the cache."""
    rows, classes, boxes, weights, scores = out
    rows[found] = row
    classes[found] = best
    for side in range(4):
        boxes[found, side] = bits[np.uint64(start + side * step)]
    weights[found] = bits[np.uint64(start + 4 * step)]
    scores[found] = bits[np.uint64(start + (first_class + np.int64(best)) * step)]


@kernel
def screen_rows(
    bits: Array,
    width: int,
    first_class: int,
    n_classes: int,
    scale: Scale,
    objectness_scale: Scale,
    out: Found,
) -> int:
    """Fill `out` from a flat `[N, width]`, whose column 4 is judged as objectness.

    Returns how many were found, or `-1 - row` for the first row with an illegal value.
    """
    found = 0
    step = _CACHE_LINE // bits.itemsize
    lines = min(n_classes // step + 1, _MOST_LINES_AHEAD)
    ahead = width * (_ROWS_AHEAD if n_classes > 1 else 3 * _ROWS_AHEAD)
    for row in range(len(bits) // width):
        start = row * width + first_class
        _prefetch(bits, start + ahead)
        peak = _key(bits, start, scale)
        if n_classes > 1:  # a pose head has one class, and setting up these loops would be most of its work
            for line in range(1, lines):
                _prefetch(bits, start + ahead + line * step)
            for column in range(n_classes):
                peak = max(peak, _key(bits, start + column, scale))
        verdict = _verdict(peak, scale, _key(bits, row * width + 4, objectness_scale), objectness_scale)
        if verdict < 0:
            return -1 - row
        if verdict > 0:
            best = np.int32(n_classes)
            for column in range(n_classes):  # no early exit, so that it vectorises
                is_peak = _key(bits, start + column, scale) == peak
                best = min(best, np.int32(column) if is_peak else np.int32(n_classes))
            _note(out, found, bits, row, row * width, 1, first_class, best)
            found += 1
    return found


@kernel
def screen_planes(
    bits: Array,
    width: int,
    first_class: int,
    n_classes: int,
    scale: Scale,
    objectness_scale: Scale,
    out: Found,
    peaks: Array,
    best: Array,
) -> int:
    """Do as `screen_rows` for a flat `[B, width, N]`. `peaks` and `best` `[N]` are scratch space."""
    found = 0
    n_rows = len(peaks)
    for image in range(len(bits) // (width * n_rows)):
        for row in range(n_rows):
            peaks[row] = 0
            best[row] = 0
        planes = (image * width + first_class) * n_rows
        # Several planes at once keep more of the memory's channels busy. Reading the last one again changes nothing.
        for first in range(0, n_classes, _PLANES_AT_ONCE):
            for row in range(n_rows):
                peak, holder = peaks[row], best[row]
                for plane in range(_PLANES_AT_ONCE):
                    column = min(first + plane, n_classes - 1)
                    key = _key(bits, planes + column * n_rows + row, scale)
                    # Labels only rise, so a maximum replaces a conditional store, which is slow on some processors.
                    holder = max(holder, best.dtype.type(column) if key > peak else best.dtype.type(0))
                    peak = max(peak, key)
                peaks[row], best[row] = peak, holder
        for row in range(n_rows):
            objectness = _key(bits, (image * width + 4) * n_rows + row, objectness_scale)
            verdict = _verdict(peaks[row], scale, objectness, objectness_scale)
            if verdict < 0:
                return -1 - (image * n_rows + row)
            if verdict > 0:
                start = image * width * n_rows + row
                _note(out, found, bits, image * n_rows + row, start, n_rows, first_class, best[row])
                found += 1
    return found


@kernel
def gather(bits: Array, starts: Array, first: int, step: int, out: Array) -> None:
    """Copy columns `first` and on, which lie `step` apart, of the rows at `starts`."""
    for row in range(len(starts)):
        start = starts[row] + first * step
        for column in range(out.shape[1]):
            out[row, column] = bits[np.uint64(start + column * step)]
