"""Settings and results: the schema of the summary JSON. Users store it, so a field is never renamed or removed."""

from typing import Literal

from msgspec import Struct

from evalkit import __version__

FORMAT_VERSION = 1
ENOUGH_TARGETS = 10  # with fewer, one object moves a class's recall by over 0.1


class NmsSettings(Struct, frozen=True, kw_only=True):
    nms_conf_threshold: float
    nms_iou_threshold: float
    max_detections: int
    multi_label: bool = False
    agnostic_nms: bool = False
    no_nms: bool = False
    classes: tuple[int, ...] | None = None


class MatchSettings(NmsSettings, frozen=True, kw_only=True):
    matching_iou_threshold: float


class CurveSettings(MatchSettings, frozen=True, kw_only=True):
    confidence_thresholds: tuple[float, ...]


class OksSettings(NmsSettings, frozen=True, kw_only=True):
    sigmas: tuple[float, ...]
    area_factor: float
    use_cocoeval_oks: bool
    fomo: bool


class ApSettings(NmsSettings, frozen=True, kw_only=True):
    protocol: Literal["deployed", "coco"]
    area_frame: Literal["original", "input"]  # the pixels in which objects are small, medium or large
    sigmas: tuple[float, ...] | None = None
    area_factor: float | None = None  # only where no COCO file gives the area of a pose


class TargetsSketch(Struct, frozen=True, kw_only=True):
    """Tells targets that differ only by rounding, as after a trip through another format, from other targets."""

    labels: str
    normalized: list[float]
    pixels: list[float]


class DumpFacts(Struct, frozen=True, kw_only=True):
    files: list[str]
    n_images: int
    n_targets: int
    targets_digest: str
    n_crowd_regions: int = 0
    finished: bool = False
    targets_sketch: TargetsSketch | None = None
    outputs_digest: str | None = None  # tells two models apart that were dumped under one name


class OperatingPoint(Struct, frozen=True, kw_only=True):
    confidence: float | None  # None: each class has its own
    precision: float
    recall: float | None
    f1: float | None
    true_positives: int
    false_positives: int
    false_negatives: int


class Curve(Struct, frozen=True, kw_only=True):
    """Figures over the confidence grid. A class without targets has None wherever recall is needed."""

    max_f1: float | None
    confidence_at_max_f1: float | None
    recommended_confidence: float | None
    plateau: tuple[float, float] | None
    target_count: int
    at_recommended: OperatingPoint | None = None
    at_confidence: OperatingPoint | None = None
    at_target_precision: OperatingPoint | None = None
    at_target_recall: OperatingPoint | None = None
    precision: list[float]
    recall: list[float | None]
    f1: list[float | None]
    true_positives: list[int]
    false_positives: list[int]


class ClassCurve(Curve, frozen=True, kw_only=True):
    class_id: int


class PrCurve(Curve, frozen=True, kw_only=True):
    settings: CurveSettings
    macro_f1: float | None
    max_macro_f1: float | None
    confidence_at_max_macro_f1: float | None
    target_precision: float | None = None
    target_recall: float | None = None
    confidence: list[float]
    classes: dict[str, ClassCurve]


class KeypointFigures(Struct, frozen=True, kw_only=True):
    name: str
    count: int
    similarity: float | None
    pixel_error: float | None


class Oks(Struct, frozen=True, kw_only=True):
    settings: OksSettings
    source: Literal["candidates", "poses"]
    oks: float
    oks_per_target: float | None
    n_paired: int
    n_missed: int
    n_extra: int
    n_unlabelled: int
    keypoints: list[KeypointFigures]
    histogram: list[int]


class BinaryCurve(Struct, frozen=True, kw_only=True):
    """Counts are sums of weights, and so whole numbers only without them. Without a positive label, recall is None."""

    ap: float | None  # trapezoid
    ap_stepwise: float | None
    max_f1: float | None
    threshold_at_max_f1: float | None
    thresholds: list[float]
    tp: list[int | float]
    fp: list[int | float]
    tn: list[int | float]
    fn: list[int | float]
    precision: list[float]
    recall: list[float | None]


ApFigures = dict[str, float | None]  # by COCO's names: AP, AP50, ...


class ClassAp(Struct, frozen=True, kw_only=True):
    class_id: int
    target_count: int
    bbox: ApFigures | None = None
    keypoints: ApFigures | None = None


class Ap(Struct, frozen=True, kw_only=True):
    settings: ApSettings
    bbox: ApFigures | None = None
    keypoints: ApFigures | None = None
    classes: dict[str, ClassAp]


class ShipSettings(Struct, frozen=True, kw_only=True):
    nms_iou_threshold: float
    max_detections: int
    agnostic_nms: bool
    confidence: float
    f1: float


class SweepPoint(Struct, frozen=True, kw_only=True):
    nms_iou_threshold: float
    max_detections: int
    agnostic_nms: bool
    max_f1: float
    confidence_at_max_f1: float
    recommended_confidence: float
    f1: list[float]


class Sweep(Struct, frozen=True, kw_only=True):
    settings: CurveSettings
    best: ShipSettings
    current: ShipSettings
    gain: float
    held_out_gain: float | None  # chosen on one half of the images and scored on the other, both ways
    confidence: list[float]
    points: list[SweepPoint]


class Confusion(Struct, frozen=True):
    target: str | None  # None: background
    detected: str | None  # None: missed
    count: int


class SizeFigures(Struct, frozen=True, kw_only=True):
    target_count: int
    true_positives: int
    false_positives: int
    precision: float | None
    recall: float | None


class CalibrationBin(Struct, frozen=True, kw_only=True):
    start: float
    end: float
    count: int
    confidence: float | None  # the mean score
    precision: float | None


class ImageErrors(Struct, frozen=True, kw_only=True):
    image: int | str  # its id, or its position in the run
    file_name: str | None
    missed: int
    false_positives: int


class Explanation(Struct, frozen=True, kw_only=True):
    settings: MatchSettings
    confidence: float | None  # None: each class has its own
    f1: float
    true_positives: int
    missed: dict[str, int]
    false_positives: dict[str, int]
    missed_gains: dict[str, float]  # the F1 that mending each cause would add
    false_positive_gains: dict[str, float]
    advice: str
    confusion: list[Confusion]
    area_frame: Literal["original", "input"]
    sizes: dict[str, SizeFigures]
    calibration: list[CalibrationBin]
    expected_calibration_error: float | None
    worst_images: list[ImageErrors]


class Check(Struct, frozen=True, kw_only=True):
    metric: str
    rule: Literal["min", "max_drop"]
    baseline: float | None
    candidate: float | None
    difference: float | None
    limit: float  # the least value, or the largest drop in the metric's own units
    passed: bool
    interval: tuple[float, float] | None = None  # of the difference, at 95%
    note: str = ""


class Loss(Struct, frozen=True, kw_only=True):
    """A class or an image on which the candidate does worse."""

    name: int | str
    measure: str
    baseline: float
    candidate: float


class PooledCurve(Struct, frozen=True, kw_only=True):
    confidence: list[float]
    precision: list[float]
    recall: list[float | None]
    f1: list[float | None]


class Gate(Struct, frozen=True, kw_only=True):
    passed: bool
    error: str | None = None  # why there is no verdict
    checks: list[Check]
    notes: list[str] = []
    confidence: float | None = None  # where f1, precision and recall were read
    baseline: DumpFacts | None = None
    recommended_confidence: tuple[float, float] | None = None  # the baseline's, then the candidate's
    resamples: int = 0
    seed: int = 0
    worst_classes: list[Loss] = []
    worst_images: list[Loss] = []
    baseline_curve: PooledCurve | None = None


class Spread(Struct, frozen=True):
    least: float
    median: float
    most: float


class Inspection(Struct, frozen=True, kw_only=True):
    format: str
    layout: str
    row_width: int | None
    n_classes: int
    n_keypoints: int
    holds: list[str]
    stated: dict[str, float | list[float] | str]
    input_sizes: list[tuple[int, int]]
    floor: float
    per_image: dict[str, Spread]
    ranges: dict[str, tuple[float, float]]
    tied_scores: float | None
    n_images_without_targets: int
    class_targets: dict[str, int]


class Summary(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The frame of every command's JSON, with a section for each metric that ran."""

    format_version: int
    evalkit_version: str
    warnings: list[str]
    dump: DumpFacts
    pr_curve: PrCurve | None = None
    oks: Oks | None = None
    binary_curves: dict[str, BinaryCurve] | None = None
    ap: Ap | None = None
    sweep: Sweep | None = None
    explain: Explanation | None = None
    gate: Gate | None = None
    inspect: Inspection | None = None


def new_summary(dump: DumpFacts, warnings: list[str], **sections: object) -> Summary:
    return Summary(
        format_version=FORMAT_VERSION,
        evalkit_version=__version__,
        warnings=list(dict.fromkeys(warnings)),
        dump=dump,
        **sections,  # type: ignore[arg-type]
    )


def error_verdict(reason: str) -> Summary:
    nothing = DumpFacts(files=[], n_images=0, n_targets=0, targets_digest="")
    return new_summary(nothing, [], gate=Gate(passed=False, error=reason, checks=[]))
