"""Whether two runs measure the same thing."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from msgspec.structs import asdict

from evalkit.errors import ComparisonError
from evalkit.gate.figures import classes_of
from evalkit.results import DumpFacts, Summary

# How far one coordinate may be off after rounding: normalised, and in pixels (COCO files keep two decimals).
_ROUNDING = np.array([[1e-5], [6e-3]])
_SUPPRESSION = ("nms_iou_threshold", "agnostic_nms", "no_nms")
_SELECTION = (*_SUPPRESSION, "nms_conf_threshold", "max_detections", "multi_label")


def sketches_agree(one: Any, other: Any, n_targets: Any) -> Any:
    """Compare sketches `[..., 2, 6]`. Their terms have random signs, so errors add up as a square root."""
    allowed = _ROUNDING * 2 * np.sqrt(np.maximum(n_targets, 1))[..., None, None]
    return (np.abs(one - other) <= allowed).all(axis=-1).any(axis=-1)


def check_same_targets(candidate: DumpFacts, baseline: DumpFacts) -> None:
    counts = {"images": "n_images", "targets": "n_targets", "crowd regions": "n_crowd_regions"}
    differences = [
        f"{getattr(candidate, field):,} {what} against the baseline's {getattr(baseline, field):,}"
        for what, field in counts.items()
        if getattr(candidate, field) != getattr(baseline, field)
    ]
    if not differences and candidate.targets_digest != baseline.targets_digest:
        one, other = candidate.targets_sketch, baseline.targets_sketch
        if one is None or other is None or one.labels != other.labels:
            differences = ["as many targets, but other labels (targets_digest differs)"]
        elif not sketches_agree(
            np.array([one.normalized, one.pixels]), np.array([other.normalized, other.pixels]), candidate.n_targets
        ):
            differences = ["as many targets, but in other places (targets_digest differs)"]
    if differences:
        raise ComparisonError(
            f"The runs have different targets: the candidate has {' and '.join(differences)}.\n"
            "Dump both on the same images, or make the baseline again."
        )


def settings_of(summary: Summary, section: str) -> dict[str, Any]:
    """Give the settings that had an effect on a section's figures."""
    part = getattr(summary, section)
    if section == "binary_curves":
        return {"confidence_thresholds": tuple(next(iter(part.values())).thresholds)}
    unused = _SELECTION if getattr(part, "source", None) == "poses" else _SUPPRESSION if summary.dump.finished else ()
    return {name: value for name, value in asdict(part.settings).items() if name not in unused}


def describe(value: Any) -> str:
    if isinstance(value, tuple) and len(value) > 4:
        return f"{len(value)} values ({value[0]:g}, {value[1]:g}, ... {value[-1]:g})"
    return str(value)


def check_same_settings(candidate: Summary, baseline: Summary, sections: Iterable[str]) -> None:
    for section in sections:
        ours, theirs = settings_of(candidate, section), settings_of(baseline, section)
        differences = [
            f"{name} is {describe(value)} for the candidate and {describe(theirs[name])} for the baseline"
            for name, value in ours.items()
            if theirs.get(name, value) != value
        ]
        if differences:
            raise ComparisonError(
                f"The runs have different {section} settings: {'; '.join(differences)}.\n"
                "Score both with the same, or make the baseline again."
            )
        known = classes_of(baseline, section)
        for class_id, (name, _) in classes_of(candidate, section).items():
            names = {name, known.get(class_id, (name,))[0]} - {str(class_id)}
            if len(names) > 1:
                raise ComparisonError(
                    f"The runs have different classes: class {class_id} is {name!r} for the candidate and "
                    f"{known[class_id][0]!r} for the baseline."
                )
