"""evalkit's Python API, with all its input checks.

As a script, `DUMP.pt COPIES OUT` feeds that many copies of the dump to one metric, and writes its max F1.
"""

import json
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

import evalkit
from benchmarks.jobs import BATCH_SIZE, Job, curve_batches, curve_counts, load, pose_batches, rewrites, scored
from evalkit.api import evaluation, plan
from evalkit.options import Options


def _head(dump: dict[str, Any]) -> dict[str, Any]:
    return {key: dump[key] for key in ("n_classes", "original_in_shape")}


def curve_updates(path: str, batch_size: int = BATCH_SIZE, dtype: str = "float32", **settings: Any) -> Job:
    dump = rewrites.cast(load(path), dtype)
    metric, inputs = evalkit.PrecisionRecallCurve(**_head(dump), **settings), curve_batches(dump, batch_size)
    return Job(lambda: scored(metric, inputs), lambda: curve_counts(metric))


def layout_updates(path: str, form: str, dtypes: tuple[str, ...] = ()) -> Job:
    """Score the dump rewritten in one of `rewrites.FORMS`, then cast to each of `dtypes` in turn."""
    dump = load(path)
    rewrite, options = rewrites.FORMS[form]
    inputs = [rewrite(dump, rows, targets) for rows, targets in curve_batches(dump)]
    inputs = [rewrites.cast(batch, *dtypes) for batch in inputs]
    metric = evalkit.PrecisionRecallCurve(**_head(dump), **options)

    def run() -> dict[str, Any]:
        metric.reset()
        for batch in inputs:
            metric.update(**batch)
        return metric.compute()

    return Job(run, lambda: curve_counts(metric) | {"max_f1": float(metric.compute()["max_f1"])})


def oks(path: str, batch_size: int = BATCH_SIZE) -> Job:
    dump = load(path)
    metric = evalkit.ObjectKeypointSimilarity(
        n_keypoints=dump["keypoints"][0].shape[1], original_in_shape=dump["original_in_shape"]
    )
    inputs = pose_batches(dump, batch_size)
    return Job(lambda: scored(metric, inputs), lambda: {"oks": float(metric.compute())})


def _file_counts(path: str | Path) -> dict[str, Any]:
    curve = evalkit.evaluate(path).pr_curve
    return {key: getattr(curve, key) for key in ("true_positives", "false_positives", "target_count")}


def curves_from_file(path: str) -> Job:
    counts: dict[str, Any] = {}
    return Job(lambda: counts.update(_file_counts(path)), lambda: counts)


def dump_writer(path: str, batch_size: int = BATCH_SIZE) -> Job:
    dump, folder = load(path), tempfile.TemporaryDirectory()
    inputs = curve_batches(dump, batch_size)

    def run() -> None:
        with evalkit.DumpWriter(Path(folder.name, "run.parquet"), **_head(dump)) as writer:
            for batch in inputs:
                writer.add(*batch)

    return Job(run, lambda: _file_counts(Path(folder.name, "run.parquet")))


def coco_ap(results: str, targets: str) -> Job:
    dump = evaluation.open_dump([results], Options(targets=targets))
    figures: dict[str, Any] = {}

    def run() -> None:
        figures.update(evaluation.analyse(dump, evaluation.built(dump, {"ap": plan.ap_metric})).summary.ap.bbox)

    return Job(run, lambda: figures)


def binary_curve(path: str, dtype: str, weighted: bool) -> Job:
    examples, folder = dict(np.load(path)), tempfile.TemporaryDirectory()
    scores, weights = examples["scores"].astype(dtype), examples["weights"] if weighted else None
    figures: dict[str, Any] = {}

    def run() -> None:
        log = evalkit.init("benchmarks", root=folder.name)
        curve = log.add_pr_curve("curve", examples["labels"], scores, weights=weights)
        figures.update(tp=curve.tp, fp=curve.fp)

    return Job(run, lambda: figures)


def script(path: str, copies: int, out: Path) -> None:
    dump = load(path)
    values = scored(evalkit.PrecisionRecallCurve(**_head(dump)), curve_batches(dump) * copies)
    (out / "pr_curve.json").write_text(json.dumps({"pr_curve": {"max_f1": float(values["max_f1"])}}))


if __name__ == "__main__":
    script(sys.argv[1], int(sys.argv[2]), Path(sys.argv[3]))
