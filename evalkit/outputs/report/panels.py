"""What a run shows at each step, apart from its curves."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

import jinja2
import msgspec
import numpy as np

from evalkit import rates
from evalkit.outputs import verdict_text
from evalkit.outputs.report.curves import StepCurve
from evalkit.outputs.report.headlines import Tile, binary_tiles, tiles_of
from evalkit.outputs.text import counted, figure_text, printable
from evalkit.results import Curve
from evalkit.runs.entries import DEFAULT_KEY, SECTIONS, Entry
from evalkit.runs.history import History

SECTION_TEMPLATES = ("gate", "oks", "ap", "sweep", "explain")
_ORDER = ("dump", *SECTIONS)


class Panel(msgspec.Struct, kw_only=True):
    step: int | None
    key: str = ""  # empty for the usual one
    facts: str = ""
    tiles: list[Tile] = []
    warnings: list[str] = []
    html: dict[str, str] = {}  # by the part of the page that it goes to


def _shown(value: Any) -> Any:
    return printable(value) if type(value) is str else value


def _setting_text(value: Any) -> str:
    if isinstance(value, tuple):
        is_long = len(value) > 30
        return f"{len(value):,} values from {value[0]} to {value[-1]}" if is_long else ", ".join(map(str, value))
    return ("yes" if value else "no") if isinstance(value, bool) else str(value)


def _f1_curve(curve: Curve) -> list[float]:
    return rates.f1(np.array(curve.true_positives), np.array(curve.false_positives), curve.target_count).tolist()


templates = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
    finalize=_shown,
)
templates.globals["verdict"] = verdict_text
templates.filters |= {
    "figure": figure_text,
    "count": "{:,}".format,
    "counted": counted,
    "words": lambda name: name.replace("_", " "),
    "f1_curve": _f1_curve,
    "fields": msgspec.structs.asdict,
    "setting": _setting_text,
    "utc": lambda seconds: f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M:%S} UTC",
}


def panels_of(history: History, curves: dict[str, list[StepCurve]]) -> Iterator[list[Panel]]:
    """Give a list by rising step for each key and section."""
    for (_, section), entries in sorted(history.series().items(), key=lambda item: _ORDER.index(item[0][1])):
        if section != "curve":
            yield [_panel(entry, section) for entry in entries]
    yield [Panel(step=step, tiles=tiles) for step, tiles in binary_tiles(curves)]


def _panel(entry: Entry, section: str) -> Panel:
    result, html = getattr(entry, section), {}
    if section in SECTION_TEMPLATES:
        html[section] = templates.get_template(f"{section}.html").render({section: result, "entry": entry})
    if section != "gate":
        settings = getattr(result, "settings", None)
        html["settings"] = templates.get_template("settings.html").render(entry=entry, name=section, settings=settings)
    return Panel(
        step=entry.step,
        key="" if entry.key == DEFAULT_KEY else printable(entry.key),
        facts=_facts(entry),
        tiles=list(tiles_of(entry, section)),
        warnings=[printable(" ".join(warning.splitlines())) for warning in entry.warnings],
        html=html,
    )


def _facts(entry: Entry) -> str:
    if entry.dump is None or not entry.dump.n_images:
        return ""
    if entry.sections in (["dump"], ["gate"]):  # a classifier's, whose curves are entries of their own
        return counted(entry.dump.n_images, "example")
    return f"{counted(entry.dump.n_images, 'image')}, {counted(entry.dump.n_targets, 'target')}"
