"""Writing chunks as compact Parquet."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from evalkit.data import Chunk, Header, Needs, counts_of
from evalkit.dumps.arrow import labels_array, nest
from evalkit.dumps.compact_format import COLUMNS, LABEL_COLUMNS, METADATA_KEY, encode_header
from evalkit.dumps.sources import FORMATS
from evalkit.errors import DumpError, SettingsError
from evalkit.files import replacing

DEFAULT_FLOOR = 0.001
_ROW_GROUP_BYTES = 4 * 2**20
_ROW_GROUP_BATCHES = 1024


def everything_above(floor: float) -> Needs:
    return Needs(floor, further_scores=True, keypoints=True, poses=True)


@contextmanager
def compact_file(path: Path) -> Iterator[Callable[[Chunk, Header], None]]:
    """Give a function that appends a chunk. The file appears only when the block ends well."""
    if FORMATS.get(path.suffix.lower()) != "parquet":
        raise SettingsError(f"{path}: a compact dump's name must end in .parquet.")
    with replacing(path) as partial:
        writer = _Writer(partial)
        try:
            yield writer.add
            writer.flush()
        except BaseException:
            with suppress(OSError):  # on a full disk, closing fails too and would hide the first error
                writer.close()
            raise
        if writer.file is None:
            raise DumpError(f"{path}: no image was added, so nothing was written.")
        writer.close()


class _Writer:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.file: Any = None
        self.waiting: list[Any] = []
        self.waiting_bytes = 0

    def add(self, chunk: Chunk, header: Header) -> None:
        if len(chunk) == 0:
            return
        records = _records(chunk)
        if self.file is None:
            self.file = self._open(records.schema.with_metadata({METADATA_KEY: encode_header(header)}))
        elif not records.schema.equals(self.file.schema):
            names = sorted({field.name for field in set(records.schema) ^ set(self.file.schema)})
            raise DumpError(
                f"{chunk.images.place(0)}: {', '.join(names)} must be given, and of one type, in every batch."
            )
        self.waiting.append(records)
        self.waiting_bytes += records.get_total_buffer_size()
        if self.waiting_bytes >= _ROW_GROUP_BYTES or len(self.waiting) >= _ROW_GROUP_BATCHES:
            self.flush()

    def _open(self, schema: Any) -> Any:
        leaves = {f"{name}.list.element": column for name, column in COLUMNS.items() if name in schema.names}
        return pq.ParquetWriter(
            pa.OSFile(str(self.path), "wb"),
            schema,
            compression="zstd",
            use_dictionary=[leaf for leaf, column in leaves.items() if np.dtype(column.dtype).kind != "f"],
            use_byte_stream_split=[leaf for leaf, column in leaves.items() if np.dtype(column.dtype).kind == "f"],
            write_statistics=False,
            write_page_checksum=True,
        )

    def flush(self) -> None:
        if self.waiting:
            self.file.write_table(pa.Table.from_batches(self.waiting).combine_chunks())
        self.waiting, self.waiting_bytes = [], 0

    def close(self) -> None:
        if self.file is not None:
            self.file.close()
            self.file.where.close()


def _records(chunk: Chunk) -> Any:
    arrays = {}
    for name, field in LABEL_COLUMNS.items():
        if (labels := getattr(chunk.images, field)) is not None:
            arrays[name] = labels_array(labels)
    parts: dict[str, Any] = {name: getattr(chunk, name) for name in ("images", "targets", "candidates", "poses")}
    offsets = {name: getattr(part, "offsets", np.arange(len(chunk) + 1)) for name, part in parts.items()}
    parts["further"] = getattr(chunk.candidates, "further", None)
    if parts["further"] is not None:
        offsets["further"] = parts["further"].offsets[offsets["candidates"]]
    for name, column in COLUMNS.items():
        if (values := getattr(parts[column.part], column.field, None)) is not None:
            values = counts_of(values.offsets) if column.field == "further" else values
            arrays[name] = nest(values.astype(column.dtype, copy=False), offsets[column.part])
    return pa.RecordBatch.from_arrays(list(arrays.values()), list(arrays))
