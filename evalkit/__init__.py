"""Score detectors and pose models offline. Each name is imported on first use, so `import evalkit` is instant."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from evalkit.api.conversion import convert as convert
    from evalkit.api.evaluation import evaluate as evaluate
    from evalkit.api.gating import compare as compare
    from evalkit.api.object_keypoint_similarity import ObjectKeypointSimilarity as ObjectKeypointSimilarity
    from evalkit.api.precision_recall_curve import PrecisionRecallCurve as PrecisionRecallCurve
    from evalkit.api.report import report as report
    from evalkit.api.runs import Run as Run
    from evalkit.api.runs import init as init
    from evalkit.api.studies import average_precision as average_precision
    from evalkit.api.studies import explain as explain
    from evalkit.api.studies import sweep as sweep
    from evalkit.api.writer import DumpWriter as DumpWriter
    from evalkit.errors import ComparisonError as ComparisonError
    from evalkit.errors import DumpError as DumpError
    from evalkit.errors import EvalkitError as EvalkitError
    from evalkit.errors import EvalkitWarning as EvalkitWarning
    from evalkit.errors import SettingsError as SettingsError
    from evalkit.outputs.summary_json import read_summary as read_summary

_HOMES = {
    "ComparisonError": "errors",
    "DumpError": "errors",
    "DumpWriter": "api.writer",
    "EvalkitError": "errors",
    "EvalkitWarning": "errors",
    "ObjectKeypointSimilarity": "api.object_keypoint_similarity",
    "PrecisionRecallCurve": "api.precision_recall_curve",
    "Run": "api.runs",
    "SettingsError": "errors",
    "average_precision": "api.studies",
    "compare": "api.gating",
    "convert": "api.conversion",
    "evaluate": "api.evaluation",
    "explain": "api.studies",
    "init": "api.runs",
    "read_summary": "outputs.summary_json",
    "report": "api.report",
    "sweep": "api.studies",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'evalkit' has no attribute {name!r}")
    return getattr(import_module(f"evalkit.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(__all__)
