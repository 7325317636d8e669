"""One binary curve from labels and scores in memory."""

import warnings
from typing import Any

import numpy as np

from evalkit.dumps.arrays import to_float32
from evalkit.dumps.examples import binary_labels, checked_weights, numbers, refuse_nan
from evalkit.errors import DumpError, EvalkitWarning
from evalkit.metrics.binary_curves import BinaryMetric, BinaryState
from evalkit.options import make_options, worker_count
from evalkit.results import BinaryCurve
from evalkit.settings import confidence_grid
from evalkit.threads import in_parts

_BLOCK = 2**17  # examples; a block's checks and bins stay in the cache


def count_curve(labels: Any, predictions: Any, weights: Any, num_thresholds: int, place: str) -> BinaryCurve:
    """Count labels and scores of any shape. Scores are clipped to [0, 1]; `weights` may be one number."""
    options = make_options({"num_thresholds": num_thresholds})
    metric = BinaryMetric(confidence_grid(options), ("",))
    given = {"labels": labels, "predictions": predictions} | ({} if weights is None else {"weights": weights})
    arrays = {key: numbers(value, key, place) for key, value in given.items()}
    shape = arrays["predictions"].shape
    if weights is not None and arrays["weights"].ndim == 0:
        arrays["weights"] = np.broadcast_to(arrays["weights"], shape)
    sides = [np.squeeze(array).shape for array in arrays.values()]
    # Flattening would pair a transposed table with the wrong labels.
    if len({array.size for array in arrays.values()}) > 1 or len({side for side in sides if len(side) > 1}) > 1:
        listed = ", ".join(f"{key} {list(array.shape)}" for key, array in arrays.items())
        raise DumpError(f"{place}: each label needs one score, but the sizes differ: {listed}.")
    flat = {key: array.reshape(-1) for key, array in arrays.items()}
    if (count := len(flat["labels"])) == 0:
        raise DumpError(f"{place}: there are no examples.")
    sample = flat["predictions"][:: count // 1000 + 1]
    if np.count_nonzero((sample < -0.5) | (sample > 1.5)) > len(sample) / 4:
        text = f"{place}: many scores lie far outside [0, 1] and are clipped. If they are logits, take their sigmoid."
        warnings.warn(text, EvalkitWarning, stacklevel=3)

    def count_blocks(first: int, last: int) -> BinaryState:
        state = metric.start()
        for start in range(first * _BLOCK, last * _BLOCK, _BLOCK):

            def where(row: int, start: int = start) -> str:
                return f"{place}, example {start + row}"

            block = {key: np.ascontiguousarray(array[start : start + _BLOCK]) for key, array in flat.items()}
            scores = to_float32(block["predictions"])
            refuse_nan(scores, where)
            block_weights = None if weights is None else checked_weights(block["weights"], where)
            metric.count(state.binned[0], binary_labels(block["labels"], where), scores, block_weights)
        return state

    total, *others = in_parts(count_blocks, -(-count // _BLOCK), worker_count(options))
    for state in others:
        total.merge(state)
    return metric.compute(total, [])[""]
