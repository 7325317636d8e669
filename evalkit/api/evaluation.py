"""Running metrics over a dump's files."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from evalkit import diagnose, engine, settings
from evalkit.api import plan
from evalkit.config import options_from
from evalkit.dumps.dump import Dump
from evalkit.dumps.sources import Location
from evalkit.engine import Progress, States
from evalkit.metrics.base import HeadlineMetric, Metric
from evalkit.metrics.box_order import BoxOrder
from evalkit.metrics.census import Census
from evalkit.metrics.inspection import Inspector
from evalkit.options import Options
from evalkit.results import Ap, Summary, new_summary

Dumps = Location | Sequence[Location]


@dataclass(frozen=True)
class Analysis:
    summary: Summary
    metrics: Mapping[str, Any]
    states: States


def evaluate(*dumps: Dumps, config: str | Path | None = None, **options: Any) -> Summary:
    """Compute what `evalkit eval` does: curves and OKS, where they apply, in one pass.

    `dumps` are files or folders, the shards of one run. `options` are the command's flags, as keywords.
    """
    dump = open_dump(dumps, options_from(options, config))
    return analyse(dump, applicable_metrics(dump)).summary


def open_dump(dumps: Sequence[Dumps], options: Options) -> Dump:
    groups = ([item] if isinstance(item, str | os.PathLike) else item for item in dumps)
    return Dump([location for group in groups for location in group], options)


def built(dump: Dump, builders: Mapping[str, plan.Builder]) -> dict[str, Metric]:
    return {section: build(dump.options, dump.header, dump.name, False) for section, build in builders.items()}


def applicable_metrics(dump: Dump) -> dict[str, Metric]:
    return built(dump, plan.applicable(dump.header, bool(dump.options.ap)))


def checks_of(dump: Dump, floor: float | None, keep_records: bool = False) -> dict[str, Metric]:
    files = [Path(source.name).name for source in dump.sources]
    return {"box_order": BoxOrder(floor), "dump": Census(files, dump.header.finished, floor, keep_records)}


def analyse(
    dump: Dump, metrics: Mapping[str, Metric], progress: Progress | None = None, keep_records: bool = False
) -> Analysis:
    """Read the dump once. Each metric fills the section of the summary that has its name."""
    everything = {**checks_of(dump, engine.needs_of_all(metrics).floor, keep_records), **metrics}
    warnings: list[str] = []
    states = engine.run(dump, everything, warnings, progress)
    sections = {name: metric.compute(states[name], warnings) for name, metric in everything.items()}
    for judge in _doubtful(dump, metrics, states, sections.get("ap")):
        chunks = (chunk for piece in dump.pieces(judge.needs) for chunk in piece.read(dump.decoder, judge.needs))
        sample = diagnose.Sample().add(chunks)
        if findings := diagnose.diagnose(sample, dump.header, dump.options, judge, dump.baked_options):
            warnings += findings
            break
    del sections["box_order"]
    return Analysis(new_summary(sections.pop("dump"), warnings, **sections), everything, states)


def _doubtful(dump: Dump, metrics: Mapping[str, Metric], states: States, ap: Ap | None) -> list[HeadlineMetric]:
    """Give the metrics that came out suspiciously low. AP alone is judged through the curves and OKS."""
    judges = {name: metric for name, metric in metrics.items() if isinstance(metric, HeadlineMetric)}
    if not judges and ap is not None and ((ap.bbox or ap.keypoints or {})["AP50"] or 0) < diagnose.SUSPICIOUS:
        return list(_usual_metrics(dump).values())
    return [judge for name, judge in judges.items() if judge.headline(states[name]) < diagnose.SUSPICIOUS]


def _usual_floor(dump: Dump) -> float:
    return max(settings.DEFAULTS.nms_conf_threshold or 0, dump.header.floor)


def _usual_metrics(dump: Dump) -> dict[str, HeadlineMetric]:
    """Build the curves and OKS where the dump has all that they need, whatever metric options were given."""
    header, floor = dump.header, _usual_floor(dump)
    options = Options(
        nms_conf_threshold=floor, oks_conf_threshold=floor if floor > (header.conf_thres or 0.25) else None
    )
    metrics: dict[str, HeadlineMetric] = {}
    if header.has_targets and plan.has_curves(header):
        metrics["pr_curve"] = plan.curve_metric(options, header, dump.name)
    if header.has_targets and plan.has_oks(header) and (header.has_target_keypoints or header.fomo):
        metrics["oks"] = plan.oks_metric(options, header, dump.name)
    return metrics


def inspect(dump: Dump, progress: Progress | None = None) -> Summary:
    """Describe the dump, with the warnings that its metrics would give at the usual settings."""
    file_format = "compact Parquet" if dump.is_compact else dump.sources[0].format
    metrics: dict[str, Metric] = {
        "inspect": Inspector(dump.header, file_format, _usual_floor(dump)),
        **_usual_metrics(dump),
    }
    summary = analyse(dump, metrics, progress).summary
    return new_summary(summary.dump, summary.warnings, inspect=summary.inspect)
