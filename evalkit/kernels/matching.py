"""Greedy matching of detections to targets."""

import numpy as np

from evalkit.kernels.compiler import Array, kernel


@kernel
def match_greedily(
    pair_rows: Array,
    pair_targets: Array,
    pair_overlaps: Array,
    thresholds: Array,
    ignored: Array,
    crowd: Array,
    last_on_tie: bool,
    taken: Array,
    matches: Array,
) -> None:
    """Give each detection, in the order of the pairs, the free target that it overlaps most.

    This is done for each of `thresholds` `[H]` and each set of `ignored` `[targets, S]`, into `matches`
    `[detections, S, H]`, which keeps its value where there is none. An ignored target is the last resort, and a
    `crowd` region stays free. `taken` `[targets, S, H]` starts all False.
    """
    stop = 0
    while stop < len(pair_rows):
        start, row = stop, pair_rows[stop]
        highest = pair_overlaps[start]
        while stop < len(pair_rows) and pair_rows[stop] == row:
            highest = max(highest, pair_overlaps[stop])
            stop += 1
        for level in range(len(thresholds)):
            for view in range(ignored.shape[1] if highest >= thresholds[level] else 0):
                best = -1
                best_overlap = thresholds[level]
                for pair in range(start, stop):
                    target, value = np.uint32(pair_targets[np.uint64(pair)]), pair_overlaps[np.uint64(pair)]
                    if value < thresholds[level] or taken[target, view, level]:
                        continue
                    if best < 0:
                        better = True
                    elif ignored[target, view] != ignored[best, view]:
                        better = ignored[best, view]
                    else:
                        better = value > best_overlap or (last_on_tie and value == best_overlap)
                    if better:
                        best, best_overlap = pair_targets[np.uint64(pair)], value
                if best >= 0:
                    matches[row, view, level] = best
                    taken[best, view, level] = not crowd[best]
