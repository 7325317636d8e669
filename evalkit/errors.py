"""The errors that evalkit raises for a fault of its input, and the warning it gives for a doubt."""


class EvalkitError(ValueError):
    """Bad input or usage. The message names the place, the cause and the remedy; the CLI exits with 2."""


class SettingsError(EvalkitError):
    """An option, a config file or a gate rule is wrong."""


class DumpError(EvalkitError):
    """A dump, a batch, a targets file or a stored result is wrong."""


class ComparisonError(EvalkitError):
    """Two runs measure different things."""


class EvalkitWarning(UserWarning):
    """A figure was computed, but may not mean what the caller expects."""


def first_line(error: BaseException) -> str:
    """Shorten a library's error to something that fits in one of our messages."""
    return (str(error).strip().splitlines() or [type(error).__name__])[0][:200]
