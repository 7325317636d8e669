"""Cutting a tensor on a GPU down to the rows that matter, so that only those are copied."""

from collections.abc import Mapping
from typing import Any

from evalkit.data import Int64Array, offsets_of
from evalkit.dumps.arrays import is_tensor
from evalkit.dumps.layouts import LAYOUTS
from evalkit.dumps.select import Selector, logit_below


def is_on_device(value: Any) -> bool:
    first = value[0] if isinstance(value, list | tuple) and value else value
    if isinstance(first, Mapping):
        return any(map(is_on_device, first.values()))
    return is_tensor(first) and not first.is_cpu and not first.is_meta


def rows_that_matter(rows: Any, selector: Selector, floor: float) -> tuple[Any, Int64Array]:
    """Keep, of `[B, N, W]`, each row that may reach the floor; the CPU judges those.

    An image with an illegal value is kept whole, so that the error can give the range of its scores.
    Gives those rows, in their order and still on the device, and each image's offset into them.
    """
    layout = LAYOUTS[selector.header.layout]
    rows = rows.detach()

    def judged(values: Any, are_logits: bool) -> tuple[Any, Any]:
        # A NaN spreads to both ends, and then fails every comparison.
        lowest, highest = (end.float() for end in values.aminmax(dim=-1))
        if are_logits:
            return lowest <= highest, highest < logit_below(floor)
        return (lowest >= 0) & (highest <= 1), (highest < floor) | (highest == 0)

    is_legal, is_low = judged(rows[..., layout.first_class : layout.first_class + selector.n_scores], selector.logits)
    if layout.weighted:
        is_legal_weight, is_low_weight = judged(rows[..., 4:5], selector.logits and layout.objectness)
        is_legal, is_low = is_legal & is_legal_weight, is_low | is_low_weight
    keep = ~(is_legal.all(dim=1, keepdim=True) & is_low)
    return rows[keep], offsets_of(keep.sum(dim=1).tolist())
