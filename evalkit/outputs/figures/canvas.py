"""What all figures share: colours, panels and rendering."""

import io
import warnings
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from numpy.typing import NDArray
from PIL import Image

from evalkit.outputs.text import shortened

BLUE, ORANGE, GREEN, RED, GREY, FAINT = "#2563eb", "#ea580c", "#15803d", "#dc2626", "#6b7280", "#e5e7eb"
DPI = 100
_WIDE_FONTS = ("Noto Sans CJK JP", "Noto Sans CJK SC", "Microsoft YaHei", "Malgun Gothic", "Arial Unicode MS")


@cache
def name_fonts() -> list[str]:
    """List the fonts for users' text: Matplotlib's own has no Chinese, Japanese or Korean."""
    installed = set(fontManager.get_font_names())
    return ["DejaVu Sans", *(name for name in _WIDE_FONTS if name in installed)]


def new_figure(height: float = 4) -> Figure:
    return Figure(figsize=(12, height), dpi=DPI)


def panel(figure: Figure, left: float, right: float, bottom: float = 0.125, top: float = 0.915) -> Axes:
    """Place a panel by hand: a layout engine would draw the whole figure twice."""
    return figure.add_axes((left, bottom, right - left, top - bottom))


def label(axes: Axes, title: str, x: str = "", y: str = "", grid: Any = "both") -> None:
    axes.set_title(title, y=1, parse_math=False)  # a fixed y spares measuring the ticks
    axes.set_xlabel(x)
    axes.set_ylabel(y)
    if grid:
        axes.grid(axis=grid, color=FAINT)
    axes.set_axisbelow(True)


def name_rows(axes: Axes, names: Sequence[str]) -> int:
    """Label the rows from the top down, and give the font size that fits."""
    size = 9 if len(names) <= 20 else 7
    axes.set_yticks(
        range(len(names)), [shortened(name, 20) for name in names], parse_math=False, fontsize=size, family=name_fonts()
    )
    axes.tick_params(axis="y", length=0)
    axes.set_ylim(max(len(names), 4) - 0.5, -0.5)
    return size


def named_bars(
    axes: Axes, names: Sequence[str], values: Sequence[float], notes: Sequence[str], colour: Any = BLUE
) -> None:
    """Draw one bar a name, from the top down, with a note at its end."""
    places = range(len(names))
    axes.barh(places, values, color=colour, height=0.7)
    size = name_rows(axes, names)
    for place, value, note in zip(places, values, notes, strict=True):
        axes.text(value, place, f" {note}", va="center", fontsize=size - 1, color=GREY)


def rgb_pixels(figure: Figure) -> NDArray[np.uint8]:
    canvas = FigureCanvasAgg(figure)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        canvas.draw()
    return np.asarray(canvas.buffer_rgba())[..., :3]


def png_bytes(figure: Figure) -> bytes:
    file = io.BytesIO()
    Image.fromarray(rgb_pixels(figure)).save(file, "png", compress_level=1)
    return file.getvalue()
