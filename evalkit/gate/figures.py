"""The figures that can be gated, and how each is read from a summary. A new metric joins through `FIGURES`."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from evalkit import rates
from evalkit.errors import SettingsError
from evalkit.results import BinaryCurve, ClassCurve, PrCurve, Summary

# The deployed confidence of each class, by class id.
Confidences = Callable[[int], float]


class OffGridError(SettingsError):
    """A summary has no counts at the confidence that is asked for."""


@dataclass(frozen=True, eq=False)
class Figure:
    name: str
    section: str
    read: Callable[[Any, int | None, Confidences], float | None]  # (section, class id or None for all, confidences)
    per_class: bool = True
    is_default: bool = False
    at_confidence: bool = False
    path: tuple[str, ...] = ()  # to a COCO figure, within its section

    def value(self, summary: Summary, class_id: int | None, confidences: Confidences) -> float | None:
        return self.read(getattr(summary, self.section), class_id, confidences)


class Quantity(NamedTuple):
    figure: Figure
    class_id: int | None  # None: all classes together


def _of_class(classes: dict[str, Any], class_id: int | None) -> list[Any]:
    return [part for part in classes.values() if class_id in (None, part.class_id)]


def counts_at(curve: PrCurve, part: ClassCurve, confidence: float) -> tuple[int, int]:
    """Give the true and the false positives of one class."""
    if part.at_confidence is not None and part.at_confidence.confidence == confidence:
        return part.at_confidence.true_positives, part.at_confidence.false_positives
    grid = np.array(curve.confidence, np.float32)
    for index in np.flatnonzero(grid == np.float32(confidence)):
        return part.true_positives[index], part.false_positives[index]
    nearest = curve.confidence[int(np.abs(grid - confidence).argmin())]
    raise OffGridError(
        f"The confidence {confidence:g} is not on a summary's grid, so it cannot be counted exactly.\n"
        f"Use {nearest:g}, give the dump instead, or make the summary with the same --confidence or --class-thresholds."
    )


def rate(name: str, true_positives: Any, false_positives: Any, n_targets: Any) -> Any:
    """Give NaN where the rate is undefined: a precision without a detection proves nothing."""
    if name == "precision":
        return rates.ratio(true_positives, true_positives + false_positives, np.nan)
    value = (
        rates.recall(true_positives, n_targets)
        if name == "recall"
        else rates.f1(true_positives, false_positives, n_targets)
    )
    return np.where(n_targets > 0, value, np.nan)


def _deployed(name: str, curve: PrCurve, class_id: int | None, confidences: Confidences) -> float | None:
    parts = _of_class(curve.classes, class_id)
    counts = np.array(
        [(0, 0, 0), *((*counts_at(curve, part, confidences(part.class_id)), part.target_count) for part in parts)]
    )
    value = float(rate(name, *counts.sum(axis=0)))
    return None if np.isnan(value) else value


def _max_f1(curve: PrCurve, class_id: int | None, _: Confidences) -> float | None:
    if class_id is None:
        return curve.max_f1 if curve.target_count else None
    return next((part.max_f1 for part in _of_class(curve.classes, class_id)), None)


def _field(name: str, section: Any, *_: Any) -> float | None:
    return getattr(section, name)


def _coco(name: str, kind: str, key: str) -> Figure:
    def read(ap: Any, class_id: int | None, _: Confidences) -> float | None:
        holders = [ap] if class_id is None else _of_class(ap.classes, class_id)
        return next(((getattr(holder, kind) or {}).get(key) for holder in holders), None)

    return Figure(name, "ap", read, path=(kind, key))


def _mean_of_curves(name: str, curves: Any, class_id: int | None, _: Confidences) -> float | None:
    values = [getattr(curve, name) for index, curve in enumerate(curves.values()) if class_id in (None, index)]
    defined = [value for value in values if value is not None]
    return fmean(defined) if defined else None


FIGURES = (
    Figure("max_f1", "pr_curve", _max_f1, is_default=True),
    Figure("f1", "pr_curve", partial(_deployed, "f1"), is_default=True, at_confidence=True),
    Figure("precision", "pr_curve", partial(_deployed, "precision"), at_confidence=True),
    Figure("recall", "pr_curve", partial(_deployed, "recall"), at_confidence=True),
    Figure("oks", "oks", partial(_field, "oks"), per_class=False, is_default=True),
    Figure("oks_per_target", "oks", partial(_field, "oks_per_target"), per_class=False, is_default=True),
    _coco("ap", "bbox", "AP"),
    _coco("ap50", "bbox", "AP50"),
    _coco("keypoint_ap", "keypoints", "AP"),
    Figure("max_f1", "binary_curves", partial(_mean_of_curves, "max_f1"), is_default=True),
    Figure("ap", "binary_curves", partial(_mean_of_curves, "ap"), is_default=True),
)
SECTIONS = tuple(dict.fromkeys(figure.section for figure in FIGURES))


def figures_in(summary: Summary) -> Iterable[Figure]:
    return (figure for figure in FIGURES if getattr(summary, figure.section) is not None)


def _positives(curve: BinaryCurve) -> float:
    """Fractions are sums of weights, which cannot show that the examples are few."""
    total = curve.tp[0] + curve.fn[0]
    return math.inf if isinstance(total, float) and total > 0 else total


def classes_of(summary: Summary | None, section: str) -> dict[int, tuple[str, float]]:
    """Give the name and the number of targets of each class in a section, by class id."""
    part = getattr(summary, section, None)
    if part and section == "binary_curves":
        return {index: (name, _positives(curve)) for index, (name, curve) in enumerate(part.items())}
    return {item.class_id: (name, item.target_count) for name, item in getattr(part, "classes", {}).items()}


def is_unnamed(name: str, class_id: int) -> bool:
    """Tell the names that a dump without `class_names` is given."""
    return name == str(class_id) or (name, class_id) == ("positive", 0)


def named_classes(candidate: Summary, baseline: Summary | None, section: str) -> dict[int, tuple[str, float]]:
    """Give the candidate's classes. An export often has only their numbers, and then borrows the baseline's names."""
    known = classes_of(baseline, section)
    return {
        class_id: (known[class_id][0] if is_unnamed(name, class_id) and class_id in known else name, count)
        for class_id, (name, count) in classes_of(candidate, section).items()
    }
