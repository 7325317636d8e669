"""Mean object keypoint similarity of paired poses, batch by batch."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from evalkit.api import plan
from evalkit.api.feed import batch_keys
from evalkit.api.streaming import StreamingMetric
from evalkit.data import Header
from evalkit.dumps.arrays import shape_of
from evalkit.dumps.facts import ROWS, per_image
from evalkit.errors import DumpError
from evalkit.metrics.oks import OksMetric
from evalkit.options import NMS, POSES, Options, layered, names_in
from evalkit.results import Oks


class ObjectKeypointSimilarity(StreamingMetric):
    """Pairs each image's poses with its targets so that the similarities have the largest sum.

    Further keywords are the head's other settings and the options of `evalkit oks`.

    >>> metric = ObjectKeypointSimilarity(task="fomo", original_in_shape=(3, 100, 100), sigmas=[0.04])
    >>> metric.update([np.array([[[20, 20, 1, 0]]])], [[0, 0, 0.1, 0.1, 0.2, 0.2]])
    >>> metric.compute().item()
    1.0
    """

    supported_tasks = ("keypoints", "instance_keypoints", "instance_segmentation_keypoints", "fomo")

    def __init__(
        self,
        sigmas: Sequence[float] | None = None,
        area_factor: float | None = None,
        use_cocoeval_oks: bool = True,
        *,
        n_keypoints: int | None = None,
        original_in_shape: Sequence[int] | None = None,
        task: str | None = None,
        **options: Any,
    ) -> None:
        named = {
            "sigmas": sigmas,
            "area_factor": area_factor,
            "use_cocoeval_oks": use_cocoeval_oks,
            "n_keypoints": n_keypoints,
            "original_in_shape": original_in_shape,
            "task": task,
        }
        super().__init__(named | options, names_in(NMS, POSES))

    def _build(self, options: Options, header: Header) -> OksMetric:
        floor = Options(oks_conf_threshold=options.nms_conf_threshold)
        return plan.oks_metric(layered(options, floor), header, type(self).__name__)

    def update(
        self, keypoints: Any = None, target_boundingbox: Any = None, target_keypoints: Any = None, **keys: Any
    ) -> None:
        """Score one batch of finished poses, a list of `[M, K, 3]`, or of candidates `[B, N, 5 + C + 3K]`."""
        name = type(self).__name__
        if "predictions" in (as_dicts := batch_keys(keypoints, target_boundingbox)):
            return self._update(as_dicts | {"target_keypoints": target_keypoints} | keys)
        if target_boundingbox is not None and target_keypoints is None and not self._metric.settings.fomo:
            raise DumpError(f'{name}: OKS needs target_keypoints, unless task="fomo".')
        poses = {} if keypoints is None else {ROWS if self._are_candidates(keypoints) else "keypoints": keypoints}
        self._update({"target_boundingbox": target_boundingbox, "target_keypoints": target_keypoints} | poses | keys)

    def _are_candidates(self, images: Any) -> bool:
        name = type(self).__name__
        shapes = (shape_of(item, "keypoints", name) for item in per_image(images, "keypoints", name))
        if (shape := next((shape for shape in shapes if 0 not in shape), None)) is not None:
            return len(shape) == 2 and shape[1] > 4
        if self._feed.decoder is not None:
            return not self._metric.from_poses
        return len(images) > 0 and len(shape := shape_of(images[0], "keypoints", name)) == 2 and shape[1] > 4

    def compute(self) -> np.float64:
        """Give the mean score of the images that have targets, or 0 if none has."""
        return np.float64(self.result().oks)

    def result(self) -> Oks:
        """Give all that the summary's `oks` section holds: `oks_per_target`, the counts and each keypoint."""
        notes: list[str] = []
        result = self._metric.compute(self._state, notes)
        self._finish(notes)
        return result
