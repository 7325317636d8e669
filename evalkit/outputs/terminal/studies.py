"""AP, the sweep and the explanation."""

from collections.abc import Iterator

from rich.console import RenderableType

from evalkit.outputs.terminal.parts import line, nms_text, table
from evalkit.outputs.text import figure_text, shortened
from evalkit.rates import ENOUGH_TARGETS
from evalkit.results import Ap, Explanation, ShipSettings, Sweep

_MOST_ROWS = 5


def ap_view(ap: Ap, finished: bool) -> Iterator[RenderableType]:
    kinds = {name: figures for name, figures in (("Box", ap.bbox), ("Keypoint", ap.keypoints)) if figures}
    yield line(
        (", ".join(f"{name} AP {figure_text(figures['AP'], 4)}" for name, figures in kinds.items()), "bold green")
    )
    is_as_given = finished and ap.settings.nms_conf_threshold == 0
    selection = (
        "detections as given" if is_as_given else f"{ap.settings.protocol} protocol: {nms_text(ap.settings, finished)}"
    )
    yield line((f"{selection}; areas in {ap.settings.area_frame} pixels", "dim"))
    for name, figures in kinds.items():
        for measure in ("AP", "AR"):
            shown = {key: value for key, value in figures.items() if key.startswith(measure)}
            yield ""
            yield table([f"{name} {measure}", *shown], [["", *map(figure_text, shown.values())]])
    classes = [
        (name, part.target_count, part.bbox or part.keypoints or {})
        for name, part in ap.classes.items()
        if part.target_count
    ]
    if len(classes) > 1:
        classes.sort(key=lambda item: (item[1] < ENOUGH_TARGETS, item[2]["AP"]))
        yield ""
        yield table(
            ["Weakest classes", "targets", "AP", "AP50"],
            [
                [shortened(name), f"{count:,}", figure_text(figures["AP"]), figure_text(figures["AP50"])]
                for name, count, figures in classes[:_MOST_ROWS]
            ],
        )


def sweep_view(sweep: Sweep) -> Iterator[RenderableType]:
    def cells(name: str, ship: ShipSettings) -> list[str]:
        nms = "agnostic" if ship.agnostic_nms else "by class"
        return [
            name,
            f"{ship.nms_iou_threshold:g}",
            f"{ship.confidence:g}",
            f"{ship.max_detections:,}",
            nms,
            f"{ship.f1:.4f}",
        ]

    best, held_out = sweep.best, sweep.held_out_gain
    yield line(
        (f"Best F1 {best.f1:.4f}", "bold green"),
        f" at NMS IoU {best.nms_iou_threshold:g} and confidence {best.confidence:g}",
    )
    yield ""
    yield table(
        ["Settings", "NMS IoU", "confidence", "cap", "NMS", "F1"],
        [cells("best", best), cells("current", sweep.current)],
    )
    yield ""
    tested = "too few images to test it" if held_out is None else f"{held_out:+.4f} on images that did not choose it"
    yield line(f"Gain {sweep.gain:+.4f} F1; {tested}.")
    if sweep.gain <= 0:
        yield line(("Keep the current settings.", "bold"))
    elif held_out is not None and held_out <= 0:
        yield line(("The gain does not carry over to other images: keep the current settings.", "bold"))
    else:
        flags = f"--nms-iou-threshold {best.nms_iou_threshold:g} --confidence {best.confidence:g}"
        flags += f" --max-detections {best.max_detections}" * (best.max_detections != sweep.current.max_detections)
        yield line(("Ship ", "bold"), flags + " --agnostic-nms" * best.agnostic_nms)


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
    if worst := explain.worst_images[:_MOST_ROWS]:
        yield line(
            "Worst images: "
            + ", ".join(f"{shortened(str(item.image))} ({item.missed + item.false_positives} errors)" for item in worst)
        )
    yield line((explain.advice, "bold"))
