"""The `evalkit` command: its subcommands, and the exit code for each way that one can end."""

import gc
import multiprocessing
import os
import sys
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import wraps
from typing import Annotated, Any, NoReturn

import typer

from evalkit import __version__
from evalkit.cli import console, convert, gate, inspect, painter, report, scoring, studies
from evalkit.cli.verdict_files import GateCommand
from evalkit.errors import EvalkitError, without_secrets

BAD_INPUT, CRASHED = 2, 3

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode="rich",
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        print(f"evalkit {__version__}")
        raise typer.Exit


@app.callback()
def _evalkit(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    """Score a detector or pose model from its dumped outputs, without the model, the images or a GPU.

    Save what the head gives before NMS, with `evalkit.DumpWriter` or `torch.save`, then start with
    `evalkit pr-curve run.parquet`. `evalkit COMMAND --help` has examples.

    Exit codes: 0 done or passed, 1 the gate failed, 2 bad input or usage, 3 anything else.
    """


def _guarded(command: Callable[..., None]) -> Callable[..., None]:
    """Give each failure its exit code here: Typer would turn some into 1, which is the gate's verdict."""

    @wraps(command)
    def guarded(**arguments: Any) -> None:
        try:
            return command(**arguments)
        except typer.Exit:
            raise
        except EvalkitError as error:
            code, message = BAD_INPUT, str(error)
        except KeyboardInterrupt:
            code, message = CRASHED, "interrupted."
        except (BrokenPipeError, SystemExit):  # Rich exits with 1 when its reader has gone
            raise typer.Exit(CRASHED) from None
        except (OSError, MemoryError) as error:
            code, message = CRASHED, f"{type(error).__name__}: {without_secrets(str(error))}"
        except Exception:
            traceback.print_exc()
            code, message = CRASHED, "evalkit itself failed; this is no verdict on the model."
        with suppress(OSError, SystemExit):
            console.tell("error", message)
        raise typer.Exit(code)

    return guarded


_COMMANDS: dict[str, Callable[..., None]] = {
    "pr-curve": scoring.pr_curve,
    "oks": scoring.oks,
    "eval": scoring.evaluate,
    "gate": gate.gate,
    "ap": studies.ap,
    "sweep": studies.sweep,
    "explain": studies.explain,
    "report": report.report,
    "inspect": inspect.inspect,
    "convert": convert.convert,
}
for _name, _command in _COMMANDS.items():
    app.command(_name, cls=GateCommand if _command is gate.gate else None)(_guarded(_command))


def run(arguments: Sequence[str] | None = None) -> int:
    try:
        app(arguments, prog_name="evalkit")
    except SystemExit as stop:
        return int(stop.code or 0)
    except Exception:  # Python's own exit code for this is 1
        traceback.print_exc()
        return CRASHED
    return 0


def main() -> NoReturn:
    """Run as a whole process, which can skip work that a library must not."""
    # Imports make many objects and no garbage; collecting, and tearing down at exit, outlast a small evaluation.
    gc.set_threshold(1_000_000)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads spin on the cores that ours need
    painter.may_fork = True
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    code = run()
    for child in multiprocessing.active_children():
        child.kill()
        child.join()
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError):
            stream.flush()
    os._exit(code)
