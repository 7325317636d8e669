"""The gate's verdict table."""

from collections.abc import Iterator

from rich.console import RenderableType
from rich.text import Text

from evalkit.outputs import verdict_text
from evalkit.outputs.terminal.parts import line, table
from evalkit.results import Gate

_MOST_PASSING_ROWS = 20


def verdict_view(gate: Gate) -> Iterator[RenderableType]:
    if gate.baseline is not None:
        yield line((f"against {', '.join(gate.baseline.files[:1])}", "dim"))
    checks = verdict_text.failures_first(gate)
    shown = checks[: sum(not check.passed for check in checks) + _MOST_PASSING_ROWS]
    marks = {True: line(("ok", "green")), False: line(("FAIL", "bold red"))}
    yield ""
    rows: list[list[str | Text]] = [[marks[check.passed], *verdict_text.check_cells(check)] for check in shown]
    yield table(["", *verdict_text.COLUMNS], rows, text_columns=2)
    if len(checks) > len(shown):
        yield line((f" and {len(checks) - len(shown):,} more that passed", "dim"))
    for title, cells in verdict_text.loss_tables(gate).items():
        yield ""
        yield table([title, "", "baseline", "candidate"], cells, text_columns=2)
    yield ""
    yield from (line(remark) for remark in verdict_text.remarks(gate))
    yield line((verdict_text.headline(gate), "bold green" if gate.passed else "bold red"))
