"""Classes from the weakest up."""

from collections.abc import Mapping
from dataclasses import dataclass

from evalkit.results import ENOUGH_TARGETS, BinaryCurve, PrCurve


@dataclass(frozen=True)
class ClassStanding:
    name: str
    target_count: int
    f1: float
    precision: float | None
    recall: float


def weakest_classes(curve: PrCurve) -> list[ClassStanding]:
    """Order the classes by F1 at the recommended confidence. Those with too few targets to judge come last."""
    at = curve.confidence.index(curve.recommended_confidence or 0.0)
    standings = [
        ClassStanding(
            name,
            part.target_count,
            part.f1[at] or 0.0,
            part.precision[at] if part.true_positives[at] + part.false_positives[at] else None,
            part.recall[at] or 0.0,
        )
        for name, part in curve.classes.items()
        if part.target_count
    ]
    return sorted(standings, key=lambda item: (item.target_count < ENOUGH_TARGETS, item.f1, -item.target_count))


def weakest_binary_curves(curves: Mapping[str, BinaryCurve]) -> list[tuple[str, BinaryCurve]]:
    """Order the curves that have a positive label by AP."""
    return sorted((item for item in curves.items() if item[1].ap is not None), key=lambda item: item[1].ap or 0)
