"""A batch's keys, and what they say about the whole dump."""

from collections.abc import Mapping
from typing import Annotated, Any

import numpy as np
from msgspec import Meta, Struct

from evalkit import limits
from evalkit.dumps.arrays import floats, shape_of, whole_number
from evalkit.dumps.layouts import LAYOUTS, Layout
from evalkit.errors import DumpError
from evalkit.options import (
    ClassCount,
    DetectionCap,
    LayoutName,
    Options,
    Positive,
    Unit,
    checked,
    plain,
)

RawBatch = Mapping[str, Any]
Facts = dict[str, Any]

ROWS = "detections_pre_nms"
_CONTENT = {
    "candidates": (ROWS, "pred_boxes", "predictions"),
    "finished poses": ("keypoints",),
    "targets": ("target_boundingbox", "targets"),
}


class Stated(Struct, frozen=True, kw_only=True):
    """The settings of the head that a dump may state."""

    n_classes: ClassCount | None = None
    class_names: Annotated[tuple[str | int, ...], Meta(min_length=1, max_length=limits.MAX_CLASSES)] | None = None
    n_keypoints: Annotated[int, Meta(ge=0, le=limits.MAX_KEYPOINTS)] | None = None
    iou_thres: Unit | None = None
    conf_thres: Unit | None = None
    max_det: DetectionCap | None = None
    sigmas: tuple[Positive, ...] | None = None
    task: str | None = None
    layout: LayoutName | None = None


STATED_KEYS: tuple[str, ...] = Stated.__struct_fields__
DATA_KEYS = (
    *(key for keys in _CONTENT.values() for key in keys),
    *("logits", "pred_logits", "target_keypoints", "target_iscrowd", "original_in_shape", "image_ids", "letterbox"),
    *("labels", "weights"),
)


def is_classification(raw: RawBatch) -> bool:
    return "labels" in raw and "predictions" in raw


def known_keys(raw: RawBatch) -> dict[str, Any]:
    """Keep the keys that are read. The everyday names among them count only where nothing else does their job."""
    known = {key: raw[key] for key in (*DATA_KEYS, *STATED_KEYS) if raw.get(key) is not None}
    unread = ["predictions"] if ROWS in known or "pred_boxes" in known else []
    unread += ["targets"] if "target_boundingbox" in known else []
    unread += ["labels", "weights"] if unread or "targets" in known or not is_classification(known) else []
    return {key: value for key, value in known.items() if key not in unread}


def stated_facts(raw: RawBatch, place: str) -> Facts:
    values = {key: raw[key] for key in STATED_KEYS if key in raw}
    if not values:
        return {}
    if isinstance(names := values.get("class_names"), Mapping):
        by_number: dict[Any, Any] = {whole_number(plain(number)): name for number, name in names.items()}
        if not all(number is not None and 0 <= number < limits.MAX_CLASSES for number in by_number):
            raise DumpError(f"{place}: class_names must be a list of names, or a dict from class number to name.")
        values["class_names"] = [by_number.get(number, number) for number in range(max(by_number, default=-1) + 1)]
    try:
        stated = checked(values, Stated, place)
        "".join(map(str, stated.class_names or ())).encode()
    except UnicodeError:  # names taken from folders in another encoding
        raise DumpError(f"{place}: class_names, or another setting, holds text that is not valid Unicode.") from None
    return {key: getattr(stated, key) for key in values if getattr(stated, key) is not None}


def layout_name(facts: Facts, options: Options) -> str:
    return "end-to-end" if facts.get("form") == "predictions" else options.layout or facts.get("layout", "luxonis")


def facts_of(raw: RawBatch, options: Options, place: str, known: Facts) -> Facts:
    """Collect what this batch states and what its shapes show."""
    facts = stated_facts(raw, place)
    if is_classification(raw):
        shape = shape_of(raw["predictions"], "predictions", place)
        if len(shape) > 2:
            raise DumpError(f"{place}: predictions must have the shape [N] or [N, C], but has {list(shape)}.")
        facts["content"] = ["labels", "weights"] if "weights" in raw else ["labels"]
        return facts | ({} if 0 in shape else {"scores an example": (*shape, 1)[1]})
    facts["content"] = [name for name, keys in _CONTENT.items() if any(key in raw for key in keys)]
    if form := next((key for key in _CONTENT["candidates"] if key in raw), None):
        facts["form"] = form
        layout = LAYOUTS[layout_name(known | facts, options)]
        if (form == "pred_boxes") != (layout.activation is not None):
            raise DumpError(
                f"{place}: --layout detr (softmax) or --layout rt-detr (sigmoid) goes with the keys logits and "
                f"pred_boxes, and the other layouts with {ROWS}. This dump has {form}."
            )
        if form != "predictions" and (width := _row_width(raw, layout, place)) is not None:
            facts["row width"] = width
    for key in ("target_keypoints", "keypoints", "targets", "predictions"):
        if key in raw and (count := _keypoint_count(raw[key], key, place)):
            facts[f"keypoints in {key}"] = count
    if "targets" in raw:
        facts["targets as dicts"] = True
    if "target_keypoints" in raw:
        facts["labelled poses"] = True
    return facts


def logits_of(raw: RawBatch, place: str) -> Any:
    if (logits := raw.get("logits", raw.get("pred_logits"))) is None:
        raise DumpError(f"{place}: pred_boxes needs the key logits, or pred_logits, beside it.")
    return logits


def per_image(value: Any, key: str, place: str) -> Any:
    if not isinstance(value, list | tuple) and not shape_of(value, key, place):
        raise DumpError(f"{place}: {key} must have an item for each image, but is a single number.")
    return value


def _row_width(raw: RawBatch, layout: Layout, place: str) -> int | None:
    key, rows = ("logits", logits_of(raw, place)) if layout.activation else (ROWS, raw[ROWS])
    if isinstance(rows, list | tuple):
        shapes = (shape_of(item, key, place) for item in rows)
        shape = next(((1, *shape) for shape in shapes if 0 not in shape), None)
    else:
        shape = shape_of(rows, key, place)
    if shape is None or 0 in shape:
        return None
    if len(shape) != 3:
        hint = " If this is a list of the model's outputs, give its first item." * isinstance(rows, list | tuple)
        raise DumpError(f"{place}: {key} must have the shape {layout.shape}, but has {list(shape)}.{hint}")
    if layout.activation:
        return 4 + shape[2] - (layout.activation == "softmax")
    return shape[1 if layout.channels_first else 2]


def _keypoint_count(value: Any, key: str, place: str) -> int:
    if key == "target_keypoints":
        shape = shape_of(value, key, place)
        if len(shape) == 2 and shape[1] % 3 == 1:
            return shape[1] // 3
        if 0 in shape:
            return 0
        raise DumpError(f"{place}: {key} must have the shape [Nt, 1 + 3K], but has {list(shape)}.")
    items = per_image(value, key, place)
    if key != "keypoints":
        items = (item["keypoints"] for item in items if isinstance(item, Mapping) and "keypoints" in item)
    count = 0
    for item in items:
        shape = shape_of(item, key, place)
        if len(shape) == 3 and 0 not in shape:
            return shape[1]
        if len(shape) == 3 and key != "keypoints":  # an image without objects still shows that the dicts hold poses
            count = shape[1]
        if 0 not in shape:
            raise DumpError(f"{place}: each image's keypoints must have the shape [M, K, 3], not {list(shape)}.")
    return count


def highest_class(raw: RawBatch, options: Options, place: str, facts: Facts) -> int:
    """Find the highest class that a batch uses, for dumps whose shapes cannot tell how many there are."""
    used = [np.zeros(1, np.float32)]
    offset = options.target_class_offset or 0
    for key, shift in (("predictions", 0), ("targets", offset)):
        labels = (item["labels"] for item in raw.get(key, ()) if isinstance(item, Mapping) and "labels" in item)
        used += [floats(item, "labels", place).ravel() + shift for item in labels]
    if (
        "target_boundingbox" in raw
        and (boxes := floats(raw["target_boundingbox"], "target_boundingbox", place)).ndim == 2
    ):
        used.append(boxes[:, 1:2].ravel() + offset)
    if ROWS in raw and LAYOUTS[layout_name(facts, options)].class_column:
        tables = (floats(item, ROWS, place) for item in raw[ROWS])
        used += [rows[rows[:, 4] != 0, 5] for rows in tables if rows.ndim == 2 and rows.shape[1] > 5]
    values = np.concatenate(used)
    return int(values[values < limits.MAX_CLASSES].max())  # the rest is refused where its image is known


def merge_facts(known: Facts, new: Facts, place: str) -> Facts:
    for name, value in new.items():
        if known.get(name, value) != value:
            hint = " For a batch without targets, give an empty list." * (name == "content")
            raise DumpError(
                f"{place}: {name} is {repr(value)[:80]} here, but {repr(known[name])[:80]} earlier in the dump. "
                f"All batches and shards of a run must agree.{hint}"
            )
    return new | known


def states_class_count(facts: Facts, options: Options) -> bool:
    return bool(options.n_classes) or "n_classes" in facts or "class_names" in facts


def class_count_is_open(facts: Facts, options: Options) -> bool:
    """Tell whether only the classes in use, anywhere in the dump, can say how many there are."""
    if states_class_count(facts, options) or "form" not in facts:
        return False
    return "row width" not in facts or LAYOUTS[layout_name(facts, options)].class_column


def is_complete(facts: Facts, options: Options) -> bool:
    """Tell whether the header can be made, or the batches so far were too empty to show their shapes."""
    expects_keypoints = "labelled poses" in facts or "finished poses" in facts["content"]
    return not (
        class_count_is_open(facts, options)
        or ("labels" in facts["content"] and "scores an example" not in facts)
        or (facts.get("form") in (ROWS, "pred_boxes") and "row width" not in facts)
        or (expects_keypoints and not any("keypoints" in name for name in facts))
    )
