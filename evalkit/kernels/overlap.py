"""Box overlap, in the precision of the boxes given."""

from typing import Any

from evalkit.kernels.compiler import Array, formula, kernel

Box = tuple[Any, Any, Any, Any]


@formula
def overlap(a: Box, area_a: Any, b: Box, area_b: Any, b_is_crowd: bool) -> Any:
    """Give the IoU of two xyxy boxes or, on a crowd region, the share of `a` that it covers.

    Boxes without area give 0 or NaN, and NaN passes no threshold.
    """
    zero = type(area_a)(0)
    width = max(min(a[2], b[2]) - max(a[0], b[0]), zero)
    height = max(min(a[3], b[3]) - max(a[1], b[1]), zero)
    shared = width * height
    return shared / (area_a if b_is_crowd else area_a + area_b - shared)


@formula
def box_at(boxes: Array, row: int) -> Box:
    return boxes[row, 0], boxes[row, 1], boxes[row, 2], boxes[row, 3]


@kernel
def overlapping_pairs(
    offsets: Array,
    boxes: Array,
    areas: Array,
    classes: Array,
    target_offsets: Array,
    target_boxes: Array,
    target_areas: Array,
    target_classes: Array,
    crowd: Array,
    least: Any,
    any_class: bool,
    pair_rows: Array,
    pair_targets: Array,
    pair_overlaps: Array,
) -> int:
    """List each box's targets, of its image and class, that it overlaps by at least `least`.

    Returns the number of pairs, which may be more than the outputs hold.
    """
    found = 0
    for image in range(len(offsets) - 1):
        for row in range(offsets[image], offsets[image + 1]):
            box, area, label = box_at(boxes, row), areas[row], classes[row]
            for target in range(target_offsets[image], target_offsets[image + 1]):
                if any_class or target_classes[target] == label:
                    value = overlap(box, area, box_at(target_boxes, target), target_areas[target], crowd[target])
                    if value >= least:
                        if found < len(pair_rows):
                            pair_rows[found] = row
                            pair_targets[found] = target
                            pair_overlaps[found] = value
                        found += 1
    return found
