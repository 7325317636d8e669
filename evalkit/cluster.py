"""A Dask cluster as the engine's executor."""

import pickle
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Executor, Future
from contextlib import contextmanager
from typing import Any

from evalkit import __version__
from evalkit.errors import SettingsError, first_line

_PATIENCE = 10  # seconds to wait for the scheduler, and for its first worker


class _SealedExecutor(Executor):
    """Sends each task as bytes. Dask's scheduler unpickles what it is given, which would open the dump there too."""

    def __init__(self, client: Any) -> None:
        self._client = client

    def submit(self, task: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Future[Any]:
        def evalkit_piece(sealed: bytes) -> Any:  # local, so it travels by value and the scheduler needs no evalkit
            task, arguments, keywords = pickle.loads(sealed)
            return task(*arguments, **keywords)

        # Not through `get_executor`, whose futures never end if the scheduler dies. A pure task would get the
        # results of an earlier run, on a file that may have been rewritten since.
        return self._client.submit(evalkit_piece, pickle.dumps((task, arguments, keywords)), pure=False)


@contextmanager
def cluster_executor(address: str) -> Iterator[tuple[Executor, int]]:
    """Give an executor and the number of threads behind it."""
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise SettingsError(
            "--scheduler needs Dask. Install evalkit with its extra: pip install '.[cluster]'."
        ) from None
    try:
        client = Client(address, timeout=_PATIENCE, set_as_default=False)
    except (OSError, ValueError) as error:
        raise SettingsError(f"--scheduler {address}: no Dask scheduler answers there ({first_line(error)}).") from None
    with client:
        _check_workers(client, address)
        try:
            yield _SealedExecutor(client), max(sum(client.nthreads().values()), 1)
        except KilledWorker:
            raise OSError(
                f"--scheduler {address}: one part of the dump ended every worker that tried it. "
                "If they ran out of memory, lower --chunk-bytes."
            ) from None
        except Exception as error:
            if isinstance(error, CancelledError) or client.status != "running":
                raise ConnectionError(f"--scheduler {address}: the scheduler went away during the run.") from None
            raise


def _check_workers(client: Any, address: str) -> None:
    def installed() -> str:
        try:
            import evalkit
        except ImportError:
            return "none"
        return evalkit.__version__

    try:
        client.wait_for_workers(1, timeout=_PATIENCE)
    except TimeoutError:
        raise SettingsError(f"--scheduler {address}: the cluster has no workers.") from None
    # A worker that is leaving does not answer, and will get no work either.
    if others := set(client.run(installed, on_error="ignore").values()) - {__version__}:
        raise SettingsError(
            f"--scheduler {address}: every worker needs evalkit {__version__}, but one has {min(others)}."
        )
