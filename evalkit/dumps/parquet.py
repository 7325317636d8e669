"""What both Parquet forms share: opening the file, and walking its row groups in bounded memory."""

from abc import abstractmethod
from collections.abc import Iterator
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from evalkit.data import Chunk, Needs
from evalkit.dumps.decoder import Decoder
from evalkit.dumps.shard import Piece, Shard
from evalkit.dumps.sources import Source

# A row group cannot be entered in the middle. One above this size is decoded in order by the planning thread.
_LARGEST_PIECE = 256 * 2**20
_MOST_ROWS_IN_PIECE = 2**20  # a piece keeps each row's position until it is done
_READ_BUFFER = 2**20
# Decoding a 4-byte value also takes its two nesting levels, and room for the buffers to grow.
_BYTES_PER_VALUE = 16


def open_parquet(source: Source, metadata: Any = None, pre_buffer: bool = False) -> Any:
    file = pa.OSFile(source.path) if source.filesystem is None else source.open()
    return pq.ParquetFile(
        file, metadata=metadata, pre_buffer=pre_buffer, buffer_size=_READ_BUFFER, page_checksum_verification=True
    )


class ParquetShard(Shard):
    def __init__(self, source: Source, file: Any = None) -> None:
        super().__init__(source)
        with source.reading("Parquet"):
            file = file or open_parquet(source)
            self.metadata, self.schema = file.metadata, file.schema_arrow
        self._unused_file = [file] if source.filesystem is None else []  # a list, since `pop` is atomic

    @abstractmethod
    def columns(self, needs: Needs) -> list[str]: ...

    @abstractmethod
    def decode(self, records: Any, first_image: int, decoder: Decoder, needs: Needs) -> Iterator[Chunk]: ...

    def pieces(self, chunk_bytes: int, needs: Needs) -> Iterator[Piece]:
        file_bytes_per_row = self.source.size / max(self.metadata.num_rows, 1)
        first = 0
        for groups, n_rows, n_bytes in self._runs_of_groups(chunk_bytes):
            batch_rows = max(chunk_bytes * n_rows // max(n_bytes, 1), 1)
            if n_bytes <= _LARGEST_PIECE * _BYTES_PER_VALUE // 4 and n_rows <= _MOST_ROWS_IN_PIECE:
                yield Piece(partial(self._read, groups, batch_rows, first), n_rows * file_bytes_per_row)
                first += n_rows
                continue
            for records in self.records(groups, batch_rows, needs):
                yield Piece(partial(self.decode, records, first), len(records) * file_bytes_per_row)
                first += len(records)

    def _runs_of_groups(self, chunk_bytes: int) -> Iterator[tuple[list[int], int, int]]:
        groups: list[int] = []
        n_rows = n_bytes = 0
        for index in range(self.metadata.num_row_groups):
            with self.source.reading("Parquet"):
                group = self.metadata.row_group(index)
                n_values = sum(group.column(column).num_values for column in range(group.num_columns))
            groups.append(index)
            n_rows += group.num_rows
            n_bytes += n_values * _BYTES_PER_VALUE
            if n_bytes >= chunk_bytes // 2 or index == self.metadata.num_row_groups - 1:
                yield groups, n_rows, n_bytes
                groups, n_rows, n_bytes = [], 0, 0

    def records(
        self, groups: list[int] | None, batch_rows: int, needs: Needs, pre_buffer: bool = False
    ) -> Iterator[Any]:
        with self.source.reading("Parquet"):
            try:
                file = self._unused_file.pop()  # opening is much of the cost of a small shard
            except IndexError:
                file = open_parquet(self.source, self.metadata, pre_buffer)
            columns = self.columns(needs)
            yield from file.iter_batches(min(batch_rows, 2**20), groups, columns, use_threads=False)

    def _read(self, groups: list[int], batch_rows: int, first: int, decoder: Decoder, needs: Needs) -> Iterator[Chunk]:
        # Over a network, a few large requests beat one for each column; a piece is small enough to hold.
        for records in self.records(groups, batch_rows, needs, pre_buffer=self.source.filesystem is not None):
            yield from self.decode(records, first, decoder, needs)
            first += len(records)
