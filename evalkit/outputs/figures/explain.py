"""`explain.png` and `confusion.png`."""

from collections import Counter

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from evalkit.outputs.figures.canvas import BLUE, GREEN, GREY, ORANGE, RED, label, named_bars, new_figure, panel
from evalkit.outputs.text import figure_text, shortened
from evalkit.results import Explanation

_MOST_CLASSES = 15


def explain_figure(explain: Explanation) -> Figure:
    figure = new_figure()
    causes = panel(figure, 0.1, 0.42)
    counts = [*explain.missed.values(), *explain.false_positives.values()]
    gains = [*explain.missed_gains.values(), *explain.false_positive_gains.values()]
    notes = [f"{count:,} ({gain:+.3f})" for count, gain in zip(counts, gains, strict=True)]
    colours = [RED] * len(explain.missed) + [ORANGE] * len(explain.false_positives)
    named_bars(causes, [*explain.missed, *explain.false_positives], counts, notes, colours)
    causes.axhline(len(explain.missed) - 0.5, color=GREY, linewidth=0.8)
    for text, row, colour in (("missed", len(explain.missed) - 1, RED), ("false", len(counts) - 1, ORANGE)):
        causes.text(0.99, row, text, color=colour, ha="right", va="center", transform=causes.get_yaxis_transform())
    label(causes, "Causes", "Errors (F1 gained if mended)", grid="x")
    causes.set_xlim(0, max(*counts, 1) * 1.6)
    causes.xaxis.set_major_locator(MaxNLocator(5, integer=True))

    sizes = panel(figure, 0.47, 0.70)
    places = np.arange(len(explain.sizes))
    for name, shift, colour in (("precision", -0.2, BLUE), ("recall", 0.2, GREEN)):
        values = [getattr(part, name) for part in explain.sizes.values()]
        bars = sizes.bar(places + shift, [value or 0 for value in values], 0.38, color=colour, label=name)
        sizes.bar_label(bars, [figure_text(value, 2) for value in values], fontsize=8, color=GREY)
    sizes.set_xticks(
        places, [f"{size}\n{part.target_count:,} targets" for size, part in explain.sizes.items()], fontsize=9
    )
    label(sizes, "By object size", grid="y")
    sizes.set(ylim=(0, 1.19), yticks=np.linspace(0, 1, 6))
    sizes.legend(loc="upper center", ncols=2, fontsize=8)

    calibration = panel(figure, 0.765, 0.985)
    filled = np.array([(part.confidence, part.precision) for part in explain.calibration if part.count]).reshape(-1, 2)
    calibration.plot((0, 1), (0, 1), "--", color=GREY, linewidth=1)
    calibration.plot(*filled.T, "o-", color=BLUE, clip_on=False)
    label(
        calibration, f"Calibration, error {figure_text(explain.expected_calibration_error)}", "Mean score", "Precision"
    )
    calibration.set(xlim=(0, 1), ylim=(0, 1))
    return figure


def confusion_figure(explain: Explanation) -> Figure:
    """Draw the classes that are confused most, then those with most targets, and gather the rest."""
    confused: Counter[str] = Counter()
    seen: Counter[str] = Counter()
    for cell in explain.confusion:
        for name in (name for name in (cell.target, cell.detected) if name is not None):
            seen[name] += cell.count
            confused[name] += cell.count * (None not in (cell.target, cell.detected) and cell.target != cell.detected)
    shown = sorted(seen, key=lambda name: (-confused[name], -seen[name]))[:_MOST_CLASSES]
    names = [shortened(name, 18) for name in shown] + ["(other classes)"] * (len(seen) > len(shown))
    index: dict[str | None, int] = {name: place for place, name in enumerate(shown)} | {None: len(names)}
    matrix = np.zeros((len(names) + 1,) * 2, np.int64)
    for cell in explain.confusion:
        matrix[index.get(cell.target, len(shown)), index.get(cell.detected, len(shown))] += cell.count

    figure = new_figure(7)
    axes = panel(figure, 0.13, 0.985, 0.19, 0.95)
    shares = matrix / np.maximum(matrix.sum(axis=1, keepdims=True), 1)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto", interpolation="nearest")
    for row, column in zip(*np.nonzero(matrix), strict=True):
        colour = "white" if shares[row, column] > 0.55 else "black"
        axes.text(column, row, f"{matrix[row, column]:,}", ha="center", va="center", fontsize=8, color=colour)
    axes.set_xticks(range(len(matrix)), [*names, "(missed)"], rotation=40, ha="right", parse_math=False, fontsize=9)
    axes.set_yticks(range(len(matrix)), [*names, "(background)"], parse_math=False, fontsize=9)
    label(axes, "Confusion; colour is the share of the row", "Detected as", "Target", grid=None)
    return figure
