"""The `--config` file: options by name, in TOML."""

from pathlib import Path
from typing import Any

import msgspec

from evalkit.errors import SettingsError, first_line
from evalkit.options import GATE, READING, Options, layered, make_options, names_in

BASELINE_PREFIX = "baseline_"
_PATH_OPTIONS = ("targets", "class_thresholds", "baseline")


def read_config(path: str | Path | None) -> dict[str, Any]:
    """Read the file's keys, with dashes as underscores and paths taken from the file's own folder."""
    if path is None:
        return {}
    try:
        table = msgspec.toml.decode(Path(path).read_text(encoding="utf-8-sig"))
    except (OSError, UnicodeError, msgspec.DecodeError) as error:
        raise SettingsError(f"{path}: cannot be read as UTF-8 TOML: {first_line(error)}") from None
    values = {}
    for written, value in table.items():
        key = written.replace("-", "_")
        if key == "no_cocoeval_oks":
            if not isinstance(value, bool):
                raise SettingsError(f"{path}: {written} must be true or false, without quotes.")
            key, value = "use_cocoeval_oks", not value
        if key in values:
            raise SettingsError(f"{path}: {key} is set twice.")
        is_path = key.removeprefix(BASELINE_PREFIX) in _PATH_OPTIONS and isinstance(value, str)
        values[key] = str(Path(path).parent / value) if is_path else value
    return values


def _split(values: dict[str, Any], place: str = "") -> tuple[Options, Options]:
    """Part the baseline's own reading options from the rest."""
    keys = {BASELINE_PREFIX + name: name for name in names_in(READING)}
    of_baseline = {keys[key]: value for key, value in values.items() if key in keys}
    return make_options({key: value for key, value in values.items() if key not in keys}, place), make_options(
        of_baseline, place or "baseline"
    )


def gate_options_from(keywords: dict[str, Any], config: str | Path | None) -> tuple[Options, Options]:
    (options, baseline), (filed, filed_baseline) = _split(keywords), _split(read_config(config), str(config))
    return layered(options, filed), layered(baseline, filed_baseline)


def options_from(keywords: dict[str, Any], config: str | Path | None) -> Options:
    if rules := [name for name in names_in(GATE) if keywords.get(name) is not None]:
        raise SettingsError(f"{rules[0]} belongs to the gate, and nothing is gated here. Use evalkit.compare.")
    return layered(make_options(keywords), _split(read_config(config), str(config))[0])
