"""The records of a run log. Users store them, so a field is never renamed or removed."""

from collections.abc import Iterator
from typing import Annotated, TypeVar

from msgspec import Meta, Struct
from msgspec.structs import replace

from evalkit.results import Ap, BinaryCurve, Curve, DumpFacts, Explanation, Gate, Oks, PrCurve, Summary, Sweep

LOG_VERSION = 1
DEFAULT_KEY = "eval"
SECTIONS = ("curve", "pr_curve", "oks", "ap", "sweep", "explain", "gate")
Step = Annotated[int, Meta(ge=0, le=2**53)]  # the whole numbers that a browser holds exactly
AnyCurve = TypeVar("AnyCurve", bound=Curve)


class Counts(Struct, frozen=True, kw_only=True):
    """A curve at each of its rising thresholds."""

    thresholds: list[float]
    tp: list[int | float]
    fp: list[int | float]
    tn: list[int | float] | None  # None: a detector has no true negatives
    fn: list[int | float]

    def __post_init__(self) -> None:
        lengths = {len(column) for column in (self.thresholds, self.tp, self.fp, self.tn or self.fp, self.fn)}
        if len(lengths) > 1 or not self.thresholds:
            raise ValueError("a curve needs one of each count for every threshold")

    @property
    def positives(self) -> float:
        return self.tp[0] + self.fn[0]


class Entry(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One binary curve, or the sections of one summary."""

    format_version: int
    key: str
    step: int | None  # None: the next one
    time: float | None  # seconds since 1970
    curve: Counts | None = None
    dump: DumpFacts | None = None
    warnings: list[str] = []
    pr_curve: PrCurve | None = None
    oks: Oks | None = None
    ap: Ap | None = None
    sweep: Sweep | None = None
    explain: Explanation | None = None
    gate: Gate | None = None

    @property
    def sections(self) -> list[str]:
        """Name what it holds. A classifier's summary leaves only `dump`, since each of its curves is an entry."""
        return [name for name in SECTIONS if getattr(self, name) is not None] or ["dump"]

    def curves(self) -> Iterator[tuple[str, Counts]]:
        """Give each curve with its key: a detector's pooled curve has the entry's, and a class has `key/name`."""
        if self.curve:
            yield self.key, self.curve
        if pooled := self.pr_curve:
            yield self.key, _detection_counts(pooled.confidence, pooled)
            for name, part in pooled.classes.items():
                yield f"{self.key}/{name}", _detection_counts(pooled.confidence, part)


def entries_of(
    result: Summary | PrCurve | Oks | BinaryCurve, key: str, step: int | None, time: float | None
) -> list[Entry]:
    blank = Entry(format_version=LOG_VERSION, key=key, step=step, time=time)
    if isinstance(result, BinaryCurve):
        counts = Counts(thresholds=result.thresholds, tp=result.tp, fp=result.fp, tn=result.tn, fn=result.fn)
        return [replace(blank, curve=counts)]
    if isinstance(result, PrCurve):
        return [replace(blank, pr_curve=_counts_only(result))]
    if isinstance(result, Oks):
        return [replace(blank, oks=result)]
    sections = {name: getattr(result, name) for name in SECTIONS if name != "curve"}
    sections["pr_curve"] = result.pr_curve and _counts_only(result.pr_curve)
    entries = [replace(blank, dump=result.dump, warnings=result.warnings, **sections)]
    for name, curve in (result.binary_curves or {}).items():
        entries += entries_of(curve, f"{key}/{name}", step, time)
    return entries


def _counts_only(pooled: PrCurve) -> PrCurve:
    """Empty the lists that follow from the counts, which are most of a summary's bytes."""

    def emptied(curve: AnyCurve) -> AnyCurve:
        return replace(curve, precision=[], recall=[], f1=[])

    return replace(emptied(pooled), classes={name: emptied(part) for name, part in pooled.classes.items()})


def _detection_counts(confidence: list[float], curve: Curve) -> Counts:
    missed = [curve.target_count - found for found in curve.true_positives]
    return Counts(thresholds=confidence, tp=[*curve.true_positives], fp=[*curve.false_positives], tn=None, fn=[*missed])
