"""Small scenes written out by hand, and seeded random ones, as dumps: dicts of NumPy arrays."""

from typing import Any, NamedTuple

import numpy as np

A, B, C = (10, 10, 30, 30), (60, 60, 80, 80), (60, 10, 80, 30)
ROWS, BOXES, POSES = "detections_pre_nms", "target_boundingbox", "target_keypoints"


class Target(NamedTuple):
    box: tuple  # xyxy pixels
    label: float = 0
    pose: Any = ()  # (x, y, visibility) in pixels, for each keypoint
    crowd: bool = False


class Found(NamedTuple):
    box: tuple
    score: float = 0.9
    label: int = 0
    pose: Any = ()


def scene(*images, size=(100, 100), n_classes=1, **keys):
    """Make a dump. Each image is a list of `Target` and `Found`, and `size` is height and width."""
    height, width = size
    n_keypoints = max((len(item.pose) for image in images for item in image), default=0)
    found = [[item for item in image if isinstance(item, Found)] for image in images]
    rows = np.zeros((len(images), max([1, *map(len, found)]), 5 + n_classes + 3 * n_keypoints), np.float32)
    rows[..., 4] = 1
    for table, items in zip(rows, found, strict=True):
        for row, item in zip(table, items, strict=False):
            row[:4], row[5 + item.label], row[5 + n_classes :] = item.box, item.score, np.ravel(item.pose)

    targets = [(index, item) for index, image in enumerate(images) for item in image if isinstance(item, Target)]
    boxes = np.array([(index, item.label, *item.box) for index, item in targets], float).reshape(-1, 6)
    boxes[:, 4:] -= boxes[:, 2:4]
    boxes[:, 2:] /= (width, height, width, height)
    dump = {ROWS: rows, BOXES: boxes.astype(np.float32), "original_in_shape": [3, height, width]}
    if n_keypoints:
        poses = [(index, *np.divide(item.pose, (width, height, 1)).ravel()) for index, item in targets]
        dump[POSES] = np.array(poses, np.float32).reshape(-1, 1 + 3 * n_keypoints)
    if any(item.crowd for _, item in targets):
        dump["target_iscrowd"] = np.array([item.crowd for _, item in targets])
    return dump | {"n_classes": n_classes} | keys


def random_scene(seed, n_images=8, n_classes=3, n_keypoints=0, most_targets=6, most_strays=12, crowds=True):
    """Make a dump with clusters of near-duplicates, tied scores, empty images and boxes over the edge.

    Coordinates are whole and the sides are powers of two, so normalising loses nothing and IoUs tie too.
    """
    rng = np.random.default_rng(seed)

    def box():
        corner = rng.integers(-16, (240, 112))
        return np.r_[corner, corner + rng.integers(1, 9, 2) * 4]

    def pose(around, visible):
        return np.c_[around[:2] + rng.integers(0, 24, (n_keypoints, 2)), visible]

    def near(target):
        shift = np.tile(rng.integers(-2, 3, 2), 2) * rng.integers(0, 3)
        label = target.label if rng.random() < 0.8 else rng.integers(n_classes)
        moved = target.pose + rng.integers(-2, 3, (n_keypoints, 3)) * (1, 1, 0)
        return Found(target.box + shift, score(), label, np.c_[moved[:, :2], np.ones(n_keypoints)])

    def score():
        return rng.integers(1, 21) / 20 if rng.random() < 0.5 else rng.random() ** 2

    def target():
        where, is_labelled = box(), rng.random() < 0.85
        visible = rng.integers(0, 3, n_keypoints) * is_labelled
        return Target(where, rng.integers(n_classes), pose(where, visible), crowds and rng.random() < 0.15)

    images = []
    for index in range(n_images):
        targets = [target() for _ in range(rng.integers(index == 0, most_targets + 1))]
        found = [near(item) for item in targets for _ in range(rng.integers(0, 5))]
        for where in (box() for _ in range(rng.integers(most_strays + 1))):
            found.append(Found(where, score() / 2, rng.integers(n_classes), pose(where, np.ones(n_keypoints))))
        images.append(targets + [found[row] for row in rng.permutation(len(found)) if index % 7 != 3])
    dump = scene(*images, size=(128, 256), n_classes=n_classes)
    scores = dump[ROWS][..., 5 : 5 + n_classes]
    runners_up = scores.max(axis=2, keepdims=True) * rng.choice([0, 0, 0.001, 0.5, 1], scores.shape)
    np.maximum(scores, runners_up, out=scores, casting="unsafe")
    return dump


def n_images(dump):
    return len(next(dump[key] for key in (ROWS, "keypoints", "pred_boxes", "predictions") if key in dump))


def n_classes(dump):
    return dump.get("n_classes") or len(dump["class_names"])


def images_of(dump, images):
    """Give the dump of only these images, in this order."""
    images = list(images)
    part = dict(dump)
    for key in {ROWS, "keypoints", "image_ids", "letterbox", "logits", "pred_boxes", "predictions", "targets"} & {
        *dump
    }:
        is_array = isinstance(dump[key], np.ndarray)
        part[key] = dump[key][images] if is_array else [dump[key][image] for image in images]
    for key in {BOXES, POSES} & {*dump}:
        rows = [np.flatnonzero(dump[key][:, 0] == image) for image in images]
        taken = np.concatenate([np.empty(0, int), *rows])
        part[key] = dump[key][taken]
        part[key][:, 0] = np.repeat(np.arange(len(images)), [len(found) for found in rows])
        if key == BOXES and "target_iscrowd" in dump:
            part["target_iscrowd"] = dump["target_iscrowd"][taken]
    return part


def batches_of(dump, size):
    count = n_images(dump)
    if count <= size:
        return [dump]
    return [images_of(dump, range(start, min(start + size, count))) for start in range(0, count, size)]


def targets_of(dump, image):
    """Give an image's targets in pixels: xyxy boxes, labels, crowd flags and `[T, K, 3]` poses."""
    height, width = dump["original_in_shape"][-2:]
    rows = dump[BOXES][:, 0] == image
    labels, boxes = dump[BOXES][rows, 1], dump[BOXES][rows, 2:]
    corners = np.c_[boxes[:, :2], boxes[:, :2] + boxes[:, 2:]] * np.float32([width, height, width, height])
    poses = dump[POSES][dump[POSES][:, 0] == image, 1:] if POSES in dump else np.empty((len(boxes), 0))
    poses = poses.reshape(len(poses), poses.shape[1] // 3, 3) * np.float32([width, height, 1])
    return corners, labels, dump.get("target_iscrowd", np.zeros(len(rows), bool))[rows], poses


def without(dump, *keys):
    return {key: value for key, value in dump.items() if key not in keys}


def edited(dump, key, index, value):
    """Give a copy in which `dump[key][index]` is `value`."""
    array = np.array(dump[key])
    array[index] = value
    return dump | {key: array}
