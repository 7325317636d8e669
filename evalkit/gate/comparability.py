"""Whether two runs measure the same thing, and which of their images belong together."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import asdict

from evalkit import limits
from evalkit.data import BoolArray, Float64Array, ImageId, Int64Array
from evalkit.errors import ComparisonError
from evalkit.gate.figures import classes_of, is_unnamed
from evalkit.results import DumpFacts, Summary

# How far a coordinate may be off, normalised and in pixels: five standard deviations of a corner's error in a COCO
# file, which keeps two decimals.
_ROUNDING = np.array([[5e-5], [0.02]])
_SUPPRESSION = ("nms_iou_threshold", "agnostic_nms", "no_nms")
_SELECTION = (*_SUPPRESSION, "nms_conf_threshold", "max_detections", "multi_label")
_REMEDY = "Dump both on the same images, or make the baseline again."


@dataclass(frozen=True)
class ImageList:
    ids: list[ImageId] | None
    exact: Int64Array  # a hash of each image's targets
    labels: Int64Array  # the same without coordinates
    sketches: Float64Array
    n_targets: Int64Array


class Pairing(NamedTuple):
    order: Int64Array  # the baseline's image for each of the candidate's
    ids: list[ImageId] | None  # in the candidate's order, from whichever run has them


def sketches_agree(one: Any, other: Any, n_targets: Any) -> Any:
    """Compare sketches `[..., 2, 6]`. Their terms have random signs, so errors add up as a square root."""
    allowed = _ROUNDING * np.sqrt(np.maximum(n_targets, 1))[..., None, None]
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
            f"The runs have different targets: the candidate has {' and '.join(differences)}.\n{_REMEDY}"
        )


def pair_images(candidate: ImageList, baseline: ImageList) -> Pairing | None:
    """Pair by id, else by position, provided that the targets then agree image by image."""

    def agree(order: Int64Array) -> BoolArray:
        is_near = sketches_agree(candidate.sketches, baseline.sketches[order], candidate.n_targets)
        return (candidate.exact == baseline.exact[order]) | ((candidate.labels == baseline.labels[order]) & is_near)

    if candidate.ids is not None and baseline.ids is not None:
        place = {str(image_id): image for image, image_id in enumerate(baseline.ids)}
        by_id = np.array([place.get(str(image_id), -1) for image_id in candidate.ids])
        if len(place) == len(by_id) and by_id.min() >= 0:
            if (agrees := agree(by_id)).all():
                return Pairing(by_id, candidate.ids)
            # A run's sketch is too coarse to show one small move among many targets. An image's is not.
            is_reshuffled = np.array_equal(np.sort(candidate.exact), np.sort(baseline.exact))
            if not is_reshuffled and (candidate.labels == baseline.labels[by_id]).all():
                moved = candidate.ids[int(agrees.argmin())]
                raise ComparisonError(
                    f"The runs have different targets: those of image {moved!r} are in other places.\n{_REMEDY}"
                )
    by_position = np.arange(len(candidate.exact))
    return Pairing(by_position, candidate.ids or baseline.ids) if agree(by_position).all() else None


def settings_of(summary: Summary, section: str) -> dict[str, Any]:
    """Give the settings that had an effect on a section's figures."""
    part = getattr(summary, section)
    if section == "binary_curves":
        return {"confidence_thresholds": tuple(next(iter(part.values())).thresholds)}
    unused: tuple[str, ...] = _SUPPRESSION if summary.dump.finished else ()
    # Finished poses count as they are. So, for AP, do finished detections on which the user set no limit.
    is_unlimited = summary.dump.finished and section == "ap" and part.settings.max_detections == limits.MAX_DETECTIONS
    if is_unlimited or getattr(part, "source", None) == "poses":
        unused = _SELECTION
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
            other = known.get(class_id, (name,))[0]
            if name != other and not is_unnamed(name, class_id) and not is_unnamed(other, class_id):
                raise ComparisonError(
                    f"The runs have different classes: class {class_id} is {name!r} for the candidate and "
                    f"{other!r} for the baseline."
                )
