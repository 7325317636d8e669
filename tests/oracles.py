"""Slow, plain versions of the metrics, which share no code with the package."""

import math
from itertools import permutations

import numpy as np
import torch
from torchvision.ops import box_iou, nms

from tests.scenes import ROWS, n_classes, n_images, targets_of

GRID = [step / 100 for step in range(101)]


def detections(
    rows,
    class_count,
    nms_conf_threshold=0.001,
    nms_iou_threshold=0.45,
    max_detections=300,
    multi_label=False,
    agnostic_nms=False,
    no_nms=False,
    classes=None,
):
    """Give one image's (row, label, score), from the highest score down."""
    scores = rows[:, 4:5] * rows[:, 5 : 5 + class_count]
    stays = (scores >= np.float32(nms_conf_threshold)) & (scores > 0)
    entries = [
        (row, label, scores[row, label])
        for row, label in np.argwhere(stays).tolist()
        if (multi_label or label == scores[row].argmax()) and (classes is None or label in classes)
    ]
    entries.sort(key=lambda entry: -entry[2])
    groups = {}
    for rank, (_, label, _) in enumerate(entries):
        groups.setdefault(rank if no_nms else None if agnostic_nms else label, []).append(rank)
    kept = []
    for ranks in groups.values():
        boxes = torch.tensor(rows[[entries[rank][0] for rank in ranks], :4])
        kept += [ranks[index] for index in nms(boxes, -torch.tensor(ranks).float(), nms_iou_threshold)]
    return [entries[rank] for rank in sorted(kept)[:max_detections]]


def outcomes(dump, matching_iou_threshold=0.5, **settings):
    """Give (label, score, is true) for each detection that counts, and the label of each target."""
    counted, wanted = [], []
    least = np.float32(matching_iou_threshold)
    for image, rows in enumerate(dump[ROWS]):
        boxes, labels, crowd, _ = targets_of(dump, image)
        free = [target for target in range(len(boxes)) if not crowd[target]]
        wanted += [int(labels[target]) for target in free if labels[target] in (settings.get("classes") or labels)]
        ious = box_iou(torch.tensor(rows[:, :4]), torch.tensor(boxes)).numpy()
        for row, label, score in detections(rows, n_classes(dump), **settings):
            fitting = [target for target in free if labels[target] == label and ious[row, target] >= least]
            if fitting:
                free.remove(max(fitting, key=lambda target: ious[row, target]))
            elif any(_covered(rows[row, :4], region) >= least for region in boxes[crowd & (labels == label)]):
                continue
            counted.append((label, score, bool(fitting)))
    return counted, wanted


def _covered(box, region):
    shared = np.maximum(np.minimum(box[2:], region[2:]) - np.maximum(box[:2], region[:2]), 0)
    return shared.prod() / (box[2:] - box[:2]).prod()


def counts(counted, grid=GRID, label=None):
    """Give the true and the false positives at each threshold, pooled or of one class."""
    scores = [np.float32([s for c, s, hit in counted if hit == side and label in (None, c)]) for side in (True, False)]
    return tuple([int((side >= np.float32(threshold)).sum()) for threshold in grid] for side in scores)


def keypoint_similarities(pose, target, box, sigmas, area_factor=0.53, use_cocoeval_oks=True):
    """Give {keypoint: (similarity, distance)} for the target's labelled keypoints."""
    area = area_factor * float(box[2] - box[0]) * float(box[3] - box[1]) + 1e-9
    found = {}
    for keypoint, sigma in enumerate(sigmas):
        if target[keypoint][2] > 0:
            distance = math.dist(pose[keypoint][:2], target[keypoint][:2])
            kappa = 2 * sigma if use_cocoeval_oks else sigma
            found[keypoint] = math.exp(-(distance**2) / (2 * area * kappa**2)), distance
    return found


def poses_of(dump, nms_conf_threshold=0.25, **settings):
    """Give each image's poses after NMS, `[M, K, 3]`."""
    count = n_classes(dump)
    kept = ([row for row, _, _ in detections(rows, count, nms_conf_threshold, **settings)] for rows in dump[ROWS])
    poses = dump[ROWS][..., 5 + count :].reshape(*dump[ROWS].shape[:2], -1, 3)
    return [table[rows] for table, rows in zip(poses, kept, strict=True)]


def oks(dump, poses, sigmas, **formula):
    """Pair poses and targets by trying every assignment, and give the summary's figures."""
    image_scores, pairs, n_targets, n_labelled = [], [], 0, 0
    for image in range(n_images(dump)):
        boxes, _, crowd, targets = targets_of(dump, image)
        boxes, targets = boxes[~crowd], targets[~crowd]
        n_targets += len(targets)
        n_labelled += sum(bool((target[:, 2] > 0).any()) for target in targets)
        if len(targets):
            table = [
                [keypoint_similarities(pose, *target, sigmas, **formula) for pose in poses[image]]
                for target in zip(targets, boxes, strict=True)
            ]
            table = table if len(targets) <= len(poses[image]) else list(zip(*table, strict=True))
            choices = permutations(range(len(table[0]) if table else 0), len(table))
            best = max(([row[at] for row, at in zip(table, choice, strict=True)] for choice in choices), key=_total)
            image_scores.append(_total(best) / max(len(best), 1))
            pairs += best
    close = [pair for pair in pairs if _total([pair]) >= 0.1]
    return {
        "oks": np.mean(image_scores),
        "oks_per_target": _total(pairs) / n_labelled,
        "n_paired": len(close),
        "n_missed": n_labelled - len(close),
        "n_extra": sum(map(len, poses)) - len(close),
        "n_unlabelled": n_targets - n_labelled,
        "keypoints": [[pair[keypoint] for pair in close if keypoint in pair] for keypoint in range(len(sigmas))],
    }


def _total(pairs):
    return sum(sum(similarity for similarity, _ in pair.values()) / len(pair) for pair in pairs if pair)
