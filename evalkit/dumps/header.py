"""The header that follows from the facts of a dump and the reading options."""

from collections import Counter
from typing import Any

from evalkit import limits
from evalkit.data import HEAD_SETTINGS, Header
from evalkit.dumps.facts import ROWS, Facts, class_count_is_open, layout_name
from evalkit.dumps.layouts import LAYOUT_HINT, LAYOUTS, Layout
from evalkit.errors import DumpError, SettingsError
from evalkit.options import (
    READING,
    Options,
    flag_of,
    names_in,
)

_USUAL_MASK_COEFFICIENTS = 32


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
        target_format=options.target_format or ("xyxy-pixels" if facts.get("targets as dicts") else "xywh"),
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


def unread_columns(facts: Facts, options: Options, header: Header) -> list[str]:
    """Warn if the names alone gave the class count, and what follows the classes is neither keypoints nor masks."""
    count = (header.row_width or 0) - LAYOUTS[header.layout].extras_start(header.n_classes)
    is_explained = count <= 0 or header.has_candidate_keypoints or count % 3 == 0 or count == _USUAL_MASK_COEFFICIENTS
    if is_explained or options.n_classes or "n_classes" in facts or "class_names" not in facts:
        return []
    return [
        f"Each row has {count} more after the {header.n_classes} classes that class_names lists. They are ignored; "
        "if they are classes too, name them. Give n_classes to confirm the count."
    ]
