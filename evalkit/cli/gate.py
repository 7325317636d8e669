"""`evalkit gate`."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from evalkit.cli import console
from evalkit.cli.flags import OUTPUT, AsJson, Config, NoPlots, Out, flags_of, takes
from evalkit.cli.job import out_folder, show, with_lists
from evalkit.cli.painter import Painter
from evalkit.config import BASELINE_PREFIX, gate_options_from
from evalkit.errors import EvalkitError, SettingsError, first_line
from evalkit.files import write_files
from evalkit.options import CURVES, GATE, NMS, POSES, READING, RUNNING, names_in
from evalkit.outputs.junit import junit_bytes
from evalkit.outputs.markdown import markdown_bytes
from evalkit.outputs.summary_json import summary_bytes
from evalkit.results import Summary, error_verdict

FAILED = 1
Candidate = Annotated[list[str], typer.Argument(metavar="CANDIDATE", help="A dump, its shards, or a summary JSON.")]
Junit = Annotated[
    Path | None, typer.Option("--junit", metavar="FILE", help="Also write JUnit XML.", rich_help_panel=OUTPUT)
]
Markdown = Annotated[
    Path | None,
    typer.Option("--markdown", metavar="FILE", help="Also write the verdict as Markdown.", rich_help_panel=OUTPUT),
]


@dataclass(frozen=True)
class _VerdictFiles:
    folder: Path
    junit: Path | None
    markdown: Path | None
    inputs: list[Any]

    @property
    def paths(self) -> list[Path]:
        return [path for path in (self.folder / "gate.json", self.junit, self.markdown) if path is not None]

    def is_input(self, path: Path) -> bool:
        return any(name is not None and Path(name).resolve() == path.resolve() for name in self.inputs)

    def contents(self, summary: Summary) -> dict[Path, bytes]:
        assert summary.gate is not None
        files = {self.folder / "gate.json": summary_bytes(summary)}
        files |= {self.junit: junit_bytes(summary.gate)} if self.junit else {}
        return files | ({self.markdown: markdown_bytes(summary)} if self.markdown else {})

    def void(self, reason: str) -> None:
        """Put an error in the place of every earlier verdict. One that cannot be replaced is removed."""
        with suppress(OSError):
            (self.folder / "gate.png").unlink()
        for path, data in self.contents(error_verdict(reason)).items():
            if not self.is_input(path):
                try:
                    write_files({path: data})
                except (OSError, EvalkitError):
                    with suppress(OSError):
                        if path.is_file():
                            path.unlink()


class GateCommand(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Void the earlier verdict on a usage error too, which never reaches the command."""
        given = list(args)
        try:
            return super().parse_args(ctx, args)
        except Exception as error:
            if getattr(error, "exit_code", 0) == 2:
                ctx.resilient_parsing = ctx.ignore_unknown_options = True
                found = self.make_parser(ctx).parse_args(given)[0]
                out, junit, markdown = (
                    Path(found[name]) if found.get(name) else None for name in ("out", "junit", "markdown")
                )
                words = [word for word in given if Path(word).exists() and Path(word) not in (out, junit, markdown)]
                dumps = [word for word in found.get("candidate") or words if not word.startswith("-")]
                dumps = [word for word in dumps if word in words] or dumps
                if dumps or out or junit or markdown:
                    _VerdictFiles(out_folder(out, (dumps or ["run"])[0]), junit, markdown, words).void(
                        f"Bad usage: {error}"
                    )
            raise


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

    Metrics: max_f1; f1, precision and recall at --confidence; oks, oks_per_target; ap, ap50, keypoint_ap. For one class write recall/person, and for each f1/*.

    Reading options apply to the candidate. The baseline has its own: --baseline-layout, --baseline-targets, and so on.

    \b
    evalkit gate int8.parquet --baseline float.parquet
    evalkit gate run.pt --baseline summary.json --max-drop 'f1/*=5%'
    evalkit gate run.pt --confidence 0.4 --min recall/person=0.8
    """  # noqa: E501 (the help wraps each paragraph itself)
    files = _VerdictFiles(out_folder(out, candidate[0]), junit, markdown, [*candidate, flags["baseline"], config])
    try:
        options, baseline_reading = gate_options_from(with_lists(flags), config)
        files.inputs.extend((options.baseline, options.targets, baseline_reading.targets, options.class_thresholds))
        if clash := next(filter(files.is_input, files.paths), None):
            raise SettingsError(f"{clash} is being read, so the verdict cannot go there. Copy it, or change --out.")
        if len({path.resolve() for path in files.paths}) < len(files.paths):
            raise SettingsError("--junit, --markdown and gate.json must be different files.")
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
