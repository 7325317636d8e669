"""The largest inputs that evalkit accepts. Each lies far above real use, and is checked before the work starts."""

from evalkit.errors import DumpError

MAX_CLASSES = 100_000
MAX_KEYPOINTS = 10_000
MAX_IMAGES_PER_BATCH = 50_000_000
MAX_CANDIDATES_PER_IMAGE = 2_000_000
MAX_TARGETS_PER_IMAGE = 100_000
MAX_DETECTIONS = 100_000
MAX_POSE_PAIRS_PER_IMAGE = 100_000_000
MAX_GRID_POINTS = 100_001
MAX_CURVE_POINTS = 20_000_000  # classes times grid points
MAX_SWEEP_POINTS = 1_000
MAX_RESAMPLES = 100_000
MAX_IMAGE_SIDE = 1_000_000
MAX_WEIGHT = 1e9


def check_limit(count: int, limit: int, what: str, place: str) -> None:
    if count > limit:
        raise DumpError(f"{place}: {count:,} {what} are more than the limit of {limit:,}.")
