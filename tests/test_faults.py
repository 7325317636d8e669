"""Ctrl-C, kills, full disks, read-only folders and rival runs, with real processes."""

import json
import os
import resource
import shutil
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from subprocess import DEVNULL, PIPE

import psutil
import pytest

import evalkit
from evalkit.dumps import compact_writer
from evalkit.files import write_files
from tests.processes import EVALKIT, PATIENCE, finished, started, wait_until
from tests.routes import constants
from tests.scenes import BOXES, ROWS, edited, random_scene
from tests.writers import save_npz

RUN = random_scene(0, n_images=40, crowds=False) | {"image_ids": list(range(40))}
# Runs the real command, but holds it at the nth call of a function, so that a signal always finds it there.
HELD = """
import itertools, os, pkgutil, sys, time
from evalkit.cli.main import main

owner, name, nth = pkgutil.resolve_name(sys.argv.pop(1)), sys.argv.pop(1), int(sys.argv.pop(1))
function, calls = getattr(owner, name), itertools.count(1)

def held(*arguments, **keywords):
    if next(calls) == nth:
        print("held", flush=True)
        time.sleep(1000)
    return function(*arguments, **keywords)

setattr(owner, name, held)
main()
"""


@contextmanager
def held_at(owner, name, nth, *arguments):
    command = (sys.executable, "-c", HELD, owner, name, nth, *arguments)
    with started(*command, stdout=PIPE, stderr=PIPE, start_new_session=True, preexec_fn=heed_ctrl_c) as process:
        assert process.stdout.readline() == "held\n", process.stderr.read()
        yield process


def heed_ctrl_c():
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # a shell's background job inherits it ignored


@contextmanager
def disk_full_at(n_bytes):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (n_bytes, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def contents(folder, pattern="*"):
    return {path.name: path.read_bytes() for path in Path(folder).glob(pattern)}


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.fixture
def earlier(cli, tmp_path):
    """Fill the folder `out` with results of each kind, and put another run in run.npz."""
    save_npz(random_scene(1) | {"image_ids": list("abcdefgh")}, tmp_path / "run.npz")
    for command in ("pr-curve --out out", "convert --to out/run.parquet", "convert --to out/results.json"):
        assert cli(*command.split(), "run.npz", "--no-plots").code == 0
    Path("out/curves.png").write_bytes(b"an earlier picture")
    save_npz(RUN, tmp_path / "run.npz")
    return contents("out")


@pytest.mark.parametrize(
    ("moment", "command", "to_group"),
    [
        ("evalkit.engine measure 1", "pr-curve {samples}/dump.pt --out out", True),
        ("evalkit.engine measure 1", "pr-curve {samples}/run.parquet --out out", False),
        ("os fsync 2", "pr-curve run.npz --out out --no-plots", True),
        ("evalkit.engine measure 3", "convert run.npz --to out/run.parquet --chunk-bytes 1", True),
    ],
)
def test_ctrl_c_leaves_no_child_and_the_earlier_results(moment, command, to_group, earlier, sample_data):
    with held_at(*moment.split(), *(word.format(samples=sample_data) for word in command.split())) as process:
        children = psutil.Process(process.pid).children(recursive=True)
        (os.killpg if to_group else os.kill)(process.pid, signal.SIGINT)
        assert (process.wait(PATIENCE), process.stderr.read()) == (3, "error: interrupted.\n")
    assert not any(child.is_running() for child in children)
    assert contents("out") == earlier


@pytest.mark.parametrize(("sent", "code"), [(signal.SIGINT, 3), (signal.SIGKILL, -signal.SIGKILL)])
def test_a_stopped_gate_leaves_no_child_and_no_earlier_pass(sent, code, earlier, cli):
    command = ("gate", "run.npz", "--baseline", "run.npz", "--out", "verdict", "--junit", "verdict/junit.xml")
    assert cli(*command, "--no-plots").code == 0
    with held_at("evalkit.api.evidence:RunEvidence", "resampler", 1, *command) as process:
        (painter,) = psutil.Process(process.pid).children()
        process.send_signal(sent)
        assert process.wait(PATIENCE) == code
    wait_until(lambda: has_ended(painter))
    assert json.loads(Path("verdict/gate.json").read_bytes())["gate"]["passed"] is False
    assert "<error" in Path("verdict/junit.xml").read_text()


WRITES = (
    "pr-curve run.npz --out out --no-plots",
    "convert run.npz --to out/run.parquet",
    "convert run.npz --to out/results.json",
)


@pytest.mark.parametrize("command", WRITES)
def test_a_kill_while_writing_keeps_the_earlier_results(command, earlier, cli):
    with held_at("os", "fsync", 2 if "pr-curve" in command else 1, *command.split()) as process:
        process.kill()
    assert contents("out", "[!.]*") == earlier
    assert cli(*command.split()).code == 0
    assert contents("out", "[!.]*") != earlier


@pytest.mark.parametrize(
    ("command", "room"), [*((command, 2000) for command in WRITES), ("pr-curve run.npz --out out", 25_000)]
)
def test_a_full_disk_keeps_the_earlier_results(command, room, earlier):
    with disk_full_at(room):  # the larger has room for the summary, but not for the pictures
        process = ExitStack()
        running = process.enter_context(started(*EVALKIT, *command.split(), stdout=DEVNULL, stderr=PIPE))
    with process:
        _, said = running.communicate(timeout=PATIENCE)
    assert (running.returncode, "File too large" in said, "Traceback" in said) == (3, True, False)
    assert contents("out") == earlier


@pytest.mark.parametrize("command", WRITES)
def test_bad_input_late_in_the_dump_keeps_the_earlier_results(command, earlier, cli):
    save_npz(edited(RUN, ROWS, (39, 0, 5), 7), "run.npz")
    assert cli(*command.split(), "--chunk-bytes", 1).code == 2
    assert contents("out") == earlier


def test_a_killed_writer_leaves_no_shard_and_its_folder_is_not_scored(earlier):
    script = (
        "import os, numpy, evalkit\n"
        "writer = evalkit.DumpWriter('out/rank-1.parquet', n_classes=3, original_in_shape=(128, 256))\n"
        f"writer.add(numpy.load('run.npz')[{ROWS!r}], [])\n"
        "os.kill(os.getpid(), 9)"
    )
    assert finished(sys.executable, "-c", script).returncode == -signal.SIGKILL
    assert contents("out", "[!.]*") == earlier
    with pytest.raises(evalkit.DumpError, match=r"rank-1\.parquet is still being written, or its writer was killed"):
        evalkit.evaluate("out")
    evalkit.convert("run.npz", to="out/rank-1.parquet")
    assert evalkit.evaluate("out").dump.n_images == 8 + 40


@pytest.mark.parametrize("fault", ["exception", "full on closing", "full on adding"])
def test_a_failed_writer_keeps_the_earlier_dump(fault, earlier, monkeypatch):
    if fault == "full on adding":
        monkeypatch.setattr(compact_writer, "_ROW_GROUP_BYTES", 1)
    with (
        pytest.raises(ZeroDivisionError if fault == "exception" else OSError),
        disk_full_at(2000),
        evalkit.DumpWriter("out/run.parquet", **constants(RUN)) as writer,
    ):
        writer.add(RUN[ROWS], RUN[BOXES])
        if fault == "exception":
            raise ZeroDivisionError
    assert contents("out") == earlier


def test_a_writer_that_met_a_full_disk_publishes_nothing_once_there_is_room(earlier, monkeypatch):
    monkeypatch.setattr(compact_writer, "_ROW_GROUP_BYTES", 1)
    writer = evalkit.DumpWriter("out/run.parquet", **constants(RUN))
    with pytest.raises(OSError, match="too large"), disk_full_at(2000):
        writer.add(RUN[ROWS], RUN[BOXES])
    with pytest.raises(evalkit.SettingsError, match="already closed"):
        writer.add(RUN[ROWS], RUN[BOXES])
    writer.close()
    assert contents("out") == earlier


def test_rival_writers_leave_the_whole_set_of_one(tmp_path):
    paths = [tmp_path / f"{number}.txt" for number in range(20)]
    with ThreadPoolExecutor(4) as pool:
        for _ in range(10):
            list(pool.map(lambda text: write_files(dict.fromkeys(paths, text)), (b"a", b"b", b"c", b"d")))
            assert len(set(contents(tmp_path).values())) == 1


def test_two_runs_share_a_folder_and_a_cold_cache(sample_data, cli, tmp_path):
    def command(name, out):
        return "pr-curve", sample_data / name, "--out", out, "--no-plots"

    names, env = ("run.parquet", "run_worse.parquet"), os.environ | {"EVALKIT_CACHE_DIR": str(tmp_path / "cache")}
    with ExitStack() as stack:
        runs = [stack.enter_context(started(*EVALKIT, *command(name, "out"), env=env)) for name in names]
        assert [run.wait(PATIENCE) for run in runs] == [0, 0]
    assert [cli(*command(name, name)).code for name in names] == [0, 0]
    assert contents("out") in map(contents, names)

    later = finished(*EVALKIT, *command(names[0], "out"), env=env | {"NUMBA_DEBUG_CACHE": "1"})
    assert ("data loaded" in later.stdout, "data saved" in later.stdout) == (True, False)
    assert contents("out") == contents(names[0])


def test_a_read_only_install_with_no_folder_for_a_cache(sample_data, tmp_path):
    locked = tmp_path / "locked"
    shutil.copytree(Path(evalkit.__file__).parent, locked / "evalkit", ignore=shutil.ignore_patterns("__pycache__"))
    before = sorted(locked.rglob("*"))
    lock = ("sh", "-c", 'chmod -R a-w "$0"; "$@"; code=$?; chmod -R u+w "$0"; exit $code', locked)
    if os.geteuid() == 0:  # permissions do not bind root
        lock = ("unshare", "--mount", "sh", "-c", 'mount --bind -o ro "$0" "$0" && exec "$@"', locked)
        if shutil.which("unshare") is None or finished(*lock, "true").returncode != 0:
            pytest.skip("root cannot make a read-only mount here")
    places = ("PYTHONPATH", "HOME", "XDG_CACHE_HOME", "EVALKIT_CACHE_DIR")
    env = os.environ | dict.fromkeys(places, str(locked)) | {"TMPDIR": str(tmp_path)}
    script = "import evalkit.cli.main as cli; print(cli.__file__); cli.main()"
    arguments = ("pr-curve", sample_data / "run.parquet", "--out", "out")
    ran = finished(*lock, sys.executable, "-c", script, *arguments, env=env, cwd=tmp_path)
    assert ran.returncode == 0, ran.stderr
    assert ran.stdout.startswith(str(locked))
    assert evalkit.read_summary(tmp_path / "out/pr_curve.json").pr_curve.max_f1 == pytest.approx(0.728, abs=5e-4)
    assert (tmp_path / "out/curves.png").read_bytes().startswith(b"\x89PNG")
    assert sorted(locked.rglob("*")) == before
