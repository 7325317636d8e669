"""`--run`, `--step` and `--tensorboard`: where a scoring command also sends its result."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from msgspec import Struct

from evalkit.cli.flags import flags_of
from evalkit.errors import SettingsError
from evalkit.files import write_files
from evalkit.options import about, checked
from evalkit.results import Summary
from evalkit.runs.entries import DEFAULT_KEY, Step, entries_of
from evalkit.runs.folders import LOG_NAME, ROOT, folder_name, run_folder
from evalkit.runs.history import History
from evalkit.runs.log import append

_GROUP = "Logging"


class Logging(Struct, frozen=True, kw_only=True):
    run: Annotated[
        str | None, about(_GROUP, "Log the result to this run, for `evalkit report` to compare.", metavar="NAME")
    ] = None
    step: Annotated[
        Step | None, about(_GROUP, "The training step. Default: the run's next; 0 in TensorBoard.", metavar="N")
    ] = None
    project: Annotated[
        str | None, about(_GROUP, f"Keep the run under {ROOT}/NAME. Default: default.", metavar="NAME")
    ] = None
    tensorboard: Annotated[
        str | None, about(_GROUP, "Write the curves for TensorBoard's PR Curves tab.", metavar="DIR")
    ] = None

    @property
    def folder(self) -> Path | None:
        project = "default" if self.project is None else self.project
        return None if self.run is None else run_folder(ROOT, project, self.run)

    def prepare(self, summary: Summary) -> Callable[[], list[Path]]:
        """Refuse now what TensorBoard cannot show. The function that is returned writes, and names its files."""
        entries = entries_of(summary, DEFAULT_KEY, self.step, time.time())
        events: dict[Path, bytes] = {}
        if self.tensorboard is not None:
            from evalkit.outputs.tensorboard import event_file

            events = event_file(History("", entries), Path(self.tensorboard, folder_name(self.run) if self.run else ""))

        def send() -> list[Path]:
            write_files(events)
            if self.folder is None:
                return list(events)
            append(self.folder, entries, sync=True)
            return [*events, self.folder / LOG_NAME]

        return send


LOGGING_FLAGS = flags_of(Logging.__struct_fields__, Logging)


def take_logging(flags: dict[str, Any]) -> Logging:
    """Remove the logging flags from a command's, and check them before any dump is read."""
    logging = checked({name: flags.pop(name) for name in Logging.__struct_fields__}, Logging)
    if logging.folder is None and logging.project is not None:
        raise SettingsError("--project needs --run NAME.")
    if logging.folder is None and logging.tensorboard is None and logging.step is not None:
        raise SettingsError("--step needs --run NAME or --tensorboard DIR.")
    if logging.tensorboard is not None:
        from evalkit.outputs.tensorboard import require_writer

        require_writer()
    return logging
