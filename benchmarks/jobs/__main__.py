"""Serve the jobs of one module: each line of stdin asks to prepare, sample or release one."""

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
        job.set_up()
        start = time.perf_counter()
        job.run()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def main(name: str) -> None:
    # Libraries log to stdout, so the replies keep the original to themselves.
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    module = importlib.import_module(f"benchmarks.jobs.{name}")
    jobs: dict[int, Job] = {}
    for line in sys.stdin:
        reply = None
        match json.loads(line):
            case ["prepare", key, function, arguments, keywords]:
                jobs[key] = getattr(module, function)(*arguments, **keywords)
            case ["sample", key]:
                reply = [median_seconds(jobs[key]), jobs[key].figures()]
            case ["release", key]:
                del jobs[key]
        print(json.dumps(reply), file=replies, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
