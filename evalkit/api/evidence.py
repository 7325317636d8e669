"""A scored dump's per-image records, as the gate uses them."""

from collections.abc import Sequence
from itertools import chain

import numpy as np

from evalkit.api.evaluation import Analysis
from evalkit.api.resamplers import is_deployed, resampler_of
from evalkit.data import Examples, counts_of, segment_sums
from evalkit.gate.bootstrap import Resampler
from evalkit.gate.comparability import ImageList
from evalkit.gate.figures import Confidences, Quantity
from evalkit.gate.sides import ImageScores
from evalkit.kernels.hashing import SKETCH_UNIT
from evalkit.metrics.pr_curve import DetectionRecords, TargetRecords


class RunEvidence:
    def __init__(self, analysis: Analysis) -> None:
        self._metrics, self._states = analysis.metrics, analysis.states
        images, prints = zip(*self._states["dump"].records, strict=True)
        exact, labels, sketches, n_targets = (np.concatenate(column) for column in zip(*prints, strict=True))
        has_ids = all(part.ids is not None for part in images)
        ids = list(chain.from_iterable(part.ids for part in images)) if has_ids else None
        self.images = ImageList(ids, exact, labels, sketches / SKETCH_UNIT, n_targets)

    def resampler(self, quantities: Sequence[Quantity], confidences: Confidences) -> Resampler:
        return resampler_of(self._metrics, self._states, quantities, confidences)

    def image_scores(self, section: str, confidences: Confidences) -> ImageScores | None:
        state = self._states[section]
        if section == "pr_curve":
            found, wanted = DetectionRecords.join(state.detection_records), TargetRecords.join(state.target_records)
            deployed = is_deployed(found, len(state.n_targets), confidences)
            n_false = segment_sums(deployed & ~found.is_true, found.offsets)
            n_missed = counts_of(wanted.offsets) - segment_sums(deployed & found.is_true, found.offsets)
            return ImageScores("errors", n_false + n_missed, more_is_better=False)
        if section == "oks":
            from evalkit.metrics.oks import SIMILARITY, UNIT  # brings in SciPy

            return ImageScores("summed OKS", np.concatenate(state.records)[:, SIMILARITY] / UNIT, more_is_better=True)
        if section == "binary_curves":
            examples = Examples.join(state.records)
            errors = np.square(examples.scores - examples.labels).sum(axis=1)
            return ImageScores("squared error", errors, more_is_better=False)
        return None
