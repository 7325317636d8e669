"""`gate.png`: both runs' curves, and each change beside its limit."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from evalkit.binary import pooled_curve
from evalkit.outputs.figures.canvas import BLUE, GREEN, GREY, RED, label, name_rows, new_figure, panel
from evalkit.outputs.verdict_text import failures_first, headline
from evalkit.results import Gate, Summary

_MOST_CHECKS = 12


def gate_figure(summary: Summary) -> Figure:
    gate = summary.gate
    assert gate is not None
    figure = new_figure()
    runs = (("baseline", gate.baseline_curve, GREY, "--"), ("candidate", pooled_curve(summary), BLUE, "-"))
    has_curves = any(curve is not None for _, curve, *_ in runs)
    _draw_checks(panel(figure, 0.75 if has_curves else 0.2, 0.985), gate)
    if not has_curves:
        return figure
    left, middle = panel(figure, 0.05, 0.30), panel(figure, 0.36, 0.61)
    for name, curve, colour, style in runs:
        if curve is not None:
            left.plot(np.array(curve.recall, float), curve.precision, style, color=colour, label=name, clip_on=False)
            middle.plot(curve.confidence, np.array(curve.f1, float), style, color=colour, clip_on=False)
    if gate.confidence is not None:
        middle.axvline(gate.confidence, color=GREY, linewidth=1, linestyle=":", label=f"confidence {gate.confidence:g}")
        middle.legend(loc="lower center", fontsize=9)
    label(left, "Precision-Recall", "Recall", "Precision")
    label(middle, "F1-Confidence", "Confidence", "F1")
    left.set(xlim=(0, 1), ylim=(0, 1))
    middle.set(xmargin=0, ylim=(0, 1))
    left.legend(loc="lower left", fontsize=9)
    return figure


def _draw_checks(axes: Axes, gate: Gate) -> None:
    checks = failures_first(gate)[:_MOST_CHECKS]
    are_changes = all(check.baseline is not None for check in checks)
    for row, check in enumerate(checks):
        colour, before = GREEN if check.passed else RED, check.baseline or 0
        origin = before if are_changes else 0
        least = check.limit if check.rule == "min" else before - check.limit
        axes.plot(least - origin, row, "|", color="black", markersize=16, markeredgewidth=1.5)
        if check.candidate is not None:
            axes.plot(check.candidate - origin, row, "o", color=colour)
        else:
            axes.text(0.03, row, "no detection", color=colour, va="center", transform=axes.get_yaxis_transform())
        if check.interval is not None:
            axes.plot(np.add(check.interval, before - origin), (row, row), color=colour, linewidth=2)
    name_rows(axes, [check.metric for check in checks])
    if are_changes:
        axes.axvline(0, color=GREY, linewidth=1)
    interval = ", 95% interval" if gate.resamples else ""
    label(axes, headline(gate), f"{'Change' if are_changes else 'Value'}{interval} and limit (|)", grid="x")
    axes.margins(x=0.1)
    axes.locator_params(axis="x", nbins=4)
