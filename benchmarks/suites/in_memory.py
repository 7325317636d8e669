"""The Python API on tensors that are already in memory."""

from collections.abc import Iterator

from benchmarks.inputs import HeadlineRuns
from benchmarks.measure import Warm, medians
from benchmarks.tables import Row, cost_ratio, per_image, speed_up

ONE_BOX = {"false_positives": 1}


def update(runs: HeadlineRuns, repeats: int) -> Iterator[Row]:
    """`PrecisionRecallCurve`: `update` on batches of 32, input checks on, then `compute`; time per image.
    The peers' NMS shifts each class's boxes by an offset, whose rounding can keep or drop one more box."""
    for run, over_luxonis, over_assembled in [(runs.detector, 10, 5), (runs.pose, 6, 3)]:
        entrants = [
            Warm("evalkit", "ours:curve_updates", run.pt()),
            Warm("luxonis-train", "luxonis:curve_updates", run.pt()),
            Warm("assembled", "assembled:curve_updates", run.pt()),
            Warm("one bare read", "bare:read", run.pt()),
        ]
        ours, luxonis, assembled, bare_read = medians(entrants, repeats)
        unit = per_image(run.n_images)
        yield speed_up(run.name, ours, luxonis, over_luxonis, unit, ONE_BOX)
        yield speed_up(run.name, ours, assembled, over_assembled, unit, ONE_BOX)
        yield cost_ratio(run.name, ours, bare_read, None, unit)


def oks(runs: HeadlineRuns, repeats: int) -> Iterator[Row]:
    """`ObjectKeypointSimilarity`: `update` on batches of 32 images' finished poses, then `compute`; time per image."""
    path = runs.pose.finished_poses()
    ours, luxonis = medians([Warm("evalkit", "ours:oks", path), Warm("luxonis-train", "luxonis:oks", path)], repeats)
    yield speed_up(runs.pose.name, ours, luxonis, 10, per_image(runs.pose.n_images))
