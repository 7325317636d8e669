"""Real processes for tests: each is ended by the block that started it."""

import socket
import subprocess
import sys
import time
from contextlib import contextmanager

PATIENCE = 120  # seconds; only a hang comes near it
EVALKIT = (sys.executable, "-m", "evalkit")


@contextmanager
def started(*command, **keywords):
    with subprocess.Popen([str(word) for word in command], text=True, **keywords) as process:
        try:
            yield process
        finally:
            process.kill()


def finished(*command, **keywords):
    return subprocess.run([str(word) for word in command], capture_output=True, text=True, timeout=PATIENCE, **keywords)


def wait_until(is_so):
    deadline = time.monotonic() + PATIENCE
    while not is_so():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def in_process_cluster(n_workers):
    from distributed import LocalCluster

    # Dask serves its health routes even without a dashboard, by default on every interface.
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    return LocalCluster(n_workers=n_workers, processes=False, protocol="tcp://", **loopback)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]
