"""The description of a dump."""

from collections.abc import Iterator

from rich.console import RenderableType

from evalkit.outputs.terminal.parts import table
from evalkit.outputs.text import shortened
from evalkit.results import Inspection

_MOST_CLASSES = 5


def inspection_view(found: Inspection) -> Iterator[RenderableType]:
    commonest = sorted(found.class_targets.items(), key=lambda item: -item[1])[:_MOST_CLASSES]
    facts = {
        "format": found.format,
        "holds": ", ".join(found.holds),
        "layout": found.layout + (f", rows of {found.row_width} values" if found.row_width else ""),
        "classes": f"{found.n_classes:,}, of which {sum(map(bool, found.class_targets.values())):,} have targets",
        "most targets": ", ".join(f"{shortened(name)} ({count:,})" for name, count in commonest if count),
        "keypoints": str(found.n_keypoints or ""),
        "input size (HxW)": ", ".join(f"{height}x{width}" for height, width in found.input_sizes if height),
        "own settings": ", ".join(f"{name} {value}" for name, value in found.stated.items()),
        "floor": f"{found.floor:g}",
        **{
            f"{name} an image": f"median {spread.median:g}, from {spread.least:g} to {spread.most:g}"
            for name, spread in found.per_image.items()
        },
        "images without targets": f"{found.n_images_without_targets:,}",
        **{name: f"{low:.4g} to {high:.4g}" for name, (low, high) in found.ranges.items()},
        "tied scores": "" if found.tied_scores is None else f"{found.tied_scores:.0%} tie within their image",
    }
    yield table(["Fact", "Value"], [pair for pair in facts.items() if pair[1]], text_columns=2)
