"""evalkit's Python API, with its default settings and all its input checks."""

import evalkit
from benchmarks.jobs import BATCH_SIZE, Job, curve_batches, curve_counts, feed, load, pose_batches


def curve_updates(path: str, batch_size: int = BATCH_SIZE) -> Job:
    dump = load(path)
    metric = evalkit.PrecisionRecallCurve(n_classes=dump["n_classes"], original_in_shape=dump["original_in_shape"])
    inputs = curve_batches(dump, batch_size)
    return Job(lambda: feed(metric, inputs), lambda: curve_counts(metric))


def oks(path: str, batch_size: int = BATCH_SIZE) -> Job:
    dump = load(path)
    metric = evalkit.ObjectKeypointSimilarity(
        n_keypoints=dump["keypoints"][0].shape[1], original_in_shape=dump["original_in_shape"]
    )
    inputs = pose_batches(dump, batch_size)
    return Job(lambda: feed(metric, inputs).compute(), lambda: {"oks": float(metric.compute())})
