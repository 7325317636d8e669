"""The similarity of every pose to every target of its image."""

from dataclasses import dataclass

import numpy as np

from evalkit import limits
from evalkit.data import Array, Float64Array, Images, Int64Array, counts_of, offsets_of
from evalkit.kernels.poses import pose_similarities

_NO_SURROUNDINGS = np.empty((0, 4))


@dataclass(frozen=True)
class Similarities:
    """One `[poses, targets]` matrix an image, flat."""

    offsets: Int64Array
    values: Float64Array
    pose_offsets: Int64Array
    target_offsets: Int64Array

    def locate(self, cells: Int64Array) -> tuple[Int64Array, Int64Array, Int64Array]:
        """Give the image, the pose and the target of each of `cells`."""
        images = self.offsets.searchsorted(cells, side="right") - 1
        poses, targets = np.divmod(cells - self.offsets[images], counts_of(self.target_offsets)[images])
        return images, poses + self.pose_offsets[images], targets + self.target_offsets[images]


def similarities(
    images: Images,
    pose_offsets: Int64Array,
    poses: Array,
    target_offsets: Int64Array,
    targets: Array,
    areas: Float64Array,
    tolerances: Float64Array,
    surroundings: Float64Array = _NO_SURROUNDINGS,
) -> Similarities:
    assert poses.shape[1:] == targets.shape[1:] == (len(tolerances), 3)
    sizes = counts_of(pose_offsets) * counts_of(target_offsets)
    offsets = offsets_of(sizes)
    if offsets[-1] > limits.MAX_POSE_PAIRS_PER_IMAGE:
        place = images.place(int(sizes.argmax()))
        limits.check_limit(sizes.max(), limits.MAX_POSE_PAIRS_PER_IMAGE, "pairs of a pose and a target", place)
    values = np.empty(offsets[-1])
    pose_similarities(pose_offsets, poses, target_offsets, targets, areas, tolerances, surroundings, values)
    return Similarities(offsets, values, pose_offsets, target_offsets)
