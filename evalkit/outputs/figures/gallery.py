"""Which figures a summary has, by file name."""

from collections.abc import Callable
from functools import partial

from matplotlib.figure import Figure

from evalkit.outputs.figures.binary import binary_curves_figure, binary_f1_figure
from evalkit.outputs.figures.canvas import png_bytes
from evalkit.outputs.figures.curves import curves_figure, f1_figure
from evalkit.outputs.figures.explain import confusion_figure, explain_figure
from evalkit.outputs.figures.poses import oks_figure
from evalkit.outputs.figures.sweep import sweep_figure
from evalkit.outputs.figures.verdict import gate_figure
from evalkit.results import Summary


def figures_of(summary: Summary) -> dict[str, Callable[[], Figure]]:
    figures: dict[str, Callable[[], Figure]] = {}
    if summary.gate:
        return {"gate.png": partial(gate_figure, summary)}
    if summary.sweep:
        figures["sweep.png"] = partial(sweep_figure, summary.sweep)
    if summary.explain:
        figures["explain.png"] = partial(explain_figure, summary.explain)
        figures["confusion.png"] = partial(confusion_figure, summary.explain)
    if curve := summary.pr_curve:
        figures["curves.png"] = partial(curves_figure, curve.confidence, curve.precision, curve.recall)
        figures["f1.png"] = partial(f1_figure, curve)
    if summary.oks:
        figures["oks.png"] = partial(oks_figure, summary.oks)
    if summary.binary_curves:
        figures["curves.png"] = partial(binary_curves_figure, summary.binary_curves)
        figures["f1.png"] = partial(binary_f1_figure, summary.binary_curves)
    return figures


def draw_all(summary: Summary) -> dict[str, bytes]:
    return {name: png_bytes(build()) for name, build in figures_of(summary).items()}


def warm_up() -> None:
    """Load the fonts and whatever else a first figure would."""
    png_bytes(curves_figure([0, 1], [0, 1], [1, 0]))
