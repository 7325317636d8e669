"""Adding up binary labels by bin."""

import numpy as np

from evalkit.kernels.compiler import Array, kernel

LIMB = 2**32


@kernel
def tally_labels(bins: Array, labels: Array, weights: Array, totals: Array) -> None:
    """Add each example's weight, or 1 if `weights` is empty, to `totals[0, label, bin]`.

    The fraction of a weight goes to `totals[1:]`, 32 bits in each, so that sums are exact in any order.
    """
    for index in range(len(bins)):
        label, at = np.uint8(labels[index]), np.uint32(bins[index])
        if len(weights) == 0:
            totals[0, label, at] += 1
        else:
            rest = weights[index]
            for limb in range(len(totals)):
                whole = np.int64(rest)
                totals[limb, label, at] += whole
                rest = (rest - whole) * LIMB
