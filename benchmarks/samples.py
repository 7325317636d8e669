"""Remake `sample_data/`: a simulated detector and pose model, and a worse twin of each on the same targets."""

from dataclasses import replace

import numpy as np

from benchmarks.inputs import save_compact, save_pt
from benchmarks.jobs import CURVE_FLOOR
from benchmarks.measure import ROOT
from benchmarks.simulator import POSE, Scenario, simulate

FOLDER = ROOT / "sample_data"
# Neighbours in this list are the pairs that the simulated model confuses.
CLASS_NAMES = ["person", "rider", "car", "van", "bicycle", "motorcycle", "bus", "truck", "dog", "cat"]
STREET = Scenario(
    n_images=250,
    n_classes=len(CLASS_NAMES),
    targets_per_image=3.5,
    typical_size=0.17,
    background_share=0.1,
    crowd_share=0.02,
    clutter_per_image=24,
)
PEOPLE = replace(POSE, n_images=120, targets_per_image=2, typical_size=0.17, background_share=0.2, clutter_per_image=8)
# A pose takes 228 bytes, so the faintest candidates are left out to keep the files small.
POSE_FLOOR = 0.1


def main() -> None:
    FOLDER.mkdir(exist_ok=True)
    for suffix, degradation in [("", 0.0), ("_worse", 0.4)]:
        street = simulate(replace(STREET, degradation=degradation), floor=CURVE_FLOOR)
        # Values as a half-precision model gives them take half the space.
        street["detections_pre_nms"] = [rows.astype(np.float16) for rows in street["detections_pre_nms"]]
        save_compact([street | {"class_names": CLASS_NAMES}], FOLDER / f"run{suffix}.parquet")

        people = simulate(replace(PEOPLE, degradation=degradation), floor=POSE_FLOOR)
        save_pt(people | {"class_names": ["person"]}, FOLDER / f"dump{suffix}.pt")


if __name__ == "__main__":
    main()
