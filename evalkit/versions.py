"""The version that every stored format carries."""

import msgspec

from evalkit.errors import DumpError


class Versioned(msgspec.Struct):
    format_version: int


def check_version(record: bytes | str, place: object, newest: int, oldest: int | None = None) -> None:
    """Read a JSON record's version alone, so that a later format is named as such and not as damaged."""
    version = msgspec.json.decode(record, type=Versioned).format_version
    if version > newest or (oldest is not None and version < oldest):
        raise DumpError(f"{place}: it has format version {version}; this evalkit reads {newest}. Upgrade evalkit.")
