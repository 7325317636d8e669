"""`curves.png` and `f1.png`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from evalkit.outputs.figures.canvas import BLUE, GREY, ORANGE, label, named_bars, new_figure, panel
from evalkit.outputs.ranking import weakest_classes
from evalkit.results import PrCurve

_MOST_BARS = 12
_MOST_LINES = 200


def curve_panels(figure: Figure, confidence: Sequence[float]) -> list[Axes]:
    panels = list(figure.subplots(1, 3, gridspec_kw={"left": 0.05, "right": 0.985, "bottom": 0.125, "top": 0.915}))
    for axes, (y, x) in zip(
        panels, (("Precision", "Recall"), ("Precision", "Confidence"), ("Recall", "Confidence")), strict=True
    ):
        label(axes, f"{y}-{x}", x, y)
        axes.set_xlim((0, 1) if x == "Recall" else (float(confidence[0]), float(confidence[-1])))
        axes.set_ylim(0, 1)
    return panels


def draw_curves(
    panels: list[Axes], confidence: Any, precision: Any, recall: Any, colour: str = BLUE, **style: Any
) -> None:
    for axes, line in zip(panels, ((recall, precision), (confidence, precision), (confidence, recall)), strict=True):
        axes.plot(*line, color=colour, linewidth=2, clip_on=False, zorder=3, **style)


def curves_figure(confidence: Any, precision: Any, recall: Any) -> Figure:
    figure = new_figure()
    draw_curves(curve_panels(figure, confidence), confidence, precision, recall)
    return figure


def f1_figure(curve: PrCurve) -> Figure:
    assert curve.plateau is not None and curve.recommended_confidence is not None and curve.max_f1 is not None
    figure = new_figure()
    weakest = weakest_classes(curve)
    has_classes = len(weakest) > 1
    axes = panel(figure, 0.05, 0.53 if has_classes else 0.985)
    label(axes, "F1-Confidence", "Confidence", "F1")
    if has_classes:
        largest = sorted(weakest, key=lambda item: -item.target_count)[:_MOST_LINES]
        lines = [np.column_stack([curve.confidence, np.array(curve.classes[item.name].f1)]) for item in largest]
        alpha = 0.45 if len(lines) <= 20 else 0.2
        axes.add_collection(LineCollection(lines, colors=GREY, linewidths=0.7, alpha=alpha, label="each class"))
    axes.plot(
        curve.confidence, np.array(curve.f1), color=BLUE, linewidth=2.5, label="all classes", clip_on=False, zorder=3
    )
    axes.axvspan(*curve.plateau, color=ORANGE, alpha=0.15, linewidth=0)
    best = f"max F1 {curve.max_f1:.3f}; ship {curve.recommended_confidence:g}"
    axes.plot(curve.recommended_confidence, curve.max_f1, "o", color=ORANGE, label=best, clip_on=False, zorder=4)
    axes.set(xlim=(curve.confidence[0], curve.confidence[-1]), ylim=(0, 1))
    axes.legend(loc="upper right" if curve.max_f1 < 0.65 else "lower center", fontsize=9)
    if has_classes:
        shown = weakest[:_MOST_BARS]
        bars = panel(figure, 0.67, 0.985)
        title = "Weakest classes" if len(weakest) > len(shown) else "Classes"
        label(bars, title, f"F1 at confidence {curve.recommended_confidence:g} (targets)", grid="x")
        notes = [f"{item.f1:.2f} ({item.target_count:,})" for item in shown]
        named_bars(bars, [item.name for item in shown], [item.f1 for item in shown], notes)
        bars.set(xlim=(0, 1.25), xticks=np.linspace(0, 1, 6))
    return figure
