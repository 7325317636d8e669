"""A real Dask scheduler and two worker processes, on loopback, give the figures of a local run."""

import json
import os
import signal
import sys
from contextlib import ExitStack
from subprocess import DEVNULL
from threading import Timer
from types import SimpleNamespace

import pytest
from distributed import Client

import evalkit
from evalkit import cluster as cluster_module
from evalkit.api.evaluation import analyse, applicable_metrics, open_dump
from evalkit.options import Options
from tests import routes
from tests.processes import in_process_cluster, started, wait_until
from tests.scenes import ROWS, batches_of, edited, images_of, random_scene
from tests.writers import save_npz, save_parquet

RUN = random_scene(0, n_images=24, n_keypoints=3) | {"image_ids": list(range(24))}
OTHER = random_scene(1, n_images=24, n_keypoints=3) | {"image_ids": list(range(24))}
SMALL = 100_000  # chunk bytes: three images a piece
LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


def dask(role, *arguments, **keywords):
    command = (sys.executable, "-m", f"distributed.cli.dask_{role}", *LOOPBACK)
    return started(*command, *arguments, stderr=DEVNULL, **keywords)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """The scheduler cannot import evalkit, and the workers have another working folder than the tests."""
    folder = tmp_path_factory.mktemp("cluster")
    (folder / "blocked").mkdir()
    (folder / "blocked" / "evalkit.py").write_text("raise ImportError")
    card = folder / "scheduler.json"
    with ExitStack() as stack:
        without_evalkit = os.environ | {"PYTHONPATH": str(folder / "blocked")}
        scheduler = stack.enter_context(
            dask("scheduler", "--port", 0, "--scheduler-file", card, cwd=folder, env=without_evalkit)
        )
        arguments = ("--scheduler-file", card, "--no-nanny", "--nthreads", 1, "--local-directory", folder)
        workers = [stack.enter_context(dask("worker", *arguments, cwd=folder)) for _ in range(2)]
        wait_until(lambda: card.exists() and card.read_text().endswith("}"))
        address = json.loads(card.read_text())["address"]
        client = stack.enter_context(Client(address, set_as_default=False))
        wait_until(lambda: len(client.nthreads()) == 2)
        yield SimpleNamespace(address=address, client=client, scheduler=scheduler, workers=workers)


@pytest.mark.parametrize("route", routes.FILES)
def test_each_format_gives_the_local_summary(route, cluster, tmp_path):
    dump = random_scene(2, n_images=24) if route in routes.QUERIES else RUN
    path, options = routes.FILES[route](dump, tmp_path, {"ap": True, "chunk_bytes": SMALL})
    assert evalkit.evaluate(path, scheduler=cluster.address, **options) == evalkit.evaluate(path, **options)


@pytest.mark.parametrize(
    "command",
    [
        "pr-curve run.npz",
        "oks run.npz",
        "eval run.npz --ap --confidence 0.333",
        "ap run.npz --protocol coco",
        "sweep run.npz",
        "explain run.npz",
        "inspect run.npz",
        "gate run.npz --baseline run.npz --max-drop ap=0.01 --max-drop oks=0.01 --resamples 20",
        "eval classifier.npz",
    ],
)
def test_each_command_prints_the_local_summary(command, cluster, cli, tmp_path):
    save_npz(RUN, tmp_path / "run.npz")
    scores = RUN[ROWS][:, 0, 5]
    save_npz({"predictions": scores, "labels": scores > scores[::-1]}, tmp_path / "classifier.npz")
    arguments = (*command.split(), "--json", "--no-plots", "--chunk-bytes", SMALL)
    assert cli(*arguments, "--scheduler", cluster.address).json == cli(*arguments).json


@pytest.mark.parametrize(
    "command", ["convert run.npz --to out.parquet", "convert run.npz --to out.json", "report run.npz --out out.html"]
)
def test_each_command_writes_the_local_file(command, cluster, cli, tmp_path):
    save_npz(RUN, tmp_path / "run.npz")
    written = []
    for where in ((), ("--scheduler", cluster.address)):
        assert cli(*command.split(), "--no-plots", "--chunk-bytes", SMALL, *where).code == 0
        (path,) = tmp_path.glob("out.*")
        written.append(path.read_bytes())
        path.unlink()
    assert written[0] == written[1]


def test_many_small_shards_with_repeated_images(cluster, tmp_path):
    for number, part in enumerate(batches_of(images_of(RUN, [*range(24), *range(20)]), 1)):
        save_parquet(part, tmp_path / f"{number}.parquet")
    with pytest.raises(evalkit.DumpError, match=r"24\.parquet.*came before"):
        evalkit.evaluate(tmp_path, scheduler=cluster.address)
    summary = evalkit.evaluate(tmp_path, scheduler=cluster.address, drop_duplicates=True)
    assert summary == evalkit.evaluate(tmp_path, drop_duplicates=True)
    assert summary.dump.n_images == 24


@pytest.mark.parametrize("route", ["pt", "compact parquet", "coco targets"])
def test_a_rewritten_file_is_read_again(route, cluster, through):
    first, second = (through(route, dump, scheduler=cluster.address, chunk_bytes=SMALL) for dump in (RUN, OTHER))
    assert first != second == through(route, OTHER)


def test_bad_input_on_a_worker_gives_the_local_message(cluster, cli, tmp_path):
    save_npz(edited(RUN, ROWS, (17, 0, 5), 4.5), tmp_path / "run.npz")
    ran = cli("eval", "run.npz", "--no-plots", "--scheduler", cluster.address)
    assert ran == cli("eval", "run.npz", "--no-plots")
    assert (ran.code, "image 17" in ran.err) == (2, True)


def test_a_file_that_the_workers_cannot_see_is_named(cluster, tmp_path):
    path = save_npz(RUN, tmp_path / "run.npz")
    dump = open_dump([path], Options(scheduler=cluster.address))
    path.unlink()
    with pytest.raises(evalkit.DumpError, match=r"run\.npz is not there any more, or not on the worker"):
        analyse(dump, applicable_metrics(dump))


def test_workers_of_another_release_are_refused(cluster, through, monkeypatch):
    monkeypatch.setattr(cluster_module, "__version__", "0.0.1")
    with pytest.raises(evalkit.SettingsError, match=f"needs evalkit 0.0.1, but one has {evalkit.__version__}"):
        through("npz", RUN, scheduler=cluster.address)


def test_a_worker_killed_midway_changes_no_figure(cluster, tmp_path):
    """This takes a worker from the shared cluster, so it comes after the others that use it."""
    path = save_npz(random_scene(3, n_images=90, n_keypoints=3), tmp_path / "run.npz")
    victim, held = cluster.workers[0], []

    def kill_while_it_has_work(share, n_images):
        if share > 0.2 and not held:
            victim.send_signal(signal.SIGSTOP)  # so that the work it is given next stays unfinished
            held.append(Timer(0.5, victim.kill))
            held[0].start()

    dump = open_dump([path], Options(scheduler=cluster.address, chunk_bytes=1, ap=True))
    summary = analyse(dump, applicable_metrics(dump), kill_while_it_has_work).summary
    assert victim.poll() == -signal.SIGKILL  # the run had to wait for it
    assert summary == evalkit.evaluate(path, ap=True)


def test_a_cluster_without_workers_is_refused(through, monkeypatch):
    monkeypatch.setattr(cluster_module, "_PATIENCE", 1)
    with in_process_cluster(0) as local, pytest.raises(evalkit.SettingsError, match="has no workers"):
        through("npz", RUN, scheduler=local.scheduler_address)


def test_a_scheduler_that_goes_away_ends_the_run(cluster, tmp_path, monkeypatch):
    """This ends the shared cluster, so it comes last."""
    monkeypatch.setattr(cluster_module, "_PATIENCE", 1)
    dump = open_dump([save_npz(RUN, tmp_path / "run.npz")], Options(scheduler=cluster.address, chunk_bytes=1))
    cluster.client.close()
    with pytest.raises(ConnectionError, match="went away"):
        analyse(dump, applicable_metrics(dump), lambda *_: cluster.scheduler.kill())
    with pytest.raises(evalkit.SettingsError, match="no Dask scheduler answers"):
        analyse(dump, applicable_metrics(dump))
