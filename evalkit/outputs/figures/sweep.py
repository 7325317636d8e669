"""`sweep.png`."""

import numpy as np
from matplotlib.figure import Figure

from evalkit.outputs.figures.canvas import BLUE, GREY, ORANGE, label, new_figure, panel
from evalkit.results import Sweep, SweepPoint

_COLOUR_RANGE = 0.1  # of F1 below the best: further down, differences do not matter
_MOST_TICKS = 15


def sweep_figure(sweep: Sweep) -> Figure:
    figure, best, current = new_figure(), sweep.best, sweep.current
    families: dict[tuple[bool, int], list[SweepPoint]] = {}
    for point in sweep.points:
        families.setdefault((point.agnostic_nms, point.max_detections), []).append(point)

    points = families[best.agnostic_nms, best.max_detections]
    ious = [point.nms_iou_threshold for point in points]
    heat = panel(figure, 0.06, 0.54)
    values = np.array([point.f1 for point in points])
    mesh = heat.pcolormesh(
        _edges(sweep.confidence),
        np.arange(len(ious) + 1) - 0.5,
        values,
        vmin=max(best.f1 - _COLOUR_RANGE, 0),
        vmax=max(best.f1, 1e-3),
    )
    heat.plot(
        best.confidence,
        ious.index(best.nms_iou_threshold),
        "*",
        color=ORANGE,
        markersize=15,
        markeredgecolor="white",
        label="best",
    )
    if current.nms_iou_threshold in ious:
        heat.plot(
            current.confidence,
            ious.index(current.nms_iou_threshold),
            "o",
            color="white",
            markeredgecolor="black",
            label="current",
        )
    ticks = range(0, len(ious), len(ious) // _MOST_TICKS + 1)
    heat.set_yticks(ticks, [f"{ious[tick]:g}" for tick in ticks])
    label(heat, "F1 by NMS IoU and confidence", "Confidence", "NMS IoU", grid=None)
    heat.legend(loc="upper right", fontsize=9)
    figure.colorbar(mesh, panel(figure, 0.55, 0.565), extend="min")

    lines = panel(figure, 0.69, 0.985)
    for index, ((is_agnostic, cap), family) in enumerate(families.items()):
        name = f"{'agnostic' if is_agnostic else 'by class'}, cap {cap}"
        colour = BLUE if len(families) == 1 else f"C{index}"
        lines.plot(
            [point.nms_iou_threshold for point in family],
            [point.max_f1 for point in family],
            ".-",
            color=colour,
            label=name,
        )
    lines.axhline(current.f1, color=GREY, linestyle="--", linewidth=1, label="current")
    label(lines, "Max F1", "NMS IoU")
    if len(families) <= 10:
        lines.legend(loc="lower left", fontsize=8)
    return figure


def _edges(centres: list[float]) -> list[float]:
    return [centres[0], *((np.array(centres[1:]) + centres[:-1]) / 2), centres[-1]]
