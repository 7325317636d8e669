"""Greedy matching of detections to targets."""

from typing import Any

from evalkit.kernels.compiler import Array, kernel


@kernel
def match_greedily(
    pair_rows: Array,
    pair_targets: Array,
    pair_overlaps: Array,
    threshold: Any,
    ignored: Array,
    crowd: Array,
    last_on_tie: bool,
    taken: Array,
    matches: Array,
) -> None:
    """Give each detection, in the order of the pairs, the free target that it overlaps most.

    An `ignored` target is the last resort, and a `crowd` region stays free. `taken` starts all False,
    and `matches` keeps its value for a detection without a target.
    """
    pair = 0
    while pair < len(pair_rows):
        row = pair_rows[pair]
        best = -1
        best_overlap = threshold
        while pair < len(pair_rows) and pair_rows[pair] == row:
            target, value = pair_targets[pair], pair_overlaps[pair]
            pair += 1
            if value < threshold or taken[target]:
                continue
            if best < 0:
                better = True
            elif ignored[target] != ignored[best]:
                better = ignored[best]
            else:
                better = value > best_overlap or (last_on_tie and value == best_overlap)
            if better:
                best, best_overlap = target, value
        if best >= 0:
            matches[row] = best
            taken[best] = not crowd[best]
