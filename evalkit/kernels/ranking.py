"""Sort keys that order scores within segments."""

import numpy as np

from evalkit.kernels.compiler import Array, kernel

SCORE_BITS = 30  # enough for the bits of any float32 from 0 to 1
_SCORE_MASK = (1 << SCORE_BITS) - 1


@kernel
def pack_keys(score_bits: Array, offsets: Array, index_bits: int, keys: Array) -> None:
    """Pack (segment, falling score, index within the segment) into one integer for each score."""
    for segment in range(len(offsets) - 1):
        start = offsets[segment]
        for index in range(offsets[segment + 1] - start):
            at = np.uint64(start + index)
            keys[at] = (((segment << SCORE_BITS) | (~np.int64(score_bits[at]) & _SCORE_MASK)) << index_bits) | index


@kernel
def unpack_keys(offsets: Array, index_bits: int, keys: Array) -> None:
    """Replace each sorted key by the row that it stands for."""
    for segment in range(len(offsets) - 1):
        start = offsets[segment]
        for index in range(offsets[segment + 1] - start):
            at = np.uint64(start + index)
            keys[at] = start + (keys[at] & ((1 << index_bits) - 1))
