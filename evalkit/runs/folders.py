"""Where a run is kept: `evalkit-runs/PROJECT/RUN/log.jsonl`."""

import re
from pathlib import Path
from urllib.parse import unquote

from evalkit.errors import SettingsError

ROOT = "evalkit-runs"
LOG_NAME = "log.jsonl"
_UNSAFE = re.compile(r'[\x00-\x1f\x7f/\\:*?"<>|%]|\A\.|[. ]\Z')
_LONGEST = 255  # bytes in a file name


def folder_name(name: str) -> str:
    """Percent-encode whatever could steer a path, so that each name has a folder of its own.

    >>> folder_name("../lr=0.1")
    '%2E.%2Flr=0.1'
    """
    encoded = _UNSAFE.sub(lambda found: f"%{ord(found[0]):02X}", name)
    if not 0 < len(encoded.encode(errors="replace")) <= _LONGEST:
        raise SettingsError(f"{name[:60]!r} cannot name a project or a run: it must have 1 to {_LONGEST} bytes.")
    return encoded


def name_of(folder: Path) -> str:
    return unquote(folder.resolve().name)


def run_folder(root: str | Path, project: str, run_name: str) -> Path:
    return Path(root, folder_name(project), folder_name(run_name))
