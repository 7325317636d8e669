"""The decorator that compiles a kernel on first use, and the cache that keeps it."""

import hashlib
import os
import pickle
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import numba
from numba.core.caching import FunctionCache
from numpy.typing import NDArray

Array = NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])


def _cache_folder() -> str:
    """Name a folder after all kernel sources: Numba misses a change in a kernel that another file calls."""
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    user_cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111 (never raises)
    root = os.environ.get("EVALKIT_CACHE_DIR") or numba.config.CACHE_DIR or Path(user_cache, "evalkit")
    return str(Path(root, hashlib.sha256(sources).hexdigest()[:16]))


_CACHE_FOLDER = _cache_folder()


class _Cache(FunctionCache):  # type: ignore[misc]
    """Numba's disk cache, made quick to load and unable to fail a run."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba would first import all that it can compile, which outlasts most evaluations; loading needs none of it.
        with suppress(OSError, EOFError, pickle.UnpicklingError):
            loaded = self._load_overload(signature, context)
            # Two processes that save at once can leave one's code under the other's types.
            if loaded is not None and loaded.signature.args == tuple(signature):
                return loaded
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError, EOFError, pickle.UnpicklingError):
            super().save_overload(signature, compiled)


def kernel(function: Function) -> Function:
    """Compile `function` without the GIL, and keep it on disk if any folder is writable."""
    compiled = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, _nrt=False)(function)
    # The setting is global, and the user's own Numba code must keep its folder.
    users_folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, _CACHE_FOLDER
    with suppress(RuntimeError):
        compiled._cache = _Cache(function)
    numba.config.CACHE_DIR = users_folder
    return compiled


def formula(function: Function) -> Function:
    """Compile `function` for use inside kernels only."""
    return numba.njit(error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True, _nrt=False)(function)
