"""The worst images, drawn with their boxes and causes."""

from collections import defaultdict
from pathlib import Path, PureWindowsPath

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from PIL import Image, ImageOps

from evalkit.data import Float64Array, Scene
from evalkit.errors import first_line
from evalkit.outputs.figures.canvas import BLUE, DPI, GREEN, RED, png_bytes
from evalkit.outputs.text import shortened

_COLOURS = {"true_positive": GREEN, "missed": RED, "false_positive": BLUE}
_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".webp", ".tif", ".tiff")
_FORMATS = ("JPEG", "PNG", "BMP", "WEBP", "TIFF")
_LONGEST_SIDE, _LEAST_WIDTH, _TITLE_HEIGHT = 1200, 700, 30
_MOST_CAPTIONS = 60
_CAPTION_HEIGHT, _LETTER_WIDTH = 13, 5.6  # pixels, at a font size of 7
_STRETCHED = "The dump has no letterbox, so boxes are drawn as if the images had been stretched to the input."


def draw_scenes(scenes: list[Scene], folder: Path, warnings: list[str]) -> dict[str, bytes]:
    listing = _Listing(folder)
    drawn, failures = {}, []
    for rank, scene in enumerate(scenes, 1):
        try:
            with Image.open(listing.find(scene.file_name or str(scene.image)), formats=_FORMATS) as file:
                picture = ImageOps.exif_transpose(file).convert("RGB")
        except (OSError, ValueError, Image.DecompressionBombError) as error:
            failures.append(f"{scene.image!r}: {first_line(error)}")
            continue
        fit = _fit(scene, picture)
        if scene.letterbox is None and not np.isclose(fit[0], fit[1], rtol=0.01) and _STRETCHED not in warnings:
            warnings.append(_STRETCHED)
        drawn[f"worst_{rank:02}.png"] = png_bytes(_scene_figure(scene, picture, fit))
    if failures:
        warnings.append(f"{len(failures)} of the {len(scenes)} worst images could not be drawn, such as {failures[0]}.")
    return drawn


class _Listing:
    """The pictures in a folder. Looking an image up here means that no id or file name is ever used as a path."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._by_path: dict[str, list[Path]] = defaultdict(list)
        self._by_name: dict[str, list[Path]] = defaultdict(list)
        for path in folder.rglob("*"):
            if path.suffix.lower() in _SUFFIXES:
                relative = path.relative_to(folder).as_posix()
                for key in (relative, relative.removesuffix(path.suffix)):
                    self._by_path[key].append(path)
                for key in {path.name, path.stem, path.stem.lstrip("0") or "0"}:
                    self._by_name[key].append(path)

    def find(self, known_as: str) -> Path:
        """Prefer the longest end of the name that is a path within the folder."""
        parts = PureWindowsPath(known_as).parts or ("",)
        ends = (self._by_path.get("/".join(parts[start:])) for start in range(len(parts)))
        paths = next(filter(None, ends), self._by_name.get(parts[-1], []))
        if len(paths) != 1:
            raise FileNotFoundError(f"{len(paths) or 'no'} pictures in {self._folder} have its name")
        return paths[0]


def _fit(scene: Scene, picture: Image.Image) -> Float64Array:
    """Give the scales and pads that take the picture's pixels into the network's input."""
    if scene.letterbox is None:
        return np.append(scene.input_size[::-1] / picture.size if scene.input_size.all() else (1.0, 1.0), (0, 0))
    if scene.original_size is None or not scene.original_size.all():
        return scene.letterbox
    return scene.letterbox * np.append(scene.original_size[::-1] / picture.size, (1, 1))  # it may be a smaller copy


def _scene_figure(scene: Scene, picture: Image.Image, fit: Float64Array) -> Figure:
    """Put the picture at the top left, under a title, on axes whose unit is a pixel."""
    zoom = _LONGEST_SIDE / max(picture.size)
    width, height = (max(round(side * zoom), 1) for side in picture.size)
    full_width, full_height = max(width, _LEAST_WIDTH), height + _TITLE_HEIGHT
    figure = Figure(((full_width + 0.01) / DPI, (full_height + 0.01) / DPI), DPI)
    axes = figure.add_axes((0, 0, width / full_width, height / full_height))
    axes.imshow(picture.resize((width, height)), extent=(0, width, height, 0), interpolation="nearest")
    axes.set_axis_off()
    axes.set_autoscale_on(False)
    taken: list[tuple[float, float, float]] = []
    for kind, caption, corners in scene.boxes:
        start, end = ((np.reshape(corners, (2, 2)) - fit[2:]) / fit[:2] * zoom).clip(0, (width, height))
        style = "--" if kind == "missed" else "-"
        axes.add_patch(Rectangle(start, *(end - start), fill=False, color=_COLOURS[kind], linestyle=style, lw=1.5))
        if caption and len(taken) < _MOST_CAPTIONS:
            _add_caption(axes, caption, _COLOURS[kind], start, taken)
    title = f"{shortened(scene.file_name or str(scene.image), 40)}   green: found, red: missed, blue: false"
    figure.text(0.01, 1 - _TITLE_HEIGHT / 2 / full_height, title, va="center", fontsize=9, parse_math=False)
    return figure


def _add_caption(
    axes: Axes, caption: str, colour: str, corner: Float64Array, taken: list[tuple[float, float, float]]
) -> None:
    """Write above the box's corner or, if another caption is there, at the nearest free height with a line to it."""
    width, height, length = axes.get_xlim()[1], axes.get_ylim()[0], len(caption) * _LETTER_WIDTH
    left, wanted = max(min(corner[0], width - length), 0), max(corner[1], _CAPTION_HEIGHT)
    steps = sorted(range(-_MOST_CAPTIONS, _MOST_CAPTIONS), key=abs)
    busy = [level for start, end, level in taken if start < left + length and left < end]
    free = (
        level
        for level in (wanted + step * _CAPTION_HEIGHT for step in steps)
        if _CAPTION_HEIGHT <= level <= height and all(abs(level - other) > _CAPTION_HEIGHT - 1 for other in busy)
    )
    bottom = next(free, wanted)
    taken.append((left, left + length, bottom))
    axes.plot((corner[0], corner[0]), (corner[1], bottom), color=colour, linewidth=0.6)
    tag = {"facecolor": colour, "alpha": 0.8, "pad": 0.5, "linewidth": 0}
    axes.text(left, bottom, caption, color="white", fontsize=7, va="bottom", bbox=tag, parse_math=False)
