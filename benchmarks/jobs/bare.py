"""The least that any evaluator of a dense tensor must do."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow.parquet as pq

from benchmarks.jobs import BATCH_SIZE, Job, curve_batches, load
from benchmarks.jobs.readers import record_batches


def read(path: str, batch_size: int = BATCH_SIZE) -> Job:
    """Read every value of each batch once, on all cores."""
    n_threads = os.cpu_count() or 1
    pool = ThreadPoolExecutor(n_threads)
    parts = [np.array_split(dense.numpy().ravel(), n_threads) for dense, _ in curve_batches(load(path), batch_size)]
    return Job(lambda: [list(pool.map(np.max, batch)) for batch in parts])


def decode_parquet(path: str) -> Job:
    """Have pyarrow decode the candidates and targets, a row group to a core, in batches that fit the cache."""
    pool = ThreadPoolExecutor(os.cpu_count())
    n_groups, n_threads = pq.read_metadata(path).num_row_groups, os.cpu_count() or 1
    shares = [list(range(first, n_groups, n_threads)) for first in range(min(n_threads, n_groups))]
    return Job(lambda: list(pool.map(lambda groups: sum(map(len, record_batches(path, 4, groups))), shares)))
