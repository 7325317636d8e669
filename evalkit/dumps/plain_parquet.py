"""Plain Parquet: one row an image, with the dump's keys as columns of nested lists."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from evalkit.data import Array, Chunk, Int64Array, Needs, counts_of, owner_of, owners_of
from evalkit.dumps.arrays import first_false
from evalkit.dumps.arrow import first_null, is_list, numbers, unnest
from evalkit.dumps.decoder import Decoder
from evalkit.dumps.facts import ROWS, STATED_KEYS, RawBatch, is_classification, known_keys
from evalkit.dumps.parquet import ParquetShard
from evalkit.errors import DumpError

_TARGET_KEYS = ("target_boundingbox", "target_keypoints", "target_iscrowd")
_TENSOR_KEYS = (ROWS, "keypoints", "logits", "pred_logits", "pred_boxes")
_EXAMPLE_KEYS = ("labels", "predictions", "weights")
_SAMPLE_ROWS = 4


class PlainShard(ParquetShard):
    def columns(self, needs: Needs) -> list[str]:
        known = known_keys(dict.fromkeys(self.schema.names, True))
        return [name for name in self.schema.names if name in known or name == "image_id"]

    def samples(self) -> Iterator[list[RawBatch]]:
        if self.metadata.num_rows and not self.columns(Needs()):
            yield [{}]
        first = 0
        for records in self.records(None, _SAMPLE_ROWS, Needs()):
            yield [self._raw_batch(records, first)]
            first += len(records)

    def decode(self, records: Any, first_image: int, decoder: Decoder, needs: Needs) -> Iterator[Chunk]:
        batch = decoder.batch(self._raw_batch(records, first_image), self.source.name, first_image)
        yield batch.chunk(0, len(records), needs)

    def _raw_batch(self, records: Any, first: int) -> RawBatch:
        raw = {}
        with self.source.reading("a Parquet dump"):
            for key, array in zip(records.schema.names, records.columns, strict=True):
                column = _Column(array, key, self.source.name, first)
                if key in STATED_KEYS:
                    raw[key] = column.constant()
                elif key in _EXAMPLE_KEYS and is_classification(dict.fromkeys(records.schema.names)):
                    raw[key] = column.examples()
                elif key in _TARGET_KEYS:
                    raw[key] = column.targets()
                else:
                    raw["image_ids" if key == "image_id" else key] = (
                        column.tensor() if key in _TENSOR_KEYS else column.items()
                    )
        if "target_iscrowd" in raw and "target_boundingbox" in raw:
            flags, boxes = (
                _Column(records[key], key, self.source.name, first) for key in ("target_iscrowd", "target_boundingbox")
            )
            if (image := first_false(flags.lengths() == boxes.lengths())) is not None:
                raise flags.error(image, "must have one flag for each target box")
        return {key: value for key, value in raw.items() if value is not None}


class _Column:
    def __init__(self, array: Any, key: str, source: str, first_image: int) -> None:
        is_wrapped = isinstance(array.type, pa.BaseExtensionType)
        self.array = array.storage if is_wrapped else array
        self.stated_shape = getattr(array.type, "shape", None) if is_wrapped else None
        self.key, self.source, self.first_image = key, source, first_image

    def error(self, image: int, problem: str) -> DumpError:
        return DumpError(f"{self.source}, image {self.first_image + image}: {self.key} {problem}.")

    def lengths(self) -> Int64Array:
        return counts_of(unnest(self.array)[0]) if is_list(self.array.type) else np.zeros(len(self.array), np.int64)

    def constant(self) -> Any:
        array = self.array.dictionary_decode() if pa.types.is_dictionary(self.array.type) else self.array
        if not array[1:].equals(array[:-1]):
            raise DumpError(f"{self.source}: the column {self.key} is a setting, so it must be the same in every row.")
        value = array[0].as_py()
        if pa.types.is_float32(getattr(array.type, "value_type", array.type)) and value is not None:
            return np.array(value, np.float32)
        return dict(value) if pa.types.is_map(array.type) else value

    def items(self) -> list[Any]:
        if (image := first_null(self.array)) is not None:
            raise self.error(image, "is null")
        return self.array.to_pylist()

    def tensor(self) -> Array | list[Array]:
        """Give one array if all images have the same shape, and otherwise one for each."""
        if (image := first_null(self.array)) is not None:
            raise self.error(image, "is null. An image without any needs an empty list")
        values, bounds, shapes = self._flatten()
        if self.stated_shape is not None:
            return values.reshape(len(shapes), *self.stated_shape)
        if (shapes == shapes[0]).all():
            return values.reshape(len(shapes), *shapes[0])
        return [values[bounds[image] : bounds[image + 1]].reshape(shape) for image, shape in enumerate(shapes.tolist())]

    def examples(self) -> Array | list[Array]:
        """Give a number, or a list of numbers, for each example."""
        if (example := first_null(self.array)) is not None:
            raise self.error(example, "is null")
        if not (is_list(self.array.type) or pa.types.is_primitive(self.array.type)):
            raise self.error(0, f"must hold numbers, not {self.array.type}")
        return self.tensor() if is_list(self.array.type) else numbers(self.array)

    def targets(self) -> Array:
        """Give the batch's table, with the image in front. A null cell, as a join leaves it, is no targets."""
        if pa.types.is_null(self.array.type):
            return np.empty(0)
        values, bounds, shapes = self._flatten()
        if self.key == "target_iscrowd" or len(values) == 0:
            return values
        if shapes.shape[1] < 2:
            raise self.error(0, "must be a list of rows, each a list of numbers")
        counts = shapes[:, 0]
        width = len(values) // counts.sum()
        expected = 5 if self.key == "target_boundingbox" else width
        if (image := first_false(counts_of(bounds) == counts * expected)) is not None:
            raise self.error(image, f"must have rows of {expected} values, without the batch column")
        if width % 3 and self.key == "target_keypoints":
            raise self.error(int(counts.argmax()), "must have rows of 3K values, without the batch column")
        return np.column_stack([np.arange(len(counts)).repeat(counts), values.reshape(-1, width)])

    def _flatten(self) -> tuple[Array, Int64Array, Int64Array]:
        """Give the numbers, where each image's start, and each image's shape."""
        array, bounds = self.array, np.arange(len(self.array) + 1)
        if not is_list(array.type):
            raise self.error(0, f"must be a nested list, not {array.type}")
        sides = []
        while is_list(array.type):
            offsets, array = unnest(array)
            lengths = counts_of(offsets)
            side = counts_of(offsets[bounds]) // np.maximum(counts_of(bounds), 1)
            is_even = len(lengths) == 0 or lengths.min() == lengths.max()
            if not is_even and (row := first_false(lengths == side[owners_of(bounds)])) is not None:
                raise self.error(owner_of(bounds, row), "has rows of different lengths, or a null row")
            sides.append(side)
            bounds = offsets[bounds]
            if (row := first_null(array)) is not None:
                raise self.error(owner_of(bounds, row), "holds a null or NaN")
        try:
            return numbers(array), bounds, np.stack(sides, axis=1)
        except TypeError:
            raise self.error(0, f"must hold numbers, not {array.type}") from None
