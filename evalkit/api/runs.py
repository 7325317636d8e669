"""Logging curves and results at the steps of a run."""

import secrets
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any, Self

from msgspec import Meta, Struct

from evalkit.binary import DEFAULT_NUM_THRESHOLDS
from evalkit.errors import SettingsError
from evalkit.options import checked
from evalkit.results import BinaryCurve, Oks, PrCurve, Summary
from evalkit.runs.entries import Step, entries_of
from evalkit.runs.folders import ROOT, run_folder
from evalkit.runs.log import append

Name = Annotated[str, Meta(min_length=1)]


class _Names(Struct):
    project: Name = ""
    run_name: Name = ""


class _Moment(Struct):
    key: Name
    time: Annotated[float, Meta(ge=0, le=1e11)]
    step: Step | None = None


class Run:
    """A run's log. Each call is in the file when it returns, so a process that is killed later loses nothing."""

    def __init__(self, project: str, name: str, root: str | Path) -> None:
        names = checked({"project": project, "run_name": name}, _Names, "init")
        self.project, self.name = names.project, names.run_name
        self.folder = run_folder(root, self.project, self.name).absolute()
        self._is_finished = False
        append(self.folder, [])  # a folder that cannot be written is better found before training than after

    def add_pr_curve(
        self,
        key: str,
        labels: Any,
        predictions: Any,
        step: int | None = None,
        *,
        num_thresholds: int = DEFAULT_NUM_THRESHOLDS,
        weights: Any = None,
        time: float | datetime | None = None,
    ) -> BinaryCurve:
        """Log the precision-recall curve of a binary decision, and give it back. Only its counts are stored.

        `labels` are booleans or 0 and 1, and `predictions` one score for each, clipped to [0, 1]: lists, arrays or
        tensors of any shape. Without a `step`, the key's next one is used. `time` is in seconds since 1970.
        """
        from evalkit.api.binary_curves import count_curve  # brings in Numba, which logging a result does not need

        moment = self._moment("add_pr_curve", key, step, time)
        curve = count_curve(labels, predictions, weights, num_thresholds, f"add_pr_curve({key!r})")
        append(self.folder, entries_of(curve, moment.key, moment.step, moment.time))
        return curve

    def add_result(
        self,
        key: str,
        result: Summary | PrCurve | Oks | BinaryCurve,
        step: int | None = None,
        *,
        time: float | datetime | None = None,
    ) -> None:
        """Log what `evalkit.evaluate`, `evalkit.read_summary` or a metric's `result()` gave.

        The command line logs under the key `eval`. Each class's curve is shown under `key/class`.
        """
        if not isinstance(result, Summary | PrCurve | Oks | BinaryCurve):
            raise SettingsError(
                f"add_result: a {type(result).__name__} cannot be logged. "
                "Give what evalkit.evaluate() or a metric's result() returns."
            )
        moment = self._moment("add_result", key, step, time)
        append(self.folder, entries_of(result, moment.key, moment.step, moment.time))

    def finish(self) -> None:
        """Flush the log to the disk, so that it also outlasts a power cut, and take no more."""
        if not self._is_finished:
            append(self.folder, [], sync=True)
            self._is_finished = True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.finish()

    def _moment(self, place: str, key: str, step: int | None, time: float | datetime | None) -> _Moment:
        if self._is_finished:
            raise SettingsError(f"{place}: the run {self.name!r} is finished. Call evalkit.init again to add to it.")
        time = datetime.now(UTC) if time is None else time
        seconds = time.timestamp() if isinstance(time, datetime) else time
        return checked({"key": "" if key is None else key, "step": step, "time": seconds}, _Moment, place)


def init(project: str, run_name: str | None = None, *, root: str | Path = ROOT) -> Run:
    """Open the run kept in `root/project/run_name`. A name that was used before is added to, never erased.

    Without a name, the run is called after the date and time.
    """
    if run_name is None:
        run_name = f"{datetime.now():%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"
    return Run(project, run_name, root)
