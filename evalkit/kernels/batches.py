"""Small steps of reading a batch, each of which would otherwise be a dozen NumPy calls."""

import math

from evalkit.kernels.compiler import Array, kernel


@kernel
def group_by_image(table: Array, offsets: Array, order: Array) -> int:
    """Order the rows of `table` by the image in its column 0, and fill `offsets` `[B + 1]`, zero on entry.

    Returns the first row whose image is none of the B, or -1.
    """
    n_images = len(offsets) - 1
    for row in range(len(table)):
        image = table[row, 0]
        if not (0 <= image < n_images and image == math.floor(image)):
            return row
        offsets[int(image)] += 1
    for image in range(n_images):
        offsets[image + 1] += offsets[image]
    for row in range(len(table) - 1, -1, -1):
        offsets[int(table[row, 0])] -= 1
        order[offsets[int(table[row, 0])]] = row
    return -1


@kernel
def scale_points(points: Array, offsets: Array, factors: Array) -> None:
    """Multiply x and y of `points` `[N, P, 2 or 3]`, in place, by their image's (y, x) `factors`."""
    for image in range(len(offsets) - 1):
        for row in range(offsets[image], offsets[image + 1]):
            for point in range(points.shape[1]):
                points[row, point, 0] *= factors[image, 1]
                points[row, point, 1] *= factors[image, 0]
