"""A run's entries, arranged by key and step."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from msgspec.structs import replace

from evalkit.runs.entries import Entry


@dataclass(frozen=True)
class History:
    """`entries` are in the order of logging. Those of a summary or a dump have no step, and hold at every step."""

    name: str
    entries: list[Entry]
    warnings: list[str] = field(default_factory=list)

    def series(self) -> dict[tuple[str, str], list[Entry]]:
        """Give the entries of each key and section by rising step. Of two at one step, the later stands."""
        found: dict[tuple[str, str], dict[int, Entry]] = {}
        for entry in self.entries:
            for section in entry.sections:
                found.setdefault((entry.key, section), {})[entry.step or 0] = entry
        return {name: [by_step[step] for step in sorted(by_step)] for name, by_step in found.items()}


def numbered(entries: Iterable[Entry]) -> list[Entry]:
    """Put an entry without a step after the highest step so far of its key and sections, or at 0.

    This is done on reading, so that writers need not agree on a number.
    """
    highest: dict[tuple[str, str], int] = {}
    result = []
    for entry in entries:
        names = [(entry.key, section) for section in entry.sections]
        step = 1 + max(highest.get(name, -1) for name in names) if entry.step is None else entry.step
        highest |= {name: max(step, highest.get(name, -1)) for name in names}
        result.append(replace(entry, step=step))
    return result
