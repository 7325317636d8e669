"""`evalkit inspect`."""

from typing import Any

from evalkit.cli import console
from evalkit.cli.flags import AsJson, Config, Dumps, NoPlots, flags_of, takes
from evalkit.cli.job import options_of, show
from evalkit.options import READING, RUNNING, names_in


@takes(flags_of(names_in(READING, RUNNING)))
def inspect(
    dumps: Dumps, as_json: AsJson = False, no_plots: NoPlots = False, config: Config = None, **flags: Any
) -> None:
    """Check a dump and describe it: shapes, ranges, densities and ties.

    If it scores suspiciously low, names the reading option that would fit. Writes no file.

    \b
    evalkit inspect run.pt
    """
    from evalkit.api import evaluation

    dump = evaluation.open_dump(dumps, options_of(flags, config))
    with console.progress_bar() as progress:
        summary = evaluation.inspect(dump, progress)
    show(summary, as_json, {})
