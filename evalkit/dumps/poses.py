"""A batch's finished poses."""

from typing import Any

import numpy as np

from evalkit.data import Images, Poses, offsets_of, owner_of
from evalkit.dumps.arrays import concatenated, first_false, keypoint_triples
from evalkit.dumps.select import scale_to_pixels
from evalkit.errors import DumpError


def read_poses(items: Any, images: Images, n_keypoints: int, normalized: bool) -> Poses:
    found, counts = concatenated(items, "keypoints", images)
    if found.size and (found.ndim != 3 or found.shape[1] != n_keypoints or not 2 <= found.shape[2] <= 4):
        raise DumpError(
            f"{images.place(int(np.argmax(counts)))}: keypoints must have the shape [M, {n_keypoints}, 3], "
            f"not {['M', *found.shape[1:]]}."
        )
    keypoints, offsets = keypoint_triples(found, n_keypoints), offsets_of(counts if found.size else [0] * len(counts))
    if normalized:
        scale_to_pixels(None, keypoints, images.sizes, offsets)
    return check_poses(Poses(offsets, keypoints), images)


def check_poses(poses: Poses, images: Images) -> Poses:
    if (row := first_false(np.isfinite(poses.keypoints))) is not None:
        raise DumpError(f"{images.place(owner_of(poses.offsets, row))}: a pose has a NaN or infinite keypoint.")
    return poses
