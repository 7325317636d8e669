"""The `evalkit` command from start to exit: its time and its memory."""

import os
import subprocess
import sys
from collections.abc import Iterator

from benchmarks.inputs import COPIES, HeadlineRuns
from benchmarks.measure import EVALKIT, Command, evalkit_command, medians, peer_script
from benchmarks.tables import Row, cost_ratio, extra_cost, megabytes, seconds, speed_up, under

HEAVY_LIBRARIES = {"matplotlib", "numba", "numpy", "pyarrow", "scipy", "torch", "torchvision"}


def process(runs: HeadlineRuns, repeats: int) -> Iterator[Row]:
    """`evalkit pr-curve` from start to exit, plots included, with a warm page cache.
    The peers' scripts map the `.pt` into memory, feed it in batches of 32, and draw the three curves."""
    run = runs.detector
    pt = run.pt(COPIES)
    scripts = [
        peer_script(f"{name} script on the `.pt`", module, "pr_curve", pt)
        for name, module in [("luxonis-train", "luxonis"), ("assembled", "assembled")]
    ]
    commands = [evalkit_command("evalkit", "pr-curve", path) for path in (pt, run.compact(COPIES))]
    from_pt, from_compact, luxonis, assembled = medians([*commands, *scripts], repeats)
    case = f"{run.name} × {COPIES} ({run.n_images * COPIES:,} images)"
    slack = {"false_positives": COPIES}
    yield speed_up(f"{case}, `.pt`", from_pt, luxonis, 3, slack=slack)
    yield speed_up(f"{case}, `.pt`", from_pt, assembled, 2, slack=slack)
    yield speed_up(f"{case}, compact Parquet", from_compact, luxonis, 10, slack=slack)


def startup(runs: HeadlineRuns, repeats: int) -> Iterator[Row]:
    """The first run after an install, with no compiled kernel or font list, beside a later one; and `--help`."""
    no_caches = {"EVALKIT_CACHE_DIR": "{out}/kernels", "MPLCONFIGDIR": "{out}/matplotlib"}
    for command, run in [("pr-curve", runs.detector), ("oks", runs.pose)]:
        entrants = [
            evalkit_command("first run", command, run.compact(), env=no_caches),
            evalkit_command("a later run", command, run.compact()),
        ]
        first, later = medians(entrants, repeats)
        yield extra_cost(f"first `{command}`, {run.name}", first, later, 4)

    (shown,) = medians([Command("evalkit", [EVALKIT, "--help"])], repeats)
    heavy = sorted(HEAVY_LIBRARIES & imported_by("--help"))
    outcome = f"importing {', '.join(heavy) or 'no heavy library'}"
    yield Row("`--help`", seconds(shown.value), outcome=outcome, target="no heavy import", met=not heavy)


def imported_by(*arguments: str | os.PathLike[str]) -> set[str]:
    """The top-level packages that `evalkit ARGUMENTS` imports."""
    argv = [sys.executable, "-X", "importtime", EVALKIT, *arguments]
    log = subprocess.run(argv, capture_output=True, text=True, check=True).stderr
    return {line.split("|")[-1].strip().split(".")[0] for line in log.splitlines() if line.startswith("import time:")}


def memory(runs: HeadlineRuns, repeats: int) -> Iterator[Row]:
    """Peak resident memory of `evalkit pr-curve`, plots included: the sum over the process and its children,
    sampled every few milliseconds. Pages that they share count once for each. Results are checked across formats."""
    run = runs.detector
    limits = {
        "compact Parquet": (run.compact(COPIES), 400e6),
        "plain Parquet": (run.plain(COPIES), 500e6),
        "plain Parquet, one row group": (run.plain_in_one_group(COPIES), 500e6),
        "`.pt`": (run.pt(COPIES), 1000e6),
    }
    paths = [path for path, _ in limits.values()] + [run.compact(10 * COPIES)]
    images = f"{run.n_images * COPIES:,} images"
    commands = [evalkit_command(images, "pr-curve", path, memory_interval=0.002) for path in paths]
    # Short runs compile the kernels, in place of a warm-up round.
    medians([evalkit_command("short", "pr-curve", path) for path in (run.compact(), run.pt())], 1, warm_up=False)
    *peaks, tenfold = (sample.memory for sample in medians(commands, repeats, warm_up=False))
    compact = peaks[0]
    for (form, (_, limit)), peak in zip(limits.items(), peaks, strict=True):
        row = under(f"{run.name} × {COPIES}, {form}", peak, limit, megabytes)
        yield row if peak is compact else row.checked(peak, compact)
    yield cost_ratio(f"{run.name} × {10 * COPIES}, compact Parquet", tenfold, compact, 1.1, megabytes)

    small, large = run.compact(COPIES).stat().st_size, run.pt(COPIES).stat().st_size
    outcome = f"{large / small:.0f}× smaller"
    yield Row(
        "compact Parquet on disk", megabytes(small), f"`.pt`: {megabytes(large)}", outcome, "≥ 70×", large >= 70 * small
    )
