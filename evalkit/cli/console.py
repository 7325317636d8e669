"""What a command says: results on stdout; progress, warnings and errors on stderr."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from rich.console import Console, RenderableType

from evalkit.outputs.terminal.parts import line

_PATIENCE = 1.0  # seconds before a run counts as long


def say(*parts: RenderableType) -> None:
    Console(highlight=False).print(*parts)


def tell(kind: str, message: str) -> None:
    console = Console(stderr=True, soft_wrap=True)
    first, *others = message.split("\n")
    console.print(line((f"{kind}:", "bold red" if kind == "error" else "bold yellow"), " ", first))
    for other in others:
        console.print(line(other))


def warn(warnings: Iterable[str]) -> None:
    for warning in warnings:
        tell("warning", warning)


def say_written(paths: Iterable[Path]) -> None:
    folders: dict[Path, list[str]] = {}
    for path in paths:
        folders.setdefault(path.parent, []).append(path.name)
    console = Console(soft_wrap=True)
    for folder, names in folders.items():
        console.print(line(("Wrote ", "dim"), f"{folder}/", ("  " + ", ".join(names), "dim")))


@contextmanager
def progress_bar(title: str = "Reading") -> Iterator[Callable[[float, int], None]]:
    """Show a bar once a run turns out to be long, if anyone is watching."""
    shown_from = time.monotonic() + _PATIENCE
    bar: Any = None

    def advance(share: float, n_images: int) -> None:
        nonlocal bar
        if bar is None and time.monotonic() >= shown_from and sys.stderr.isatty():
            from rich.progress import Progress

            bar = stack.enter_context(Progress(console=Console(stderr=True), transient=True, redirect_stdout=False))
            bar.add_task(title, total=1)
        if bar is not None:
            bar.update(bar.task_ids[0], completed=share, description=f"{title}: {n_images:,} images")

    with ExitStack() as stack:
        yield advance
