"""The least that any evaluator of a dense tensor must do."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from benchmarks.jobs import BATCH_SIZE, Job, curve_batches, load


def read(path: str, batch_size: int = BATCH_SIZE) -> Job:
    """Read every value of each batch once, on all cores."""
    n_threads = os.cpu_count() or 1
    pool = ThreadPoolExecutor(n_threads)
    parts = [np.array_split(dense.numpy().ravel(), n_threads) for dense, _ in curve_batches(load(path), batch_size)]
    return Job(lambda: [list(pool.map(np.max, batch)) for batch in parts])
