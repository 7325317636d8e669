"""The causes of errors by plain loops, from their definitions in the docs."""

import numpy as np
import torch
from torchvision.ops import box_iou

from tests.oracles import _covered, detections
from tests.scenes import ROWS, n_classes, n_images, targets_of


def errors(dump, confidence, **settings):
    """List (image, kind, cause, label, box) for each error."""
    return [
        (image, *error)
        for image in range(n_images(dump))
        for error in _image_errors(dump, image, np.float32(confidence), **settings)
    ]


def _image_errors(dump, image, confidence, matching_iou_threshold=0.5, **settings):
    rows, least = dump[ROWS][image], np.float32(matching_iou_threshold)
    boxes, labels, crowd, _ = targets_of(dump, image)
    targets = [t for t in range(len(boxes)) if not crowd[t] and labels[t] in settings.get("classes", labels)]
    ious = box_iou(torch.tensor(rows[:, :4]), torch.tensor(boxes)).numpy()
    kept, survivors, candidates = (
        detections(rows, n_classes(dump), **settings | more)
        for more in ({}, {"max_detections": None}, {"max_detections": None, "no_nms": True})
    )

    def relation(entry, target):
        overlap = ious[entry[0], target]
        if labels[target] != entry[1]:
            return "wrong_class" if overlap >= least else None
        return "good" if overlap >= least else "poor_box" if overlap >= np.float32(0.1) else None

    found_at = {}
    for entry in kept:
        row, label, score = entry
        if free := [target for target in targets if target not in found_at and relation(entry, target) == "good"]:
            found_at[max(free, key=lambda target: ious[row, target])] = score
        elif score >= confidence and all(
            _covered(rows[row, :4], at) < least for at in boxes[crowd & (labels == label)]
        ):
            seen = {relation(entry, target) for target in targets}
            cause = next((name for name in ("good", "wrong_class", "poor_box") if name in seen), "background")
            yield "false_positive", cause.replace("good", "duplicate"), label, rows[row, :4].tolist()

    def cause_of_missing(target):
        good = [entry for entry in candidates if relation(entry, target) == "good"]
        confident = [entry for entry in good if entry[2] >= confidence]
        if target in found_at or (good and not confident):
            return "low_confidence"
        if any(entry in survivors and entry not in kept for entry in confident):
            return "max_detections"
        if confident:
            return "taken" if all(entry in survivors for entry in confident) else "suppressed"
        strays = [entry for entry in candidates if all(relation(entry, other) != "good" for other in targets)]
        for floor in (confidence, 0):
            for cause in ("wrong_class", "poor_box"):
                if any(relation(entry, target) == cause and entry[2] >= floor for entry in strays):
                    return cause
        return "not_proposed"

    for target in targets:
        if found_at.get(target, -1) < confidence:
            yield "missed", cause_of_missing(target), int(labels[target]), boxes[target].tolist()
