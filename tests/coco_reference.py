"""pycocotools as the reference for AP, and seeded COCO files that press on its corners."""

import copy
import io
from contextlib import redirect_stdout

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

NAMES = {
    "bbox": ["AP", "AP50", "AP75", "APs", "APm", "APl", "AR1", "AR10", "AR100", "ARs", "ARm", "ARl"],
    "keypoints": ["AP", "AP50", "AP75", "APm", "APl", "AR", "AR50", "AR75", "ARm", "ARl"],
}
CATEGORIES = (7, 2, 40, 11)  # the last has detections but no targets


def pycocotools_eval(annotations, results, kind, area_factor=1):
    with redirect_stdout(io.StringIO()):
        truth = COCO()
        truth.dataset = {"info": {}, **copy.deepcopy(annotations)}
        for item in truth.dataset["annotations"]:
            item["num_keypoints"] = np.count_nonzero(item.get("keypoints", [])[2::3])
        truth.createIndex()
        evaluation = COCOeval(truth, truth.loadRes(copy.deepcopy(results)), kind)
        if kind == "keypoints":
            evaluation.params.kpt_oks_sigmas *= area_factor**0.5
        evaluation.evaluate()
        evaluation.accumulate()
        evaluation.summarize()
    return evaluation


def figures_of(evaluation):
    names = NAMES[evaluation.params.iouType]
    return {name: None if value == -1 else value for name, value in zip(names, evaluation.stats, strict=True)}


def random_pair(seed, poses=False, with_boxes=True):
    """Give annotations and results. Odd seeds have whole coordinates, on which overlaps tie and meet thresholds."""
    rng = np.random.default_rng(seed)
    jitter = (lambda *shape: 0) if seed % 2 else (lambda *shape: rng.random(shape).round(2))
    image_ids = (rng.permutation(50)[:9] + 1).tolist()

    def box():
        sides = np.repeat(rng.choice([32, 96]), 2) if rng.random() < 0.3 else rng.choice([0, *range(8, 140, 8)], 2)
        return np.r_[rng.integers(0, 12, 2) * 8 + jitter(2), sides].astype(float)

    def pose(around, spread):
        return np.c_[around + rng.integers(-spread, spread + 1, (17, 2)) + jitter(17, 2), np.ones(17)]

    def score():
        tied = rng.integers(0, 9) / 8
        return rng.choice([tied, abs(tied - rng.integers(1, 4) * 1e-10), rng.random()])

    def fields(image_id, category, xywh, keypoints):
        found = {"image_id": image_id, "category_id": int(category), "bbox": xywh.tolist()}
        return found | ({"keypoints": keypoints.ravel().tolist()} if poses else {})

    annotations, results = [], []
    for index, image_id in enumerate(image_ids):
        found = []
        for _ in range(0 if index < 2 else rng.integers(1, 6)):
            category, xywh = rng.choice(CATEGORIES[:3]), box()
            keypoints = pose(xywh[:2] + xywh[2:] // 2, 16)
            keypoints[:, 2] = rng.integers(0, 3, 17) * (rng.random() < 0.8)
            # A twin on each side gives a detection between them two equal overlaps.
            for shift in [0] if rng.random() < 0.7 else [-4, 4]:
                area = rng.choice([xywh[2] * xywh[3], xywh[2] * xywh[3] / 2, 32**2, 96**2])
                moved = np.add(xywh, (shift, 0, 0, 0)), np.add(keypoints, (shift, 0, 0))
                labels = {"id": len(annotations) + 1, "area": area, "iscrowd": int(rng.random() < 0.15)}
                annotations.append(fields(image_id, category, *moved) | labels)
            for spread in rng.choice([0, 1, 2, 4], 130 if index == 2 and not found else rng.integers(0, 5)):
                near = np.abs(xywh + rng.integers(-spread, spread + 1, 4) * 4 + jitter(4) * spread)
                found.append((category, near, pose(keypoints[:, :2], 2 * spread)))
        found += [(rng.choice(CATEGORIES), box(), pose(box()[:2], 16)) for _ in range(rng.integers(0, 8))]
        results += [fields(image_id, *item) | {"score": score()} for item in found if index not in (0, 3)]
    if not with_boxes:
        results = [{key: value for key, value in item.items() if key != "bbox"} for item in results]
    truth = {
        "images": [{"id": image_id, "height": 256, "width": 256} for image_id in image_ids],
        "categories": [{"id": category, "name": f"class {category}"} for category in CATEGORIES],
        "annotations": [annotations[row] for row in rng.permutation(len(annotations))],
    }
    return truth, [results[row] for row in rng.permutation(len(results))]
