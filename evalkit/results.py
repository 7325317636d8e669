"""Settings and results: the schema of the summary JSON. Users store it, so a field is never renamed or removed."""

from typing import Literal

from msgspec import Struct

from evalkit import __version__

FORMAT_VERSION = 1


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
    inspect: Inspection | None = None


def new_summary(dump: DumpFacts, warnings: list[str], **sections: object) -> Summary:
    return Summary(
        format_version=FORMAT_VERSION,
        evalkit_version=__version__,
        warnings=list(dict.fromkeys(warnings)),
        dump=dump,
        **sections,  # type: ignore[arg-type]
    )
