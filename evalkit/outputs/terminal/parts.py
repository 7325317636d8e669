"""Lines and tables."""

from collections.abc import Iterable, Sequence

from rich import box
from rich.table import Table
from rich.text import Text

from evalkit.outputs.text import counted, printable
from evalkit.results import DumpFacts, NmsSettings


def line(*parts: str | tuple[str, str]) -> Text:
    """Join plain parts and (text, style) parts."""
    return Text.assemble(
        *(printable(part) if isinstance(part, str) else (printable(part[0]), part[1]) for part in parts)
    )


def table(columns: Sequence[str], rows: Iterable[Sequence[str | Text]], text_columns: int = 1) -> Table:
    made = Table(
        box=box.SIMPLE_HEAD,
        header_style="dim",
        border_style="dim",
        show_edge=False,
        padding=(0, 1),
        collapse_padding=True,
    )
    for index, column in enumerate(columns):
        made.add_column(line(column), justify="left" if index < text_columns else "right", overflow="fold")
    for row in rows:
        made.add_row(*(cell if isinstance(cell, Text) else line(cell) for cell in row))
    return made


def dump_line(dump: DumpFacts, is_classifier: bool = False) -> Text:
    name = dump.files[0] if len(dump.files) == 1 else f"{dump.files[0]} and {len(dump.files) - 1:,} more"
    crowds = f", {counted(dump.n_crowd_regions, 'crowd region')}" if dump.n_crowd_regions else ""
    image, target = ("example", "positive label") if is_classifier else ("image", "target")
    return line((name, "bold"), f": {counted(dump.n_images, image)}, {counted(dump.n_targets, target)}{crowds}")


def nms_text(settings: NmsSettings, finished: bool) -> str:
    kind = "class-agnostic NMS" if settings.agnostic_nms else "NMS"
    nms = "no NMS" if finished or settings.no_nms else f"{kind} IoU {settings.nms_iou_threshold:g}"
    labels = ", multi-label" if settings.multi_label else ""
    return f"floor {settings.nms_conf_threshold:g}, {nms}{labels}, at most {settings.max_detections:,} detections"
