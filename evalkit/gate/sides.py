"""What the gate knows of each of the two runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from evalkit.data import Array
from evalkit.gate.bootstrap import Resampler
from evalkit.gate.comparability import ImageList
from evalkit.gate.figures import Confidences, Quantity
from evalkit.results import Summary


class ImageScores(NamedTuple):
    measure: str
    values: Array
    more_is_better: bool


class Evidence(Protocol):
    """What a run knows image by image."""

    images: ImageList

    def resampler(self, quantities: Sequence[Quantity], confidences: Confidences) -> Resampler: ...

    def image_scores(self, section: str, confidences: Confidences) -> ImageScores | None: ...


@dataclass(frozen=True)
class Side:
    summary: Summary
    evidence: Evidence | None = None  # a summary file has none
