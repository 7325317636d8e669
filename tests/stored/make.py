"""How the files in a release's folder were made: `python -m tests.stored.make NEW_FOLDER`.

NEVER regenerate or edit a folder that exists. It stands for the files that users have stored, so a failing test
means that the code must change. A release that changes a format adds a folder beside the others.
"""

import shutil
import sys
import tempfile
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np

import evalkit
from evalkit.cli.main import run
from tests import writers
from tests.routes import constants
from tests.scenes import BOXES, POSES, ROWS, A, B, C, Found, Target, scene


def pose(box, shift=0):
    return [(box[0] + 5 + shift, box[1] + 5, 1), (box[0] + 15 + shift, box[1] + 15, 1)]


def detector():
    """Three targets and a crowd. Found at 0.9 and 0.8; a duplicate; a stray at 0.6; one on the crowd; one missed."""
    dump = scene(
        [Target(A, 0, pose(A)), Found(A, 0.9, 0, pose(A)), Found(A, 0.7, 0, pose(A, 1)), Found(C, 0.6, 1, pose(C))],
        [Target(B, 1, pose(B)), Found(B, 0.8, 1, pose(B)), Target(A, 0, pose(A), True), Found(A, 0.5, 0, pose(A))],
        [Target(C, 0, pose(C))],
        [],
        size=(128, 256),
        n_classes=2,
        class_names=["person", "Kätzchen"],
    )
    dump[ROWS][0, 0, 6] = 0.25  # a second class above the floor
    return dump


def make(folder, scratch):
    dump = detector()
    finished = [np.float32(poses).reshape(-1, 2, 3) for poses in ([pose(A)], [pose(B)], [], [])]
    head = {"sigmas": [0.05, 0.1], "iou_thres": 0.5, "conf_thres": 0.3, "max_det": 50}
    with evalkit.DumpWriter(folder / "written.parquet", **constants(dump), **head) as writer:
        keys = {key: dump[key] for key in (ROWS, BOXES, POSES, "target_iscrowd")}
        writer.add(**keys, keypoints=finished, image_ids=["a.jpg", "b.jpg", "c.jpg", "d.jpg"])
    results = writers.save_json(writers.coco_results(dump), scratch / "results.json")
    targets = writers.save_json(writers.coco_targets(dump), scratch / "targets.json")
    evalkit.convert(results, targets=targets, to=folder / "coco.parquet")

    labels, scores = [0, 1, 0, 1], [0.1, 0.4, 0.6, 0.9]
    classifier = writers.save_npz({"labels": labels, "predictions": scores}, scratch / "classifier.npz")
    written, grid = folder / "written.parquet", "--num-thresholds 5"
    commands = {
        "summary": f"eval {written} --ap --confidence 0.65 --target-precision 0.9 --target-recall 0.5 {grid}",
        "sweep": f"sweep {written} --nms-iou-thresholds 0.5,1 {grid}",
        "explain": f"explain {written} --confidence 0.5",
        "gate": f"gate {written} --baseline {written} --max-drop max_f1=0.01 --min max_f1=0.9 {grid}",
        "inspect": f"inspect {written}",
        "classifier": f"eval {classifier} {grid}",
    }
    with evalkit.init("project", "run", root=scratch) as log:
        log.add_pr_curve("binary", labels, scores, num_thresholds=5, time=1e9)
        for step, (name, command) in enumerate(commands.items()):
            with (folder / f"{name}.json").open("w") as file, redirect_stdout(file):
                out = [] if name == "inspect" else ["--out", str(scratch)]
                assert run([*command.split(), "--json", "--no-plots", *out]) == (name == "gate")
            log.add_result(name, evalkit.read_summary(folder / f"{name}.json"), step, time=1e9 + step)
    shutil.copytree(log.folder, folder / "run")


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir()  # fails on a folder that exists
    with tempfile.TemporaryDirectory() as scratch_folder:
        make(Path(sys.argv[1]), Path(scratch_folder))
