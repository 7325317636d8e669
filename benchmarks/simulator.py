"""A seeded simulator of a dense detection or pose head.

It draws a scene of targets, then what a model sees there: most targets, some under the wrong class, and
clutter that is no target at all. Each sighting fires a cluster of anchors whose boxes stray as their
scores fall. The other anchors hold noise.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]

# A standing person in COCO's keypoint order: x and y as shares of the box, and how hard the point is to place.
_PERSON = np.array(
    [
        [0.50, 0.08, 0.025], [0.54, 0.06, 0.024], [0.46, 0.06, 0.024], [0.60, 0.08, 0.031], [0.40, 0.08, 0.031],
        [0.72, 0.22, 0.062], [0.28, 0.22, 0.062], [0.84, 0.38, 0.078], [0.16, 0.38, 0.078], [0.86, 0.52, 0.090],
        [0.14, 0.52, 0.090], [0.64, 0.54, 0.094], [0.36, 0.54, 0.094], [0.65, 0.74, 0.092], [0.35, 0.74, 0.092],
        [0.66, 0.93, 0.112], [0.34, 0.93, 0.112],
    ]
)  # fmt: skip
_SMALLEST_LABELLED_POSE = 0.065  # of the image's side; COCO leaves smaller people without keypoints


@dataclass(frozen=True)
class Scenario:
    """What to simulate. The defaults are as dense as a small 80-class detector on COCO."""

    n_images: int = 206
    n_anchors: int = 3549
    n_classes: int = 80
    n_keypoints: int = 0
    side: int = 416
    targets_per_image: float = 8.6
    typical_size: float = 0.085
    """The median target's size, as a share of the image's side."""
    background_share: float = 0.05
    """The share of images without a target."""
    even_targets: bool = False
    """Whether every image has exactly `targets_per_image`."""
    crowd_share: float = 0.0
    """The share of target rows that are crowd regions."""
    clutter_per_image: float = 64.0
    """Sightings of things that are not there."""
    noise_ceiling: float = 5e-4
    """The highest score of an idle anchor. Well above the floor, it makes nearly every anchor a candidate."""
    degradation: float = 0.0
    """From 0 to 1: lower scores, looser boxes and keypoints, more confusion. The targets stay the same."""
    seed: int = 0


DETECTOR = Scenario()
POSE = Scenario(
    n_images=136,
    n_anchors=8400,
    n_classes=1,
    n_keypoints=17,
    side=640,
    targets_per_image=1.9,
    typical_size=0.07,
    background_share=0.49,
    clutter_per_image=20,
)


@dataclass(frozen=True)
class _Things:
    """Objects in images; all lengths are shares of the image's side."""

    image: Ints  # [M]
    label: Ints  # [M]
    centre: Floats  # [M, 2]
    extent: Floats  # [M, 2]
    pose: Floats  # [M, K, 2]

    @property
    def size(self) -> Floats:
        return np.sqrt(self.extent.prod(axis=1))


def simulate(scenario: Scenario = DETECTOR, *, floor: float | None = None) -> dict[str, Any]:
    """Return a run under the dump format's keys.

    `detections_pre_nms` is the dense `[B, N, 5 + C + 3K]`. With a `floor`, it is a list of each image's
    rows that reach it, idle anchors left out, which takes little memory however many images there are.
    """
    scene_rng, model_rng, noise_rng = np.random.default_rng(scenario.seed).spawn(3)
    targets = _scatter(scenario, _target_counts(scenario, scene_rng), scene_rng)
    annotations = _annotate(scenario, targets, scene_rng)
    image, anchor, rows = _fire_anchors(scenario, *_sight(scenario, targets, model_rng), model_rng)

    detections: Floats | list[Floats]
    if floor is None:
        detections = _idle_anchors(scenario, noise_rng)
        detections[image, anchor] = rows
    else:
        order = np.lexsort((anchor, image))
        order = order[rows[order, 5 : 5 + scenario.n_classes].max(axis=1) >= floor]
        detections = np.split(rows[order], np.searchsorted(image[order], np.arange(1, scenario.n_images)))
    return {
        "detections_pre_nms": detections,
        **annotations,
        "original_in_shape": [3, scenario.side, scenario.side],
        "n_classes": scenario.n_classes,
        "image_ids": list(range(scenario.n_images)),
    }


def _target_counts(scenario: Scenario, rng: np.random.Generator) -> Ints:
    if scenario.even_targets:
        return np.full(scenario.n_images, round(scenario.targets_per_image))
    mean_if_any = max(scenario.targets_per_image / (1 - scenario.background_share), 1)
    counts = 1 + rng.poisson((mean_if_any - 1) * rng.gamma(1.5, 1 / 1.5, scenario.n_images))
    return counts * (rng.random(scenario.n_images) >= scenario.background_share)


def _skeleton(n_keypoints: int) -> Floats:
    """`[K, 3]` like `_PERSON`; any other number of keypoints lies on an ellipse."""
    if n_keypoints == len(_PERSON):
        return _PERSON
    angle = np.linspace(0, 2 * np.pi, n_keypoints, endpoint=False)
    return np.column_stack([0.5 + 0.4 * np.cos(angle), 0.5 + 0.4 * np.sin(angle), np.full(n_keypoints, 0.04)])


def _scatter(scenario: Scenario, counts: Ints, rng: np.random.Generator) -> _Things:
    """Place `counts[i]` objects in image `i`: mostly small ones, and mostly of the first classes."""
    image = np.repeat(np.arange(scenario.n_images), counts)
    n = len(image)
    frequency = 1 / np.arange(2, scenario.n_classes + 2)
    label = rng.choice(scenario.n_classes, n, p=frequency / frequency.sum())
    size = np.clip(scenario.typical_size * rng.lognormal(0, 1, n), 0.01, 0.7)
    tallness = rng.lognormal(0.4 if scenario.n_keypoints else 0, 0.25, n)
    extent = np.minimum(np.column_stack([size / tallness, size * tallness]), 0.95)
    centre = extent / 2 + rng.random((n, 2)) * (1 - extent)
    posture = _skeleton(scenario.n_keypoints)[:, :2] + rng.normal(0, 0.04, (n, scenario.n_keypoints, 2))
    pose = centre[:, None] + (np.clip(posture, 0, 1) - 0.5) * extent[:, None]
    return _Things(image, label, centre, extent, pose)


def _annotate(scenario: Scenario, targets: _Things, rng: np.random.Generator) -> dict[str, Any]:
    n = len(targets.image)
    is_crowd = rng.random(n) < scenario.crowd_share
    boxes = np.column_stack([targets.image, targets.label, targets.centre - targets.extent / 2, targets.extent])
    annotations: dict[str, Any] = {"target_boundingbox": boxes.astype(np.float32)}
    if scenario.crowd_share:
        annotations["target_iscrowd"] = is_crowd
    if scenario.n_keypoints:
        is_labelled = (targets.size >= _SMALLEST_LABELLED_POSE) & ~is_crowd & (rng.random(n) < 0.95)
        visibility = rng.choice(3, (n, scenario.n_keypoints, 1), p=[0.25, 0.1, 0.65]) * is_labelled[:, None, None]
        keypoints = np.concatenate([targets.pose * (visibility > 0), visibility], axis=2)
        flat = keypoints.reshape(n, 3 * scenario.n_keypoints)
        annotations["target_keypoints"] = np.column_stack([targets.image, flat]).astype(np.float32)
    return annotations


def _sight(scenario: Scenario, targets: _Things, rng: np.random.Generator) -> tuple[_Things, Floats]:
    """Return what the model believes is there, targets first and then clutter, and its score for each."""
    n, worse = len(targets.image), scenario.degradation
    # Clutter gathers in busy images.
    busyness = np.bincount(targets.image, minlength=scenario.n_images) + 0.4 * scenario.targets_per_image + 2
    clutter = _scatter(scenario, rng.poisson(scenario.clutter_per_image * busyness / busyness.mean()), rng)
    clutter_logit = -7 + rng.gamma(2, 1, len(clutter.image))

    class_ease = 0.7 * np.cos(2.4 * targets.label)
    ease = 1.6 * np.log(targets.size / 0.085) + class_ease - 1.5 * worse
    is_hidden = rng.random(n) < 0.1
    target_logit = ease - 0.4 + rng.normal(0, 1.8, n) - 8 * is_hidden
    is_confused = rng.random(n) < (0.25 + 0.2 * worse) * _sigmoid(-target_logit)
    label = np.where(is_confused, _lookalike(targets.label, scenario.n_classes), targets.label)

    looseness = (0.035 + 0.1 * _sigmoid(-ease - 1))[:, None] * (1 + 0.5 * worse)
    centre = targets.centre + targets.extent * looseness * rng.normal(size=(n, 2))
    extent = targets.extent * np.exp(1.5 * looseness * rng.normal(size=(n, 2)))
    # Some poses are hard as a whole, and any keypoint may land far off.
    spread = 0.55 * (1 + worse) * (targets.size * rng.lognormal(0, 0.4, n))[:, None, None]
    pose = targets.pose + spread * _skeleton(scenario.n_keypoints)[:, 2:] * rng.standard_t(4, targets.pose.shape)

    sightings = _Things(
        np.concatenate([targets.image, clutter.image]),
        np.concatenate([label, clutter.label]),
        np.concatenate([centre, clutter.centre]),
        np.concatenate([extent, clutter.extent]),
        np.concatenate([pose, clutter.pose]),
    )
    logit = np.concatenate([target_logit, clutter_logit])
    # Trained heads seldom score above 0.95, so the top of the scale is squeezed.
    return sightings, 0.96 * _sigmoid(np.minimum(logit, 0.6 * logit))


def _fire_anchors(
    scenario: Scenario, sightings: _Things, peak: Floats, rng: np.random.Generator
) -> tuple[Ints, Ints, Floats]:
    """Return the image, anchor and row of each near-duplicate. A full image drops its faintest ones."""
    cluster_size = 1 + rng.poisson(5 + 16 * np.sqrt(peak))
    source = np.repeat(np.arange(len(peak)), cluster_size)
    remoteness = _rank_in_group(source) / cluster_size[source]
    score = peak[source] * np.exp(-5 * remoteness**2 - 0.1 * rng.random(len(source)) * (remoteness > 0))

    by_image = np.lexsort((-score, sightings.image[source]))
    rank = _rank_in_group(sightings.image[source[by_image]])
    kept, rank = by_image[rank < scenario.n_anchors], rank[rank < scenario.n_anchors]
    source, remoteness, score = source[kept], remoteness[kept, None], score[kept]
    image, n = sightings.image[source], len(kept)
    first_anchor = rng.integers(scenario.n_anchors, size=scenario.n_images)
    anchor = (rng.permutation(scenario.n_anchors)[rank] + first_anchor[image]) % scenario.n_anchors

    stray = 0.15 * remoteness
    centre = sightings.centre[source] + sightings.extent[source] * stray * rng.normal(size=(n, 2))
    extent = sightings.extent[source] * np.exp(stray * rng.normal(size=(n, 2)))
    boxes = scenario.side * np.column_stack([centre - extent / 2, centre + extent / 2])

    scores = _class_scores(scenario, sightings.label[source], score, rng)
    keypoints = rng.uniform(0.4, 1, (n, scenario.n_keypoints, 3))
    shake = 0.2 * (stray * extent)[:, None] * rng.normal(size=(n, scenario.n_keypoints, 2))
    keypoints[..., :2] = scenario.side * (sightings.pose[source] + shake)
    columns = [boxes, np.ones((n, 1)), scores, keypoints.reshape(n, 3 * scenario.n_keypoints)]
    return image, anchor, np.concatenate(columns, axis=1, dtype=np.float32)


def _class_scores(scenario: Scenario, label: Ints, score: Floats, rng: np.random.Generator) -> Floats:
    """`[M, C]`: `score` for the row's class, and a part of it for the lookalike and for a few others."""
    n = len(label)
    scores = rng.random((n, scenario.n_classes), dtype=np.float32) * np.float32(scenario.noise_ceiling)
    others = rng.integers(scenario.n_classes, size=(scenario.n_classes.bit_length() // 2, n))
    for rival in [*others, _lookalike(label, scenario.n_classes)]:
        scores[np.arange(n), rival] = 0.8 * score * rng.random(n) ** 3
    scores[np.arange(n), label] = score
    return scores


def _idle_anchors(scenario: Scenario, rng: np.random.Generator) -> Floats:
    side = scenario.side
    scale = [side, side, side / 4, side / 4, 0, *[scenario.noise_ceiling] * scenario.n_classes]
    scale += [side, side, 1] * scenario.n_keypoints
    dense = rng.random((scenario.n_images, scenario.n_anchors, len(scale)), dtype=np.float32)
    dense *= np.array(scale, dtype=np.float32)
    dense[..., 2:4] += dense[..., :2]
    dense[..., 4] = 1
    return dense


def _lookalike(label: Ints, n_classes: int) -> Ints:
    """Classes are mistaken in pairs: 0 with 1, 2 with 3, and so on."""
    return np.minimum(label ^ 1, n_classes - 1)


def _rank_in_group(sorted_groups: Ints) -> Ints:
    return np.arange(len(sorted_groups)) - np.searchsorted(sorted_groups, sorted_groups)


def _sigmoid(logit: Floats) -> Floats:
    return 1 / (1 + np.exp(-logit))
