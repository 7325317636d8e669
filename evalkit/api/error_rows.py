"""An explanation's errors one by one: as a Parquet table, and as scenes to draw."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from evalkit.api.evaluation import Analysis
from evalkit.data import Array, Scene, offsets_of, owner_of, owners_of
from evalkit.dumps.arrow import labels_array, texts, to_arrow
from evalkit.errors import DumpError
from evalkit.metrics.causes import FALSE_POSITIVE, MISSED
from evalkit.metrics.verdicts import FALSE, FOUND, KINDS, Verdicts, image_labels, worst_images
from evalkit.outputs.text import shortened

_CAUSES = (*MISSED, *FALSE_POSITIVE)


def _cause_numbers(rows: Verdicts) -> Array:
    return rows.causes + (rows.kinds == FALSE) * len(MISSED)


def _looked_up(numbers: Array, values: pa.Array) -> pa.Array:
    return values.take(to_arrow(numbers.astype(np.int64)))


def errors_parquet(analysis: Analysis) -> bytes:
    state, class_names = analysis.states["explain"], analysis.metrics["explain"].class_names
    rows = Verdicts.join(state.verdicts)
    rows = rows.where(rows.kinds != FOUND)
    columns = {
        "image_id": _looked_up(owners_of(rows.offsets), labels_array(image_labels(state.images)[0])),
        "kind": _looked_up(rows.kinds, texts(list(KINDS))),
        "cause": _looked_up(_cause_numbers(rows), texts(list(_CAUSES))),
        "class_id": to_arrow(rows.classes),
        "class": _looked_up(rows.classes, texts(list(class_names))),
        "score": to_arrow(rows.scores, is_valid=rows.kinds == FALSE),
        **{name: to_arrow(side) for name, side in zip(("x1", "y1", "x2", "y2"), rows.boxes.T, strict=True)},
        "area": to_arrow(rows.areas),
    }
    sink = pa.BufferOutputStream()
    pq.write_table(pa.Table.from_arrays(list(columns.values()), list(columns)), sink, compression="zstd")
    return sink.getvalue().to_pybytes()


def worst_scenes(analysis: Analysis) -> list[Scene]:
    state, class_names = analysis.states["explain"], analysis.metrics["explain"].class_names
    rows, starts = Verdicts.join(state.verdicts), offsets_of([len(part) for part in state.images])
    scenes = []
    for image, errors in worst_images(state.images, rows).items():
        part = owner_of(starts, image)
        images, at = state.images[part], image - starts[part]
        if images.ids is None:  # a position could pass for the number in another picture's name
            raise DumpError(f"{images.source}: --images needs image_ids. Add them, or pass --targets COCO.json.")
        original_size, letterbox = (
            None if column is None else column[at] for column in (images.original_sizes, images.letterbox)
        )
        boxes = _captioned(rows.between(image, image + 1), class_names)
        scenes.append(Scene(errors.image, errors.file_name, images.sizes[at], original_size, letterbox, boxes))
    return scenes


def _captioned(rows: Verdicts, class_names: tuple[str, ...]) -> list[tuple[str, str, list[float]]]:
    columns = zip(rows.kinds, _cause_numbers(rows), rows.classes, rows.boxes.tolist(), strict=True)
    return [
        (KINDS[kind], "" if kind == FOUND else f"{shortened(class_names[label], 20)}: {_CAUSES[cause]}", box)
        for kind, cause, label, box in columns
    ]
