"""Writing files whole or not at all."""

import errno
import os
import re
import secrets
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from evalkit.errors import SettingsError

_BAD_PLACE = (errno.EEXIST, errno.ENOTDIR, errno.EACCES, errno.EPERM, errno.EROFS, errno.ENAMETOOLONG)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a hidden path to write to, which becomes `path` only if the block ends well."""
    with _partial_file(path) as (partial, final):
        yield partial
        _sync(partial)
        partial.replace(final)


def write_files(contents: Mapping[Path, bytes]) -> None:
    """Replace none of the files until all are written, so that a full disk leaves the earlier set as it was."""
    with ExitStack() as stack:
        moves = [stack.enter_context(_partial_file(path)) for path in contents]
        for (partial, _), data in zip(moves, contents.values(), strict=True):
            partial.write_bytes(data)
            _sync(partial)
        if moves:
            stack.enter_context(_turn_at(moves[0][1].parent))
        for partial, final in moves:
            partial.replace(final)


def unfinished_name(name: str) -> str | None:
    """If `name` is that of a file still being written, give the end of the name that it is to have."""
    found = re.fullmatch(r"\.(.+)\.[0-9a-f]{8}\.partial", name)
    return found[1] if found else None


@contextmanager
def _partial_file(path: Path) -> Iterator[tuple[Path, Path]]:
    """Give a new hidden file, which is removed unless it has been moved, and the place to move it to."""
    with ExitStack() as stack:
        try:
            if path.exists() and not path.is_file():
                raise SettingsError(f"{path} is a folder or a device, but a file is to be written there.")
            path = path.resolve()  # through links, and safe from a change of the working folder
            partial = path.with_name(f".{path.name[-50:]}.{secrets.token_hex(4)}.partial")
            path.parent.mkdir(parents=True, exist_ok=True)
            partial.touch()
            stack.callback(partial.unlink, missing_ok=True)
        except OSError as error:
            if error.errno not in _BAD_PLACE:
                raise
            raise SettingsError(f"{path} cannot be written: {error.strerror} ({error.filename}).") from None
        yield partial, path


def _sync(path: Path) -> None:
    with path.open("rb+") as written:
        os.fsync(written.fileno())


@contextmanager
def _turn_at(folder: Path) -> Iterator[None]:
    """Have runs move their files in one after the other, so that the folder is not left with some of each."""
    with ExitStack() as stack:
        with suppress(ImportError, OSError):  # not every system can lock a folder; each file is whole regardless
            import fcntl

            descriptor = os.open(folder, os.O_RDONLY)
            stack.callback(os.close, descriptor)
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
