"""Writing files whole or not at all."""

import os
import secrets
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path

from evalkit.errors import SettingsError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a hidden path to write to, which becomes `path` only if the block ends well."""
    if path.exists() and not path.is_file():
        raise SettingsError(f"{path} is a folder or a device, but a file is to be written there.")
    path = path.resolve() if path.is_symlink() else path
    partial = path.with_name(f".{path.name[:50]}.{secrets.token_hex(4)}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        partial.touch()
    except (FileExistsError, NotADirectoryError, PermissionError) as error:
        raise SettingsError(f"{path} cannot be written: {error.strerror} ({error.filename}).") from None
    try:
        yield partial
        with partial.open("rb+") as written:
            os.fsync(written.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_files(contents: Mapping[Path, bytes]) -> None:
    """Replace none of the files until all are written, so that a full disk leaves the earlier set as it was."""
    with ExitStack() as stack:
        for path, data in contents.items():
            stack.enter_context(replacing(path)).write_bytes(data)
