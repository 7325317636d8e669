"""The errors that evalkit raises for a fault of its input, and the warning it gives for a doubt."""

import re


class EvalkitError(ValueError):
    """Bad input or usage. The message names the place, the cause and the remedy; the CLI exits with 2."""

    def __init__(self, message: str) -> None:
        super().__init__(without_secrets(message))


class SettingsError(EvalkitError):
    """An option, a config file or a gate rule is wrong."""


class DumpError(EvalkitError):
    """A dump, a batch, a targets file or a stored result is wrong."""


class ComparisonError(EvalkitError):
    """Two runs measure different things."""


class EvalkitWarning(UserWarning):
    """A figure was computed, but may not mean what the caller expects."""


def without_secrets(text: str) -> str:
    """Take the keys and the query out of each URL in `text`, also one that `Path` has left with a single slash."""
    # A secret key may hold a slash, so everything up to the last @ goes whenever a password is present.
    text = re.sub(r"(\w\w:/+)[^\s/@:]*:\S*@", r"\1", text)
    return re.sub(r"(\w\w:/[^\s?]*)\?\S*[^\s'\":.,)]", r"\1", text)


def first_line(error: BaseException) -> str:
    """Shorten a library's error to something that fits in one of our messages."""
    return (without_secrets(str(error)).strip().splitlines() or [type(error).__name__])[0][:200]
