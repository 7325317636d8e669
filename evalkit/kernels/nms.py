"""Greedy non-maximum suppression."""

from typing import Any

import numpy as np

from evalkit.kernels.compiler import Array, kernel
from evalkit.kernels.overlap import box_at, overlap

BLOCK = 8  # kept boxes are tested a vector at a time


@kernel
def suppress(
    offsets: Array,
    rows: Array,
    groups: Array,
    boxes: Array,
    threshold: Any,
    cap: int,
    last_block: Array,
    block_links: Array,
    blocks: Array,
    kept: Array,
    kept_offsets: Array,
    capped: Array,
) -> None:
    """Keep each ranked entry unless a kept one of its image and group overlaps it by more than `threshold`.

    A group's kept boxes lie in a chain of `blocks` `[cap, 5, BLOCK]` (x1, y1, x2, y2, area). `block_links`
    `[cap, 2]` holds each block's predecessor and fill, and `last_block`, all -1 on entry, each group's newest.
    """
    n_kept = 0
    for image in range(len(offsets) - 1):
        first_kept = n_kept
        n_blocks = 0
        for entry in range(offsets[image], offsets[image + 1]):
            box = box_at(boxes, rows[entry])
            area = (box[2] - box[0]) * (box[3] - box[1])
            newest = last_block[groups[entry]]
            block = newest
            hits = np.int32(0)
            while block >= 0 and hits == 0:
                at = np.uint64(block)
                for lane in range(blocks.shape[2]):
                    other = blocks[at, 0, lane], blocks[at, 1, lane], blocks[at, 2, lane], blocks[at, 3, lane]
                    hits = np.int32(hits | np.int32(overlap(other, blocks[at, 4, lane], box, area, False) > threshold))
                block = block_links[at, 0]
            if hits:
                continue
            if n_kept - first_kept == cap:
                capped[image] = True
                break
            if newest < 0 or block_links[newest, 1] == BLOCK:
                block_links[n_blocks, 0] = newest
                block_links[n_blocks, 1] = 0
                newest = last_block[groups[entry]] = n_blocks
                n_blocks += 1
                for side in range(5):
                    for lane in range(BLOCK):
                        blocks[newest, side, lane] = 0
            lane = block_links[newest, 1]
            block_links[newest, 1] += 1
            for side in range(4):
                blocks[newest, side, lane] = box[side]
            blocks[newest, 4, lane] = area
            kept[n_kept] = entry
            n_kept += 1
        for index in range(first_kept, n_kept):
            last_block[groups[kept[index]]] = -1
        kept_offsets[image + 1] = n_kept
