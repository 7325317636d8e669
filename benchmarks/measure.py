"""Measure systems in turn, each in a process of its own, so that none pays for another's imports or threads."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any, NamedTuple, NoReturn, Protocol

import psutil

ROOT = Path(__file__).resolve().parent.parent
EVALKIT = Path(sys.executable).with_name("evalkit")
PEERS = ROOT / ".venv-peers"
_NO_TELEMETRY = {
    "LUXONIS_TELEMETRY_ENABLED": "false",
    "NO_ALBUMENTATIONS_UPDATE": "1",
    "MLFLOW_DISABLE_TELEMETRY": "true",
}

Figures = dict[str, Any]


class Sample(NamedTuple):
    name: str
    value: float
    """Seconds or bytes."""
    figures: Figures | None = None
    """What the system computed, under the keys of evalkit's summary."""


class Entrant(Protocol):
    def start(self) -> AbstractContextManager[Callable[[], Sample]]:
        """Get ready, and give a function that takes one sample."""


def medians(entrants: Sequence[Entrant], repeats: int) -> list[Sample]:
    """Warm each entrant up, then sample them in turn, so that a slow spell of the machine hits all alike."""
    with ExitStack() as stack:
        samplers = [stack.enter_context(entrant.start()) for entrant in entrants]
        rounds = [[sample() for sample in samplers] for _ in range(1 + repeats)][1:]
    return [
        samples[-1]._replace(value=statistics.median(sample.value for sample in samples))
        for samples in zip(*rounds, strict=True)
    ]


def _fail(what: str, log: IO[str]) -> NoReturn:
    log.seek(0)
    raise SystemExit(f"{log.read()}\nThis failed: {what}")


def peers_python() -> Path:
    """The peers' interpreter, whose environment is installed on first use."""
    if not any(PEERS.glob("lib/*/site-packages/luxonis_train")):
        print("Installing the peers; this takes a few minutes, once.", file=sys.stderr)
        subprocess.run([ROOT / "benchmarks" / "setup_peers.sh"], stdout=sys.stderr, check=True)
    return PEERS / "bin" / "python"


@dataclass(frozen=True)
class Warm:
    """The time of a job, `module:function` of `benchmarks.jobs`, whose input is already in memory."""

    name: str
    job: str
    arguments: Sequence[str | Path | float]
    python: Path = Path(sys.executable)

    @contextmanager
    def start(self) -> Iterator[Callable[[], Sample]]:
        argv = [str(self.python), "-m", "benchmarks.jobs", self.job, json.dumps(self.arguments, default=str)]
        pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with (
            tempfile.TemporaryFile("w+") as log,
            subprocess.Popen(argv, cwd=ROOT, env=os.environ | _NO_TELEMETRY, stderr=log, **pipes) as worker,
        ):

            def sample() -> Sample:
                print(file=worker.stdin, flush=True)
                if not (reply := worker.stdout and worker.stdout.readline()):
                    _fail(self.job, log)
                return Sample(self.name, *json.loads(reply))

            yield sample


def wall_time(process: subprocess.Popen[bytes]) -> float:
    start = time.perf_counter()
    process.wait()
    return time.perf_counter() - start


def peak_memory(process: subprocess.Popen[bytes]) -> float:
    """The highest sum of the resident bytes of a process and its descendants; shared pages count in each."""
    parent, peak = psutil.Process(process.pid), 0
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            peak = max(peak, sum(member.memory_info().rss for member in [parent, *parent.children(recursive=True)]))
        time.sleep(0.002)
    return peak


@dataclass(frozen=True)
class Command:
    """The cost of a whole process. In `argv` and `env`, `{out}` is a folder that is empty for each sample."""

    name: str
    argv: Sequence[str | Path]
    section: str | None = None
    """The figures are this section of `{out}/<section>.json`."""
    env: Mapping[str, str] = field(default_factory=dict)
    meter: Callable[[subprocess.Popen[bytes]], float] = wall_time

    @contextmanager
    def start(self) -> Iterator[Callable[[], Sample]]:
        yield self._sample

    def _sample(self) -> Sample:
        with tempfile.TemporaryDirectory() as out, tempfile.TemporaryFile("w+") as log:
            argv = [str(word).replace("{out}", out) for word in self.argv]
            env = os.environ | _NO_TELEMETRY | {key: text.replace("{out}", out) for key, text in self.env.items()}
            with subprocess.Popen(argv, cwd=ROOT, env=env, stdout=log, stderr=log) as process:
                value = self.meter(process)
            if process.returncode:
                _fail(" ".join(argv), log)
            figures = self.section and json.loads(Path(out, f"{self.section}.json").read_bytes())[self.section]
        return Sample(self.name, value, figures or None)


def evalkit_command(name: str, command: str, *arguments: str | Path, **options: Any) -> Command:
    """`evalkit COMMAND ARGUMENTS`, for a command that writes the JSON file named after it."""
    return Command(name, [EVALKIT, command, *arguments, "--out", "{out}"], command.replace("-", "_"), **options)
