"""COCO annotation files, as labelling tools save them."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import chain, repeat
from typing import Annotated, Any
from unicodedata import normalize

import msgspec
import numpy as np
from msgspec import Meta, Struct

from evalkit import limits
from evalkit.data import Array, Float64Array, ImageId, Int32Array, Int64Array, Targets
from evalkit.dumps.arrays import first_false, to_float32, whole_number
from evalkit.dumps.sources import FORMATS, Source, locate
from evalkit.errors import DumpError, SettingsError, first_line
from evalkit.geometry import to_corners
from evalkit.options import Options, flag_of

COCO_OPTIONS = ("resize", "category_ids", "subset")
AMBIGUOUS = -2
Box = tuple[float, float, float, float]
_Side = Annotated[float, Meta(ge=0, le=limits.MAX_IMAGE_SIDE)]
_Flag = bool | Annotated[float, Meta(ge=0, le=1, multiple_of=1)]  # pandas writes 1.0


class _Image(Struct, gc=False):
    id: ImageId
    width: _Side | None = None
    height: _Side | None = None
    file_name: str | None = None


class _Annotation(Struct, gc=False):
    image_id: ImageId
    category_id: int | str
    bbox: Box
    area: float | None = None
    iscrowd: _Flag | None = None
    keypoints: tuple[float, ...] | None = None


class Category(Struct):
    id: int | str
    name: str | int | None = None
    supercategory: Any = None


class _File(Struct):
    images: list[_Image]
    categories: list[Category]
    annotations: list[_Annotation] = []  # a test set has none


@dataclass(frozen=True, eq=False)
class CocoFile:
    source: Source
    image_ids: list[ImageId]
    file_names: list[str]
    sizes: Int32Array  # [I, 2] height, width; 0 where the file gives none
    categories: list[Category]  # in the order of their ids
    targets: Targets  # in each original image's pixels; a class is a position in `categories`
    has_uneven_keypoints: bool

    @property
    def n_keypoints(self) -> int:
        return 0 if self.targets.keypoints is None else self.targets.keypoints.shape[1]

    @property
    def category_names(self) -> list[str]:
        return [str(category.id if category.name is None else category.name) for category in self.categories]

    @cached_property
    def _by_id(self) -> dict[ImageId, int]:
        return {image_id: image for image, image_id in enumerate(self.image_ids)}

    @cached_property
    def _by_text(self) -> dict[str, int]:
        index: dict[str, int] = {}
        for image, (image_id, file_name) in enumerate(zip(self.image_ids, self.file_names, strict=True)):
            for text in (str(image_id), *_shortenings(file_name)):
                if text and index.setdefault(text, image) != image:
                    index[text] = AMBIGUOUS
        return index

    def find_image(self, known_as: ImageId) -> int:
        """Find an image by its id, or by its file name with or without folders and suffix. -1 is no image."""
        if known_as in self._by_id or isinstance(known_as, int):
            return self._by_id.get(known_as, self._by_id.get(str(known_as), -1))
        return next((self._by_text[text] for text in _shortenings(known_as)[:-1] if text in self._by_text), -1)

    def __reduce__(self) -> tuple[Any, ...]:
        """Travel to a worker as a name: it reads the file once."""
        return _read_once, (self.source,)


def _shortenings(file_name: str) -> list[str]:
    """Give a path, then the same without each leading folder in turn, then without its suffix too."""
    parts = normalize("NFC", file_name).replace("\\", "/").split("/")
    return [*("/".join(parts[start:]) for start in range(len(parts))), parts[-1].rpartition(".")[0]]


def coco_of(options: Options) -> CocoFile | None:
    if options.targets is not None:
        source, *others = locate(options.targets)
        if others or source.format in FORMATS.values():
            raise SettingsError(f"{options.targets}: --targets takes a file of COCO annotations, in JSON.")
        return _read(source)
    for name in COCO_OPTIONS:
        if getattr(options, name):
            raise SettingsError(f"{flag_of(name)} applies to a COCO file, so it needs --targets.")
    return None


def read_json(source: Source, schema: Any, kind: str) -> Any:
    with source.reading(kind), source.open() as file:
        try:
            return _decode(file.read().decode("utf-8-sig"), schema)
        except msgspec.ValidationError as error:
            raise DumpError(f"{source.name}: this is not {kind}: {first_line(error)}.") from None
        except UnicodeError:
            raise DumpError(f"{source.name}: it is not UTF-8 text. Save it as UTF-8.") from None


def _decode(text: str, schema: Any) -> Any:
    try:
        return msgspec.json.decode(text, type=schema, strict=False)
    except msgspec.DecodeError:
        # Python writes NaN, which is no JSON. Reading it lets the checks name the image that has it.
        return msgspec.json.decode(json.dumps(json.loads(text, parse_constant=str)), type=schema, strict=False)


def record_place(name: str, kind: str, records: Sequence[Any], row: int) -> str:
    return f"{name}, {kind} {row} (image {records[row].image_id!r})"


def positions_in(listed: Sequence[ImageId], wanted: Iterable[ImageId]) -> Int64Array:
    """Find each of `wanted` in `listed`, or give -1. The id 7 and the id "7" are the same."""
    index: dict[ImageId, int] = {}
    for position, item in enumerate(listed):
        index[item] = index[str(item)] = position
        if isinstance(item, str) and (number := whole_number(item)) is not None and str(number) == item:
            index[number] = position
    return np.fromiter(map(index.get, wanted, repeat(-1)), np.int64)


def float_rows(rows: Sequence[Sequence[float]], width: int) -> Float64Array:
    return np.fromiter(chain.from_iterable(rows), np.float64, len(rows) * width).reshape(len(rows), width)


def by_image(owners: Int64Array, n_images: int) -> tuple[Int64Array, Int64Array]:
    order = owners.argsort(kind="stable")
    return owners[order].searchsorted(np.arange(n_images + 1)), order


def _id_order(category: Category) -> tuple[int, int | str]:
    return (1, str(category.id)) if (number := whole_number(category.id)) is None else (0, number)


def _read(source: Source) -> CocoFile:
    file: _File = read_json(source, _File, "a COCO annotation file")
    name, annotations = source.name, file.annotations
    categories = sorted(file.categories, key=_id_order)
    limits.check_limit(len(categories), limits.MAX_CLASSES, "categories", name)
    image_ids = [image.id for image in file.images]
    links = {}
    for key, listed in (("image_id", image_ids), ("category_id", [category.id for category in categories])):
        what = key.removesuffix("_id")
        if not listed:
            raise DumpError(f"{name}: it lists no {what}.")
        if (row := first_false(positions_in(listed, listed) == np.arange(len(listed)))) is not None:
            raise DumpError(f"{name}: the {what} id {listed[row]!r} is listed twice.")
        links[key] = positions_in(listed, (getattr(annotation, key) for annotation in annotations))
        if (row := first_false(links[key] >= 0)) is not None:
            place = record_place(name, "annotation", annotations, row)
            raise DumpError(f"{place}: the {key} {getattr(annotations[row], key)!r} is not listed.")

    boxes = float_rows([annotation.bbox for annotation in annotations], 4)
    areas = np.array([item.bbox[2] * item.bbox[3] if item.area is None else item.area for item in annotations], float)
    keypoints = _keypoints(annotations)
    checks: list[tuple[str, Array]] = [
        ("bbox", (np.abs(boxes) < 1e9) & (boxes >= (-1e9, -1e9, 0, 0))),
        ("area", areas >= 0),
    ]
    for key, sound in checks if keypoints is None else [*checks, ("keypoints", np.abs(keypoints) < 1e9)]:
        if (row := first_false(sound)) is not None:
            raise DumpError(f"{record_place(name, 'annotation', annotations, row)}: it has an impossible {key}.")
    offsets, order = by_image(links["image_id"], len(image_ids))
    limits.check_limit(np.diff(offsets).max(), limits.MAX_TARGETS_PER_IMAGE, "targets in one image", name)
    targets = Targets(
        offsets,
        to_float32(to_corners(boxes, "xywh")),
        links["category_id"].astype(np.int32),
        np.array([bool(annotation.iscrowd) for annotation in annotations], np.bool_),
        areas,
        None if keypoints is None else to_float32(keypoints),
        boxes,
        keypoints,
    )
    return CocoFile(
        source,
        image_ids,
        [image.file_name or "" for image in file.images],
        np.array([(image.height or 0, image.width or 0) for image in file.images]).round().astype(np.int32),
        categories,
        targets.with_rows(offsets, order),
        keypoints is None and any(annotation.keypoints for annotation in annotations),
    )


@lru_cache(maxsize=1)
def _read_once(source: Source) -> CocoFile:
    return _read(source)


def _keypoints(annotations: list[_Annotation]) -> Float64Array | None:
    """Give `[T, K, 3]`, or None unless all annotations with keypoints have the same number."""
    lengths = {len(annotation.keypoints) for annotation in annotations if annotation.keypoints}
    if len(lengths) != 1 or (length := lengths.pop()) % 3 or length > 3 * limits.MAX_KEYPOINTS:
        return None
    unlabelled = (0.0,) * length
    return float_rows([item.keypoints or unlabelled for item in annotations], length).reshape(len(annotations), -1, 3)
