"""The gate: open both sides, score those that are dumps alike, and judge."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from evalkit.api import gate_sides
from evalkit.config import BASELINE_PREFIX, gate_options_from
from evalkit.errors import EvalkitError, SettingsError
from evalkit.gate.figures import classes_of, named_classes
from evalkit.gate.rules import parse_rules
from evalkit.gate.verdict import judge
from evalkit.options import READING, Options, flag_of, layered, names_in
from evalkit.outputs.thresholds_csv import read_class_thresholds
from evalkit.results import Summary

if TYPE_CHECKING:
    from evalkit.engine import Progress

_READING_FLAG = re.compile(rf"(?<![\w-])(?:{'|'.join(map(flag_of, names_in(READING)))})(?![\w-])")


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
    our_source, theirs = gate_sides.open_source(candidate, options), None
    if baseline is not None:
        their_options = layered(baseline_reading, replace(options, **dict.fromkeys(names_in(READING))))
        with _about_the_baseline():
            their_source = gate_sides.open_source(baseline, their_options)
            names = gate_sides.class_names(our_source)
            theirs = gate_sides.side_of(their_source, their_options, rules, names, None, progress)
    known = theirs.summary if theirs else None
    names = gate_sides.class_names(known) if known else {}
    ours = gate_sides.side_of(our_source, options, rules, names, known, progress)
    verdict = judge(ours, theirs, rules, options, _class_confidences(options, ours.summary, known))
    warnings = list(ours.summary.warnings)
    if known and _places(candidate) == _places(baseline):
        warnings.append("The candidate and the baseline are the same file, so no drop can show.")
    their_warnings = [_of_baseline(text) for text in (known.warnings if known else ()) if text not in warnings]
    return replace(ours.summary, gate=verdict, warnings=[*warnings, *their_warnings])


def _places(source: Any) -> list[object]:
    items = source if isinstance(source, list | tuple) else [source]
    return [id(item) if isinstance(item, Summary) else Path(item).resolve() for item in items]


def _of_baseline(message: str) -> str:
    """Say whom a message is about, and let it name the baseline's own reading flags."""
    return "Baseline: " + _READING_FLAG.sub(lambda flag: flag_of(BASELINE_PREFIX + flag[0][2:]), message)


@contextmanager
def _about_the_baseline() -> Iterator[None]:
    try:
        yield
    except EvalkitError as error:
        raise type(error)(_of_baseline(str(error))) from None


def _class_confidences(options: Options, ours: Summary, theirs: Summary | None) -> dict[int, float] | None:
    if options.class_thresholds is None or ours.pr_curve is None:
        return None
    classes = classes_of(theirs, "pr_curve") | named_classes(ours, theirs, "pr_curve")
    names = tuple(name for name, _ in classes.values())
    found = read_class_thresholds(options.class_thresholds, names, allow_others=bool(ours.pr_curve.settings.classes))
    return dict(zip(classes, found, strict=True))
