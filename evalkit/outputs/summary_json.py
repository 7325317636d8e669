"""Summaries as JSON, and back."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from evalkit.errors import DumpError, first_line
from evalkit.results import FORMAT_VERSION, Summary
from evalkit.versions import check_version


def summary_bytes(summary: Summary) -> bytes:
    """Give a field a line, and each curve one line, so that a baseline stays small and diffs well."""
    return _indented(msgspec.to_builtins(summary), b"\n") + b"\n"


def _indented(value: Any, newline: bytes) -> bytes:
    inner = newline + b" "
    if isinstance(value, dict) and value:
        fields = (inner + _encode(key) + b": " + _indented(item, inner) for key, item in value.items())
        return b"{" + b",".join(fields) + newline + b"}"
    if isinstance(value, list | tuple) and value and isinstance(value[0], dict | str):
        return b"[" + b",".join(inner + _encode(item) for item in value) + newline + b"]"
    return _encode(value)


def _encode(value: Any) -> bytes:
    # A file name that is not valid UTF-8 holds surrogates, which JSON cannot.
    return msgspec.json.encode(value.encode(errors="backslashreplace").decode() if isinstance(value, str) else value)


def is_summary(path: str | Path) -> bool:
    """Tell a summary, which is an object, from COCO results, which are a list and count as a dump."""
    if not str(path).lower().endswith(".json"):
        return False
    with suppress(OSError), Path(path).open(encoding="utf-8-sig", errors="replace") as file:
        return not file.read(4096).lstrip().startswith("[")
    return True


def read_summary(path: str | Path) -> Summary:
    """Open a summary that this or any earlier release wrote."""
    try:
        text = Path(path).read_text(encoding="utf-8-sig")
        check_version(text, path, FORMAT_VERSION)
        return msgspec.json.decode(text, type=Summary)
    except OSError as error:
        raise DumpError(f"{path}: {error.strerror}.") from None
    except (UnicodeError, msgspec.DecodeError) as error:
        raise DumpError(f"{path}: this is not a whole evalkit summary in UTF-8: {first_line(error)}.") from None
