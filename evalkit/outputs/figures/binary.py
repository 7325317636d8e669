"""`curves.png` and `f1.png` of a classifier."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from evalkit import rates
from evalkit.outputs.figures.canvas import BLUE, label, named_bars, new_figure, panel
from evalkit.outputs.figures.curves import curve_panels, draw_curves
from evalkit.outputs.ranking import weakest_binary_curves
from evalkit.outputs.text import shortened
from evalkit.results import BinaryCurve

_MOST_CURVES = 10


def _shown(curves: Mapping[str, BinaryCurve]) -> Iterator[tuple[str, BinaryCurve, Any]]:
    for index, (name, curve) in enumerate(weakest_binary_curves(curves)[:_MOST_CURVES]):
        yield name, curve, f"C{index}" if len(curves) > 1 else BLUE


def _outline(curve: BinaryCurve) -> tuple[list[Any], list[float]]:
    """Give the recall and precision of the line whose area is the AP: it ends level, without the empty points."""
    count = int(np.count_nonzero(np.add(curve.tp, curve.fp)))
    precision = curve.precision[:count]
    return ([*curve.recall[:count], 0], [*precision, precision[-1]]) if count else ([], [])


def binary_curves_figure(curves: Mapping[str, BinaryCurve]) -> Figure:
    figure = new_figure()
    panels = curve_panels(figure, next(iter(curves.values())).thresholds)
    names = []
    for name, curve, colour in _shown(curves):
        draw_curves(panels, curve.thresholds, curve.precision, curve.recall, colour)
        panels[0].lines[-1].set_data(*_outline(curve))
        names.append(f" {shortened(name, 18)}, AP {curve.ap:.3f}")  # the space keeps a leading _ from hiding it
    if names:
        title = "Weakest classes" if len(curves) > _MOST_CURVES else None
        for text in panels[0].legend(panels[0].lines, names, loc="best", fontsize=8, title=title).texts:
            text.set_parse_math(False)
    return figure


def binary_f1_figure(curves: Mapping[str, BinaryCurve]) -> Figure:
    figure = new_figure()
    lines, bars = panel(figure, 0.05, 0.53), panel(figure, 0.67, 0.985)
    shown = list(_shown(curves))
    for _, curve, colour in shown:
        f1 = rates.f1(np.array(curve.tp), np.array(curve.fp), curve.tp[0] + curve.fn[0])
        lines.plot(curve.thresholds, f1, color=colour, linewidth=2, clip_on=False, zorder=3)
    label(lines, "F1-Confidence", "Confidence", "F1")
    thresholds = next(iter(curves.values())).thresholds
    lines.set(xlim=(thresholds[0], thresholds[-1]), ylim=(0, 1))
    notes = [f"{curve.max_f1:.2f} at {curve.threshold_at_max_f1:g}" for _, curve, _ in shown]
    values = [curve.max_f1 or 0 for _, curve, _ in shown]
    named_bars(bars, [name for name, _, _ in shown], values, notes, [colour for _, _, colour in shown] or BLUE)
    label(bars, "Weakest classes" if len(curves) > _MOST_CURVES else "Classes", "Max F1", grid="x")
    bars.set(xlim=(0, 1.3), xticks=np.linspace(0, 1, 6))
    return figure
