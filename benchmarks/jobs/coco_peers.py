"""COCO AP by a library with pycocotools' interface. As a script, `LIBRARY RESULTS TARGETS OUT` writes the figures."""

import importlib
import json
import sys
from pathlib import Path
from typing import Any

from benchmarks.jobs import Job

_NAMES = ["AP", "AP50", "AP75", "APs", "APm", "APl", "AR1", "AR10", "AR100", "ARs", "ARm", "ARl"]


def coco_ap(library: str, results: str, targets: str) -> Job:
    peer = importlib.import_module(library)
    annotations = peer.COCO(targets)
    detections = annotations.loadRes(results)
    evaluator: Any = None

    def set_up() -> None:
        nonlocal evaluator
        evaluator = peer.COCOeval(annotations, detections, "bbox")

    def run() -> None:
        evaluator.evaluate()
        evaluator.accumulate()
        evaluator.summarize()

    return Job(run, lambda: dict(zip(_NAMES, map(float, evaluator.stats), strict=True)), set_up)


if __name__ == "__main__":
    job = coco_ap(*sys.argv[1:4])
    job.set_up()
    job.run()
    Path(sys.argv[4], "ap.json").write_text(json.dumps({"ap": {"bbox": job.figures()}}))
