"""Sharing one call's work between the calling thread and helpers that outlive the call."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache
from itertools import pairwise
from typing import TypeVar

Result = TypeVar("Result")


@cache
def _helpers() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(1024, "evalkit")  # threads start only as they are needed


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_helpers.cache_clear)


def in_parts(work: Callable[[int, int], Result], count: int, n_threads: int) -> list[Result]:
    """Call `work(start, stop)` on even parts of `range(count)`, and give the results, or the first error, in order."""
    n_parts = min(n_threads, count)
    if n_parts <= 1:
        return [work(0, count)]
    ends = [count * part // n_parts for part in range(1, n_parts + 1)]
    futures = [_helpers().submit(work, start, stop) for start, stop in pairwise(ends)]
    try:
        return [work(0, ends[0]), *(future.result() for future in futures)]
    except BaseException:
        wait(futures)  # the caller may free or refill its tensor as soon as it has the error
        raise
