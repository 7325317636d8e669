"""The Python API on tensors that are already in memory."""

from collections.abc import Iterator

from benchmarks.inputs import HeadlineRuns, Run
from benchmarks.jobs import BATCH_SIZE
from benchmarks.measure import Warm, medians, peers_python
from benchmarks.tables import Row, cost_ratio, per_image, speed_up


def update(runs: HeadlineRuns, repeats: int) -> Iterator[Row]:
    """`PrecisionRecallCurve.update` on batches of 32, input checks on; time per image.
    The peers' NMS shifts each class's boxes by an offset, whose rounding can keep or drop one more box."""
    yield from update_case(runs.detector, repeats, over_luxonis=10, over_assembled=5)
    yield from update_case(runs.pose, repeats, over_luxonis=6, over_assembled=3)


def update_case(
    run: Run, repeats: int, *, over_luxonis: float, over_assembled: float | None = None, batch_size: int = BATCH_SIZE
) -> Iterator[Row]:
    arguments = (run.pt(), batch_size)
    entrants = [
        Warm("evalkit", "ours:curve_updates", arguments),
        Warm("luxonis-train", "luxonis:curve_updates", arguments, peers_python()),
        Warm("assembled", "assembled:curve_updates", arguments, peers_python()),
        Warm("one bare read", "bare:read", arguments),
    ]
    ours, luxonis, assembled, bare_read = medians(entrants, repeats)
    unit = per_image(run.n_images)
    yield speed_up(run.name, ours, luxonis, over_luxonis, unit, slack=1)
    yield speed_up(run.name, ours, assembled, over_assembled, unit, slack=1)
    yield cost_ratio(run.name, ours, bare_read, None, unit)


def oks(runs: HeadlineRuns, repeats: int) -> Iterator[Row]:
    """`ObjectKeypointSimilarity`: `update` on batches of 32 images' finished poses, then `compute`; time per image."""
    arguments = (runs.pose.finished_poses(),)
    entrants = [Warm("evalkit", "ours:oks", arguments), Warm("luxonis-train", "luxonis:oks", arguments, peers_python())]
    ours, luxonis = medians(entrants, repeats)
    yield speed_up(runs.pose.name, ours, luxonis, 10, per_image(runs.pose.n_images))
