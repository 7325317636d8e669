"""`evalkit gate`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from evalkit.cli import console
from evalkit.cli.flags import OUTPUT, AsJson, Config, NoPlots, Out, flags_of, takes
from evalkit.cli.job import out_folder, show, with_lists
from evalkit.cli.painter import Painter
from evalkit.cli.verdict_files import VerdictFiles, filed_baseline
from evalkit.config import BASELINE_PREFIX, gate_options_from
from evalkit.errors import EvalkitError, first_line
from evalkit.files import write_files
from evalkit.options import CURVES, GATE, NMS, POSES, READING, RUNNING, names_in

FAILED = 1
Candidate = Annotated[list[str], typer.Argument(metavar="CANDIDATE", help="A dump, its shards, or a summary JSON.")]
Junit = Annotated[
    Path | None, typer.Option("--junit", metavar="FILE", help="Also write JUnit XML.", rich_help_panel=OUTPUT)
]
Markdown = Annotated[
    Path | None,
    typer.Option("--markdown", metavar="FILE", help="Also write the verdict as Markdown.", rich_help_panel=OUTPUT),
]


@takes(
    flags_of((*names_in(GATE), "confidence", "class_thresholds"), rich_help_panel=GATE),
    flags_of(names_in(CURVES) + names_in(POSES) + ("protocol",) + names_in(NMS) + names_in(READING, RUNNING)),
    flags_of(names_in(READING), prefix=BASELINE_PREFIX, hidden=True),
)
def gate(
    candidate: Candidate,
    junit: Junit = None,
    markdown: Markdown = None,
    out: Out = None,
    as_json: AsJson = False,
    no_plots: NoPlots = False,
    config: Config = None,
    **flags: Any,
) -> None:
    """Exit with 1 if the candidate is worse than its baseline, or below a minimum.

    With a baseline and no rule, it fails on a drop of more than 0.01 in max_f1, oks, oks_per_target, or f1 at the deployed confidence. Writes gate.json and gate.png.

    Metrics: max_f1; f1, precision and recall at --confidence; oks, oks_per_target; ap, ap50, keypoint_ap; a classifier's ap and max_f1. For one class write recall/person, and for each f1/*.

    Reading options apply to the candidate. The baseline has its own: --baseline-layout, --baseline-targets, and so on.

    \b
    evalkit gate int8.parquet --baseline float.parquet
    evalkit gate run.pt --baseline summary.json --max-drop 'f1/*=5%'
    evalkit gate run.pt --confidence 0.4 --min recall/person=0.8
    """  # noqa: E501 (the help wraps each paragraph itself)
    files = VerdictFiles(
        out_folder(out, candidate[0]), junit, markdown, [*candidate, flags["baseline"], config, filed_baseline(config)]
    )
    try:
        options, baseline_reading = gate_options_from(with_lists(flags), config)
        files.inputs.extend((options.baseline, options.targets, baseline_reading.targets, options.class_thresholds))
        files.check()
        files.void("The gate was stopped before it had a verdict.")  # what a kill leaves behind
        painter = Painter(not no_plots)
        from evalkit.api.gating import run_gate

        with console.progress_bar() as progress:
            summary = run_gate(candidate, options.baseline, options, baseline_reading, progress)
        painter.begin(summary)
        written = files.contents(summary) | {files.folder / name: png for name, png in painter.finish().items()}
        write_files(written)
        show(summary, as_json, written)
    except BaseException as error:
        files.void(str(error) if isinstance(error, EvalkitError) else f"evalkit stopped: {first_line(error)}")
        raise
    if not (summary.gate and summary.gate.passed):
        raise typer.Exit(FAILED)
