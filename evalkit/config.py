"""The `--config` file: options by name, in TOML."""

from pathlib import Path
from typing import Any

import msgspec

from evalkit.errors import SettingsError, first_line
from evalkit.options import Options, layered, make_options

_PATH_OPTIONS = ("targets", "class_thresholds")


def read_config(path: str | Path | None) -> dict[str, Any]:
    """Read the file's keys, with dashes as underscores and paths taken from the file's own folder."""
    if path is None:
        return {}
    try:
        table = msgspec.toml.decode(Path(path).read_text(encoding="utf-8-sig"))
    except (OSError, UnicodeError, msgspec.DecodeError) as error:
        raise SettingsError(f"{path}: cannot be read as UTF-8 TOML: {first_line(error)}") from None
    values = {key.replace("-", "_"): value for key, value in table.items()}
    if "no_cocoeval_oks" in values:
        values["use_cocoeval_oks"] = not values.pop("no_cocoeval_oks")
    for key, value in values.items():
        if key.removeprefix("baseline_") in _PATH_OPTIONS and isinstance(value, str):
            values[key] = str(Path(path).parent / value)
    return values


def options_from(keywords: dict[str, Any], config: str | Path | None) -> Options:
    return layered(make_options(keywords), make_options(read_config(config), str(config)))
