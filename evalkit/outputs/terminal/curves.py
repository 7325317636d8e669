"""The headline of the curves, the operating points and the weakest classes."""

from collections.abc import Iterator

from rich.console import RenderableType

from evalkit.outputs.ranking import weakest_classes
from evalkit.outputs.terminal.parts import line, nms_text, table
from evalkit.outputs.text import figure_text, shortened
from evalkit.results import OperatingPoint, PrCurve

_MOST_CLASSES = 5


def curve_view(curve: PrCurve, finished: bool) -> Iterator[RenderableType]:
    assert curve.plateau is not None
    start, end = curve.plateau
    plateau = f" (as good from {start:g} to {end:g})" if end > start else ""
    yield line(
        (f"Max F1 {figure_text(curve.max_f1, 4)}", "bold green"),
        " at confidence ",
        (f"{curve.recommended_confidence:g}", "bold"),
        plateau,
        f", macro F1 {figure_text(curve.macro_f1, 4)}" if len(curve.classes) > 1 else "",
    )
    yield line((f"{nms_text(curve.settings, finished)}, match at IoU {curve.settings.matching_iou_threshold:g}", "dim"))
    points = {
        "recommended": curve.at_recommended,
        "deployed": curve.at_confidence,
        f"precision ≥ {curve.target_precision}": curve.at_target_precision,
        f"recall ≥ {curve.target_recall}": curve.at_target_recall,
    }
    yield ""
    yield table(
        ["Threshold", "confidence", "precision", "recall", "F1", "found", "false", "missed"],
        [[name, *_point_cells(point)] for name, point in points.items() if point],
    )
    weakest = weakest_classes(curve)
    if len(weakest) > 1:
        yield ""
        yield table(
            ["Weakest classes", "targets", "precision", "recall", "F1", "own best F1", "at"],
            [
                [
                    shortened(item.name),
                    f"{item.target_count:,}",
                    *map(figure_text, (item.precision, item.recall, item.f1, curve.classes[item.name].max_f1)),
                    f"{curve.classes[item.name].recommended_confidence:g}",
                ]
                for item in weakest[:_MOST_CLASSES]
            ],
        )


def _point_cells(point: OperatingPoint) -> list[str]:
    return [
        "by class" if point.confidence is None else f"{point.confidence:g}",
        *map(figure_text, (point.precision, point.recall, point.f1)),
        *(f"{count:,}" for count in (point.true_positives, point.false_positives, point.false_negatives)),
    ]
