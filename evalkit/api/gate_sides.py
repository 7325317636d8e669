"""One side of the gate: a summary, checked against the options, or a dump, scored with the baseline's settings."""

import dataclasses
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from msgspec.structs import asdict, replace

from evalkit.errors import ComparisonError
from evalkit.gate.comparability import describe, settings_of
from evalkit.gate.figures import FIGURES, SECTIONS, classes_of, figures_in, is_unnamed
from evalkit.gate.rules import Rule
from evalkit.gate.sides import Side
from evalkit.options import AP, BUILT_GRID, CURVES, NMS, POSES, Options, flag_of, layered, names_in
from evalkit.outputs.summary_json import is_summary, read_summary
from evalkit.results import Summary
from evalkit.settings import confidence_grid, even_grid, with_dump_settings

if TYPE_CHECKING:
    from evalkit.dumps.dump import Dump
    from evalkit.engine import Progress


def open_source(source: Any, options: Options) -> "Summary | Dump":
    items = source if isinstance(source, list | tuple) else [source]
    if len(items) == 1 and (isinstance(items[0], Summary) or is_summary(items[0])):
        summary = items[0] if isinstance(items[0], Summary) else read_summary(items[0])
        if summary.gate is not None and summary.gate.error is not None:
            raise ComparisonError("The summary is the error verdict of a gate, not a result.")
        return summary
    from evalkit.api.evaluation import open_dump  # two summaries need neither Numba nor a reader

    return open_dump(items, options)


def class_names(source: "Summary | Dump") -> dict[int, str]:
    if not isinstance(source, Summary):
        return dict(enumerate(source.header.class_names))
    return {key: name for section in SECTIONS for key, (name, _) in classes_of(source, section).items()}


def side_of(
    source: "Summary | Dump",
    options: Options,
    rules: list[Rule],
    other_names: Mapping[int, str],
    baseline: Summary | None,
    progress: "Progress | None",
) -> Side:
    """Score a dump. If it has no class names, it takes the other side's."""
    if isinstance(source, Summary):
        _check_options_apply(source, options, rules, other_names)
        return Side(source)
    from evalkit.api import evaluation, plan
    from evalkit.api.evidence import RunEvidence

    header = source.header
    if all(is_unnamed(name, key) for key, name in enumerate(header.class_names)):
        names = tuple(other_names.get(key, name) for key, name in enumerate(header.class_names))
        header = dataclasses.replace(header, class_names=names) if len(set(names)) == len(names) else header
    needs_ap = any(figure.section == "ap" and figure.name == rule.name for figure in FIGURES for rule in rules)
    # The baseline's settings give way to those that the dump states itself.
    own = dict.fromkeys(with_dump_settings(Options(), header).given())
    metrics = {
        section: build(layered(options, replace(_settings(baseline, section), **own)), header, source.name, True)
        for section, build in plan.applicable(header, needs_ap and not header.is_classifier).items()
    }
    analysis = evaluation.analyse(source, metrics, progress, keep_records=True)
    return Side(analysis.summary, RunEvidence(analysis))


def _by_option_name(summary: Summary, section: str) -> dict[str, Any]:
    values = settings_of(summary, section)
    if section == "oks" and "nms_conf_threshold" in values:
        values["oks_conf_threshold"] = values.pop("nms_conf_threshold")
    return {name: value for name, value in values.items() if name in names_in(NMS, CURVES, POSES, AP)}


def _settings(summary: Summary | None, section: str) -> Options:
    """Give the options that made a section. An even grid goes by its ends and size, which flags may repeat."""
    if summary is None or getattr(summary, section) is None:
        return Options()
    values = _by_option_name(summary, section)
    grid = values.get("confidence_thresholds")
    if grid and even_grid(grid[0], grid[-1], len(grid)) == grid:
        del values["confidence_thresholds"]
        values |= {"num_thresholds": len(grid), "min_confidence": grid[0], "max_confidence": grid[-1]}
    return Options(**values)


def _check_options_apply(summary: Summary, options: Options, rules: list[Rule], other_names: Mapping[int, str]) -> None:
    """Refuse a setting that differs from the summary's, which cannot be scored again."""
    gated = {rule.name for rule in rules} or {figure.name for figure in FIGURES if figure.is_default}
    for section in dict.fromkeys(figure.section for figure in figures_in(summary) if figure.name in gated):
        stored, asked = _by_option_name(summary, section), asdict(options)
        if "confidence_thresholds" in stored and any(asked[name] is not None for name in BUILT_GRID):
            asked["confidence_thresholds"] = confidence_grid(layered(options, _settings(summary, section)))
        if options.classes is not None:
            known = {name: key for names in (other_names, class_names(summary)) for key, name in names.items()}
            ids = {known.get(str(name), int(name) if str(name).isdecimal() else name) for name in options.classes}
            asked["classes"] = stored.get("classes") if ids == set(stored.get("classes") or ()) else options.classes
        for name, value in stored.items():
            if asked[name] is not None and asked[name] != value:
                raise ComparisonError(
                    f"The summary was made with {name} {describe(value)}, but {describe(asked[name])} is asked for.\n"
                    f"Leave out {flag_of(name)}, or make the summary again with it."
                )
