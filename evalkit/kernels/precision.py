"""COCO's interpolated precision."""

import numpy as np

from evalkit.kernels.compiler import Array, kernel

FALSE, TRUE, IGNORED = range(3)
_SPACING = float(np.spacing(1))


@kernel
def ranks_within_class(offsets: Array, classes: Array, seen: Array, ranks: Array) -> None:
    """Number each image's detections of each class from 0, up to 255. `seen` `[C]` starts at zero."""
    for image in range(len(offsets) - 1):
        for row in range(offsets[image], offsets[image + 1]):
            ranks[row] = min(seen[classes[row]], 255)
            seen[classes[row]] += 1
        for row in range(offsets[image], offsets[image + 1]):
            seen[classes[row]] = 0


@kernel
def judge_matches(matches: Array, set_aside: Array, size_bits: Array, outcomes: Array) -> None:
    """Turn `matches` `[D, sizes, H]` into outcomes. `set_aside` `[targets, sizes]` are the targets that are ignored."""
    for row in range(len(matches)):
        for size in range(matches.shape[1]):
            alone = FALSE if (size_bits[row] >> size) & 1 else IGNORED
            for level in range(matches.shape[2]):
                target = matches[row, size, level]
                matched = IGNORED if set_aside[np.uint32(max(target, 0)), size] else TRUE
                outcomes[row, size, level] = matched if target >= 0 else alone


@kernel
def group_by_class(image_order: Array, offsets: Array, classes: Array, next_places: Array, order: Array) -> None:
    """List the rows class by class, and within one by `image_order`. `next_places` starts as each class's offset."""
    for image in image_order:
        for row in range(offsets[image], offsets[image + 1]):
            label = np.uint32(classes[row])
            order[np.uint64(next_places[label])] = row
            next_places[label] += 1


@kernel
def accumulate_precision(
    offsets: Array,
    ranks: Array,
    size_bits: Array,
    contenders: Array,
    outcomes: Array,
    n_targets: Array,
    size: int,
    most: int,
    recall_grid: Array,
    running: Array,
    precision: Array,
    recall: Array,
) -> None:
    """Fill `precision` `[C, H, R]` and `recall` `[C, H]`, both zero on entry, for one object `size` and cap `most`.

    Each class's detections lie between `offsets`, best first. Only contenders, which overlap a target, have a row
    in `outcomes` `[., sizes, H]`; the others are false wherever their size counts. `running` `[3, H]` is scratch space.
    """
    n_levels = outcomes.shape[2]
    for label in range(len(offsets) - 1):
        if n_targets[label] == 0:
            continue
        for level in range(n_levels):
            running[0, level] = running[1, level] = running[2, level] = 0
        always_false = 0
        for row in range(np.uint64(offsets[label]), np.uint64(offsets[label + 1])):
            is_kept = ranks[row] < most
            if contenders[row] < 0:
                always_false += is_kept * ((size_bits[row] >> size) & 1)
                continue
            for level in range(n_levels if is_kept else 0):
                outcome = outcomes[np.uint32(contenders[row]), np.uint32(size), level]
                running[FALSE, level] += outcome == FALSE
                if outcome == TRUE:
                    # Precision peaks only at a true positive, so the grid point that it last reaches takes it.
                    running[TRUE, level] += 1
                    found, point = running[TRUE, level], running[2, level]
                    recall[label, level] = found / n_targets[label]
                    while point + 1 < len(recall_grid) and recall_grid[point + 1] <= recall[label, level]:
                        point += 1
                    running[2, level] = point
                    value = found / (found + running[FALSE, level] + always_false + _SPACING)
                    precision[label, level, point] = max(precision[label, level, point], value)
        for level in range(n_levels):
            for point in range(running[2, level] - 1, -1, -1):
                precision[label, level, point] = max(precision[label, level, point], precision[label, level, point + 1])
