"""The same runs as other models and number formats give them."""

from collections.abc import Iterator

from benchmarks.inputs import HeadlineRuns, Run
from benchmarks.measure import Warm, medians
from benchmarks.tables import Row, cost_ratio, per_image

_DENSE = {"ultralytics": ("ultralytics", 1.5), "yolov5": ("yolov5", 1.5), "logits": ("logits", 1.5)}
_FINISHED = {
    "end-to-end": ("end-to-end, 300 rows", None),
    "detr": ("detr, 100 queries", None),
    "rt-detr": ("rt-detr, 300 queries", None),
    "dicts": ("dicts, up to 100 detections", None),
}
_HALVES = [("default", "float16"), ("default", "bfloat16"), ("ultralytics", "float16")]


def layouts(runs: HeadlineRuns, repeats: int) -> Iterator[Row]:
    """`PrecisionRecallCurve` on batches of 32, `compute` included; time per image. Rewriting rounds boxes and
    scores, so max F1 is checked to 1e-3. The forms without NMS hold what NMS keeps, and faint spare queries.
    16-bit floats stand beside the same values in float32, and must give the same counts."""
    for run, forms in [(runs.detector, _DENSE | _FINISHED), (runs.pose, _DENSE)]:
        entrants = [Warm(f"{form} layout", "ours:layout_updates", run.pt(), form) for form in ["default", *forms]]
        default, *others = (sample.picked(max_f1="max_f1") for sample in medians(entrants, repeats))
        for (label, limit), other in zip(forms.values(), others, strict=True):
            row = cost_ratio(f"{run.name}, {label}", other, default, limit, per_image(run.n_images))
            yield row.checked(other, default, {"max_f1": 1e-3})
        yield from _halves(run, repeats)


def _halves(run: Run, repeats: int) -> Iterator[Row]:
    for form, dtype in _HALVES:
        casts = [[dtype], [dtype, "float32"]]
        half, full = medians([Warm(way[-1], "ours:layout_updates", run.pt(), form, way) for way in casts], repeats)
        yield cost_ratio(f"{run.name}, {form}, {dtype}", half, full, 1, per_image(run.n_images)).checked(half, full)
