"""`sweep.png`."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from evalkit.outputs.figures.canvas import BLUE, GREY, ORANGE, label, new_figure, panel
from evalkit.results import ShipSettings, Sweep, SweepPoint

_COLOUR_RANGE = 0.1  # of F1 below the best: further down, differences do not matter
_MOST_TICKS = 15
_MOST_NAMES = 10


def sweep_figure(sweep: Sweep) -> Figure:
    figure = new_figure()
    families: dict[str, list[SweepPoint]] = {}
    for point in sweep.points:
        families.setdefault(_family(point), []).append(point)
    _draw_heat_map(figure, sweep, families[_family(sweep.best)])
    _draw_maxima(panel(figure, 0.69, 0.985), sweep, families)
    return figure


def _family(settings: SweepPoint | ShipSettings) -> str:
    return f"{'agnostic' if settings.agnostic_nms else 'by class'}, cap {settings.max_detections:,}"


def _draw_heat_map(figure: Figure, sweep: Sweep, points: list[SweepPoint]) -> None:
    axes, best, grid = panel(figure, 0.06, 0.54), sweep.best, np.array(sweep.confidence)
    ious = [point.nms_iou_threshold for point in points]
    edges = np.concatenate([grid[:1], (grid[1:] + grid[:-1]) / 2, grid[-1:]]), np.arange(len(ious) + 1) - 0.5
    lowest = max(best.f1 - _COLOUR_RANGE, 0)
    mesh = axes.pcolormesh(*edges, [point.f1 for point in points], vmin=lowest, vmax=best.f1 or 1)
    figure.colorbar(mesh, panel(figure, 0.55, 0.565), extend="min" if lowest else "neither")
    for name, ship, marker, size, colour, edge in (
        ("best", best, "*", 19, ORANGE, "white"),
        ("current", sweep.current, "o", 5, "white", "black"),
    ):
        if _family(ship) == _family(best) and ship.nms_iou_threshold in ious:
            row = ious.index(ship.nms_iou_threshold)
            axes.plot(ship.confidence, row, marker, ms=size, color=colour, mec=edge, label=name, clip_on=False)
    ticks = range(0, len(ious), len(ious) // _MOST_TICKS + 1)
    axes.set_yticks(ticks, [f"{ious[tick]:g}" for tick in ticks])
    label(axes, f"F1 ({_family(best)})", "Confidence", "NMS IoU", grid=None)
    axes.legend(loc="upper right" if best.confidence < grid.mean() else "upper left", fontsize=9, labelspacing=0.9)


def _draw_maxima(axes: Axes, sweep: Sweep, families: dict[str, list[SweepPoint]]) -> None:
    """Tell caps apart by colour and the kinds of NMS by marker, so that equal lines do not hide each other."""
    caps = sorted({point.max_detections for point in sweep.points})
    for name, points in families.items():
        colour = BLUE if len(caps) == 1 else f"C{caps.index(points[0].max_detections)}"
        line = zip(*((point.nms_iou_threshold, point.max_f1) for point in points), strict=True)
        axes.plot(*line, "x:" if points[0].agnostic_nms else ".-", color=colour, label=name)
    axes.axhline(sweep.current.f1, color=GREY, linestyle="--", linewidth=1, label="current")
    label(axes, "Max F1", "NMS IoU")
    axes.ticklabel_format(useOffset=False)
    axes.set_ylim(*np.clip(axes.get_ylim(), -0.005, 1.005))
    if len(families) <= _MOST_NAMES:
        axes.legend(loc="best", fontsize=8)
