"""Prepare one job, then answer each line of stdin with its time and figures."""

import importlib
import json
import os
import statistics
import sys
import time

from benchmarks.jobs import Job

_SHORTEST_SAMPLE_SECONDS = 0.3


def median_seconds(job: Job) -> float:
    times: list[float] = []
    while sum(times) < _SHORTEST_SAMPLE_SECONDS:
        start = time.perf_counter()
        job.run()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def main(name: str, arguments: str) -> None:
    # Libraries log to stdout, so the replies keep the original to themselves.
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    module, function = name.split(":")
    job = getattr(importlib.import_module(f"benchmarks.jobs.{module}"), function)(*json.loads(arguments))
    for _ in sys.stdin:
        print(json.dumps([median_seconds(job), job.figures()]), file=replies, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
