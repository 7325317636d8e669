"""COCO results files: finished detections in each original image's pixels."""

from collections.abc import Iterator
from functools import partial
from operator import attrgetter

import numpy as np
from msgspec import Struct

from evalkit import limits
from evalkit.data import Candidates, Chunk, Float64Array, FurtherScores, Header, ImageId, Images, Needs, counts_of
from evalkit.dumps.arrays import first_false, to_float32
from evalkit.dumps.batches import even_parts
from evalkit.dumps.coco import CocoFile, by_image, float_rows, positions_in, read_json, record_place
from evalkit.dumps.decoder import Decoder
from evalkit.dumps.header import distinct_names
from evalkit.dumps.select import check_geometry
from evalkit.dumps.shard import Piece, Shard
from evalkit.dumps.targets import no_targets
from evalkit.errors import DumpError
from evalkit.geometry import to_corners

_WORKING_BYTES_PER_DETECTION = 512


class _Result(Struct, gc=False):
    image_id: ImageId
    category_id: int | str
    score: float
    bbox: tuple[float, ...] = ()
    keypoints: tuple[float, ...] = ()


class ResultsShard(Shard):
    why_baked = "A COCO results file holds finished detections in the original images' pixels."

    def stated_header(self, coco: CocoFile | None) -> Header:
        name = self.source.name
        results: list[_Result] = read_json(self.source, list[_Result], "a COCO results file")
        if coco is None:
            raise DumpError(f"{name}: a COCO results file needs its annotations. Pass --targets COCO.json.")
        classes = positions_in([category.id for category in coco.categories], map(attrgetter("category_id"), results))
        if (row := first_false(classes >= 0)) is not None:
            place = record_place(name, "result", results, row)
            raise DumpError(f"{place}: {coco.source.name} lacks the category_id {results[row].category_id!r}.")
        scores = np.fromiter(map(attrgetter("score"), results), np.float64, len(results))
        if (row := first_false((scores >= 0) & (scores <= 1))) is not None:
            place = record_place(name, "result", results, row)
            raise DumpError(f"{place}: the score is {scores[row]:g}, but must lie in [0, 1].")
        keypoints, boxes = self._table(results, "keypoints", 3), self._table(results, "bbox", 4)
        has_boxes = boxes is not None or not results
        if keypoints is not None:
            keypoints = keypoints.reshape(len(results), -1, 3)
            limits.check_limit(keypoints.shape[1], limits.MAX_KEYPOINTS, "keypoints", name)
            lowest, highest = keypoints[..., :2].min(axis=1), keypoints[..., :2].max(axis=1)
            boxes = np.hstack([lowest, highest - lowest]) if boxes is None else boxes
        boxes = np.empty((0, 4)) if boxes is None else boxes
        if boxes.shape != (len(results), 4):
            raise DumpError(f"{name}: each result needs a bbox of four numbers, or keypoints.")

        # An image without results has no detections. Images that the annotations lack come last, to be counted.
        ids = list(coco.image_ids)
        result_ids = list(map(attrgetter("image_id"), results))
        if ((owners := positions_in(ids, result_ids)) < 0).any():
            ids += dict.fromkeys(result_ids[row] for row in np.flatnonzero(owners < 0))
            owners = positions_in(ids, result_ids)
        offsets, order = by_image(owners, len(ids))
        self._images = Images(name, np.arange(len(ids)), np.zeros((len(ids), 2), np.int32), ids)
        candidates = Candidates(
            offsets,
            to_float32(to_corners(boxes, "xywh")),
            np.abs(to_float32(scores)),
            classes.astype(np.int32),
            None if keypoints is None else to_float32(keypoints),
            FurtherScores(np.zeros(len(results) + 1, np.int64), np.empty(0, np.int32), np.empty(0, np.float32)),
            boxes,
            scores,
            keypoints,
        )
        self._candidates = check_geometry(candidates.with_rows(offsets, order), self._images)
        return Header(
            class_names=distinct_names(coco.category_names),
            n_keypoints=0 if keypoints is None else keypoints.shape[1],
            has_candidates=True,
            has_candidate_keypoints=keypoints is not None,
            has_boxes=has_boxes,
            finished=True,
            layout="end-to-end",
            category_ids=tuple(category.id for category in coco.categories),
        )

    def _table(self, results: list[_Result], key: str, step: int) -> Float64Array | None:
        rows = list(map(attrgetter(key), results))
        lengths = set(map(len, rows))
        if len(lengths) > 1 or any(length % step for length in lengths):
            raise DumpError(f"{self.source.name}: its results have {key} of {sorted(lengths)[:5]} numbers.")
        return float_rows(rows, len(rows[0])) if any(lengths) else None

    def pieces(self, chunk_bytes: int, needs: Needs) -> Iterator[Piece]:
        count = len(self._images)
        image_bytes = (len(self._candidates) // count + 1) * _WORKING_BYTES_PER_DETECTION
        for start, stop in even_parts(count, chunk_bytes // image_bytes):
            images = self._images.take(slice(start, stop))
            chunk = Chunk(images, no_targets(len(images)), self._candidates.between(start, stop), None, True)
            yield Piece(partial(_with_targets, chunk), self.source.size * (stop - start) / count)


def _with_targets(chunk: Chunk, decoder: Decoder, needs: Needs) -> Iterator[Chunk]:
    assert chunk.candidates is not None
    if decoder.options.subset:
        chunk = chunk.take(np.flatnonzero(counts_of(chunk.candidates.offsets)))
    yield decoder.with_targets(chunk)
