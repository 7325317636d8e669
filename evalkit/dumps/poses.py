"""A batch's finished poses."""

from typing import Any

import numpy as np

from evalkit.data import Images, Poses, offsets_of, owner_of
from evalkit.dumps.arrays import first_false, floats, keypoint_triples
from evalkit.dumps.select import scale_to_pixels
from evalkit.errors import DumpError


def read_poses(items: Any, images: Images, n_keypoints: int, normalized: bool) -> Poses:
    counts = []
    found = [np.empty((0, n_keypoints, 3), np.float32)]
    for image, item in enumerate(items):
        if getattr(item, "shape", ())[:1] == (0,):  # common, and cheaper to see than to convert
            counts.append(0)
            continue
        poses = floats(item, "keypoints", images.source)
        counts.append(len(poses) if poses.ndim and poses.size else 0)
        if poses.size == 0:
            continue
        if poses.ndim != 3 or poses.shape[1] != n_keypoints or not 2 <= poses.shape[2] <= 4:
            raise DumpError(
                f"{images.place(image)}: keypoints must have the shape [M, {n_keypoints}, 3], not {list(poses.shape)}."
            )
        found.append(poses if poses.shape[2] == 3 else keypoint_triples(poses, n_keypoints))
    keypoints, offsets = np.concatenate(found), offsets_of(counts)
    if normalized:
        scale_to_pixels(None, keypoints, images.sizes, offsets)
    return check_poses(Poses(offsets, keypoints), images)


def check_poses(poses: Poses, images: Images) -> Poses:
    if (row := first_false(np.isfinite(poses.keypoints))) is not None:
        raise DumpError(f"{images.place(owner_of(poses.offsets, row))}: a pose has a NaN or infinite keypoint.")
    return poses
