"""What the metric classes share: update with a batch, merge, reset, compute."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from typing import Any, Self

from msgspec.structs import replace

from evalkit import diagnose
from evalkit.api.feed import Feed
from evalkit.data import Chunk, Header
from evalkit.dumps.ledger import Ledger
from evalkit.engine import Measured, measure, merge_states, without
from evalkit.errors import ComparisonError, EvalkitWarning
from evalkit.metrics.base import HeadlineMetric, Metric
from evalkit.metrics.box_order import BoxOrder
from evalkit.options import Options


class StreamingMetric(ABC):
    def __init__(self, keywords: Mapping[str, Any], option_names: Iterable[str]) -> None:
        self._feed = Feed(type(self).__name__, keywords, option_names)
        header = self._feed.provisional_header()
        options = self._feed.options
        if not header.class_names or options.targets:  # these name classes, which only a batch will bring
            options = replace(options, classes=None, class_thresholds=None)
        self._metrics = self._with_checks(self._build(options, header))
        self.reset()

    @abstractmethod
    def _build(self, options: Options, header: Header) -> HeadlineMetric: ...

    @staticmethod
    def _with_checks(metric: HeadlineMetric) -> dict[str, Metric]:
        return {"metric": metric, "box_order": BoxOrder(metric.needs.floor)}

    @property
    def _metric(self) -> Any:
        return self._metrics["metric"]

    @property
    def _state(self) -> Any:
        return self._states["metric"]

    def reset(self) -> None:
        """Forget all batches."""
        self._states = {name: metric.start() for name, metric in self._metrics.items()}
        self._ledger = Ledger(bool(self._feed.options.drop_duplicates))
        self._sample = diagnose.Sample()
        self._feed.n_images = 0

    def _update(self, keys: Mapping[str, Any]) -> None:
        feed = self._feed
        batch = feed.batch(keys)
        metrics = self._metrics if feed.decoder else self._with_checks(self._build(feed.options, batch.decoder.header))

        def work(chunks: list[Chunk]) -> tuple[list[Chunk], Measured]:
            return chunks, measure(iter(chunks), metrics)

        results = feed.map(batch, metrics["metric"].needs, work)
        chunks = [chunk for part, _ in results for chunk in part]
        parts = [measured for _, measured in results]
        if any(repeats := self._ledger.repeats(chunk.images for chunk in chunks)):
            chunks, measured = work(list(map(without, chunks, repeats)))
            parts = [measured]
        box_order = metrics["box_order"].start()
        for states in (self._states, *(part.states for part in parts)):
            box_order.merge(states["box_order"])
        metrics["box_order"].compute(box_order, [])

        # Nothing can fail from here on, so a refused batch has changed nothing.
        if feed.decoder is None:
            self._metrics = metrics
            self.reset()
        feed.accept(batch)
        for part in parts:
            merge_states(self._states, part.states)
            self._ledger.enter(part.images, part.unlisted)
        self._sample.add(chunks)

    def merge(self, *others: Self) -> Self:
        """Add what other metrics with the same settings have seen, such as those of other ranks."""
        for other in others:
            if type(other) is not type(self) or other is self:
                raise ComparisonError(f"A {type(self).__name__} merges only with another one.")
            if other._feed.decoder is None:
                continue
            is_fresh = self._feed.decoder is None
            metric = self._build(self._feed.options, other._feed.decoder.header) if is_fresh else self._metric
            if metric != other._metric:
                raise ComparisonError("The two metrics have different settings or classes, so they cannot be merged.")
            if is_fresh:
                self._feed.decoder, self._metrics = other._feed.decoder, other._metrics
                self.reset()
            self._ledger.merge(other._ledger)
            merge_states(self._states, other._states)
            self._sample.add(other._sample.chunks)
        return self

    def _finish(self, notes: list[str]) -> None:
        """Check that the run is whole, and pass `notes` and any doubts about the reading on as warnings."""
        decoder = self._feed.decoder
        if decoder is not None and (self._ledger.n_images or self._ledger.unlisted):
            notes += self._ledger.close(decoder, self._feed.name)
            if self._metric.headline(self._state) < diagnose.SUSPICIOUS:
                notes += diagnose.diagnose(self._sample, decoder.header, decoder.options, self._metric, is_baked=False)
            for note in notes:
                warnings.warn(note, EvalkitWarning, stacklevel=3)
