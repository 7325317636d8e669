"""A whole summary, section by section."""

from collections.abc import Iterator

from rich.console import Group, RenderableType

from evalkit.outputs.terminal.binary import binary_view
from evalkit.outputs.terminal.curves import curve_view
from evalkit.outputs.terminal.inspection import inspection_view
from evalkit.outputs.terminal.parts import dump_line
from evalkit.outputs.terminal.poses import oks_view
from evalkit.outputs.terminal.studies import ap_view, explain_view, sweep_view
from evalkit.outputs.terminal.verdict import verdict_view
from evalkit.results import Summary


def summary_view(summary: Summary) -> Group:
    parts: list[RenderableType] = [dump_line(summary.dump, is_classifier=bool(summary.binary_curves))]
    if summary.gate:
        return Group(*parts, *verdict_view(summary.gate))
    for section in _sections(summary):
        parts += ["", *section]
    return Group(*parts)


def _sections(summary: Summary) -> Iterator[Iterator[RenderableType]]:
    finished = summary.dump.finished
    if summary.inspect:
        yield inspection_view(summary.inspect)
    if summary.pr_curve:
        yield curve_view(summary.pr_curve, finished)
    if summary.oks:
        yield oks_view(summary.oks, finished)
    if summary.binary_curves:
        yield binary_view(summary.binary_curves)
    if summary.ap:
        yield ap_view(summary.ap, finished)
    if summary.sweep:
        yield sweep_view(summary.sweep)
    if summary.explain:
        yield explain_view(summary.explain, finished)
