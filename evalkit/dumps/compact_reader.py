"""Reading compact Parquet. The kernels check no bounds, so every count and index from the file is checked here."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from math import prod
from typing import Any

import numpy as np

from evalkit import limits
from evalkit.data import (
    HEAD_SETTINGS,
    Array,
    Candidates,
    Chunk,
    FurtherScores,
    Header,
    Images,
    Needs,
    Poses,
    Targets,
    offsets_of,
    owner_of,
)
from evalkit.dumps.arrays import first_false
from evalkit.dumps.arrow import numbers, unnest
from evalkit.dumps.coco import CocoFile
from evalkit.dumps.compact_format import COLUMNS, LABEL_COLUMNS, METADATA_KEY, decode_header, required_columns
from evalkit.dumps.decoder import Decoder
from evalkit.dumps.facts import Stated
from evalkit.dumps.images import check_letterbox
from evalkit.dumps.parquet import ParquetShard
from evalkit.dumps.poses import check_poses
from evalkit.dumps.select import check_geometry
from evalkit.dumps.sources import Source
from evalkit.dumps.targets import checked_targets
from evalkit.errors import DumpError
from evalkit.options import checked


class CompactShard(ParquetShard):
    why_baked = "A compact dump has its reading options baked in: give them to `evalkit convert` or DumpWriter."

    def __init__(self, source: Source, file: Any = None) -> None:
        super().__init__(source, file)
        with source.reading("a compact dump"):
            self.header = header = decode_header(self.schema.metadata[METADATA_KEY], source.name)
            present = self.schema.names
            if missing := [name for name in required_columns(header, present) if name not in present]:
                raise ValueError(f"the column {missing[0]} is missing")
            if header.n_classes > limits.MAX_CLASSES or len(set(header.class_names)) < header.n_classes:
                raise ValueError("its class names are too many, or repeat")
            if header.category_ids is not None and len(header.category_ids) != header.n_classes:
                raise ValueError("its categories and classes differ in number")
            if header.has_candidates and header.n_classes == 0:
                raise ValueError("it has no classes")
            if (header.fomo and header.n_keypoints != 1) or header.has_candidate_keypoints > header.has_candidates:
                raise ValueError("its header contradicts itself")
        settings = ("n_keypoints", *HEAD_SETTINGS, "layout")
        checked({name: getattr(header, name) for name in settings}, Stated, source.name)

    def stated_header(self, coco: CocoFile | None) -> Header:
        return self.header

    def columns(self, needs: Needs) -> list[str]:
        def is_needed(name: str) -> bool:
            column = COLUMNS[name]
            if column.part in ("images", "targets"):
                return True
            if column.part == "poses":
                return needs.poses
            if needs.floor is None or not self.header.has_candidates:
                return False
            return needs.further_scores if "further" in name else needs.keypoints or "keypoints" not in name

        return [name for name in self.schema.names if name in LABEL_COLUMNS or (name in COLUMNS and is_needed(name))]

    def decode(self, records: Any, first_image: int, decoder: Decoder, needs: Needs) -> Iterator[Chunk]:
        if (header := replace(self.header, row_width=decoder.own_header.row_width)) != decoder.own_header:
            field = next(name for name, value in vars(header).items() if value != vars(decoder.own_header)[name])
            raise DumpError(f"{self.source.name}: its {field} differs from that of the first shard.")
        with self.source.reading("a compact dump"):
            parts = self._parts(records)
            images = self._images(parts["images"], records, first_image)
            chunk = Chunk(
                images,
                self._targets(parts["targets"], images),
                self._candidates(parts["candidates"], parts["further"], images) if parts["candidates"] else None,
                check_poses(Poses(**parts["poses"]), images) if parts["poses"] else None,
                self.header.finished,
            )
        yield decoder.with_targets(chunk)

    def _parts(self, records: Any) -> dict[str, dict[str, Any]]:
        parts: dict[str, dict[str, Any]] = defaultdict(dict)
        for name, array in zip(records.schema.names, records.columns, strict=True):
            if name in LABEL_COLUMNS:
                continue
            column = COLUMNS[name]
            shape = [self.header.n_keypoints if side < 0 else side for side in column.row_shape]
            value_offsets, items = unnest(array)
            values = numbers(items)
            offsets = value_offsets // max(prod(shape), 1)
            part = parts[column.part]
            if (
                array.null_count
                or items.null_count
                or (len(values) and values.dtype != column.dtype)
                or (offsets * prod(shape) != value_offsets).any()
                or (part.setdefault("offsets", offsets) != offsets).any()
            ):
                raise ValueError(f"the column {name} has a null, another type or another length than it must")
            part[column.field] = values.astype(column.dtype, copy=False).reshape(offsets[-1], *shape)
        return parts

    def _images(self, part: dict[str, Any], records: Any, first: int) -> Images:
        if (part.pop("offsets") != np.arange(len(records) + 1)).any():
            raise ValueError("an image has no size")
        for sizes in (part["sizes"], part.get("original_sizes", 0)):
            if not 0 <= np.min(sizes) <= np.max(sizes) <= limits.MAX_IMAGE_SIDE:
                raise ValueError("an image has an impossible size")
        if "letterbox" in part:
            check_letterbox(part["letterbox"], self.source.name)
        for name, field in LABEL_COLUMNS.items():
            if name in records.schema.names:
                part[field] = records[name].to_pylist()
                if not set(map(type, part[field])) <= {int, str}:
                    raise ValueError(f"the column {name} must hold integers or strings")
        return Images(self.source.name, np.arange(first, first + len(records)), **part)

    def _targets(self, part: dict[str, Any], images: Images) -> Targets:
        as_given = {field: part[field] for field in ("areas", "coco_boxes", "coco_keypoints") if field in part}
        if not all(np.isfinite(values).all() for values in as_given.values()):
            raise ValueError("a target's area or COCO box is not finite")
        columns = part["offsets"], part["boxes"], part["classes"], part["crowd"] != 0, part.get("keypoints")
        return replace(checked_targets(*columns, images, self.header), **as_given)

    def _candidates(self, part: dict[str, Any], further: dict[str, Any], images: Images) -> Candidates:
        for scored in filter(None, (part, further)):
            self._check_range(scored["classes"], self.header.n_classes - 1, "class", scored["offsets"], images)
            self._check_range(scored["scores"], 1, "score", scored["offsets"], images)
        if "coco_scores" in part:
            self._check_range(part["coco_scores"], 1, "score", part["offsets"], images)
        if further:
            row_offsets = offsets_of(part["further"])
            if part["further"].min(initial=0) < 0 or (row_offsets[part["offsets"]] != further["offsets"]).any():
                raise ValueError("further_counts does not add up to further_scores")
            part["further"] = FurtherScores(row_offsets, further["classes"], further["scores"])
        return check_geometry(Candidates(**part), images)

    @staticmethod
    def _check_range(values: Array, highest: int, what: str, offsets: Array, images: Images) -> None:
        if (row := first_false((values >= 0) & (values <= highest))) is not None:
            place = images.place(owner_of(offsets, row))
            raise DumpError(f"{place}: a {what} is {values[row]:g}, outside 0 to {highest}. The file is damaged.")
