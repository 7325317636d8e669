"""A run's curves as the page gets them: counts, and the figures that follow from those."""

import numpy as np
from msgspec import Struct

from evalkit import rates
from evalkit.binary import average_precisions
from evalkit.runs.entries import Counts, Entry
from evalkit.runs.history import History

Grids = dict[tuple[float, ...], int]  # each grid of thresholds is sent once, and named by its place


class StepCurve(Struct, kw_only=True, rename="camel", omit_defaults=True):
    """Without a positive, there are no figures."""

    step: int | None
    grid: int
    tp: list[int | float]
    fp: list[int | float]
    positives: float
    negatives: float | None
    is_pooled: bool = False
    ap: float | None = None
    ap_stepwise: float | None = None
    max_f1: float | None = None
    best: int | None = None  # the place in the grid of the threshold to ship
    shipped_f1: float | None = None  # at the confidence that is recommended for all classes together


def curves_of(history: History, grids: Grids) -> dict[str, list[StepCurve]]:
    found: dict[str, dict[int, StepCurve]] = {}
    for (_, section), entries in history.series().items():
        for entry in entries if section in ("curve", "pr_curve") else ():
            for key, counts in entry.curves():
                found.setdefault(key, {})[entry.step or 0] = _step_curve(entry, key, counts, grids)
    return {key: [by_step[step] for step in sorted(by_step)] for key, by_step in found.items()}


def _step_curve(entry: Entry, key: str, counts: Counts, grids: Grids) -> StepCurve:
    pooled = entry.pr_curve
    curve = StepCurve(
        step=entry.step,
        grid=grids.setdefault(tuple(counts.thresholds), len(grids)),
        tp=counts.tp,
        fp=counts.fp,
        positives=counts.positives,
        negatives=counts.tn and counts.tn[0] + counts.fp[0],  # type: ignore[arg-type]
        is_pooled=pooled is not None and key == entry.key,
    )
    if counts.positives > 0:
        tp, fp = np.array(counts.tp), np.array(counts.fp)
        f1 = rates.f1(tp, fp, counts.positives)
        first, middle, _ = rates.first_plateau(f1)
        curve.ap, curve.ap_stepwise = map(float, average_precisions(tp, fp, counts.positives))
        curve.max_f1, curve.best = float(f1[first]), middle if pooled else first  # as each kind's summary has it
        if pooled and pooled.recommended_confidence is not None:
            curve.shipped_f1 = float(f1[pooled.confidence.index(pooled.recommended_confidence)])
    return curve
