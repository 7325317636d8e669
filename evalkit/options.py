"""Every option, declared once: the CLI's flags, the config file's keys and the API's keywords all come from here."""

import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from difflib import get_close_matches
from functools import lru_cache
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from msgspec import Meta, Struct

from evalkit import limits
from evalkit.errors import SettingsError

LayoutName = Literal["luxonis", "ultralytics", "yolov5", "end-to-end", "detr", "rt-detr"]
TargetFormat = Literal["xywh", "cxcywh", "xyxy", "xywh-pixels", "cxcywh-pixels", "xyxy-pixels"]
Resize = Literal["stretch", "letterbox", "letterbox-top-left"]
Unit = Annotated[float, Meta(ge=0, le=1)]
Positive = Annotated[float, Meta(gt=0, le=1e6)]
Side = Annotated[int, Meta(ge=1, le=limits.MAX_IMAGE_SIDE)]
ClassCount = Annotated[int, Meta(ge=1, le=limits.MAX_CLASSES)]
DetectionCap = Annotated[int, Meta(ge=1, le=limits.MAX_DETECTIONS)]
Checked = TypeVar("Checked", bound=Struct)

READING, NMS, CURVES, THRESHOLDS, POSES, RUNNING = (
    "Reading the dump",
    "NMS",
    "Curves",
    "Thresholds to ship",
    "Poses",
    "Running",
)

RULE = "METRIC=VALUE"
GATE, AP, SWEEP = "Rules", "COCO AP", "Sweep"


def about(group: str, description: str, **command_line: str) -> Meta:
    """Describe an option. `flag` and `metavar` replace the spellings that its name and type would give."""
    return Meta(description=description, extra={"group": group, **command_line})


class Options(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """What the user asked for. None means not given, so that a lower layer decides."""

    layout: Annotated[
        LayoutName | None,
        about(
            READING,
            "How the rows are arranged: luxonis (default), ultralytics, yolov5, end-to-end, detr or rt-detr.",
            metavar="NAME",
        ),
    ] = None
    image_size: Annotated[
        tuple[Side, Side] | None, about(READING, "The network's input size, such as 480x640.", metavar="HxW")
    ] = None
    n_classes: Annotated[
        ClassCount | None, about(READING, "How many class columns there are. Needed if mask coefficients follow.")
    ] = None
    logits: Annotated[bool | None, about(READING, "The scores are logits: put them through a sigmoid.")] = None
    normalized_boxes: Annotated[
        bool | None, about(READING, "The model's boxes and keypoints run from 0 to 1, not in pixels.")
    ] = None
    fomo: Annotated[bool | None, about(READING, "The poses are FOMO points, to compare with box centres.")] = None
    target_format: Annotated[
        TargetFormat | None,
        about(READING, "Target boxes: xywh (default), cxcywh or xyxy; add -pixels if not normalised.", metavar="NAME"),
    ] = None
    target_class_offset: Annotated[
        Annotated[int, Meta(ge=-limits.MAX_CLASSES, le=limits.MAX_CLASSES)] | None,
        about(READING, "Add this to each target's class: -1 if your labels start at 1."),
    ] = None
    targets: Annotated[str | None, about(READING, "Take the targets from this COCO file.", metavar="COCO.json")] = None
    resize: Annotated[
        Resize | None,
        about(READING, "How images were fitted to the input: stretch, letterbox or letterbox-top-left.", metavar="HOW"),
    ] = None
    category_ids: Annotated[
        bool | None, about(READING, "The model's class numbers are the COCO file's category ids.")
    ] = None
    subset: Annotated[
        bool | None, about(READING, "Evaluate only the images that are in both the dump and the COCO file.")
    ] = None
    drop_duplicates: Annotated[bool | None, about(READING, "Keep the first of images with the same id.")] = None

    nms_conf_threshold: Annotated[
        Unit | None, about(NMS, "The floor: lower scores never count. Default 0.001; 0.25 under `oks`.")
    ] = None
    nms_iou_threshold: Annotated[
        Unit | None, about(NMS, "Suppress a box that overlaps a better one by more. Default: the dump's, or 0.45.")
    ] = None
    max_detections: Annotated[
        DetectionCap | None, about(NMS, "Keep at most this many an image. Default: the dump's, or 300.")
    ] = None
    multi_label: Annotated[
        bool | None, about(NMS, "Let a box count for each class above the floor.", flag="--multi-label/--best-class")
    ] = None
    agnostic_nms: Annotated[
        bool | None, about(NMS, "Let boxes suppress those of other classes.", flag="--agnostic-nms/--class-nms")
    ] = None
    no_nms: Annotated[bool | None, about(NMS, "Suppress nothing.", flag="--no-nms/--nms")] = None
    classes: Annotated[
        Annotated[tuple[int | str, ...], Meta(min_length=1)] | None,
        about(NMS, "Keep only these classes, by name or number.", metavar="A,B"),
    ] = None

    matching_iou_threshold: Annotated[
        Unit | None, about(CURVES, "The IoU at which a detection finds a target. Default 0.5.")
    ] = None
    num_thresholds: Annotated[
        Annotated[int, Meta(ge=2, le=limits.MAX_GRID_POINTS)] | None,
        about(CURVES, "Points in the confidence grid. Default 101; 201 for a classifier."),
    ] = None
    min_confidence: Annotated[Unit | None, about(CURVES, "The grid's first point. Default 0.")] = None
    max_confidence: Annotated[Unit | None, about(CURVES, "The grid's last point. Default 1.")] = None
    confidence_thresholds: Annotated[
        Annotated[tuple[Unit, ...], Meta(min_length=2, max_length=limits.MAX_GRID_POINTS)] | None,
        about(CURVES, "A grid of your own, instead of the three options above.", metavar="0.1,0.5"),
    ] = None

    confidence: Annotated[
        Unit | None, about(THRESHOLDS, "The confidence you deploy: count precision and recall exactly there.")
    ] = None
    class_thresholds: Annotated[
        str | None, about(THRESHOLDS, "A deployed confidence for each class, from a thresholds.csv.", metavar="FILE")
    ] = None
    target_precision: Annotated[
        Unit | None, about(THRESHOLDS, "Find the lowest confidence that reaches this precision.")
    ] = None
    target_recall: Annotated[
        Unit | None, about(THRESHOLDS, "Find the highest confidence that reaches this recall.")
    ] = None

    oks_conf_threshold: Annotated[
        Unit | None, about(POSES, "The floor for OKS. Default: the dump's conf_thres, or 0.25.")
    ] = None
    sigmas: Annotated[
        tuple[Positive, ...] | None,
        about(POSES, "Each keypoint's tolerance. Default: COCO's for 17 keypoints, else 0.04.", metavar="0.03,0.05"),
    ] = None
    area_factor: Annotated[Positive | None, about(POSES, "Pose area over box area. Default 0.53.")] = None
    use_cocoeval_oks: Annotated[
        bool | None,
        about(POSES, "Follow COCO's code (default) or its published formula.", flag="--cocoeval-oks/--no-cocoeval-oks"),
    ] = None

    ap: Annotated[bool | None, about(AP, "Add COCO AP and AR.")] = None
    protocol: Annotated[
        Literal["deployed", "coco"] | None,
        about(
            AP,
            "NMS for AP: deployed (default), or coco: multi-label, IoU 0.65 (poses 0.7), 100 detections.",
            metavar="NAME",
        ),
    ] = None

    nms_iou_thresholds: Annotated[
        Annotated[tuple[Unit, ...], Meta(min_length=1)] | None,
        about(SWEEP, "The NMS IoUs to try. Default 0.3 to 0.8 in steps of 0.05.", metavar="0.3,0.5"),
    ] = None
    detection_caps: Annotated[
        Annotated[tuple[DetectionCap, ...], Meta(min_length=1)] | None,
        about(SWEEP, "The caps on detections to try. Default: the current one.", metavar="50,100"),
    ] = None
    try_agnostic: Annotated[bool | None, about(SWEEP, "Try both class-wise and class-agnostic NMS.")] = None

    baseline: Annotated[
        str | None, about(GATE, "The run to compare with: a dump, a folder of shards or a summary.", metavar="PATH")
    ] = None
    min: Annotated[tuple[str, ...] | None, about(GATE, "Fail below this value. Repeatable.", metavar=RULE)] = None
    max_drop: Annotated[
        tuple[str, ...] | None,
        about(GATE, "Fail on a larger drop: 0.01, or 2% of the baseline. Repeatable.", metavar=RULE),
    ] = None
    only_significant: Annotated[bool | None, about(GATE, "Excuse a drop whose 95% interval holds 0.")] = None
    min_targets: Annotated[
        Annotated[int, Meta(ge=1)] | None, about(GATE, "A wildcard passes over classes with fewer. Default 10.")
    ] = None
    resamples: Annotated[
        Annotated[int, Meta(ge=0, le=limits.MAX_RESAMPLES)] | None,
        about(GATE, "Bootstrap draws for the intervals; 0 for none. Default 1000."),
    ] = None
    seed: Annotated[Annotated[int, Meta(ge=0)] | None, about(GATE, "The bootstrap's seed. Default 0.")] = None

    workers: Annotated[
        Annotated[int, Meta(ge=1, le=1024)] | None, about(RUNNING, "Threads to use. Default: one for each core.")
    ] = None
    scheduler: Annotated[
        str | None,
        about(RUNNING, "Run on this Dask cluster, whose workers read the files themselves.", metavar="ADDRESS"),
    ] = None
    chunk_bytes: Annotated[
        Annotated[int, Meta(ge=1)] | None, about(RUNNING, "How much input a thread holds at once. Default 32 MiB.")
    ] = None

    def given(self) -> dict[str, Any]:
        return {name: value for name, value in msgspec.structs.asdict(self).items() if value is not None}


def names_in(*groups: str) -> tuple[str, ...]:
    described = Options.__annotations__.items()
    return tuple(name for name, hint in described if hint.__metadata__[0].extra["group"] in groups)


BUILT_GRID = ("num_thresholds", "min_confidence", "max_confidence")
# Two ways to say one thing: a layer may use one, and it then hides the other in the layers below.
_RIVALS = ((("confidence_thresholds",), BUILT_GRID), (("confidence",), ("class_thresholds",)))


def flag_of(name: str) -> str:
    return "--" + name.replace("_", "-")


def plain(value: Any) -> Any:
    """Turn tensors, arrays and paths into the lists, numbers and strings that they hold.

    A float32 becomes the decimal it was written as: 0.45, not 0.449999988.
    """
    if hasattr(value, "tolist"):
        numbers = value.tolist()
        return _as_written(numbers) if str(value.dtype).endswith("float32") else numbers
    if isinstance(value, list | tuple | range):
        return [item if type(item) in (str, int) else plain(item) for item in value]
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _as_written(numbers: Any) -> Any:
    import numpy as np

    return list(map(_as_written, numbers)) if isinstance(numbers, list) else float(str(np.float32(numbers)))


def suggestion(word: str, known: Iterable[str]) -> str:
    return "".join(f" Did you mean {match!r}?" for match in get_close_matches(word, list(known), n=1))


def checked(values: Mapping[str, Any], schema: type[Checked], place: str = "") -> Checked:
    """Check named values against `schema`, and say which one is wrong and why."""
    prefix = f"{place}: " if place else ""
    for name in values:
        if name not in schema.__struct_fields__:
            raise SettingsError(f"{prefix}{name!r} is not an option here.{suggestion(name, schema.__struct_fields__)}")
    values = {name: plain(value) for name, value in values.items() if value is not None}
    for name, value in values.items():
        if isinstance(value, str | list) and "float" in _type_text(schema, name):
            values[name] = list(map(_number, value)) if isinstance(value, list) else _number(value)
    try:
        return msgspec.convert(values, schema, strict=False)
    except msgspec.ValidationError as error:
        problem, _, path = str(error).partition(" - at `$.")
        name = re.split(r"\W", path)[0]
        spelled = f"{name} ({flag_of(name)})" if schema is Options and not place else name
        problem = _choices(schema, name) if problem.startswith("Invalid enum") else problem.replace("`", "")
        raise SettingsError(f"{prefix}{spelled} cannot be {repr(values.get(name))[:80]}. {problem}.") from None


@lru_cache
def _type_text(schema: type[Struct], name: str) -> str:
    hint = schema.__annotations__[name]
    return str(hint.__origin__ if hasattr(hint, "__metadata__") else hint)


def _number(value: Any) -> Any:
    """Read numbers as people type them, such as .5, which JSON's grammar lacks."""
    with suppress(ValueError):
        return float(value) if isinstance(value, str) else value
    return value


def _choices(schema: type[Struct], name: str) -> str:
    listed = re.search(r"Literal\[(.*?)\]", _type_text(schema, name))
    return f"Choose from {listed[1]}" if listed else "It is not one of the choices"


def make_options(values: Mapping[str, Any], place: str = "") -> Options:
    values = dict(values)
    if isinstance(values.get("image_size"), str | int):
        sides = re.split("[x×,]", str(values["image_size"]).lower())
        values["image_size"] = sides * 2 if len(sides) == 1 else sides
    for name in ("min", "max_drop"):
        if isinstance(values.get(name), Mapping):
            values[name] = [f"{metric}={limit}" for metric, limit in values[name].items()]
    for name in ("classes", "min", "max_drop"):
        if isinstance(values.get(name), str):
            values[name] = [values[name]]
    if empty := [name for name, value in values.items() if isinstance(value, str) and not value]:
        raise SettingsError(f"{empty[0]} ({flag_of(empty[0])}) is empty. Is a variable unset?")
    options = checked(values, Options, place)
    given = options.given()
    for (one,), others in _RIVALS:
        if one in given and (clash := [name for name in others if name in given]):
            raise SettingsError(f"{one} ({flag_of(one)}) cannot be combined with {', '.join(clash)}. Give only one.")
    return options


@lru_cache(maxsize=64)
def layered(*layers: Options) -> Options:
    """Combine options; an earlier layer beats a later one."""
    merged: dict[str, Any] = {}
    for layer in layers:
        below = layer.given()
        for one, other in _RIVALS:
            for used, hidden in ((one, other), (other, one)):
                if any(name in merged for name in used):
                    below = {name: value for name, value in below.items() if name not in hidden}
        for name in {"min", "max_drop"} & set(below) & set(merged):  # rules give way metric by metric
            taken = {rule.rpartition("=")[0].strip() for rule in merged[name]}
            merged[name] += tuple(rule for rule in below[name] if rule.rpartition("=")[0].strip() not in taken)
        merged = below | merged
    return Options(**merged)


def worker_count(options: Options) -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return options.workers or min(cores, 32)  # past that, memory bandwidth and the GIL give nothing back
