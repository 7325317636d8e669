"""Map the pieces of a dump over an executor, a bounded number at a time, and hand back their states in order."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import reduce
from itertools import groupby, islice, repeat
from operator import or_
from typing import Any

import numpy as np

from evalkit.cluster import cluster_executor
from evalkit.data import Chunk, ImageId, Images, Needs
from evalkit.dumps.decoder import Decoder
from evalkit.dumps.dump import Dump
from evalkit.dumps.ledger import Ledger
from evalkit.dumps.shard import Piece
from evalkit.metrics.base import Metric
from evalkit.options import worker_count

States = dict[str, Any]
Progress = Callable[[float, int], None]  # the share of the files that is done, and the images so far
_PIECES_PER_WORKER = 3
_WORTH_MEASURING = 20_000  # a chunk's weight


def needs_of_all(metrics: Mapping[str, Metric]) -> Needs:
    return reduce(or_, (metric.needs for metric in metrics.values()))


def without(chunk: Chunk, images: Sequence[int]) -> Chunk:
    return chunk.take(np.delete(np.arange(len(chunk)), images)) if images else chunk


def _columns_held(chunk: Chunk) -> list[bool]:
    parts = (chunk.images, chunk.targets, chunk.candidates)
    return [column is None for part in parts if part is not None for column in vars(part).values()]


def coalesced(chunks: Iterable[Chunk]) -> Iterator[Chunk]:
    """Join light chunks, so that the metrics' fixed cost is paid once for them all."""
    for _, alike in groupby(chunks, _columns_held):
        waiting: list[Chunk] = []
        weight = 0
        for chunk in alike:
            waiting.append(chunk)
            weight += chunk.weight
            if weight >= _WORTH_MEASURING:
                yield Chunk.join(waiting)
                waiting, weight = [], 0
        if waiting:
            yield Chunk.join(waiting)


def merge_states(total: States, part: States) -> None:
    for name, state in part.items():
        total[name].merge(state)


@dataclass(frozen=True)
class Measured:
    states: States
    images: list[Images]  # of each chunk
    unlisted: list[ImageId]


def measure(chunks: Iterable[Chunk], metrics: Mapping[str, Metric], skipped: list[list[int]] | None = None) -> Measured:
    measured = Measured({name: metric.start() for name, metric in metrics.items()}, [], [])
    for chunk, skip in zip(coalesced(chunks), skipped or repeat([]), strict=False):
        chunk = without(chunk, skip)
        for name, metric in metrics.items() if len(chunk) else ():
            metric.update(measured.states[name], chunk)
        measured.images.append(chunk.images)
        measured.unlisted.extend(chunk.unlisted)
    return measured


class _Task:
    """Reads and measures a piece. It is no dataclass, which Dask would search field by field for tasks of its own."""

    def __init__(
        self, piece: Piece, decoder: Decoder, metrics: Mapping[str, Metric], skipped: list[list[int]] | None
    ) -> None:
        self.piece, self.decoder, self.metrics, self.skipped = piece, decoder, metrics, skipped

    def __call__(self) -> Measured:
        return measure(self.piece.read(self.decoder, needs_of_all(self.metrics)), self.metrics, self.skipped)


@contextmanager
def _thread_executor(workers: int) -> Iterator[tuple[Executor, int]]:
    pool = ThreadPoolExecutor(workers, "evalkit")
    try:
        yield pool, workers
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def stream(
    dump: Dump, metrics: Mapping[str, Metric], warnings: list[str], progress: Progress | None = None
) -> Iterator[States]:
    """Give the states of each piece in the order of the files, so that errors and records never depend on timing."""
    ledger = Ledger(bool(dump.options.drop_duplicates))
    pieces = dump.pieces(needs_of_all(metrics))
    total_bytes, done_bytes = max(sum(source.size for source in dump.sources), 1), 0.0
    in_flight: deque[tuple[Piece, Future[Measured]]] = deque()
    address = dump.options.scheduler
    with cluster_executor(address) if address else _thread_executor(worker_count(dump.options)) as (executor, workers):

        def submit(piece: Piece, skipped: list[list[int]] | None = None) -> Future[Measured]:
            return executor.submit(_Task(piece, dump.decoder, metrics, skipped))

        while True:
            for piece in islice(pieces, _PIECES_PER_WORKER * workers - len(in_flight)):
                in_flight.append((piece, submit(piece)))
            if not in_flight:
                break
            piece, future = in_flight.popleft()
            measured = future.result()
            # Duplicates are rare, so a piece that has some is simply measured again without them.
            if any(repeats := ledger.repeats(measured.images)):
                measured = submit(piece, repeats).result()
            ledger.enter(measured.images, measured.unlisted)
            done_bytes += piece.file_bytes
            if progress is not None:
                progress(done_bytes / total_bytes, ledger.n_images)
            yield measured.states
    warnings += ledger.close(dump.decoder, dump.name)


def run(dump: Dump, metrics: Mapping[str, Metric], warnings: list[str], progress: Progress | None = None) -> States:
    total = {name: metric.start() for name, metric in metrics.items()}
    for states in stream(dump, metrics, warnings, progress):
        merge_states(total, states)
    return total
