"""Inputs unlike the headline runs, beside luxonis-train."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from benchmarks.inputs import Dump, HeadlineRuns, Run
from benchmarks.jobs import CURVE_FLOOR
from benchmarks.measure import Warm, medians
from benchmarks.simulator import DETECTOR, POSE, Scenario, simulate
from benchmarks.suites.in_memory import ONE_BOX
from benchmarks.tables import Row, per_image, speed_up

OVER_LUXONIS = 3
_CROWD = Scenario(
    n_images=8,
    n_anchors=8400,
    n_classes=1,
    side=640,
    targets_per_image=500,
    even_targets=True,
    typical_size=0.03,
    clutter_per_image=300,
)


def breadth(runs: HeadlineRuns, repeats: int) -> Iterator[Row]:
    """`update` on batches of 32, then `compute`; time per image. The crowd (one class, 8,400 candidates above the
    floor and 500 targets an image), the 1,203 classes and the 133 keypoints are simulated. luxonis-train has no
    time limit, and both sides have the same cap: the usual 300 leaves part of the crowd unfound, so it is also
    run with 1,000. Its time for fp16 includes the cast to float32 that its NMS needs. Its metric cannot do
    multi-label, so there its NMS alone stands beside all of evalkit's work."""
    detector, pose = runs.detector, runs.pose
    crowd = Run("simulated_crowd", _crowd)
    many_classes = Run.simulated("simulated_1203_classes", replace(DETECTOR, n_images=32, n_classes=1203))
    whole_body = Run.simulated("simulated_133_keypoints", replace(POSE, n_images=32, n_keypoints=133))

    def beside_luxonis(case: str, run: Run, job: str = "curve_updates", **settings: Any) -> Row:
        path = run.finished_poses() if job == "oks" else run.pt()
        systems = [("evalkit", "ours"), ("luxonis-train", "luxonis")]
        return row(case, run, [Warm(name, f"{module}:{job}", path, **settings) for name, module in systems])

    def row(case: str, run: Run, entrants: list[Warm]) -> Row:
        ours, peer = medians(entrants, repeats)
        return speed_up(f"{case} ({run.n_images} images)", ours, peer, OVER_LUXONIS, per_image(run.n_images), ONE_BOX)

    yield beside_luxonis(f"short run, {detector.name}", detector.first(10))
    yield beside_luxonis(f"short run, {pose.name}, OKS", pose.first(10), "oks")
    yield beside_luxonis("crowd", crowd)
    yield beside_luxonis("crowd, cap 1,000", crowd, max_detections=1000)
    yield beside_luxonis("1,203 classes", many_classes)
    yield beside_luxonis("133 keypoints, curves", whole_body)
    yield beside_luxonis("133 keypoints, OKS", whole_body, "oks")
    yield beside_luxonis(f"floor 0, {detector.name}", detector.first(32), nms_conf_threshold=0)
    yield beside_luxonis(f"floor 0, {pose.name}", pose.first(4), nms_conf_threshold=0)
    multi_label = [
        Warm("evalkit", "ours:curve_updates", detector.pt(), multi_label=True),
        Warm("luxonis-train's NMS", "luxonis:multi_label_nms", detector.pt()),
    ]
    yield row(f"multi-label, {detector.name}", detector, multi_label)
    yield beside_luxonis(f"fp16, {detector.name}", detector, dtype="float16")
    yield beside_luxonis(f"batches of 1, {detector.name}", detector, batch_size=1)
    yield beside_luxonis(f"batches of 1, {pose.name}", pose, batch_size=1)
    yield beside_luxonis(f"batches of 1, {pose.name}, OKS", pose, "oks", batch_size=1)


def _crowd() -> Dump:
    dump = simulate(_CROWD)
    scores = dump["detections_pre_nms"][..., 5]
    scores += 2 * CURVE_FLOOR * (1 - scores)
    return dump
