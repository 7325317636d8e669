"""Settle each metric's settings from the user's options, the dump's own settings and the defaults."""

from fractions import Fraction
from functools import lru_cache
from typing import Any, Literal

import numpy as np

from evalkit import limits
from evalkit.data import Header
from evalkit.errors import SettingsError
from evalkit.options import Options, layered, suggestion
from evalkit.results import ApSettings, CurveSettings, MatchSettings, OksSettings

DEFAULTS = Options(
    nms_conf_threshold=0.001,
    nms_iou_threshold=0.45,
    max_detections=300,
    multi_label=False,
    agnostic_nms=False,
    no_nms=False,
    matching_iou_threshold=0.5,
    num_thresholds=101,
    min_confidence=0.0,
    max_confidence=1.0,
    oks_conf_threshold=0.25,
    area_factor=0.53,
    use_cocoeval_oks=True,
)
DEFAULT_SIGMA = 0.04
COCO_SIGMAS = {
    "nose": 0.026,
    **{
        f"{side}_{part}": sigma
        for part, sigma in (
            ("eye", 0.025),
            ("ear", 0.035),
            ("shoulder", 0.079),
            ("elbow", 0.072),
            ("wrist", 0.062),
            ("hip", 0.107),
            ("knee", 0.087),
            ("ankle", 0.089),
        )
        for side in ("left", "right")
    },
}


def with_dump_settings(options: Options, header: Header) -> Options:
    own = Options(
        nms_iou_threshold=header.iou_thres,
        oks_conf_threshold=header.conf_thres,
        max_detections=header.max_det,
        sigmas=header.sigmas,
    )
    return layered(options, own)


def _complete(options: Options, header: Header) -> Any:
    return layered(with_dump_settings(options, header), DEFAULTS)


@lru_cache(maxsize=4)
def even_grid(first: float, last: float, count: int) -> tuple[float, ...]:
    """Space points in decimal arithmetic, so that each is the float nearest to its written value.

    >>> even_grid(0.1, 0.4, 4)
    (0.1, 0.2, 0.3, 0.4)
    """
    start, step = Fraction(str(first)), (Fraction(str(last)) - Fraction(str(first))) / (count - 1)
    return tuple(float(start + index * step) for index in range(count))


def confidence_grid(options: Options, n_curves: int = 1) -> tuple[float, ...]:
    chosen: Any = layered(options, DEFAULTS)
    grid = chosen.confidence_thresholds
    if grid is None:
        if chosen.min_confidence >= chosen.max_confidence:
            raise SettingsError("min_confidence (--min-confidence) must be below max_confidence (--max-confidence).")
        grid = even_grid(chosen.min_confidence, chosen.max_confidence, chosen.num_thresholds)
    if not (np.diff(np.array(grid, np.float32)) > 0).all():
        raise SettingsError("confidence_thresholds (--confidence-thresholds) must be strictly increasing, in float32.")
    if n_curves * len(grid) > limits.MAX_CURVE_POINTS:
        raise SettingsError(
            f"{n_curves:,} classes at {len(grid):,} thresholds are more than the limit of "
            f"{limits.MAX_CURVE_POINTS:,} curve points. Lower --num-thresholds."
        )
    return grid


def class_id(name: int | str, class_names: tuple[str, ...]) -> int:
    """Find a class by its name or, failing that, by its number."""
    if name in class_names:
        return class_names.index(name)
    if str(name).isdecimal() and int(name) < len(class_names):
        return int(name)
    raise SettingsError(
        f"There is no class {name!r} among the dump's {len(class_names)}.{suggestion(str(name), class_names)}"
    )


def nms_fields(options: Options, header: Header, floor_option: str = "nms_conf_threshold") -> dict[str, Any]:
    chosen = _complete(options, header)
    return {
        "nms_conf_threshold": getattr(chosen, floor_option),
        "nms_iou_threshold": chosen.nms_iou_threshold,
        "max_detections": chosen.max_detections,
        "multi_label": chosen.multi_label,
        "agnostic_nms": chosen.agnostic_nms,
        "no_nms": chosen.no_nms,
        "classes": chosen.classes and tuple(sorted({class_id(name, header.class_names) for name in chosen.classes})),
    }


def match_settings(options: Options, header: Header) -> MatchSettings:
    threshold = _complete(options, header).matching_iou_threshold
    return MatchSettings(**nms_fields(options, header), matching_iou_threshold=threshold)


def curve_settings(options: Options, header: Header) -> CurveSettings:
    return CurveSettings(
        **nms_fields(options, header),
        matching_iou_threshold=_complete(options, header).matching_iou_threshold,
        confidence_thresholds=confidence_grid(options, header.n_classes),
    )


def keypoint_sigmas(options: Options, header: Header) -> tuple[float, ...]:
    sigmas = with_dump_settings(options, header).sigmas
    if sigmas is None:
        is_person = header.n_keypoints == len(COCO_SIGMAS)
        return tuple(COCO_SIGMAS.values()) if is_person else (DEFAULT_SIGMA,) * header.n_keypoints
    if len(sigmas) != header.n_keypoints:
        raise SettingsError(
            f"sigmas (--sigmas) has {len(sigmas)} values, but there are {header.n_keypoints} keypoints. "
            "Give one for each."
        )
    return sigmas


def oks_settings(options: Options, header: Header) -> OksSettings:
    chosen = _complete(options, header)
    return OksSettings(
        **nms_fields(options, header, "oks_conf_threshold"),
        sigmas=keypoint_sigmas(options, header),
        area_factor=chosen.area_factor,
        use_cocoeval_oks=chosen.use_cocoeval_oks,
        fomo=header.fomo,
    )


def with_protocol(options: Options, header: Header) -> Options:
    """Put what AP's protocol prescribes between the user's options and the dump's own settings."""
    if header.layout == "end-to-end":  # finished detections count as they are, as they would in pycocotools
        return layered(options, Options(nms_conf_threshold=header.floor, max_detections=limits.MAX_DETECTIONS))
    if options.protocol != "coco":
        return options
    leaderboard = Options(
        multi_label=header.layout != "detr",  # a softmax gives each query one class
        nms_iou_threshold=0.7 if header.has_candidate_keypoints else 0.65,
        max_detections=100,
    )
    return layered(options, leaderboard)


def area_frame(header: Header) -> Literal["original", "input"]:
    return "input" if header.category_ids is None else "original"


def ap_settings(options: Options, header: Header, has_poses: bool) -> ApSettings:
    return ApSettings(
        **nms_fields(with_protocol(options, header), header),
        protocol=options.protocol or "deployed",
        area_frame=area_frame(header),
        sigmas=keypoint_sigmas(options, header) if has_poses else None,
        area_factor=_complete(options, header).area_factor if has_poses and area_frame(header) == "input" else None,
    )
