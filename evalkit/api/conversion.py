"""Rewriting any dump as compact Parquet."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain, repeat
from pathlib import Path
from typing import Any

from evalkit import engine, settings
from evalkit.api.evaluation import Dumps, checks_of, open_dump
from evalkit.api.plan import refuse_classifier
from evalkit.config import options_from
from evalkit.data import Chunk, Header, Needs
from evalkit.dumps.compact_writer import DEFAULT_FLOOR, compact_file, everything_above
from evalkit.dumps.dump import Dump
from evalkit.errors import DumpError, SettingsError
from evalkit.files import replacing
from evalkit.metrics.base import Metric, State, needs_of
from evalkit.metrics.coco_export import encoded_results
from evalkit.options import READING, RUNNING, Options, flag_of, make_options, names_in
from evalkit.results import NmsSettings, Summary, new_summary


@dataclass
class _Collected(State):
    items: list[Any] = field(default_factory=list)


@dataclass(frozen=True)
class _Collector:
    """Has the workers turn each chunk into something to write."""

    needs: Needs
    make: Callable[[Chunk], Any]

    def start(self) -> _Collected:
        return _Collected()

    def update(self, state: _Collected, chunk: Chunk) -> None:
        state.items.append(self.make(chunk))

    def compute(self, state: _Collected, warnings: list[str]) -> None:
        """Nothing: the items are written as they come."""


def _from_floor(floor: float | None, chunk: Chunk) -> Chunk:
    """Cut a chunk that was stored with a lower floor."""
    if floor is None or (candidates := chunk.candidates) is None or candidates.further is None:
        return chunk
    further = candidates.further.where(candidates.further.scores >= floor)
    return replace(chunk, candidates=replace(candidates, further=further).where(candidates.scores >= floor))


def storage_floor(options: Options, header: Header) -> float:
    """Keep, unless told otherwise, all that any metric reads at its default settings."""
    if options.nms_conf_threshold is not None:
        return options.nms_conf_threshold
    usual = 0.0 if header.layout == "end-to-end" else DEFAULT_FLOOR
    return max(header.floor, usual if header.conf_thres is None else min(usual, header.conf_thres))


def convert(
    *dumps: Dumps, to: str | Path, floor: float | None = None, config: str | Path | None = None, **options: Any
) -> Summary:
    """Write the dump as one compact Parquet file, with the scores from `floor` up and the reading options baked in.

    If `to` ends in .json, write the detections that NMS keeps as COCO results instead.
    """
    chosen = conversion_options({"nms_conf_threshold": floor, **options}, config, Path(to))
    return write_converted(open_dump(dumps, chosen), Path(to))


def conversion_options(keywords: dict[str, Any], config: str | Path | None, path: Path) -> Options:
    """Keep metric options out of a compact dump: those of a shared config would quietly thin out what it stores."""
    chosen, own = options_from(keywords, config), make_options(keywords).given()
    if _is_results(path):
        return chosen
    if unused := [name for name in own if name not in (*names_in(READING, RUNNING), "nms_conf_threshold")]:
        raise SettingsError(
            f"{flag_of(unused[0])} is not stored in a compact dump. Pass it when you evaluate the dump."
        )
    return Options(**{name: getattr(chosen, name) for name in names_in(READING, RUNNING)} | own)


def _is_results(path: Path) -> bool:
    return path.suffix.lower() == ".json"


def refuse_overwriting(dump: Dump, path: Path) -> None:
    inputs = [source.path for source in dump.sources] + [dump.options.targets or ""]
    if path.exists() and any(Path(name).is_file() and path.samefile(name) for name in inputs):
        raise SettingsError(f"{path} is being read, so it cannot be the output. Choose another name.")


def write_converted(dump: Dump, path: Path, progress: engine.Progress | None = None) -> Summary:
    refuse_overwriting(dump, path)
    refuse_classifier(dump.header, dump.name)
    return (_write_results if _is_results(path) else _write_compact)(dump, path, progress)


def _write_compact(dump: Dump, path: Path, progress: engine.Progress | None) -> Summary:
    floor = storage_floor(dump.options, dump.header)
    header = replace(dump.header, floor=floor)
    cut_at = floor if dump.is_baked and floor > dump.header.floor else None
    collector = _Collector(everything_above(floor), partial(_from_floor, cut_at))
    with compact_file(path) as append:
        return _stream_to(dump, collector, lambda chunk: append(chunk, header), progress)


def _write_results(dump: Dump, path: Path, progress: engine.Progress | None) -> Summary:
    header = dump.header
    if not header.has_candidates:
        raise DumpError(f"{dump.name}: finished poses have no scores, which a COCO results file needs.")
    chosen = NmsSettings(**settings.nms_fields(settings.with_protocol(dump.options, header), header))
    collector = _Collector(needs_of(chosen, keypoints=True), partial(encoded_results, chosen, header))
    with replacing(path) as partial_path, partial_path.open("wb") as file:
        separators = chain([b""], repeat(b",\n"))
        file.write(b"[")
        summary = _stream_to(dump, collector, lambda items: items and file.write(next(separators) + items), progress)
        file.write(b"]\n")
    if header.category_ids is None:
        summary.warnings.append(
            "Without --targets COCO.json, category_id is the class number, and boxes are mapped to the original "
            "image only if the dump has a letterbox. A COCO server needs both from its own file."
        )
    if header.has_candidate_keypoints and header.has_boxes:
        summary.warnings.append(
            "COCO's tools size a pose by its bbox if it has one, and otherwise by its keypoints, as `evalkit ap` does "
            "for a dump. To get the same keypoint APm and APl from them, remove bbox from the results."
        )
    return summary


def _stream_to(
    dump: Dump, collector: Metric, take: Callable[[Any], object], progress: engine.Progress | None
) -> Summary:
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
