"""How a user of a peer would read each kind of file into batches of tensors."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.parquet as pq
import torch

from benchmarks.jobs import BATCH_SIZE, curve_batches, load

_COLUMNS = ["detections_pre_nms", "target_boundingbox"]


def read_batches(path: Path) -> Iterator[tuple[Any, ...]]:
    if path.suffix == ".parquet":
        yield from map(_as_tensors, record_batches(path))
    elif path.suffix == ".npz":
        with np.load(path) as archive:
            yield from curve_batches({key: torch.from_numpy(archive[key]) for key in _COLUMNS})
    elif isinstance(dump := load(str(path), mmap=True), list):
        yield from (tuple(batch[key] for key in _COLUMNS) for batch in dump)
    else:
        yield from curve_batches(dump)


def record_batches(path: str | Path, batch_size: int = BATCH_SIZE, row_groups: list[int] | None = None) -> Any:
    return pq.ParquetFile(path, pre_buffer=False, buffer_size=2**20).iter_batches(batch_size, row_groups, _COLUMNS)


def _as_tensors(records: Any) -> tuple[Any, ...]:
    rows, targets = records.columns
    dense = rows.flatten().flatten().to_numpy().reshape(len(rows), len(rows[0]), -1)
    image = targets.value_parent_indices().to_numpy()
    table = np.column_stack([image, targets.flatten().flatten().to_numpy().reshape(-1, 5)])
    return torch.from_numpy(dense), torch.from_numpy(table).float()
