"""Each dump format, beside a peer that reads the same file."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.inputs import HeadlineRuns, Run
from benchmarks.measure import Sample, Warm, evalkit_command, medians, peer_script
from benchmarks.suites.breadth import OVER_LUXONIS
from benchmarks.suites.in_memory import ONE_BOX
from benchmarks.tables import Row, cost_ratio, per_image, speed_up

_COPIES = 4  # 1 GB of dense rows
_SHARD_COPIES = 10
_OVER_DECODING = 1.3


def files(runs: HeadlineRuns, repeats: int) -> Iterator[Row]:
    """`evalkit.evaluate` beside luxonis-train fed from the same file, with a warm page cache; time per image.
    Imports are left out on both sides, except in the whole process. Plain Parquet must meet one of its two
    targets. A shard is one image's rows above the floor; only evalkit reads compact ones."""
    run = runs.detector
    images = f"{run.n_images * _COPIES:,} images"
    unit, slack = per_image(run.n_images * _COPIES), {"false_positives": _COPIES}

    for form, path in [("`.pt` list of batches", run.pt_of_batches(_COPIES)), ("`.npz`", run.npz(_COPIES))]:
        ours, peer = _read_by_both(run, path, repeats)
        yield speed_up(f"{form}, {images}", ours, peer, OVER_LUXONIS, unit, slack)

    for form, path in [("groups of 16", run.plain(_COPIES)), ("one row group", run.plain_in_one_group(_COPIES))]:
        case = f"plain Parquet, {form}, {images}"
        ours, peer, bare = _read_by_both(run, path, repeats, Warm("pyarrow's decoding", "bare:decode_parquet", path))
        rows = [
            speed_up(case, ours, peer, OVER_LUXONIS, unit, slack),
            cost_ratio(case, ours, bare, _OVER_DECODING, unit),
        ]
        yield from (row if row.met or not any(other.met for other in rows) else row._replace(met=None) for row in rows)

    n_shards = run.n_images * _SHARD_COPIES
    compact = [
        Warm("evalkit", "ours:curves_from_file", run.shards(_SHARD_COPIES, "parquet")),
        Warm("one compact file", "ours:curves_from_file", run.compact(_SHARD_COPIES)),
    ]
    ours, peer, sharded, whole = _read_by_both(run, run.shards(_SHARD_COPIES, "pt"), repeats, *compact)
    unit, slack = per_image(n_shards), {"false_positives": _SHARD_COPIES}
    yield speed_up(f"{n_shards:,} `.pt` shards", ours, peer, OVER_LUXONIS, unit, slack)
    yield cost_ratio(f"{n_shards:,} compact shards", sharded, whole, None, unit).checked(sharded, whole)

    short = run.first(10)
    commands = [evalkit_command("evalkit", "pr-curve", path) for path in (short.pt(), short.compact())]
    script = peer_script("luxonis-train script on the `.pt`", "luxonis", "pr_curve", short.pt())
    *samples, peer = medians([*commands, script], repeats)
    for form, ours in zip(("`.pt`", "compact Parquet"), samples, strict=True):
        yield speed_up(f"whole process, 10 images, {form}", ours, peer, OVER_LUXONIS, slack=ONE_BOX)


def _read_by_both(run: Run, path: Path, repeats: int, *others: Warm) -> list[Sample]:
    head = {key: run.dump[key] for key in ("n_classes", "original_in_shape")}
    both = [
        Warm("evalkit", "ours:curves_from_file", path),
        Warm("luxonis-train", "luxonis:curves_from_file", path, head),
    ]
    return medians([*both, *others], repeats)
