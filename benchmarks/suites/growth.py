"""Time and memory on ten times as many images."""

import sys
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from benchmarks.inputs import COPIES, POSE_COPIES, HeadlineRuns
from benchmarks.measure import Command, evalkit_command, medians
from benchmarks.suites.commands import MAX_F1, gate_command
from benchmarks.tables import Row, cost_ratio, megabytes, per_image

_FACTOR = 10
_WATCHED = {"memory_interval": 0.02}
# A figure of each that repeating the images leaves as it is.
_STEADY = MAX_F1 | {"oks": "oks", "ap": "bbox.AR100", "API": "max_f1"}


def growth(runs: HeadlineRuns, repeats: int) -> Iterator[Row]:
    """Time and peak resident memory of whole processes on compact Parquet; `API` is a script that feeds dense
    batches to `PrecisionRecallCurve`. Start-up flatters the ratio, so the time that each added image takes is
    shown too: from one copy of the run to the shorter one, then from there to the longer."""
    for name in ("pr-curve", "oks", "gate", "ap", "sweep", "explain", "API"):
        run, copies = (runs.pose, POSE_COPIES) if name == "oks" else (runs.detector, COPIES)
        sizes = [1, copies, _FACTOR * copies]
        entrants = [_command(name, runs, size, f"{run.n_images * size:,} images") for size in sizes]
        for entrant in entrants:
            _read_into_page_cache(entrant)
        samples = [*medians(entrants[:1], repeats), *medians(entrants[1:], repeats, warm_up=False)]
        _, short, long = samples = [sample.picked(figure=_STEADY[name]) for sample in samples]
        added = [
            per_image(run.n_images * (more - fewer))(after.value - before.value)
            for (fewer, before), (more, after) in pairwise(zip(sizes, samples, strict=True))
        ]
        row = cost_ratio(f"`{name}`, {long.name}, time", long, short, _FACTOR).checked(long, short)
        yield row._replace(outcome=f"{row.outcome}; {added[0]}, then {added[1]}")
        yield cost_ratio(f"`{name}`, {long.name}, memory", long.memory, short.memory, _FACTOR, megabytes)


def _command(name: str, runs: HeadlineRuns, copies: int, label: str) -> Command:
    if name == "API":
        argv = [sys.executable, "-m", "benchmarks.jobs.ours", runs.detector.pt(), str(copies), "{out}"]
        return Command(label, argv, "pr_curve", **_WATCHED)
    if name == "gate":
        return gate_command(label, runs, copies, **_WATCHED)
    return evalkit_command(label, name, (runs.pose if name == "oks" else runs.detector).compact(copies), **_WATCHED)


def _read_into_page_cache(command: Command) -> None:
    """Stand in for a warm-up round, which would take far longer."""
    for word in command.argv:
        if isinstance(word, Path):
            word.read_bytes()
