"""The few figures that head each run."""

from collections.abc import Iterator, Mapping
from statistics import fmean

from msgspec import Struct

from evalkit.outputs.report.curves import StepCurve
from evalkit.outputs.text import counted, figure_text
from evalkit.results import OperatingPoint
from evalkit.runs.entries import Entry


class Tile(Struct):
    label: str
    text: str
    note: str
    score: float | None = None  # what the chart over steps draws


def _scored(label: str, score: float | None, note: str) -> Tile:
    return Tile(label, figure_text(score), note, score)


def tiles_of(entry: Entry, section: str) -> Iterator[Tile]:
    if section == "pr_curve" and (curve := entry.pr_curve):
        macro = f"macro F1 {figure_text(curve.macro_f1)}" if len(curve.classes) > 1 else "one class"
        yield _scored("Max F1", curve.max_f1, macro)
        if curve.at_recommended and curve.plateau:
            point, (start, end) = curve.at_recommended, curve.plateau
            plateau = f"as good from {start:g} to {end:g}" if end > start else "recommended"
            yield Tile("Confidence", f"{point.confidence:g}", plateau)
            yield _scored("Precision", point.precision, f"{point.false_positives:,} false")
            yield _scored("Recall", point.recall, f"{point.false_negatives:,} missed")
        if curve.at_confidence:
            yield _scored("Deployed F1", curve.at_confidence.f1, _point_text(curve.at_confidence))
        for what in ("precision", "recall"):
            if (goal := getattr(curve, f"target_{what}")) is not None:
                reached = getattr(curve, f"at_target_{what}")
                note = _point_text(reached) if reached else "never reached"
                yield _scored(f"F1 at {what} ≥ {goal:g}", reached and reached.f1, note)
    if section == "oks" and (oks := entry.oks):
        yield _scored("OKS", oks.oks, f"{oks.n_paired:,} paired")
        yield _scored("OKS per target", oks.oks_per_target, f"{oks.n_missed:,} missed")
    if section == "ap" and entry.ap:
        for label, figures in (("COCO box AP", entry.ap.bbox), ("COCO keypoint AP", entry.ap.keypoints)):
            if figures:
                yield _scored(label, figures["AP"], f"AP50 {figure_text(figures['AP50'])}")
    if section == "sweep" and (sweep := entry.sweep):
        yield _scored("Swept F1", sweep.best.f1, f"at NMS IoU {sweep.best.nms_iou_threshold:g}")
    if section == "explain" and (explain := entry.explain):
        n_missed, n_false = sum(explain.missed.values()), sum(explain.false_positives.values())
        yield Tile("Errors", f"{n_missed + n_false:,}", f"{n_missed:,} missed, {n_false:,} false")


def _point_text(point: OperatingPoint) -> str:
    where = "by class" if point.confidence is None else f"at {point.confidence:g}"
    return f"{where}: precision {point.precision:.3f}, recall {figure_text(point.recall)}"


def binary_tiles(curves: Mapping[str, list[StepCurve]]) -> Iterator[tuple[int | None, list[Tile]]]:
    """Average, at each step, the binary curves that were logged at it and have a positive label."""
    by_step: dict[int | None, list[StepCurve]] = {}
    for steps in curves.values():
        for curve in steps:
            if curve.negatives is not None and curve.ap is not None:
                by_step.setdefault(curve.step, []).append(curve)
    for step in sorted(by_step, key=lambda step: step or 0):
        logged = by_step[step]
        names = {"Mean AP": "ap", "Mean step-wise AP": "ap_stepwise", "Mean max F1": "max_f1"}
        means = {label: fmean(getattr(curve, name) for curve in logged) for label, name in names.items()}
        yield step, [_scored(label, mean, f"of {counted(len(logged), 'curve')}") for label, mean in means.items()]
