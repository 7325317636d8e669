"""The suites by name, each with its default number of rounds.

A suite is a function of the headline runs and the number of rounds that yields table rows; its docstring is
printed as the method. To add a case, take a file from a `Run` (`Run.simulated` gives any shape), hand `Warm`
jobs or `Command`s to `medians`, and yield a row from `benchmarks.tables`.
"""

from collections.abc import Callable, Iterator

from benchmarks.inputs import HeadlineRuns
from benchmarks.suites import ap, binary, breadth, commands, files, growth, in_memory, layouts, whole_process
from benchmarks.tables import Row

Suite = Callable[[HeadlineRuns, int], Iterator[Row]]

SUITES: dict[str, tuple[Suite, int]] = {
    "update": (in_memory.update, 5),
    "oks": (in_memory.oks, 5),
    "layouts": (layouts.layouts, 3),
    "breadth": (breadth.breadth, 3),
    "ap": (ap.ap, 3),
    "binary": (binary.binary, 3),
    "files": (files.files, 2),
    "commands": (commands.commands, 3),
    "process": (whole_process.process, 3),
    "startup": (whole_process.startup, 2),
    "memory": (whole_process.memory, 1),
    "growth": (growth.growth, 1),
}
