"""The headline of OKS and the weakest keypoints."""

from collections.abc import Iterator

from rich.console import RenderableType

from evalkit.outputs.terminal.parts import line, nms_text, table
from evalkit.outputs.text import figure_text
from evalkit.results import Oks

_MOST_KEYPOINTS = 5


def oks_view(oks: Oks, finished: bool) -> Iterator[RenderableType]:
    yield line(
        (f"OKS {oks.oks:.4f}", "bold green"),
        ", per labelled target ",
        (figure_text(oks.oks_per_target, 4), "bold"),
    )
    yield line(
        f"{oks.n_paired:,} paired, {oks.n_missed:,} missed, {oks.n_extra:,} extra, {oks.n_unlabelled:,} unlabelled"
    )
    source = "finished poses" if oks.source == "poses" else nms_text(oks.settings, finished)
    yield line((f"{source}, area factor {oks.settings.area_factor:g}", "dim"))
    measured = [pair for pair in zip(oks.keypoints, oks.settings.sigmas, strict=True) if pair[0].count]
    if measured:
        yield ""
        yield table(
            ["Weakest keypoints", "similarity", "error (px)", "sigma", "count"],
            [
                [
                    point.name,
                    figure_text(point.similarity),
                    figure_text(point.pixel_error, 1),
                    f"{sigma:g}",
                    f"{point.count:,}",
                ]
                for point, sigma in sorted(measured, key=lambda pair: pair[0].similarity or 0)[:_MOST_KEYPOINTS]
            ],
        )
