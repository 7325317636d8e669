"""`evalkit convert`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from evalkit.cli import console
from evalkit.cli.flags import AsJson, Config, Dumps, NoPlots, flags_of, takes
from evalkit.cli.job import show, with_lists
from evalkit.options import NMS, READING, RUNNING, names_in
from evalkit.outputs.terminal.parts import line

To = Annotated[
    Path, typer.Option("--to", metavar="FILE", help="OUT.parquet for a compact dump, or OUT.json for COCO results.")
]
Floor = Annotated[
    str | None,
    typer.Option("--floor", "--nms-conf-threshold", metavar="X", help="Keep the scores from here up. Default 0.001."),
]


_FOR_RESULTS = ("protocol", *(name for name in names_in(NMS) if name != "nms_conf_threshold"))


@takes(flags_of(names_in(READING, RUNNING)), flags_of(_FOR_RESULTS, rich_help_panel="NMS, for COCO results"))
def convert(
    dumps: Dumps,
    to: To,
    floor: Floor = None,
    as_json: AsJson = False,
    no_plots: NoPlots = False,
    config: Config = None,
    **flags: Any,
) -> None:
    """Rewrite a dump as compact Parquet: far smaller, faster to read, and with the same results.

    Reading options are baked in. Every NMS and metric option stays open.

    With --to OUT.json, writes the detections that NMS keeps as COCO results instead.

    \b
    evalkit convert run.pt --to run.parquet
    evalkit convert run.pt --targets test.json --protocol coco --to results.json
    """
    from evalkit.api.conversion import conversion_options, write_converted
    from evalkit.api.evaluation import open_dump

    dump = open_dump(dumps, conversion_options(with_lists(flags) | {"nms_conf_threshold": floor}, config, to))
    with console.progress_bar("Converting") as progress:
        summary = write_converted(dump, to, progress)
    show(summary, as_json, {})
    if not as_json:
        before, after = sum(source.size for source in dump.sources), to.stat().st_size
        console.say(line(f"Wrote {to}: {after / 1e6:,.2f} MB, from {before / 1e6:,.2f} MB"))
