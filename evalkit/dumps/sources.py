"""Where a dump's files are: paths, folders and URLs."""

import os
import re
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any

from evalkit.errors import DumpError, EvalkitError, first_line, without_secrets
from evalkit.files import unfinished_name

FORMATS = {".pt": "pt", ".pth": "pt", ".parquet": "parquet", ".pq": "parquet", ".npz": "npz", ".npy": "npy"}
Location = str | os.PathLike[str]


@dataclass(frozen=True)
class Source:
    name: str  # for messages; never holds a URL's credentials
    path: str
    size: int
    filesystem: Any = field(default=None, compare=False)  # pyarrow's, for a URL
    # Workers keep what they have opened; the stamp stops them from reusing it for a file that was written again.
    stamp: str = field(default_factory=lambda: secrets.token_hex(8))

    @cached_property
    def format(self) -> str:
        suffix = PurePosixPath(self.path).suffix.lower()
        return "json" if suffix == ".json" else FORMATS.get(suffix, "")

    def open(self) -> Any:
        return Path(self.path).open("rb") if self.filesystem is None else self.filesystem.open_input_file(self.path)

    @contextmanager
    def reading(self, kind: str) -> Iterator[None]:
        """Turn whatever a library raises on a damaged file into one line that names the file."""
        try:
            yield
        except (EvalkitError, ImportError):
            raise
        except Exception as error:
            raise DumpError(f"{self.name}: {self._likely_cause(kind, error)}") from None

    def _likely_cause(self, kind: str, error: Exception) -> str:
        if isinstance(error, FileNotFoundError):
            return f"{self.path} is not there any more, or not on the worker that was to read it."
        if self.size == 0:
            return "the file is empty."
        if self.size < 1024 and self.filesystem is None and not isinstance(error, PermissionError):
            with self.open() as file:
                if file.read().startswith(b"version https://git-lfs"):
                    return "this is a Git LFS pointer, not the file itself. Run `git lfs pull`."
        return f"cannot be read as {kind}; it may be cut off or damaged ({first_line(error)})."


def locate(location: Location) -> list[Source]:
    """Give the file at `location`, or the dump files directly inside it if it is a folder."""
    if not (text := os.fspath(location)):  # it would name the working folder
        raise DumpError("A dump's path is empty. Is a variable unset?")
    _check_keys_are_escaped(text)
    name, find = (without_secrets(text), _remote) if re.match(r"\w{2,}://", text) else (text, _local)
    try:
        shards, is_folder = find(text, name)
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or first_line(error)
        raise DumpError(f"{name}: {reason.rstrip('.')}.") from None
    if not is_folder:
        return shards
    formats = sorted({source.format for source in shards})
    if len(formats) != 1:
        held = f"files of several formats ({', '.join(formats)})" if formats else "no .pt, .parquet, .npz or .npy file"
        raise DumpError(f"{name}: the folder holds {held}. Name the files of one run.")
    return sorted(shards, key=lambda source: _natural_order(source.path))


def locate_all(locations: Sequence[Location]) -> list[Source]:
    sources = [source for location in locations for source in locate(location)]
    if not sources:
        raise DumpError("No dump was given.")
    seen = set()
    for source in sources:
        if not source.format:
            raise DumpError(f"{source.name}: a dump's name must end in .pt, .parquet, .npz, .npy or .json.")
        identity = source.name if source.filesystem else os.path.realpath(source.path)
        if identity in seen:
            raise DumpError(f"{source.name} is given twice, so its images would count twice.")
        seen.add(identity)
    return sources


def _check_keys_are_escaped(text: str) -> None:
    """Refuse keys that would be taken for a bucket and a path, and so be sent and shown as such."""
    keys = re.match(r"s3://[^/@:]*:(.*)@", text, re.IGNORECASE)
    if keys and re.search(r"[/?#\s]", keys[1]):
        raise DumpError(
            "The secret key in an s3:// URL must be percent-encoded, such as %2F for a slash. "
            "Or leave the keys out, and set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
        )


def _is_shard(file_name: str) -> bool:
    return PurePosixPath(file_name).suffix.lower() in FORMATS and not file_name.startswith((".", "_"))


def _local(text: str, name: str) -> tuple[list[Source], bool]:
    path = Path(text).absolute()
    if not path.is_dir():
        return [Source(name, str(path), path.stat().st_size)], False
    entries = list(path.iterdir())
    files = [file for file in entries if _is_shard(file.name) and not file.is_dir()]
    for wanted in filter(None, (unfinished_name(entry.name) for entry in entries)):
        if PurePosixPath(wanted).suffix.lower() in FORMATS and not any(file.name.endswith(wanted) for file in files):
            raise ValueError(
                f"the shard {wanted} is still being written, or its writer was killed, so the run is not whole. "
                f"Write it again, or delete .{wanted}.*.partial to go without it"
            )
    return [Source(str(Path(name, file.name)), str(file), file.stat().st_size) for file in files], True


def _remote(url: str, name: str) -> tuple[list[Source], bool]:
    from pyarrow import fs

    filesystem, path = fs.FileSystem.from_uri(url)
    info = filesystem.get_file_info(path)
    if info.type == fs.FileType.NotFound:
        raise FileNotFoundError("No such file or folder")
    if info.is_file:
        return [Source(name, path, info.size, filesystem)], False
    entries = filesystem.get_file_info(fs.FileSelector(path))
    files = (file for file in entries if file.is_file and _is_shard(file.base_name))
    return [Source(f"{name.rstrip('/')}/{file.base_name}", file.path, file.size, filesystem) for file in files], True


def _natural_order(path: str) -> list[Any]:
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"(\d+)", path))]
