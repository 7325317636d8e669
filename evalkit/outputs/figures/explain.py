"""`explain.png` and `confusion.png`."""

from collections import Counter

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from evalkit.outputs.figures.canvas import BLUE, GREEN, GREY, ORANGE, RED, label, named_bars, new_figure, panel
from evalkit.outputs.text import figure_text, shortened
from evalkit.results import Confusion, Explanation

_MOST_CLASSES = 15


def explain_figure(explain: Explanation) -> Figure:
    figure = new_figure()
    _draw_causes(panel(figure, 0.1, 0.42), explain)
    _draw_sizes(panel(figure, 0.47, 0.70), explain)
    _draw_calibration(panel(figure, 0.765, 0.985), explain)
    return figure


def _draw_causes(axes: Axes, explain: Explanation) -> None:
    counts = [*explain.missed.values(), *explain.false_positives.values()]
    gains = [*explain.missed_gains.values(), *explain.false_positive_gains.values()]
    notes = [f"{count:,} ({gain:+.3f})" if count else "0" for count, gain in zip(counts, gains, strict=True)]
    colours = [RED] * len(explain.missed) + [BLUE] * len(explain.false_positives)
    named_bars(axes, [*explain.missed, *explain.false_positives], counts, notes, colours)
    axes.axhline(len(explain.missed) - 0.5, color=GREY, linewidth=0.8)
    for text, row, colour in (("missed", len(explain.missed) - 1, RED), ("false", len(counts) - 1, BLUE)):
        axes.text(0.99, row, text, color=colour, ha="right", va="center", transform=axes.get_yaxis_transform())
    where = "each class's confidence" if explain.confidence is None else f"confidence {explain.confidence:g}"
    label(axes, f"Causes at {where}", "Errors (F1 gained if mended)", grid="x")
    axes.set_xlim(0, max(*counts, 1) * 1.75)
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))


def _draw_sizes(axes: Axes, explain: Explanation) -> None:
    places = np.arange(len(explain.sizes))
    for name, shift, colour in (("precision", -0.2, ORANGE), ("recall", 0.2, GREEN)):
        values = [getattr(part, name) for part in explain.sizes.values()]
        bars = axes.bar(places + shift, [value or 0 for value in values], 0.38, color=colour, label=name)
        axes.bar_label(bars, [figure_text(value, 2) for value in values], fontsize=8, color=GREY)
    axes.set_xticks(places, [f"{size}\n{part.target_count:,}" for size, part in explain.sizes.items()], fontsize=9)
    label(axes, "By size, with target counts", grid="y")
    axes.set(ylim=(0, 1.19), yticks=np.linspace(0, 1, 6))
    axes.legend(loc="upper center", ncols=2, fontsize=8)


def _draw_calibration(axes: Axes, explain: Explanation) -> None:
    filled = np.array([(part.confidence, part.precision) for part in explain.calibration if part.count]).reshape(-1, 2)
    axes.plot((0, 1), (0, 1), "--", color=GREY, linewidth=1)
    axes.plot(*filled.T, "o-", color=ORANGE, markersize=5, clip_on=False)
    error = explain.expected_calibration_error
    label(axes, "Calibration" if error is None else f"Calibration, error {error:.3f}", "Mean score", "Precision")
    axes.set(xlim=(0, 1), ylim=(0, 1))


def _most_confused(cells: list[Confusion]) -> list[str]:
    """Order the classes by how often they are confused with another, and then by how often they occur."""
    confused: Counter[str] = Counter()
    seen: Counter[str] = Counter()
    for cell in cells:
        names = {name for name in (cell.target, cell.detected) if name is not None}
        seen.update(dict.fromkeys(names, cell.count))
        confused.update(dict.fromkeys(names, cell.count if len(names) == 2 else 0))
    return sorted(seen, key=lambda name: (-confused[name], -seen[name], name))


def confusion_figure(explain: Explanation) -> Figure:
    seen = _most_confused(explain.confusion)
    shown = seen[:_MOST_CLASSES]
    names = [shortened(name, 18) for name in shown] + ["(other classes)"] * (len(seen) > len(shown))
    index: dict[str | None, int] = {name: place for place, name in enumerate(shown)} | {None: len(names)}
    matrix = np.zeros((len(names) + 1,) * 2, np.int64)
    for cell in explain.confusion:
        matrix[index.get(cell.target, len(shown)), index.get(cell.detected, len(shown))] += cell.count

    height = min(3 + 0.3 * len(matrix), 7.5)
    figure = new_figure(height)
    axes = panel(figure, 0.17, 0.985, 1.5 / height, 1 - 0.35 / height)
    shares = matrix / np.maximum(matrix.sum(axis=1, keepdims=True), 1)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto", interpolation="nearest")
    for row, column in zip(*np.nonzero(matrix), strict=True):
        colour = "white" if shares[row, column] > 0.55 else "black"
        axes.text(column, row, f"{matrix[row, column]:,}", ha="center", va="center", fontsize=8, color=colour)
    axes.set_xticks(range(len(matrix)), [*names, "(missed)"], rotation=40, ha="right", parse_math=False, fontsize=9)
    axes.set_yticks(range(len(matrix)), [*names, "(background)"], parse_math=False, fontsize=9)
    label(axes, "Confusion; colour is the share of the row", "Detected as", "Target", grid=None)
    return figure
