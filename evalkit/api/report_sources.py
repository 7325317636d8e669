"""The sources of a report, each read as a run."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePath

from evalkit.dumps.sources import FORMATS, Location
from evalkit.errors import DumpError
from evalkit.options import RUNNING, Options, flag_of, names_in
from evalkit.outputs.summary_json import is_summary, read_summary
from evalkit.results import Summary
from evalkit.runs.entries import DEFAULT_KEY, Entry, entries_of
from evalkit.runs.folders import LOG_NAME, name_of
from evalkit.runs.history import History
from evalkit.runs.log import read_log

Progress = Callable[[float, int], None]
_SUMMARY_NAMES = ("summary.json", "pr_curve.json", "oks.json", "ap.json", "sweep.json", "explain.json", "gate.json")


@dataclass(frozen=True)
class Sources:
    histories: list[History]
    name: str  # of the folder that the page goes to
    title: str
    notes: list[str]


@dataclass(frozen=True)
class _Found:
    kind: str  # run, summary or dump
    place: PurePath  # tells it from another of the same name
    history: History


def read_sources(sources: Sequence[Location], options: Options, progress: Progress | None) -> Sources:
    found: list[_Found] = []
    for item in (item for source in sources for item in _read(source, options, progress)):
        if twin := next((other for other in found if _is_same_evaluation(other, item)), None):
            twin.history.entries.extend(item.history.entries)
        elif all(other.place != item.place for other in found):
            found.append(item)
    if not any(item.history.entries for item in found):
        raise DumpError("There is nothing to report: no curve or result has been logged yet.")
    unused = [flag_of(name) for name in options.given() if name not in names_in(RUNNING)]
    notes = []
    if unused and all(item.kind != "dump" for item in found):
        notes.append(f"{', '.join(unused)} changed nothing: options apply to dumps, not to stored results.")
    histories = _named_apart(found)
    projects = {item.place.parent if item.kind == "run" else None for item in found}
    project = projects.pop() if len(projects) == 1 else None
    if project and (len(found) > 1 or not Path(sources[0]).resolve().is_relative_to(found[0].place)):
        name = name_of(Path(project)) or "runs"
        return Sources(histories, name, name, notes)
    names = [history.name for history in histories]
    title = " vs ".join(names) if len(names) <= 3 else f"{names[0]} and {len(names) - 1:,} more"
    return Sources(histories, found[0].history.name, title, notes)


def _read(source: Location, options: Options, progress: Progress | None) -> Iterator[_Found]:
    path = Path(source)
    if path.name == LOG_NAME:
        path = path.parent
    if logs := _nearest(path, [LOG_NAME], depth=3):
        yield from (_Found("run", log.parent.resolve(), read_log(log.parent)) for log in logs)
    elif summaries := [path] if is_summary(path) else _nearest(path, _SUMMARY_NAMES, depth=2):
        yield from map(_read_summary, summaries)
    else:
        from evalkit.api.evaluation import analyse, applicable_metrics, open_dump  # brings in Numba

        dump = open_dump([source], options)
        summary = analyse(dump, applicable_metrics(dump), progress).summary
        first = Path(dump.sources[0].name).absolute()  # a source's name holds no credentials
        is_folder = path.is_dir() or len(dump.sources) > 1
        place = first.parent if is_folder else first
        yield _Found(
            "dump", place, History((place.resolve().name if is_folder else place.stem) or "run", _entries(summary))
        )


def _nearest(folder: Path, names: Sequence[str], depth: int) -> list[Path]:
    """Find files of these names in the folder, or else in the first level below it that has any."""
    holds_shards = any(file.suffix.lower() in FORMATS for file in folder.glob("*"))
    for level in range(1 if holds_shards else depth):
        if files := [file for name in names for file in folder.glob("*/" * level + name)]:
            return sorted(files, key=lambda file: file.parent)
    return []


def _read_summary(path: Path) -> _Found:
    summary = read_summary(path)
    files = summary.dump.files
    name = PurePath(files[0]).stem if len(files) == 1 else path.resolve().parent.name
    return _Found("summary", path.resolve(), History(name or path.stem, _entries(summary)))


def _entries(summary: Summary) -> list[Entry]:
    return entries_of(summary, DEFAULT_KEY, None, None)


def _is_same_evaluation(one: _Found, other: _Found) -> bool:
    """Join what several commands wrote to one folder about one dump, unless they disagree on a section."""
    if not (one.kind == other.kind == "summary" and one.place.parent == other.place.parent):
        return False
    if one.history.entries[0].dump != other.history.entries[0].dump:
        return False
    known, added = one.history.series(), other.history.series()
    return all(_outcome(known[name][0], name[1]) == _outcome(added[name][0], name[1]) for name in known.keys() & added)


def _outcome(entry: Entry, section: str) -> object:
    """A gate reads the same curves at one more confidence, so curves are compared by their counts."""
    return list(entry.curves()) if section == "pr_curve" else getattr(entry, section)


def _named_apart(found: Sequence[_Found]) -> list[History]:
    """Call runs that share a name by the shortest ends of their paths that differ."""
    uses = Counter(item.history.name for item in found)
    histories = []
    for item in found:
        name = item.history.name
        if uses[name] > 1:
            rivals = [other.place.parts for other in found if other is not item and other.history.name == name]
            parts = item.place.parts
            n_parts = next(n for n in range(1, len(parts) + 1) if all(parts[-n:] != rival[-n:] for rival in rivals))
            name = "/".join(parts[-n_parts:])
        histories.append(replace(item.history, name=name))
    return histories
