"""The gate: open both sides, score those that are dumps alike, and judge."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec.structs import asdict, replace

from evalkit.config import gate_options_from
from evalkit.errors import ComparisonError, SettingsError
from evalkit.gate.comparability import describe, settings_of
from evalkit.gate.figures import FIGURES, classes_of, figures_in
from evalkit.gate.rules import Rule, named_classes, parse_rules
from evalkit.gate.verdict import Side, judge
from evalkit.options import (
    AP,
    BUILT_GRID,
    CURVES,
    NMS,
    POSES,
    READING,
    Options,
    flag_of,
    layered,
    names_in,
    worker_count,
)
from evalkit.outputs.summary_json import is_summary, read_summary
from evalkit.outputs.thresholds_csv import read_class_thresholds
from evalkit.results import Summary
from evalkit.settings import confidence_grid, with_dump_settings, with_protocol

if TYPE_CHECKING:
    from evalkit.engine import Progress

_SECTIONS = tuple(dict.fromkeys(figure.section for figure in FIGURES))


def compare(candidate: Any, baseline: Any = None, *, config: str | Path | None = None, **options: Any) -> Summary:
    """Judge a candidate as `evalkit gate` does. The verdict is `.gate.passed`; a failed gate raises nothing.

    Each side is a dump, a list of shards, a summary file or a `Summary`. `min` and `max_drop` map metrics to limits.
    """
    chosen, baseline_reading = gate_options_from(options, config)
    return run_gate(candidate, chosen.baseline if baseline is None else baseline, chosen, baseline_reading)


def run_gate(
    candidate: Any, baseline: Any, options: Options, baseline_reading: Options, progress: "Progress | None" = None
) -> Summary:
    rules = parse_rules(options)
    if baseline is None and not rules:
        raise SettingsError("There is nothing to check. Give a --baseline, or a rule such as --min max_f1=0.5.")
    if baseline is None and options.max_drop:
        raise SettingsError("--max-drop compares with a baseline. Give one with --baseline, or use --min.")
    theirs = None
    if baseline is not None:
        baseline_options = layered(baseline_reading, replace(options, **dict.fromkeys(names_in(READING))))
        theirs = _side(baseline, "baseline", baseline_options, rules, None, progress)
    ours = _side(candidate, "candidate", options, rules, None if theirs is None else theirs.summary, progress)
    class_confidences = None
    if options.class_thresholds is not None and ours.summary.pr_curve is not None:
        classes = named_classes(
            ours.summary, theirs.summary if theirs and theirs.summary.pr_curve else None, "pr_curve"
        )
        names = tuple(name for name, _ in classes.values())
        found = read_class_thresholds(
            options.class_thresholds, names, allow_others=bool(ours.summary.pr_curve.settings.classes)
        )
        class_confidences = dict(zip(classes, found, strict=True))
    verdict = judge(ours, theirs, rules, options, class_confidences, worker_count(options))
    their_warnings = (
        [f"Baseline: {text}" for text in theirs.summary.warnings if text not in ours.summary.warnings] if theirs else []
    )
    return replace(ours.summary, gate=verdict, warnings=[*ours.summary.warnings, *their_warnings])


def _side(
    source: Any, role: str, options: Options, rules: list[Rule], baseline: Summary | None, progress: "Progress | None"
) -> Side:
    items = source if isinstance(source, list | tuple) else [source]
    if len(items) == 1 and (isinstance(items[0], Summary) or is_summary(items[0])):
        summary = items[0] if isinstance(items[0], Summary) else read_summary(items[0])
        if summary.gate is not None and summary.gate.error is not None:
            raise ComparisonError(f"The {role} is the error verdict of a gate, not a result.")
        _check_options_apply(summary, role, options, rules)
        return Side(summary)
    from evalkit.api import evaluation, plan
    from evalkit.api.evidence import RunEvidence

    dump = evaluation.open_dump(items, options)
    header = dump.header
    if baseline is not None and header.class_names == tuple(map(str, range(header.n_classes))):
        known = {
            key: name
            for section in _SECTIONS
            if getattr(baseline, section)
            for key, (name, _) in classes_of(baseline, section).items()
        }
        header = dataclasses.replace(
            header, class_names=tuple(known.get(key, str(key)) for key in range(header.n_classes))
        )
    needs_ap = any(figure.section == "ap" and figure.name == rule.name for figure in FIGURES for rule in rules)
    metrics = {}
    for section, build in plan.applicable(header, needs_ap and not header.is_classifier).items():
        inherited, asked = _inherited(baseline, section), options
        if section == "ap":
            asked = with_protocol(layered(options, Options(protocol=inherited.protocol)), header)
        metrics[section] = build(layered(with_dump_settings(asked, header), inherited), header, dump.name, True)
    analysis = evaluation.analyse(dump, metrics, progress, keep_records=True)
    return Side(analysis.summary, RunEvidence(analysis))


def _as_options(summary: Summary, section: str) -> dict[str, Any]:
    values = settings_of(summary, section)
    if section == "oks" and "nms_conf_threshold" in values:
        values["oks_conf_threshold"] = values.pop("nms_conf_threshold")
    return {name: value for name, value in values.items() if name in names_in(NMS, CURVES, POSES, AP)}


def _inherited(baseline: Summary | None, section: str) -> Options:
    """Give the baseline's settings, which hold for the candidate wherever nothing else is said."""
    if baseline is None or getattr(baseline, section) is None:
        return Options()
    values = _as_options(baseline, section)
    grid = values.get("confidence_thresholds", ())
    if (
        grid
        and confidence_grid(built := Options(**dict(zip(BUILT_GRID, (len(grid), grid[0], grid[-1]), strict=True))))
        == grid
    ):
        values = values | built.given() | {"confidence_thresholds": None}
    return Options(**values)


def _check_options_apply(summary: Summary, role: str, options: Options, rules: list[Rule]) -> None:
    """Refuse a setting that differs from the summary's: it cannot be scored again."""
    names = {rule.name for rule in rules}
    for section in {
        figure.section for figure in figures_in(summary) if figure.name in names or (not rules and figure.is_default)
    }:
        stored: Mapping[str, Any] = _as_options(summary, section)
        asked = asdict(options)
        if "confidence_thresholds" in stored and any(asked[name] is not None for name in BUILT_GRID):
            asked["confidence_thresholds"] = confidence_grid(layered(options, _inherited(summary, section)))
        if options.classes is not None and (classes := classes_of(summary, section)):
            ids = {str(key): key for key in classes} | {name: key for key, (name, _) in classes.items()}
            asked["classes"] = tuple(sorted({ids.get(str(name), -1) for name in options.classes}))
        elif options.classes is not None and stored.get("classes"):
            asked["classes"] = None  # a section without classes cannot tell their names
        for name, value in stored.items():
            if asked[name] is not None and asked[name] != value:
                raise ComparisonError(
                    f"The {role} is a summary made with {name} {describe(value)}, but {describe(asked[name])} is asked "
                    f"for.\nLeave out {flag_of(name)}, or make the summary again with it."
                )
