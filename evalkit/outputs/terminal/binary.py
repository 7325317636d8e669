"""A classifier's mean AP and its weakest classes."""

from collections.abc import Iterator, Mapping
from statistics import fmean

from rich.console import RenderableType

from evalkit.outputs.ranking import weakest_binary_curves
from evalkit.outputs.terminal.parts import line, table
from evalkit.outputs.text import figure_text, shortened
from evalkit.results import BinaryCurve

_MOST_CLASSES = 10


def binary_view(curves: Mapping[str, BinaryCurve]) -> Iterator[RenderableType]:
    judged = weakest_binary_curves(curves)
    if not judged:
        return
    ap, max_f1 = (fmean(getattr(curve, name) for _, curve in judged) for name in ("ap", "max_f1"))
    mean = f" (means over {len(judged):,} classes)" if len(judged) > 1 else ""
    yield line((f"AP {ap:.4f}", "bold green"), ", max F1 ", (f"{max_f1:.4f}", "bold"), mean)
    yield ""
    yield table(
        ["Weakest classes" if len(judged) > _MOST_CLASSES else "Class", "positives", "AP", "step-wise", "max F1", "at"],
        [
            [
                shortened(name),
                f"{round(curve.tp[0] + curve.fn[0], 2):,}",
                *map(figure_text, (curve.ap, curve.ap_stepwise, curve.max_f1)),
                f"{curve.threshold_at_max_f1:g}",
            ]
            for name, curve in judged[:_MOST_CLASSES]
        ],
    )
