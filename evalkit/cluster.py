"""A Dask cluster as the engine's executor."""

from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager

from evalkit import __version__
from evalkit.errors import SettingsError, first_line

_PATIENCE = 10  # seconds to wait for the scheduler, and for its first worker


@contextmanager
def cluster_executor(address: str) -> Iterator[tuple[Executor, int]]:
    """Give an executor and the number of threads behind it."""
    from importlib.metadata import version

    try:
        from distributed import Client
    except ImportError:
        raise SettingsError(
            "--scheduler needs Dask. Install evalkit with its extra: pip install '.[cluster]'."
        ) from None
    try:
        client = Client(address, timeout=_PATIENCE, set_as_default=False)
    except (OSError, ValueError) as error:
        raise SettingsError(f"--scheduler {address}: no Dask scheduler answers there ({first_line(error)}).") from None
    with client:
        try:
            client.wait_for_workers(1, timeout=_PATIENCE)
            others = set(client.run(version, "evalkit").values()) - {__version__}
        except TimeoutError:
            raise SettingsError(f"--scheduler {address}: the cluster has no workers.") from None
        except ImportError:
            others = {"none"}
        if others:
            raise SettingsError(
                f"--scheduler {address}: every worker needs evalkit {__version__}, but one has {min(others)}."
            )
        # Dask would otherwise hand back the results of an earlier run on a file that has since been rewritten.
        yield client.get_executor(pure=False), sum(client.nthreads().values())
