"""What the engine and the API expect of a metric."""

import operator
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol, Self, runtime_checkable

import numpy as np

from evalkit.data import Array, Chunk, Int64Array, Needs
from evalkit.results import NmsSettings


@dataclass
class State:
    """Integer totals, which add up alike in any order, and lists of records, which keep the order of the images."""

    def merge(self, other: Self) -> None:
        for name, value in vars(other).items():
            setattr(self, name, operator.iadd(getattr(self, name), value))


class Metric(Protocol):
    """Holds settings only, so that threads can share it and a cluster can copy it."""

    @property
    def needs(self) -> Needs: ...

    def start(self) -> Any: ...

    def update(self, state: Any, chunk: Chunk) -> None: ...

    def compute(self, state: Any, warnings: list[str]) -> Any: ...


@runtime_checkable
class HeadlineMetric(Metric, Protocol):
    """A metric with one figure from 0 to 1, by which readings of a dump can be compared."""

    headline_name: ClassVar[str]

    def headline(self, state: Any) -> float: ...


def needs_of(settings: NmsSettings, keypoints: bool = False) -> Needs:
    return Needs(settings.nms_conf_threshold, settings.multi_label, keypoints)


def totals(*shape: int) -> Int64Array:
    return np.zeros(shape, np.int64)


def fixed_point(values: Array, unit: int) -> Int64Array:
    """Round to whole `1 / unit`s: unlike floats, integers give the same sum however the images are split."""
    return np.rint(values * unit).astype(np.int64)
