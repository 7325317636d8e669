"""Rewriting any dump as compact Parquet."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from evalkit import engine
from evalkit.api.evaluation import Dumps, checks_of, open_dump
from evalkit.api.plan import refuse_classifier
from evalkit.config import options_from
from evalkit.data import Chunk, Header, Needs
from evalkit.dumps.compact_writer import DEFAULT_FLOOR, compact_file, everything_above
from evalkit.dumps.dump import Dump
from evalkit.errors import SettingsError
from evalkit.metrics.base import Metric, State
from evalkit.options import Options
from evalkit.results import Summary, new_summary


@dataclass
class _Collected(State):
    items: list[Any] = field(default_factory=list)


@dataclass(frozen=True)
class _Collector:
    floor: float
    is_higher_floor: bool

    @property
    def needs(self) -> Needs:
        return everything_above(self.floor)

    def start(self) -> _Collected:
        return _Collected()

    def update(self, state: _Collected, chunk: Chunk) -> None:
        if self.is_higher_floor and (candidates := chunk.candidates) is not None and candidates.further is not None:
            further = candidates.further.where(candidates.further.scores >= self.floor)
            chunk = replace(
                chunk, candidates=replace(candidates, further=further).where(candidates.scores >= self.floor)
            )
        state.items.append(chunk)

    def compute(self, state: _Collected, warnings: list[str]) -> None:
        """Nothing: the chunks are written as they come."""


def storage_floor(options: Options, header: Header) -> float:
    """Keep, unless told otherwise, all that any metric reads at its default settings."""
    if options.nms_conf_threshold is not None:
        return options.nms_conf_threshold
    usual = 0.0 if header.layout == "end-to-end" else DEFAULT_FLOOR
    return max(header.floor, usual if header.conf_thres is None else min(usual, header.conf_thres))


def convert(
    *dumps: Dumps, to: str | Path, floor: float | None = None, config: str | Path | None = None, **options: Any
) -> Summary:
    """Write the dump as one compact Parquet file, with the scores from `floor` up and the reading options baked in."""
    chosen = options_from({"nms_conf_threshold": floor, **options}, config)
    return write_compact(open_dump(dumps, chosen), Path(to))


def refuse_overwriting(dump: Dump, path: Path) -> None:
    inputs = [source.path for source in dump.sources] + [dump.options.targets or ""]
    if path.exists() and any(Path(name).is_file() and path.samefile(name) for name in inputs):
        raise SettingsError(f"{path} is being read, so it cannot be the output. Choose another name.")


def write_compact(dump: Dump, path: Path, progress: engine.Progress | None = None) -> Summary:
    refuse_overwriting(dump, path)
    refuse_classifier(dump.header, dump.name)
    floor = storage_floor(dump.options, dump.header)
    header = replace(dump.header, floor=floor)
    collector = _Collector(floor, dump.is_baked and floor > dump.header.floor)
    with compact_file(path) as append:
        return stream_to(dump, collector, lambda chunk: append(chunk, header), progress)


def stream_to(dump: Dump, collector: Metric, take: Callable[[Any], None], progress: engine.Progress | None) -> Summary:
    """Hand what `collector` makes of each chunk to `take`, in order, with the checks of any other run."""
    checks = checks_of(dump, collector.needs.floor)
    totals = {name: metric.start() for name, metric in checks.items()}
    warnings: list[str] = []
    for states in engine.stream(dump, {**checks, "collected": collector}, warnings, progress):
        for item in states.pop("collected").items:
            take(item)
        engine.merge_states(totals, states)
    facts = {name: metric.compute(totals[name], warnings) for name, metric in checks.items()}
    return new_summary(facts["dump"], warnings)
