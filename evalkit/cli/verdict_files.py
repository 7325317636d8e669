"""The files that hold the gate's verdict. Whatever goes wrong, none may keep an earlier pass."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import typer
from typer.core import TyperCommand

from evalkit.cli.job import out_folder
from evalkit.config import read_config
from evalkit.errors import SettingsError, first_line
from evalkit.files import write_files
from evalkit.outputs.junit import junit_bytes
from evalkit.outputs.markdown import markdown_bytes
from evalkit.outputs.summary_json import summary_bytes
from evalkit.results import Summary, error_verdict

_INPUT_SUFFIXES = (".pt", ".pth", ".parquet", ".pq", ".npz", ".npy", ".json", ".toml", ".csv")
_PLACES = ("--out", "--junit", "--markdown")


@dataclass(frozen=True)
class VerdictFiles:
    folder: Path
    junit: Path | None
    markdown: Path | None
    inputs: list[Any]  # paths that are read, and so never written; None for one that is not given

    @property
    def _paths(self) -> list[Path]:
        return [path for path in (self.folder / "gate.json", self.junit, self.markdown) if path is not None]

    def _is_input(self, path: Path) -> bool:
        # With an unset variable, `--junit $REPORT run.pt` takes the dump for the report.
        if path in (self.junit, self.markdown) and path.suffix.lower() in _INPUT_SUFFIXES:
            return True
        return any(name is not None and Path(name).resolve() == path.resolve() for name in self.inputs)

    def check(self) -> None:
        if clash := next(filter(self._is_input, self._paths), None):
            raise SettingsError(
                f"{clash} is an input, or is named like one, so the verdict cannot go there.\n"
                "Copy it elsewhere, or change --out, --junit or --markdown."
            )
        if len({path.resolve() for path in self._paths}) < len(self._paths):
            raise SettingsError("--junit and --markdown must be different files.")

    def contents(self, summary: Summary) -> dict[Path, bytes]:
        assert summary.gate is not None
        files = {self.folder / "gate.json": summary_bytes(summary)}
        files |= {self.junit: junit_bytes(summary.gate)} if self.junit else {}
        return files | ({self.markdown: markdown_bytes(summary)} if self.markdown else {})

    def void(self, reason: str) -> None:
        """Put an error in the place of every earlier verdict. Removing comes first, as it works on a full disk too."""
        paths = [path for path in self._paths if not self._is_input(path)]
        for path in (*paths, self.folder / "gate.png"):
            with suppress(OSError):
                if path.is_file():
                    path.resolve().unlink()
        for path in paths:
            with suppress(Exception):  # the failure that led here is the one to report
                write_files({path: self.contents(error_verdict(reason))[path]})


def filed_baseline(config: str | Path | None) -> Any:
    """Find the config's baseline before its other keys are checked, so that a typo cannot cost the user that file."""
    with suppress(SettingsError):
        baseline = read_config(config).get("baseline")
        return baseline if isinstance(baseline, str) else None
    return None


class GateCommand(TyperCommand):
    """Voids the earlier verdict on a usage error too, which never reaches the command."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        wants_value = {name for option in self.params if not getattr(option, "is_flag", True) for name in option.opts}
        values, arguments = _skim(args, wants_value)
        try:
            # With an unset variable, `--baseline $OLD --junit x.xml` would take "--junit" for the baseline.
            if bare := [name for name, value in values.items() if value is None]:
                ctx.fail(f"Option {bare[0]!r} requires an argument.")
            return super().parse_args(ctx, args)
        except typer.Exit:  # after --help
            raise
        except Exception as error:
            out, junit, markdown = (Path(value) if (value := values.get(name)) else None for name in _PLACES)
            # The value of an unknown option is among the arguments, so prefer those that name a file.
            dumps = list(filter(os.path.exists, arguments)) or arguments
            if dumps or out or junit or markdown:
                folder = out_folder(out, dumps[0] if dumps else "run")
                files = VerdictFiles(
                    folder, junit, markdown, [*dumps, values.get("--baseline"), filed_baseline(values.get("--config"))]
                )
                files.void(f"Bad usage: {first_line(error)}")
            raise


def _skim(words: list[str], wants_value: set[str]) -> tuple[dict[str, str | None], list[str]]:
    """Give the options' values and the arguments, going on past faults at which the real parser stops."""
    values: dict[str, str | None] = {}
    arguments = []
    for before, word in zip(["", *words], words, strict=False):
        name, equals, value = word.partition("=")
        if name in wants_value:
            values[name] = value if equals else None
        elif before in wants_value and not word.startswith("--"):
            values[before] = word
        elif not word.startswith("-"):
            arguments.append(word)
    return values, arguments
