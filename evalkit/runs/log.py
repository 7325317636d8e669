"""Appending to a run's log, and reading it back."""

import json
import os
from collections.abc import Iterable
from pathlib import Path

import msgspec

from evalkit.errors import DumpError, SettingsError, first_line
from evalkit.runs.entries import LOG_VERSION, Entry
from evalkit.runs.folders import LOG_NAME, name_of
from evalkit.runs.history import History, numbered
from evalkit.versions import check_version


def append(folder: Path, entries: Iterable[Entry], sync: bool = False) -> None:
    """Add the entries in one write to the file's end, so that those of two processes cannot interleave.

    The line break comes before each record: it also ends any record that a killed process left torn.
    """
    lines = (json.dumps(msgspec.to_builtins(entry), ensure_ascii=False, separators=(",", ":")) for entry in entries)
    data = "".join(f"\n{line}" for line in lines).encode(errors="replace")
    path = folder / LOG_NAME
    try:
        folder.mkdir(parents=True, exist_ok=True)
        log = path.open("ab", buffering=0)
    except (FileExistsError, IsADirectoryError, NotADirectoryError, PermissionError) as error:
        raise SettingsError(f"{path} cannot be written: {error.strerror} ({error.filename}).") from None
    with log:
        if log.write(data) != len(data):
            raise OSError(f"{path}: only part of the record was written. Is the disk full?")
        if sync:
            os.fsync(log.fileno())


def read_log(folder: Path) -> History:
    path = folder / LOG_NAME
    entries, warnings = [], []
    try:
        with path.open("rb") as log:
            for number, line in enumerate(log, 1):
                if entry := _decoded(line, f"{path}, line {number}"):
                    entries.append(entry)
                elif line.strip():
                    warnings.append(f"Line {number} of the log was cut off while it was written, and is left out.")
    except OSError as error:
        raise DumpError(f"{path}: {error.strerror}.") from None
    return History(name_of(folder), numbered(entries), warnings)


def _decoded(line: bytes, place: str) -> Entry | None:
    """Give None for a blank or torn line: no part of a record is valid JSON."""
    try:
        check_version(line, place, LOG_VERSION)
        return msgspec.json.decode(line, type=Entry)
    except msgspec.ValidationError as error:
        raise DumpError(f"{place}: this is not a record of an evalkit run: {first_line(error)}.") from None
    except (UnicodeError, msgspec.DecodeError):
        return None
