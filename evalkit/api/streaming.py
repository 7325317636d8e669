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
from evalkit.engine import coalesced, without
from evalkit.errors import ComparisonError, EvalkitWarning
from evalkit.metrics.base import HeadlineMetric
from evalkit.metrics.box_order import BoxOrder, BoxOrderState
from evalkit.options import Options
from evalkit.threads import in_parts

_WEIGHT_PER_THREAD = 40_000
_WORTH_A_THREAD = 5_000
_MOST_WAITING = 256


class StreamingMetric(ABC):
    def __init__(self, keywords: Mapping[str, Any], option_names: Iterable[str]) -> None:
        self._feed = Feed(type(self).__name__, keywords, option_names)
        header = self._feed.provisional_header()
        options = self._feed.options
        if not header.class_names or options.targets:  # these name classes, which only a batch will bring
            options = replace(options, classes=None, class_thresholds=None)
        self._metric: Any = self._build(options, header)
        self.reset()

    @abstractmethod
    def _build(self, options: Options, header: Header) -> HeadlineMetric: ...

    def reset(self) -> None:
        """Forget all batches."""
        self._counted = self._metric.start()
        self._waiting: list[Chunk] = []
        self._waiting_weight = 0
        self._box_order = BoxOrderState()
        self._ledger = Ledger(bool(self._feed.options.drop_duplicates))
        self._sample = diagnose.Sample()
        self._feed.n_images = 0

    @property
    def _state(self) -> Any:
        self._count_waiting()
        return self._counted

    def _update(self, keys: Mapping[str, Any]) -> None:
        feed = self._feed
        batch = feed.batch(keys)
        metric = self._metric if feed.decoder else self._build(feed.options, batch.decoder.header)
        needs = metric.needs
        chunks = feed.chunks(batch, needs)
        chunks = list(map(without, chunks, self._ledger.repeats(chunk.images for chunk in chunks)))
        box_order = BoxOrder(needs.floor).checked_with(self._box_order, chunks)

        # The batch has passed every check, so a refused one has changed nothing.
        if feed.decoder is None:
            self._metric, self._counted = metric, metric.start()
        feed.accept(batch)
        self._box_order = box_order
        for chunk in chunks:
            self._ledger.enter([chunk.images], chunk.unlisted)
            self._waiting.append(chunk)
            self._waiting_weight += chunk.weight
        if self._waiting_weight >= _WEIGHT_PER_THREAD * feed.workers or len(self._waiting) >= _MOST_WAITING:
            self._count_waiting()

    def _count_waiting(self) -> None:
        """Score the checked chunks of several batches at once, which costs little more than scoring one."""
        waiting = self._waiting

        def count(start: int, stop: int) -> tuple[list[Chunk], Any]:
            chunks, state = list(coalesced(waiting[start:stop])), self._metric.start()
            for chunk in filter(len, chunks):
                self._metric.update(state, chunk)
            return chunks, state

        if waiting:
            n_threads = min(self._feed.workers, self._waiting_weight // _WORTH_A_THREAD)
            results = in_parts(count, len(waiting), n_threads)
            self._waiting, self._waiting_weight = [], 0
            for chunks, state in results:
                self._counted.merge(state)
                self._sample.add(chunks)

    def __getstate__(self) -> dict[str, Any]:
        self._count_waiting()
        return vars(self)

    def merge(self, *others: Self) -> Self:
        """Add what other metrics with the same settings have seen, such as those of other ranks."""
        if any(type(other) is not type(self) or other is self for other in others):
            raise ComparisonError(
                f"A {type(self).__name__} merges only with another one; for a list, call merge(*list)."
            )
        started = [(other, decoder) for other in others if (decoder := other._feed.decoder) is not None]
        if not started:
            return self
        decoder = self._feed.decoder or started[0][1]
        metric = self._metric if self._feed.decoder else self._build(self._feed.options, decoder.header)
        if any(other._metric != metric for other, _ in started):
            raise ComparisonError("The metrics have different settings or classes, so they cannot be merged.")
        ledger = Ledger(self._ledger.drop_duplicates)
        for part in (self, *others):
            ledger.merge(part._ledger)

        # Every check has passed, so a refused merge has changed nothing.
        if self._feed.decoder is None:
            self._feed.decoder, self._metric, self._counted = decoder, metric, metric.start()
        self._ledger = ledger
        for other, _ in started:
            self._state.merge(other._state)
            self._box_order.merge(other._box_order)
            self._sample.add(chunk for chunk, _ in other._sample.picks)
        return self

    def _finish(self, notes: list[str]) -> None:
        """Check that the run is whole, and pass `notes` and any doubts about the reading on as warnings."""
        decoder = self._feed.decoder
        if decoder is not None and (self._ledger.n_images or self._ledger.unlisted):
            BoxOrder(None).compute(self._box_order, notes)
            notes += self._ledger.close(decoder, self._feed.name)
            if self._metric.headline(self._state) < diagnose.SUSPICIOUS:
                notes += diagnose.diagnose(self._sample, decoder.header, decoder.options, self._metric)
            for note in notes:
                warnings.warn(note, EvalkitWarning, stacklevel=3)
