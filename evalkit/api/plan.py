"""Which metrics a dump can give, built from its header and the user's options."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from evalkit import settings
from evalkit.binary import DEFAULT_NUM_THRESHOLDS
from evalkit.data import Header
from evalkit.errors import DumpError, SettingsError
from evalkit.metrics.ap import ApMetric
from evalkit.metrics.base import Metric
from evalkit.metrics.binary_curves import BinaryMetric
from evalkit.metrics.pr_curve import CurveMetric, Deployment
from evalkit.options import NMS, THRESHOLDS, Options, flag_of, layered, names_in, worker_count
from evalkit.outputs.thresholds_csv import read_class_thresholds

if TYPE_CHECKING:
    from evalkit.metrics.oks import OksMetric


def has_curves(header: Header) -> bool:
    return header.has_candidates and header.has_boxes


def has_oks(header: Header) -> bool:
    return header.has_poses or (header.has_candidate_keypoints and (header.has_target_keypoints or header.fomo))


def refuse_classifier(header: Header, name: str) -> None:
    if header.is_classifier:
        raise DumpError(f"{name}: it is a classification dump, which goes with pr-curve, eval, gate and report.")


def require_targets(header: Header, name: str) -> None:
    refuse_classifier(header, name)
    if not header.has_targets:
        raise DumpError(f"{name}: there are no targets. Add target_boundingbox, or pass --targets COCO.json.")


def require_boxes(header: Header, name: str) -> None:
    require_targets(header, name)
    if not has_curves(header):
        raise DumpError(f"{name}: it has poses but no boxes (detections_pre_nms), so only OKS applies: `evalkit oks`.")


def deployment(options: Options, class_names: tuple[str, ...]) -> Deployment:
    path = options.class_thresholds
    class_confidences = None if path is None else read_class_thresholds(path, class_names)
    return Deployment(options.confidence, class_confidences, options.target_precision, options.target_recall)


def curve_metric(options: Options, header: Header, name: str, keep_records: bool = False) -> CurveMetric:
    require_boxes(header, name)
    chosen = settings.curve_settings(options, header)
    return CurveMetric(chosen, header.class_names, deployment(options, header.class_names), keep_records)


def binary_metric(options: Options, header: Header, name: str, keep_records: bool = False) -> BinaryMetric:
    if unused := [option for option in names_in(NMS, THRESHOLDS) if getattr(options, option) not in (None, False)]:
        raise SettingsError(f"{name}: {flag_of(unused[0])} does not apply to a classification dump.")
    grid = settings.confidence_grid(layered(options, Options(num_thresholds=DEFAULT_NUM_THRESHOLDS)), header.n_classes)
    return BinaryMetric(grid, header.class_names, keep_records)


def oks_metric(options: Options, header: Header, name: str, keep_records: bool = False) -> "OksMetric":
    from evalkit.metrics.oks import OksMetric  # brings in SciPy, which curves do not need

    require_targets(header, name)
    if not (header.has_target_keypoints or header.fomo):
        raise DumpError(f"{name}: OKS needs target_keypoints, and there are none. For a FOMO head, pass --fomo.")
    if not has_oks(header):
        raise DumpError(
            f"{name}: OKS needs poses: finished ones in keypoints, or 3 × {header.n_keypoints} values after the "
            "class scores of each candidate. Check --n-classes and --layout."
        )
    if header.has_poses and options.classes:
        raise SettingsError(f"{name}: finished poses have no class, so --classes cannot choose among them.")
    chosen = settings.oks_settings(options, header)
    is_person = header.n_keypoints == len(settings.COCO_SIGMAS)
    names = tuple(settings.COCO_SIGMAS) if is_person else tuple(map(str, range(header.n_keypoints)))
    notes = []
    if not is_person and settings.with_dump_settings(options, header).sigmas is None:
        notes.append(f"Each keypoint has the default sigma of {settings.DEFAULT_SIGMA}. Pass --sigmas to set your own.")
    return OksMetric(chosen, names, header.has_poses, tuple(notes), keep_records)


def ap_metric(options: Options, header: Header, name: str, keep_records: bool = False) -> ApMetric:
    require_targets(header, name)
    has_poses = header.has_candidate_keypoints and header.has_target_keypoints
    kinds = ("bbox",) * has_curves(header) + ("keypoints",) * has_poses
    if not kinds:
        raise DumpError(f"{name}: AP ranks detections by score, and needs their boxes or keypoints in the targets too.")
    return ApMetric(settings.ap_settings(options, header, has_poses), header.class_names, kinds, worker_count(options))


Builder = Callable[[Options, Header, str, bool], Metric]


def curves_for(header: Header) -> dict[str, Builder]:
    return {"binary_curves": binary_metric} if header.is_classifier else {"pr_curve": curve_metric}


def applicable(header: Header, with_ap: bool) -> dict[str, Builder]:
    """Give what `evalkit eval` computes, by section. Where nothing applies, OKS is left to say what is missing."""
    builders = curves_for(header) if has_curves(header) or header.is_classifier else {}
    if has_oks(header) or header.fomo or not builders:
        builders["oks"] = oks_metric
    return builders | {"ap": ap_metric} if with_ap else builders
