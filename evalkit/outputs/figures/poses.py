"""`oks.png`."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from evalkit.outputs.figures.canvas import BLUE, GREEN, GREY, ORANGE, RED, label, named_bars, new_figure, panel
from evalkit.outputs.text import figure_text
from evalkit.results import Oks

_MOST_KEYPOINTS = 26


def oks_figure(oks: Oks) -> Figure:
    figure = new_figure(6)
    spread = panel(figure, 0.06, 0.40, 0.46, 0.94)
    edges = np.linspace(0, 1, len(oks.histogram) + 1)
    spread.bar(edges[:-1], oks.histogram, edges[1], align="edge", color=BLUE, edgecolor="white")
    label(spread, f"OKS {oks.oks:.3f}, per target {figure_text(oks.oks_per_target)}", "OKS of a pair", "Pairs", "y")
    spread.set_xlim(0, 1)
    spread.yaxis.set_major_locator(MaxNLocator(integer=True))

    counts = panel(figure, 0.08, 0.40, 0.07, 0.30)
    values = [oks.n_paired, oks.n_missed, oks.n_extra, oks.n_unlabelled]
    notes = [f"{value:,}" for value in values]
    named_bars(counts, ["paired", "missed", "extra", "unlabelled"], values, notes, [GREEN, RED, ORANGE, GREY])
    label(counts, "Poses and targets", grid="x")
    counts.set_xlim(0, max(*values, 1) * 1.2)
    counts.xaxis.set_major_locator(MaxNLocator(5, integer=True))

    shown = [keypoint for keypoint in oks.keypoints if keypoint.count]
    is_cut = len(shown) > _MOST_KEYPOINTS
    if is_cut:
        shown = sorted(shown, key=lambda keypoint: keypoint.similarity or 0)[:_MOST_KEYPOINTS]
    names = [keypoint.name for keypoint in shown]
    similarities = [keypoint.similarity or 0 for keypoint in shown]
    errors = [keypoint.pixel_error or 0 for keypoint in shown]

    similarity = panel(figure, 0.51, 0.74, 0.09, 0.94)
    named_bars(similarity, names, similarities, [f"{value:.2f}" for value in similarities])
    label(similarity, "Weakest keypoints" if is_cut else "Keypoints of paired poses", "Mean similarity", grid="x")
    similarity.set(xlim=(0, 1.15), xticks=np.linspace(0, 1, 6))
    error = panel(figure, 0.765, 0.985, 0.09, 0.94)
    named_bars(error, [""] * len(names), errors, [f"{value:.1f}" for value in errors], ORANGE)
    label(error, "Their distance from the label", "Mean error in pixels", grid="x")
    error.set_xlim(0, max([*errors, 1]) * 1.2)
    return figure
