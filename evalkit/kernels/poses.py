"""Similarity of poses."""

import math

from evalkit.kernels.compiler import Array, formula, kernel


@formula
def _similarity(dx: float, dy: float, tolerance: float, area: float) -> float:
    return math.exp(-(dx * dx + dy * dy) / tolerance / area / 2)


@kernel
def pose_similarities(
    offsets: Array,
    poses: Array,
    target_offsets: Array,
    targets: Array,
    areas: Array,
    tolerances: Array,
    surroundings: Array,
    out: Array,
) -> None:
    """Write each image's `[poses, targets]` matrix of OKS to `out`, one after the other.

    `tolerances` `[K]` are the squared constants of the keypoints. A target without a labelled keypoint scores 0,
    unless `surroundings` `[T, 4]` has rows: then, as in COCO, distances are to that xyxy box.
    """
    at = 0
    n_keypoints = len(tolerances)
    for image in range(len(offsets) - 1):
        for pose in range(offsets[image], offsets[image + 1]):
            for target in range(target_offsets[image], target_offsets[image + 1]):
                total = 0.0
                counted = 0
                for k in range(n_keypoints):
                    if targets[target, k, 2] > 0:
                        dx = poses[pose, k, 0] - targets[target, k, 0]
                        dy = poses[pose, k, 1] - targets[target, k, 1]
                        total += _similarity(dx, dy, tolerances[k], areas[target])
                        counted += 1
                if counted == 0 and len(surroundings):
                    counted = n_keypoints
                    for k in range(n_keypoints):
                        x, y = poses[pose, k, 0], poses[pose, k, 1]
                        dx = max(surroundings[target, 0] - x, x - surroundings[target, 2], 0.0)
                        dy = max(surroundings[target, 1] - y, y - surroundings[target, 3], 0.0)
                        total += _similarity(dx, dy, tolerances[k], areas[target])
                out[at] = total / counted if counted else 0.0
                at += 1


@kernel
def keypoint_errors(
    poses: Array, targets: Array, areas: Array, tolerances: Array, similarities: Array, distances: Array
) -> None:
    """Fill `similarities` and `distances` `[P, K]` for poses that are paired row by row with targets."""
    for pair in range(len(poses)):
        for k in range(len(tolerances)):
            dx = poses[pair, k, 0] - targets[pair, k, 0]
            dy = poses[pair, k, 1] - targets[pair, k, 1]
            similarities[pair, k] = _similarity(dx, dy, tolerances[k], areas[pair])
            distances[pair, k] = math.sqrt(dx * dx + dy * dy)
