"""The worst images, drawn with their boxes and causes."""

from pathlib import Path, PureWindowsPath

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from PIL import Image, ImageOps

from evalkit.data import Float64Array, Scene
from evalkit.errors import first_line
from evalkit.outputs.figures.canvas import DPI, GREEN, ORANGE, RED, png_bytes
from evalkit.outputs.text import shortened

_COLOURS = {"true_positive": GREEN, "missed": RED, "false_positive": ORANGE}
_LONGEST_SIDE = 1200
_TITLE_HEIGHT = 30
_MOST_CAPTIONS = 60


def draw_scenes(scenes: list[Scene], folder: Path, warnings: list[str]) -> dict[str, bytes]:
    """Look each image up in a listing of `folder`, so that no id or file name is ever used as a path."""
    listed: dict[str, list[Path]] = {}
    for path in sorted(folder.rglob("*")) if scenes else ():
        if path.suffix.lower() in Image.registered_extensions():
            for key in {path.relative_to(folder).as_posix(), path.name, path.stem, path.stem.lstrip("0") or "0"}:
                listed.setdefault(key, []).append(path)
    drawn = {}
    for rank, scene in enumerate(scenes, 1):
        name = PureWindowsPath(scene.file_name or str(scene.image))
        paths = listed.get(name.as_posix()) or listed.get(name.name, [])
        try:
            if len(paths) != 1:
                raise FileNotFoundError(f"{len(paths)} files in {folder} have its name")
            with Image.open(paths[0]) as file:
                picture = ImageOps.exif_transpose(file).convert("RGB")
        except (OSError, ValueError, Image.DecompressionBombError) as error:
            warnings.append(f"Image {scene.image!r} is not drawn: {first_line(error)}.")
            continue
        drawn[f"worst_{rank:02}.png"] = png_bytes(_scene_figure(scene, picture, _fit(scene, picture, warnings)))
    return drawn


def _fit(scene: Scene, picture: Image.Image, warnings: list[str]) -> Float64Array:
    """Give the scales and pads that take the picture's pixels into the network's input."""
    if scene.letterbox is not None:
        is_known = scene.original_size is not None and scene.original_size.all()
        resized = scene.original_size[::-1] / picture.size if is_known and scene.original_size is not None else 1
        return np.append(scene.letterbox[:2] * resized, scene.letterbox[2:])
    scales = scene.input_size[::-1] / picture.size if scene.input_size.all() else np.ones(2)
    doubt = "The dump has no letterbox, so boxes are drawn as if the images had been stretched to the input."
    if not np.isclose(scales[0], scales[1], rtol=0.01) and doubt not in warnings:
        warnings.append(doubt)
    return np.append(scales, (0, 0))


def _scene_figure(scene: Scene, picture: Image.Image, fit: Float64Array) -> Figure:
    zoom = _LONGEST_SIDE / max(picture.size)
    width, height = (max(round(side * zoom), 1) for side in picture.size)
    figure = Figure(((max(width, 600) + 0.5) / DPI, (height + _TITLE_HEIGHT + 0.5) / DPI), DPI)
    axes = figure.add_axes((0, 0, 1, height / (height + _TITLE_HEIGHT)))
    axes.imshow(picture.resize((width, height)), extent=(0, picture.width, picture.height, 0), interpolation="nearest")
    axes.set_axis_off()
    axes.set_autoscale_on(False)
    n_captions = 0
    for kind, caption, corners in scene.boxes:
        (left, top), (right, bottom) = (np.reshape(corners, (2, 2)) - fit[2:]) / fit[:2]
        style = "--" if kind == "missed" else "-"
        axes.add_patch(
            Rectangle(
                (left, top),
                right - left,
                bottom - top,
                fill=False,
                color=_COLOURS[kind],
                linestyle=style,
                linewidth=1.5,
            )
        )
        if caption and (n_captions := n_captions + 1) <= _MOST_CAPTIONS:
            tag = {"facecolor": _COLOURS[kind], "alpha": 0.8, "pad": 1, "linewidth": 0}
            axes.text(
                max(left, 0),
                max(top, 0),
                shortened(caption, 40),
                color="white",
                fontsize=7,
                va="top",
                bbox=tag,
                parse_math=False,
                clip_on=True,
            )
    title = f"{shortened(scene.file_name or str(scene.image), 40)}   green: found, red: missed, orange: false"
    figure.text(
        0.01, 1 - _TITLE_HEIGHT / 2 / (height + _TITLE_HEIGHT), title, va="center", fontsize=9, parse_math=False
    )
    return figure
