"""What batches say about the whole dump, and the header that follows from it."""

from collections import Counter
from collections.abc import Mapping
from typing import Annotated, Any

import numpy as np
from msgspec import Meta, Struct

from evalkit import limits
from evalkit.data import HEAD_SETTINGS, Header
from evalkit.dumps.arrays import floats, shape_of, whole_number
from evalkit.dumps.layouts import LAYOUT_HINT, LAYOUTS, Layout
from evalkit.errors import DumpError, SettingsError
from evalkit.options import (
    READING,
    ClassCount,
    DetectionCap,
    LayoutName,
    Options,
    Positive,
    Unit,
    checked,
    flag_of,
    names_in,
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
        raise DumpError(f"{place}: {key} must have the shape {layout.shape}, but has {list(shape)}.")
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
    for item in items:
        shape = shape_of(item, key, place)
        if len(shape) == 3 and 0 not in shape:
            return shape[1]
        if 0 not in shape:
            raise DumpError(f"{place}: each image's keypoints must have the shape [M, K, 3], not {list(shape)}.")
    return 0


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
            raise DumpError(
                f"{place}: {name} is {repr(value)[:80]} here, but {repr(known[name])[:80]} earlier in the dump. "
                "All batches and shards of a run must agree."
            )
    return new | known


def keypoint_count(facts: Facts, fomo: bool, place: str) -> int:
    counts = {name: count for name, count in facts.items() if "keypoints" in name and count}
    if fomo:
        counts = {name: count for name, count in counts.items() if "target" not in name} | {"FOMO": 1}
    if len(set(counts.values())) > 1:
        listed = ", ".join(f"{name}: {count}" for name, count in counts.items())
        raise DumpError(f"{place}: the numbers of keypoints differ ({listed}).")
    count = max(counts.values(), default=0)
    limits.check_limit(count, limits.MAX_KEYPOINTS, "keypoints", place)
    return count


def class_count_is_open(facts: Facts, options: Options) -> bool:
    """Tell whether only the classes in use, anywhere in the dump, can say how many there are."""
    if options.n_classes or "n_classes" in facts or "class_names" in facts or "form" not in facts:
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


def is_fomo(facts: Facts, options: Options) -> bool:
    return bool(options.fomo) or facts.get("task", "").lower() == "fomo"


def head_settings(facts: Facts) -> dict[str, Any]:
    return {key: facts[key] for key in HEAD_SETTINGS if key in facts}


def _classifier_header(facts: Facts, options: Options, place: str) -> Header:
    count, names = facts.get("scores an example", 1), [str(name) for name in facts.get("class_names", ())]
    limits.check_limit(count, limits.MAX_CLASSES, "classes", place)
    if count == 1 and len(names) in (0, 2):
        names = names[1:] or ["positive"]
    if names and len(names) != count:
        raise DumpError(f"{place}: there are {len(names)} class_names, but {count} scores an example.")
    for name in names_in(READING):
        if getattr(options, name) and name not in ("logits", "drop_duplicates"):
            raise SettingsError(f"{place}: {flag_of(name)} does not apply to a classification dump.")
    return Header(distinct_names(names) or tuple(map(str, range(count))), has_targets=True, is_classifier=True)


def make_header(facts: Facts, options: Options, place: str) -> Header:
    if "labels" in facts["content"]:
        return _classifier_header(facts, options, place)
    if not {"candidates", "finished poses"} & set(facts["content"]):
        raise DumpError(
            f"{place}: there is no {ROWS}, keypoints, pred_boxes or predictions in it, so it is not a dump. "
            "If it is a model checkpoint, run the model and save its outputs."
        )
    name = layout_name(facts, options)
    fomo = is_fomo(facts, options)
    n_keypoints = keypoint_count(facts, fomo, place)
    class_names = _class_names(facts, options, LAYOUTS[name], 0 if fomo else n_keypoints, place)
    has_labelled_poses = "labelled poses" in facts or "keypoints in targets" in facts
    width = facts.get("row width")
    if width is None:  # no row anywhere, or finished detections
        has_keypoints = "keypoints in predictions" in facts or (facts.get("form") == ROWS and n_keypoints > 0)
    else:
        n_extras = width - LAYOUTS[name].extras_start(len(class_names))
        has_keypoints = n_keypoints > 0 and n_extras in (2 * n_keypoints, 3 * n_keypoints)
    return Header(
        class_names=class_names,
        n_keypoints=n_keypoints,
        has_candidates="candidates" in facts["content"],
        has_candidate_keypoints=has_keypoints,
        has_poses="finished poses" in facts["content"],
        has_targets="targets" in facts["content"],
        has_target_keypoints=has_labelled_poses and n_keypoints > 0 and not fomo,
        finished=LAYOUTS[name].finished,
        fomo=fomo,
        **head_settings(facts),
        layout=name,
        target_format=options.target_format or ("xyxy" if facts.get("targets as dicts") else "xywh"),
        row_width=width,
    )


def _class_names(facts: Facts, options: Options, layout: Layout, n_keypoints: int, place: str) -> tuple[str, ...]:
    names = [str(name) for name in facts.get("class_names", ())]
    count = options.n_classes or facts.get("n_classes") or len(names)
    width = facts.get("row width")
    if class_count_is_open(facts, options):
        count = facts.get("highest class", 0) + 1
    elif not count and width is not None:
        room = width - layout.first_class
        count = next((room - extras for extras in (3 * n_keypoints, 2 * n_keypoints) if room > extras), max(room, 1))
    limits.check_limit(count, limits.MAX_CLASSES, "classes", place)
    if names and len(names) != count:
        raise DumpError(f"{place}: there are {len(names)} class_names, but n_classes is {count}.")
    if width is not None and (width < layout.extras_start(count) or (layout.activation and width != 4 + count)):
        raise DumpError(
            f"{place}: rows of {width} values do not fit {layout.shape} with C = {count}.\n"
            f"Check --n-classes and class_names. {LAYOUT_HINT}"
        )
    return distinct_names(names) or tuple(map(str, range(count)))


def distinct_names(names: list[str]) -> tuple[str, ...]:
    """Add the class number to names that repeat, such as DETR's many "N/A": results are keyed by name."""
    while len(uses := Counter(names)) < len(names):
        names = [f"{name} ({number})" if uses[name] > 1 else name for number, name in enumerate(names)]
    return tuple(names)
