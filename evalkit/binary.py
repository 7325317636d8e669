"""A binary precision-recall curve from its counts."""

from collections.abc import Sequence

import numpy as np

from evalkit import rates
from evalkit.data import Array, Float64Array
from evalkit.results import BinaryCurve, PooledCurve, Summary

DEFAULT_NUM_THRESHOLDS = 201


def average_precisions(tp: Array, fp: Array, n_positives: Array | float) -> tuple[Float64Array, Float64Array]:
    """Give the trapezoid and the step-wise area under curves `[..., T]`, whose thresholds rise.

    Points without a positive prediction add no area: the first with one is extended level to recall 0.

    >>> [area.item() for area in average_precisions(np.array([1, 0]), np.array([99, 0]), 1)]
    [0.01, 0.01]
    """
    precision = rates.precision(tp, fp)
    beyond = np.zeros_like(tp[..., :1])
    gained = rates.recall(tp - np.concatenate([tp[..., 1:], beyond], axis=-1), np.expand_dims(n_positives, -1))
    next_predicts = np.concatenate([(tp + fp)[..., 1:], beyond], axis=-1) > 0
    next_precision = np.where(next_predicts, np.roll(precision, -1, axis=-1), precision)
    return (gained * (precision + next_precision) / 2).sum(axis=-1), (gained * precision).sum(axis=-1)


def binary_curve(thresholds: Sequence[float], tp: Array, fp: Array, tn: Array, fn: Array) -> BinaryCurve:
    n_positives = tp[0] + fn[0]
    is_defined = bool(n_positives > 0)
    trapezoid, stepwise = average_precisions(tp, fp, n_positives)
    f1 = rates.f1(tp, fp, n_positives)
    return BinaryCurve(
        ap=min(float(trapezoid), 1.0) if is_defined else None,
        ap_stepwise=min(float(stepwise), 1.0) if is_defined else None,
        max_f1=float(f1.max()) if is_defined else None,
        threshold_at_max_f1=thresholds[int(f1.argmax())] if is_defined else None,
        thresholds=list(thresholds),
        tp=tp.tolist(),
        fp=fp.tolist(),
        tn=tn.tolist(),
        fn=fn.tolist(),
        precision=rates.precision(tp, fp).tolist(),
        recall=rates.recall(tp, n_positives).tolist() if is_defined else [None] * len(tp),
    )


def pooled_curve(summary: Summary) -> PooledCurve | None:
    """Give the one curve that stands for a run: a detector's own, or a classifier's with its classes' counts added."""
    if curve := summary.pr_curve:
        return PooledCurve(confidence=curve.confidence, precision=curve.precision, recall=curve.recall, f1=curve.f1)
    if not summary.binary_curves:
        return None
    curves = list(summary.binary_curves.values())
    tp, fp, fn = np.sum([(curve.tp, curve.fp, curve.fn) for curve in curves], axis=0)
    return PooledCurve(
        confidence=curves[0].thresholds,
        precision=rates.precision(tp, fp).tolist(),
        recall=rates.recall(tp, tp + fn).tolist(),
        f1=rates.f1(tp, fp, tp + fn).tolist(),
    )
