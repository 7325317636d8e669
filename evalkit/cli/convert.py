"""`evalkit convert`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from evalkit.cli import console
from evalkit.cli.flags import AsJson, Config, Dumps, NoPlots, flags_of, takes
from evalkit.cli.job import options_of, show
from evalkit.options import READING, RUNNING, names_in
from evalkit.outputs.terminal.parts import line

To = Annotated[Path, typer.Option("--to", metavar="OUT.parquet", help="The file to write.")]
Floor = Annotated[
    str | None,
    typer.Option("--floor", "--nms-conf-threshold", metavar="X", help="Keep the scores from here up. Default 0.001."),
]


@takes(flags_of(names_in(READING, RUNNING)))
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

    \b
    evalkit convert run.pt --to run.parquet
    """
    from evalkit.api.conversion import write_compact
    from evalkit.api.evaluation import open_dump

    dump = open_dump(dumps, options_of(flags | {"nms_conf_threshold": floor}, config))
    with console.progress_bar("Converting") as progress:
        summary = write_compact(dump, to, progress)
    show(summary, as_json, {})
    if not as_json:
        before, after = sum(source.size for source in dump.sources), to.stat().st_size
        console.say(line(f"Wrote {to}: {after / 1e6:,.2f} MB, from {before / 1e6:,.2f} MB"))
