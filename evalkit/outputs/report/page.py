"""The one file: markup, styles, scripts and data."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from importlib.resources import files
from typing import Any

import msgspec
from markupsafe import Markup

from evalkit import __version__
from evalkit.errors import ComparisonError
from evalkit.gate.comparability import check_same_targets
from evalkit.outputs.report.curves import Grids, curves_of
from evalkit.outputs.report.panels import panels_of, templates
from evalkit.outputs.text import printable
from evalkit.results import ENOUGH_TARGETS, DumpFacts
from evalkit.runs.entries import DEFAULT_KEY, Entry
from evalkit.runs.history import History

_STYLES = ("page.css", "parts.css", "plot.css")
_SCRIPTS = ("state.js", "points.js", "plot.js", "charts.js", "cards.js", "tables.js", "panels.js", "main.js")
_COLOURS = ("#2563eb", "#ea580c", "#059669", "#c026d3", "#ca8a04", "#0891b2", "#dc2626", "#7c3aed", "#65a30d")


def page_bytes(histories: Sequence[History], title: str, notes: Sequence[str] = (), charts: bool = True) -> bytes:
    """Equal input gives equal bytes. Without `charts`, the cards and tables stay."""
    data = msgspec.json.encode(_data(histories)).decode()
    page = templates.get_template("page.html").render(
        title=title,
        version=__version__,
        n_runs=len(histories),
        notes=notes,
        data=Markup(data.replace("<", "\\u003c")),  # so that no name can end the script element
        styles=_joined(_STYLES),
        scripts=_joined(_SCRIPTS),
        charts=charts,
    )
    return page.encode()


def _joined(names: Sequence[str]) -> Markup:
    return Markup("\n".join((files(__package__) / "assets" / name).read_text(encoding="utf-8") for name in names))


def _data(histories: Sequence[History]) -> dict[str, Any]:
    grids: Grids = {}
    runs = []
    for index, history in enumerate(histories):
        curves = curves_of(history, grids)
        runs.append(
            {
                "name": printable(history.name),
                "colour": _COLOURS[index] if index < len(_COLOURS) else f"hsl({index * 137 % 360}, 60%, 48%)",
                "curves": [(printable(key), steps) for key, steps in curves.items()],
                "panels": list(panels_of(history, curves)),
            }
        )
    entries = [entry for history in histories for entry in history.entries]
    steps = {entry.step for entry in entries if entry.step is not None}
    return {
        "runs": runs,
        "steps": sorted(steps),
        "grids": list(grids),
        "enoughTargets": ENOUGH_TARGETS,
        "impliedKey": DEFAULT_KEY if all(_has_usual_key(entry) for entry in entries) else None,
    }


def _has_usual_key(entry: Entry) -> bool:
    """Tell if the key is the one that summaries get, which says nothing unless others stand beside it."""
    return entry.step is None or (entry.key == DEFAULT_KEY and entry.curve is None)


def _same_targets(one: DumpFacts, other: DumpFacts) -> bool:
    with suppress(ComparisonError):
        check_same_targets(one, other)
        return True
    return False


def comparison_notes(histories: Sequence[History]) -> Iterator[str]:
    """Say where curves that share a chart do not measure the same thing."""
    kinds: dict[tuple[str, str], set[object]] = {}
    firsts: dict[tuple[str, int, int], DumpFacts] = {}
    for history in histories:
        for (key, section), entries in history.series().items():
            for entry in entries:
                if entry.dump and entry.dump.n_images:
                    sizes = kinds.setdefault((key, "on different numbers of images or targets"), set())
                    sizes.add((entry.dump.n_images, entry.dump.n_targets))
                    first = firsts.setdefault((key, entry.dump.n_images, entry.dump.n_targets), entry.dump)
                    kinds.setdefault((key, "on different targets"), set()).add(_same_targets(first, entry.dump))
                if section == "pr_curve" and entry.pr_curve and not all(map(str.isdecimal, entry.pr_curve.classes)):
                    kinds.setdefault((key, "with different classes"), set()).add(tuple(entry.pr_curve.classes))
                if section in ("pr_curve", "oks", "ap"):
                    kinds.setdefault((key, f"with different {section} settings"), set()).add(
                        getattr(entry, section).settings
                    )
    for (key, difference), seen in kinds.items():
        if len(seen) > 1:
            yield f"The results under {key!r} were scored {difference}, so compare them with care."
