"""One HTML page for runs, summaries and dumps."""

import os
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from evalkit.api.report_sources import Progress, read_sources
from evalkit.config import options_from
from evalkit.dumps.sources import Location
from evalkit.errors import EvalkitWarning
from evalkit.files import write_files
from evalkit.options import Options
from evalkit.outputs.report.page import comparison_notes, page_bytes
from evalkit.outputs.tensorboard import event_file, require_writer
from evalkit.runs.folders import folder_name


@dataclass(frozen=True)
class Report:
    page: Path
    event_files: list[Path]
    run_names: list[str]
    notes: list[str]


def report(
    *sources: Location | Sequence[Location],
    out: str | Path | None = None,
    title: str | None = None,
    tensorboard: str | Path | None = None,
    config: str | Path | None = None,
    **options: Any,
) -> Path:
    """Write what `evalkit report` does, and give the page's path.

    `sources` are run folders, summaries and dumps, or folders of runs or summaries. `out` is a folder or an `.html`
    file. `options` are the flags of `evalkit eval`, as keywords, and apply to the dumps.
    """
    groups = ([item] if isinstance(item, str | os.PathLike) else item for item in sources)
    written = write_report(
        [one for group in groups for one in group], options_from(options, config), out, title, tensorboard
    )
    for note in written.notes:
        warnings.warn(note, EvalkitWarning, stacklevel=2)
    return written.page


def write_report(
    sources: Sequence[Location],
    options: Options,
    out: str | Path | None,
    title: str | None,
    tensorboard: str | Path | None,
    charts: bool = True,
    progress: Progress | None = None,
) -> Report:
    if tensorboard is not None:
        require_writer()
    found = read_sources(sources, options, progress)
    histories = found.histories
    notes = [f"{history.name}: {warning}" for history in histories for warning in history.warnings]
    notes += [*found.notes, *comparison_notes(histories)]
    page = Path("evalkit-out", folder_name(found.name)) if out is None else Path(out)
    page = page if out is not None and page.suffix.lower() == ".html" else page / "report.html"
    events: dict[Path, bytes] = {}
    if tensorboard is not None:
        for history in histories:
            events |= event_file(history, Path(tensorboard, folder_name(history.name)))
    write_files({page: page_bytes(histories, title or found.title, notes, charts), **events})
    return Report(page, list(events), [history.name for history in histories], notes)
