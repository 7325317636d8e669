"""Rows that set a measurement beside another or beside a limit, and their Markdown."""

import importlib.metadata
import os
import platform
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import psutil

from benchmarks.measure import PEERS, Sample

Unit = Callable[[float], str]
Slack = Mapping[str, float]
"""How far apart some figures may be, where the other side rounds differently."""


class Agreement(NamedTuple):
    text: str = ""
    holds: bool = True


class Row(NamedTuple):
    case: str
    ours: str
    beside: str = ""
    outcome: str = ""
    target: str = ""
    met: bool | None = None
    agreement: Agreement = Agreement()

    def checked(self, ours: Sample, other: Sample, slack: Slack | None = None, tolerance: float = 1e-6) -> "Row":
        return self._replace(agreement=agreement(ours, other, slack, tolerance))


def seconds(value: float) -> str:
    return f"{value:.2f} s"


def milliseconds(value: float) -> str:
    return f"{value * 1e3:,.1f} ms"


def megabytes(value: float) -> str:
    return f"{value / 1e6:,.{0 if value >= 1e8 else 1}f} MB"


def per_image(n_images: int) -> Unit:
    return lambda value: f"{value / n_images * 1e6:,.1f} µs"


def agreement(ours: Sample, other: Sample, slack: Slack | None = None, tolerance: float = 1e-6) -> Agreement:
    """Check each figure that both give."""
    if ours.figures is None or other.figures is None:
        return Agreement()
    gaps = {}
    for key in sorted(ours.figures.keys() & other.figures.keys()):
        mine, theirs = ours.figures[key], other.figures[key]
        if np.asarray(mine).dtype.kind in "if":
            gaps[key] = np.abs(np.subtract(mine, theirs)).max()
    if not gaps:
        return Agreement("**nothing to compare**", holds=False)
    apart = {key: gap for key, gap in gaps.items() if not gap <= tolerance}
    if not apart:
        return Agreement("equal")
    text = ", ".join(f"{key.replace('_', ' ')} {gap:.3g} apart" for key, gap in apart.items())
    if slack and all(gap <= slack.get(key, 0) for key, gap in apart.items()):
        return Agreement(text if len(apart) == len(gaps) else f"{text}, else equal")
    return Agreement(f"**differ: {text}**", holds=False)


def speed_up(
    case: str, ours: Sample, peer: Sample, target: float | None, unit: Unit = seconds, slack: Slack | None = None
) -> Row:
    """How many times as fast as `peer`; `target` is the least that will do."""
    ratio = peer.value / ours.value
    row = _beside(case, ours, peer, unit, f"{ratio:.1f}× as fast").checked(ours, peer, slack)
    return row if target is None else row._replace(target=f"≥ {target:g}×", met=ratio >= target)


def cost_ratio(case: str, ours: Sample, base: Sample, limit: float | None, unit: Unit = seconds) -> Row:
    """How many times the cost of `base`, which does other work; `limit` is the most that will do."""
    ratio = ours.value / base.value
    row = _beside(case, ours, base, unit, f"{ratio:.2f}× as much")
    return row if limit is None else row._replace(target=f"≤ {limit:g}×", met=ratio <= limit)


def extra_cost(case: str, ours: Sample, base: Sample, limit: float | None, unit: Unit = seconds) -> Row:
    extra = ours.value - base.value
    row = _beside(case, ours, base, unit, f"{unit(extra)} more").checked(ours, base)
    return row if limit is None else row._replace(target=f"≤ {unit(limit)}", met=extra <= limit)


def under(case: str, ours: Sample, limit: float, unit: Unit) -> Row:
    return Row(case, unit(ours.value), target=f"< {unit(limit)}", met=ours.value < limit)


def _beside(case: str, ours: Sample, other: Sample, unit: Unit, outcome: str) -> Row:
    return Row(case, unit(ours.value), f"{other.name}: {unit(other.value)}", outcome)


def markdown(rows: Sequence[Row]) -> str:
    verdicts = {None: "", True: "yes", False: "**no**"}
    table = [["Case", "evalkit", "Beside", "evalkit is", "Target", "Met", "Results"]]
    table += [[*row[:5], verdicts[row.met], row.agreement.text] for row in rows]
    columns = [column for column in zip(*table, strict=True) if any(column[1:])]
    widths = [max(map(len, column)) for column in columns]
    lines = [list(map(str.ljust, cells, widths)) for cells in zip(*columns, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def machine() -> str:
    """The hardware, and the versions of whatever is timed."""
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    versions = [f"{name} {importlib.metadata.version(name)}" for name in ("numpy", "numba", "pyarrow", "torch")]
    peer_folders = [str(folder) for folder in PEERS.glob("lib/*/site-packages")]
    for name in ("luxonis-train", "ultrafast-pycocotools", "hotcoco"):
        versions += [
            f"{name} {peer.version}" for peer in importlib.metadata.distributions(name=name, path=peer_folders)
        ]
    return (
        f"{model[1] if model else platform.machine()}, {os.cpu_count()} cores, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB, {platform.system()}. "
        f"Python {platform.python_version()}, {', '.join(versions)}."
    )
