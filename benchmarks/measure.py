"""Measure systems in turn, each in a process of its own, so that none pays for another's imports or threads."""

import atexit
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache, reduce
from pathlib import Path
from typing import IO, Any, NamedTuple, NoReturn, Protocol

import psutil

ROOT = Path(__file__).resolve().parent.parent
EVALKIT = Path(sys.executable).with_name("evalkit")
PEERS = ROOT / ".venv-peers"
_PEER_MODULES = {"assembled", "coco_peers", "luxonis", "tensorboard"}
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
    peak_bytes: float = 0

    @property
    def memory(self) -> "Sample":
        return self._replace(value=self.peak_bytes)

    def picked(self, **paths: str) -> "Sample":
        """Keep only the figures at these dotted paths, under the keywords' names."""

        def step(value: Any, key: str) -> Any:
            return value[int(key) if key.isdigit() else key]

        figures = {name: reduce(step, path.split("."), self.figures) for name, path in paths.items()}
        return self._replace(figures=figures)


class Entrant(Protocol):
    def start(self) -> AbstractContextManager[Callable[[], Sample]]:
        """Get ready, and give a function that takes one sample."""


def medians(entrants: Sequence[Entrant], repeats: int, *, warm_up: bool = True) -> list[Sample]:
    """Warm each entrant up, then sample them in turn, so that a slow spell of the machine hits all alike."""
    with ExitStack() as stack:
        samplers = [stack.enter_context(entrant.start()) for entrant in entrants]
        rounds = [[sample() for sample in samplers] for _ in range(warm_up + repeats)][-repeats:]
    return [
        samples[-1]._replace(
            value=statistics.median(sample.value for sample in samples),
            peak_bytes=statistics.median(sample.peak_bytes for sample in samples),
        )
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


@cache
def _worker(module: str) -> Callable[..., Any]:
    """Give a function that asks the process of one system. It serves all cases: some imports take ten seconds."""
    argv = [peers_python() if module in _PEER_MODULES else sys.executable, "-m", "benchmarks.jobs", module]
    pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    log = tempfile.TemporaryFile("w+")  # noqa: SIM115 (it lives as long as the process)
    process = subprocess.Popen(argv, cwd=ROOT, env=os.environ | _NO_TELEMETRY, stderr=log, **pipes)
    atexit.register(process.communicate)  # closing its input ends it

    def ask(*request: Any) -> Any:
        line = json.dumps(request, default=str)
        print(line, file=process.stdin, flush=True)
        if not (reply := process.stdout and process.stdout.readline()):
            _fail(f"{module} {line}", log)
        return json.loads(reply)

    return ask


class Warm:
    """The time of a job, `module:function` of `benchmarks.jobs`, in a process that has done its imports."""

    def __init__(self, name: str, job: str, *arguments: Any, **keywords: Any) -> None:
        self.name = name
        self._module, function = job.split(":")
        self._call = (function, arguments, keywords)

    @contextmanager
    def start(self) -> Iterator[Callable[[], Sample]]:
        ask = _worker(self._module)
        ask("prepare", id(self), *self._call)
        yield lambda: Sample(self.name, *ask("sample", id(self)))
        ask("release", id(self))


def _peak_memory(pid: int, interval: float) -> int:
    """The highest sum of the resident bytes of a process and its descendants; shared pages count in each."""
    peak = 0
    while psutil.pid_exists(pid):
        with suppress(psutil.NoSuchProcess):
            parent = psutil.Process(pid)
            peak = max(peak, sum(member.memory_info().rss for member in [parent, *parent.children(recursive=True)]))
        time.sleep(interval)
    return peak


@dataclass(frozen=True)
class Command:
    """The cost of a whole process. In `argv` and `env`, `{out}` is a folder that is empty for each sample."""

    name: str
    argv: Sequence[str | Path]
    section: str | None = None
    """The figures are this section of the JSON file in `{out}`."""
    env: Mapping[str, str] = field(default_factory=dict)
    memory_interval: float | None = None
    """Seconds between looks at the resident memory. Looking often slows the process."""
    exit_codes: Sequence[int] = (0,)

    @contextmanager
    def start(self) -> Iterator[Callable[[], Sample]]:
        yield self._sample

    def _sample(self) -> Sample:
        with tempfile.TemporaryDirectory() as out, tempfile.TemporaryFile("w+") as log, ThreadPoolExecutor() as pool:
            argv = [str(word).replace("{out}", out) for word in self.argv]
            env = os.environ | _NO_TELEMETRY | {key: text.replace("{out}", out) for key, text in self.env.items()}
            start = time.perf_counter()
            with subprocess.Popen(argv, cwd=ROOT, env=env, stdout=log, stderr=log) as process:
                peak = pool.submit(_peak_memory, process.pid, self.memory_interval) if self.memory_interval else None
            elapsed = time.perf_counter() - start
            if process.returncode not in self.exit_codes:
                _fail(" ".join(argv), log)
            figures = self.section and json.loads(next(Path(out).glob("*.json")).read_bytes())[self.section]
        return Sample(self.name, elapsed, figures or None, peak.result() if peak else 0)


def evalkit_command(name: str, command: str, *arguments: str | Path, **options: Any) -> Command:
    """`evalkit COMMAND ARGUMENTS`; by default, the figures are the section named after the command."""
    defaults = {"section": command.replace("-", "_"), "exit_codes": (0, 1) if command == "gate" else (0,)}
    return Command(name, [EVALKIT, command, *arguments, "--out", "{out}"], **(defaults | options))


def peer_script(name: str, module: str, section: str, *arguments: str | Path) -> Command:
    """Run a module of `benchmarks.jobs` as a script, whose last argument is the folder to write to."""
    return Command(name, [peers_python(), "-m", f"benchmarks.jobs.{module}", *arguments, "{out}"], section)
