"""AP, the sweep and the explanation."""

from collections.abc import Iterator

from rich.console import RenderableType
from rich.table import Table

from evalkit.limits import MAX_DETECTIONS
from evalkit.outputs.terminal.parts import line, nms_text, table
from evalkit.outputs.text import counted, figure_text, shortened
from evalkit.results import ENOUGH_TARGETS, Ap, ApSettings, ClassAp, Explanation, ShipSettings, Sweep

_MOST_ROWS = 5


def ap_view(ap: Ap, finished: bool) -> Iterator[RenderableType]:
    kinds = {name: figures for name, figures in (("Box", ap.bbox), ("Keypoint", ap.keypoints)) if figures}
    headline = ", ".join(f"{name} AP {figure_text(figures['AP'], 4)}" for name, figures in kinds.items())
    yield line((headline, "bold green"))
    yield line((f"{_selection(ap.settings, finished)}; areas in {ap.settings.area_frame} pixels", "dim"))
    for name, figures in kinds.items():
        for measure in ("AP", "AR"):
            shown = {key: figure_text(value) for key, value in figures.items() if key.startswith(measure)}
            yield ""
            yield table(["", *shown], [[name, *shown.values()]])
    judged = {name: part for name, part in ap.classes.items() if part.target_count}
    if len(judged) > 1:
        yield ""
        yield _weakest_table(judged)


def _selection(settings: ApSettings, finished: bool) -> str:
    if finished and settings.nms_conf_threshold == 0 and settings.max_detections == MAX_DETECTIONS:
        return "detections as given"
    return f"{settings.protocol} protocol: {nms_text(settings, finished)}"


def _weakest_table(classes: dict[str, ClassAp]) -> Table:
    rows = [(name, part.target_count, part.bbox or part.keypoints or {}) for name, part in classes.items()]
    rows.sort(key=lambda row: (row[1] < ENOUGH_TARGETS, row[2]["AP"]))
    return table(
        ["Weakest classes" if len(rows) > _MOST_ROWS else "Class", "targets", "AP", "AP50"],
        [
            [shortened(name), f"{count:,}", figure_text(figures["AP"]), figure_text(figures["AP50"])]
            for name, count, figures in rows[:_MOST_ROWS]
        ],
    )


def sweep_view(sweep: Sweep) -> Iterator[RenderableType]:
    best, held_out = sweep.best, sweep.held_out_gain
    where = f" at NMS IoU {best.nms_iou_threshold:g} and confidence {best.confidence:g}"
    yield line((f"Best F1 {best.f1:.4f}", "bold green"), where)
    yield ""
    rows = [["best tried", *_ship_cells(best)], ["current", *_ship_cells(sweep.current)]]
    yield table(["Settings", "NMS IoU", "confidence", "cap", "NMS", "F1"], rows)
    yield ""
    tested = "too few images to test it" if held_out is None else f"{held_out:+.4f} on images that did not choose it"
    yield line(f"Gain {sweep.gain:+.4f} F1; {tested}.")
    if sweep.gain <= 0:
        yield line(("Keep the current settings.", "bold"))
    elif held_out is not None and held_out <= 0:
        yield line(("The gain does not carry over to other images: keep the current settings.", "bold"))
    else:
        yield line(("Ship ", "bold"), _ship_flags(best, sweep.current))


def _ship_cells(ship: ShipSettings) -> list[str]:
    nms = "agnostic" if ship.agnostic_nms else "by class"
    return [f"{ship.nms_iou_threshold:g}", f"{ship.confidence:g}", f"{ship.max_detections:,}", nms, f"{ship.f1:.4f}"]


def _ship_flags(best: ShipSettings, current: ShipSettings) -> str:
    flags = f"--nms-iou-threshold {best.nms_iou_threshold:g} --confidence {best.confidence:g}"
    if best.max_detections != current.max_detections:
        flags += f" --max-detections {best.max_detections}"
    if best.agnostic_nms or current.agnostic_nms:
        flags += " --agnostic-nms" if best.agnostic_nms else " --class-nms"
    return flags


def explain_view(explain: Explanation, finished: bool) -> Iterator[RenderableType]:
    where = "each class's own confidence" if explain.confidence is None else f"confidence {explain.confidence:g}"
    n_missed, n_false = sum(explain.missed.values()), sum(explain.false_positives.values())
    yield line(
        (f"F1 {explain.f1:.4f}", "bold green"),
        f" at {where}: {explain.true_positives:,} found, {n_missed:,} missed, {n_false:,} false",
    )
    yield line((nms_text(explain.settings, finished), "dim"))
    for title, counts, gains in (
        ("Missed", explain.missed, explain.missed_gains),
        ("False positive", explain.false_positives, explain.false_positive_gains),
    ):
        yield ""
        yield table(
            [f"{title:16}", "count", "F1 if mended"],
            [[cause, f"{count:,}", f"{gains[cause]:+.3f}"] for cause, count in counts.items()],
        )
    yield ""
    yield table(
        [f"Size ({explain.area_frame} px)", "targets", "precision", "recall"],
        [
            [size, f"{part.target_count:,}", figure_text(part.precision), figure_text(part.recall)]
            for size, part in explain.sizes.items()
        ],
    )
    yield ""
    yield line(f"Expected calibration error {figure_text(explain.expected_calibration_error)}")
    if worst := [
        f"{shortened(str(item.image))} ({counted(item.missed + item.false_positives, 'error')})"
        for item in explain.worst_images[:_MOST_ROWS]
    ]:
        yield line(f"Worst images: {', '.join(worst)}")
    yield line((explain.advice, "bold"))
