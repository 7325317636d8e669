"""Formats that load as a list of batches, in memory or mapped into it."""

from abc import abstractmethod
from collections.abc import Iterator
from functools import partial
from threading import Lock
from typing import Any

from evalkit.data import Chunk, Needs
from evalkit.dumps.decoder import PER_IMAGE_KEYS, Batch, Decoder, image_count
from evalkit.dumps.examples import in_slices
from evalkit.dumps.facts import ROWS, RawBatch, is_classification
from evalkit.dumps.mapped import MappedFile
from evalkit.dumps.shard import Piece, Shard
from evalkit.dumps.sources import Source
from evalkit.errors import DumpError

_LARGE_KEYS = (ROWS, "predictions", "labels", "weights")
_WORTH_RELEASING = 64 * 2**20
# An image costs memory in records and small arrays however few rows it has.
_LEAST_IMAGE_BYTES = 32 * 1024
_LEAST_EXAMPLE_BYTES = 256
Span = tuple[int, int, int, int]  # batch, its first image in the file, start and stop within it


def image_bytes(raw: RawBatch, count: int) -> int:
    """Estimate the size of one of the batch's `count` images."""

    def size(value: Any) -> int:
        if isinstance(value, list | tuple):
            return sum(getattr(item, "nbytes", 0) for item in value)
        return getattr(value, "nbytes", 0)

    total = sum(size(raw[key]) for key in (*PER_IMAGE_KEYS, "logits", "pred_logits") if key in raw)
    return max(total // max(count, 1), _LEAST_EXAMPLE_BYTES if is_classification(raw) else _LEAST_IMAGE_BYTES)


def even_parts(count: int, most: int) -> list[tuple[int, int]]:
    """Cut `count` images into the fewest ranges of at most `most`, of nearly equal length."""
    n_parts = -(-count // max(most, 1))
    return [(count * part // n_parts, count * (part + 1) // n_parts) for part in range(n_parts)]


class BatchShard(Shard):
    kind: str

    def __init__(self, source: Source) -> None:
        super().__init__(source)
        if source.filesystem is not None:
            raise DumpError(f"{source.name}: only Parquet is read from a URL. Download the file, or convert it.")
        with source.reading(self.kind):
            loaded = self.load()
        self.batches: list[RawBatch] = []
        for raw in loaded:
            self.batches += in_slices(raw, image_count(raw, source.name)) if is_classification(raw) else [raw]
        self._mapped = MappedFile()
        if source.size >= _WORTH_RELEASING:
            self._mapped = MappedFile.find(source.path, [raw.get(key) for raw in self.batches for key in _LARGE_KEYS])
        self._lock = Lock()
        self._latest: tuple[int, Batch] | None = None

    @abstractmethod
    def load(self) -> list[RawBatch]: ...

    def samples(self) -> Iterator[list[RawBatch]]:
        yield self.batches

    def pieces(self, chunk_bytes: int, needs: Needs) -> Iterator[Piece]:
        counts = [image_count(raw, self.source.name) for raw in self.batches]
        file_bytes_per_image = self.source.size / max(sum(counts), 1)
        spans: list[Span] = []
        first = held = 0

        def piece() -> Piece:
            n_images = sum(stop - start for _, _, start, stop in spans)
            return Piece(partial(self._read, spans), n_images * file_bytes_per_image)

        for index, (raw, count) in enumerate(zip(self.batches, counts, strict=True)):
            size = image_bytes(raw, count)
            for start, stop in even_parts(count, chunk_bytes // size) or [(0, 0)]:
                if spans and held + (stop - start) * size > chunk_bytes:
                    yield piece()
                    spans, held = [], 0
                spans.append((index, first, start, stop))
                held += (stop - start) * size
            first += count
        if spans:
            yield piece()

    def _read(self, spans: list[Span], decoder: Decoder, needs: Needs) -> Iterator[Chunk]:
        for index, first, start, stop in spans:
            batch = self._batch(index, first, decoder)
            if start == stop:
                batch.check_empty()
                continue
            raw = self.batches[index]
            is_read = self._mapped.ranges and (needs.floor is not None or decoder.header.is_classifier)
            rows = [raw[key][start:stop] for key in _LARGE_KEYS if is_read and key in raw]
            self._mapped.load(rows)
            chunk = batch.chunk(start, stop, needs)
            if rows and decoder.header.is_classifier:  # so few pages that mapping them brings back those before
                rows = [raw[key][:stop] for key in _LARGE_KEYS if key in raw]
            self._mapped.release(rows)
            yield chunk

    def _batch(self, index: int, first: int, decoder: Decoder) -> Batch:
        """Decode a large batch's targets once, not once for each of its pieces."""
        with self._lock:
            if self._latest is None or self._latest[0] != index:
                self._latest = index, decoder.batch(self.batches[index], self.source.name, first)
            return self._latest[1]
