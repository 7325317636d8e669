"""Runs whose figures can be told at a glance."""

import numpy as np

from tests.scenes import A, B, Found, Target, scene

POSE = [(15, 15, 2), (25, 25, 2)]


def finding(n_found, of=20, score=0.9, **keys):
    """One target an image; the first `n_found` are found."""
    return scene(*([Target(A), Found(A, score)][: 1 + (image < n_found)] for image in range(of)), **keys)


def posing(n_found, of=20):
    return scene(*([Target(A, 0, POSE), Found(A, pose=POSE)][: 1 + (image < n_found)] for image in range(of)))


def pets(cats=20, dogs=20, birds=2, names=("cat", "dog", "bird"), scores=(0.9, 0.9, 0.9)):
    """20 cats, 20 dogs and 2 birds, in images 100 to 141, of which so many are found."""
    images = [
        [Target(B, label), Found(B, scores[label], label)][: 1 + (index < n_found)]
        for label, (n_found, count) in enumerate(((cats, 20), (dogs, 20), (birds, 2)))
        for index in range(count)
    ]
    return scene(*images, n_classes=3, image_ids=list(range(100, 142)), **({"class_names": names} if names else {}))


def classifier(seed, n_classes=3, count=60, noise=0.3):
    rng = np.random.default_rng(0)
    labels, weights = rng.integers(n_classes, size=count), rng.integers(1, 8, count) / 4
    scores = 0.3 + 0.4 * np.eye(n_classes)[labels] + np.random.default_rng(seed).normal(0, noise, (count, n_classes))
    return {"labels": labels, "predictions": np.float32(scores.clip(0, 1)), "weights": weights}
