"""Every command beside `pr-curve`, and the writer beside the metric."""

from collections.abc import Iterator

from benchmarks.inputs import COPIES, POSE_COPIES, HeadlineRuns
from benchmarks.jobs import BATCH_SIZE
from benchmarks.measure import EVALKIT, Command, Warm, evalkit_command, medians
from benchmarks.tables import Row, cost_ratio, per_image

_LIMITS = {"gate": 2.5, "sweep": 2.5, "explain": 2.5}
# Where a command's section holds the dump's max F1.
MAX_F1 = {"pr-curve": "max_f1", "eval": "max_f1", "gate": "checks.0.candidate", "sweep": "current.f1", "explain": "f1"}


def gate_command(name: str, runs: HeadlineRuns, copies: int, **options: float) -> Command:
    candidate, baseline = runs.detector.compact(copies), runs.twin.compact(copies)
    return evalkit_command(name, "gate", candidate, "--baseline", baseline, "--resamples", "1000", **options)


def commands(runs: HeadlineRuns, repeats: int) -> Iterator[Row]:
    """Each command from start to exit on the detector's compact Parquet, plots included, beside `pr-curve`.
    The gate reads two dumps and draws 1,000 resamples; `convert` reads the dense `.pt`, and `oks` the pose run.
    Where a command reports max F1, it is checked. `DumpWriter`'s time per image includes closing the file."""
    run = runs.detector
    dump = run.compact(COPIES)
    entrants = [
        evalkit_command("pr-curve", "pr-curve", dump),
        gate_command("gate", runs, COPIES),
        *(evalkit_command(name, name, dump) for name in ("sweep", "explain", "ap")),
        evalkit_command("eval", "eval", dump, section="pr_curve"),
        evalkit_command("report", "report", dump, section=None),
        Command("inspect", [EVALKIT, "inspect", dump]),
        Command("convert", [EVALKIT, "convert", run.pt(COPIES), "--to", "{out}/run.parquet"]),
        evalkit_command("oks", "oks", runs.pose.compact(POSE_COPIES)),
    ]
    base, *others = medians(entrants, repeats)
    for other in others:
        n_images = runs.pose.n_images * POSE_COPIES if other.name == "oks" else run.n_images * COPIES
        row = cost_ratio(f"`{other.name}`, {n_images:,} images", other, base, _LIMITS.get(other.name))
        yield row.checked(other.picked(max_f1=MAX_F1[other.name]), base) if other.name in MAX_F1 else row

    for run, size in [(runs.detector, BATCH_SIZE), (runs.pose, BATCH_SIZE), (runs.detector, 1)]:
        jobs = [("evalkit", "ours:dump_writer"), ("the metric", "ours:curve_updates")]
        writer, metric = medians([Warm(name, job, run.pt(), size) for name, job in jobs], repeats)
        case = f"`DumpWriter.add`, {run.name}, batches of {size}"
        yield cost_ratio(case, writer, metric, None, per_image(run.n_images)).checked(writer, metric)
