"""The compact format: which column holds which part of a chunk. Users store it, so version 1 never changes."""

from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np

from evalkit.data import Header
from evalkit.versions import Versioned, check_version

FORMAT_VERSION = 1
METADATA_KEY = b"evalkit"
KEYPOINTS = (-1, 3)  # -1 stands for the header's n_keypoints


@dataclass(frozen=True)
class Column:
    """One flat list an image, holding the rows of the chunk's `part.field`."""

    part: str
    field: str
    dtype: Any
    row_shape: tuple[int, ...] = ()


COLUMNS = {
    "input_size": Column("images", "sizes", np.int32, (2,)),
    "original_size": Column("images", "original_sizes", np.int32, (2,)),
    "letterbox": Column("images", "letterbox", np.float64, (4,)),
    "boxes": Column("candidates", "boxes", np.float32, (4,)),
    "scores": Column("candidates", "scores", np.float32),
    "classes": Column("candidates", "classes", np.int32),
    "candidate_keypoints": Column("candidates", "keypoints", np.float32, KEYPOINTS),
    "coco_boxes": Column("candidates", "coco_boxes", np.float64, (4,)),
    "coco_scores": Column("candidates", "coco_scores", np.float64),
    "coco_keypoints": Column("candidates", "coco_keypoints", np.float64, KEYPOINTS),
    "further_counts": Column("candidates", "further", np.int32),
    "further_classes": Column("further", "classes", np.int32),
    "further_scores": Column("further", "scores", np.float32),
    "poses": Column("poses", "keypoints", np.float32, KEYPOINTS),
    "target_boxes": Column("targets", "boxes", np.float32, (4,)),
    "target_classes": Column("targets", "classes", np.int32),
    "target_crowd": Column("targets", "crowd", np.uint8),
    "target_areas": Column("targets", "areas", np.float64),
    "target_poses": Column("targets", "keypoints", np.float32, KEYPOINTS),
    "target_coco_boxes": Column("targets", "coco_boxes", np.float64, (4,)),
    "target_coco_poses": Column("targets", "coco_keypoints", np.float64, KEYPOINTS),
}
# One value an image: integers or strings.
LABEL_COLUMNS = {"image_id": "ids", "file_name": "file_names"}


class _Stamp(Versioned):
    header: Header


def encode_header(header: Header) -> bytes:
    return msgspec.json.encode(_Stamp(FORMAT_VERSION, header))


def decode_header(stamp: bytes, place: str) -> Header:
    check_version(stamp, place, FORMAT_VERSION, oldest=1)
    return msgspec.json.decode(stamp, type=_Stamp).header


def required_columns(header: Header, present: list[str]) -> list[str]:
    """List the columns that the header promises, and those that go with the ones `present`."""
    names = ["input_size", "target_boxes", "target_classes", "target_crowd", "target_areas"]
    if header.has_candidates:
        names += ["boxes", "scores", "classes", "further_counts", "further_classes", "further_scores"]
    has_coco_targets = any(name.startswith("target_coco_") for name in present)
    has_coco_results = any(name.startswith("coco_") for name in present)
    optional = {
        "candidate_keypoints": header.has_candidate_keypoints,
        "poses": header.has_poses,
        "target_poses": header.has_target_keypoints,
        **dict.fromkeys(("target_coco_boxes", "letterbox", "original_size"), has_coco_targets),
        "target_coco_poses": has_coco_targets and header.has_target_keypoints,
        **dict.fromkeys(("coco_boxes", "coco_scores"), has_coco_results),
        "coco_keypoints": has_coco_results and header.has_candidate_keypoints,
    }
    return names + [name for name, is_held in optional.items() if is_held]
