"""What every file format provides: a look at its first batches, and pieces that workers can read on their own."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from evalkit.data import Chunk, Header, Needs
from evalkit.dumps.coco import CocoFile
from evalkit.dumps.decoder import Decoder
from evalkit.dumps.facts import RawBatch
from evalkit.dumps.sources import Source

DEFAULT_CHUNK_BYTES = 32 * 2**20


@dataclass(frozen=True)
class Piece:
    read: Callable[[Decoder, Needs], Iterator[Chunk]]
    file_bytes: float  # its share of the files, for the progress bar


class Shard(ABC):
    why_baked = ""  # set by a format that states its own header, and so takes no reading options

    def __init__(self, source: Source) -> None:
        self.source = source

    def stated_header(self, coco: CocoFile | None) -> Header | None:
        return None

    def samples(self) -> Iterator[list[RawBatch]]:
        """Give batches from the start, until the caller has seen enough. Those of one list belong together."""
        return iter(())

    @abstractmethod
    def pieces(self, chunk_bytes: int, needs: Needs) -> Iterator[Piece]: ...

    def __reduce__(self) -> tuple[Any, ...]:
        """Travel to a worker as a name: it opens the file itself."""
        return _reopen, (type(self), self.source)


@lru_cache(maxsize=2)
def _reopen(kind: type[Shard], source: Source) -> Shard:
    return kind(source)
