"""`evalkit report`."""

import json
import webbrowser
from pathlib import Path
from typing import Annotated, Any

import typer

from evalkit.cli import console
from evalkit.cli.flags import OUTPUT, Config, flags_of, takes
from evalkit.cli.job import options_of
from evalkit.options import AP, CURVES, NMS, POSES, READING, RUNNING, THRESHOLDS, names_in


def _output(flag: str, metavar: str, description: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=description, rich_help_panel=OUTPUT)


Sources = Annotated[
    list[str],
    typer.Argument(metavar="SOURCE", help="A run folder, a summary or a dump; or a folder of runs or summaries."),
]
Out = Annotated[Path | None, _output("--out", "PATH", "A folder, or an .html file. Default: evalkit-out/NAME.")]
Title = Annotated[str | None, _output("--title", "TEXT", "The page's heading.")]
Opens = Annotated[bool, _output("--open", " ", "Open the page in a browser.")]
Tensorboard = Annotated[Path | None, _output("--tensorboard", "DIR", "Also write each run's curves for TensorBoard.")]
AsJson = Annotated[bool, _output("--json", " ", "Print the page's path, its runs and any warnings as JSON.")]
NoPlots = Annotated[bool, _output("--no-plots", " ", "Leave out the large charts. Cards and tables stay.")]


@takes(
    flags_of(names_in(THRESHOLDS) + names_in(CURVES) + names_in(POSES, AP) + names_in(NMS) + names_in(READING, RUNNING))
)
def report(
    sources: Sources,
    out: Out = None,
    title: Title = None,
    opens: Opens = False,
    tensorboard: Tensorboard = None,
    as_json: AsJson = False,
    no_plots: NoPlots = False,
    config: Config = None,
    **flags: Any,
) -> None:
    """One HTML page that compares runs and their steps, and works offline.

    Writes report.html. Each dump is scored as by `evalkit eval`, and is a run of its own.

    \b
    evalkit report evalkit-runs/project --open
    evalkit report evalkit-out/run
    evalkit report float.parquet int8.parquet --out quantised.html
    """
    from evalkit.api.report import write_report

    options = options_of(flags, config)
    with console.progress_bar() as progress:
        written = write_report(sources, options, out, title, tensorboard, not no_plots, progress)
    if as_json:
        print(json.dumps({"report": str(written.page), "runs": written.run_names, "warnings": written.notes}))
    else:
        console.say_written([written.page, *written.event_files])
    console.warn(written.notes)
    if opens and not webbrowser.open(written.page.absolute().as_uri()):
        console.warn([f"No browser could be started. Open {written.page} yourself."])
