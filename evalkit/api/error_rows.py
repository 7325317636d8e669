"""An explanation's errors one by one: as a Parquet table, and as scenes to draw."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from evalkit.api.evaluation import Analysis
from evalkit.data import Array, Scene, offsets_of, owner_of, owners_of
from evalkit.dumps.arrow import labels_array, texts, to_arrow
from evalkit.metrics.causes import FALSE_POSITIVE, MISSED
from evalkit.metrics.explain import FALSE, FOUND, KINDS, Verdicts, image_labels, worst_images

_CAUSES = (*MISSED, *FALSE_POSITIVE)


def _cause_numbers(rows: Verdicts) -> Array:
    return rows.causes + (rows.kinds == FALSE) * len(MISSED)


def errors_parquet(analysis: Analysis) -> bytes:
    state, class_names = analysis.states["explain"], analysis.metrics["explain"].class_names
    rows = Verdicts.join(state.verdicts)
    rows = rows.where(rows.kinds != FOUND)
    ids, _ = image_labels(state)

    def named(numbers: Array, names: pa.Array) -> pa.Array:
        return names.take(to_arrow(numbers.astype(np.int64)))

    columns = {
        "image_id": named(owners_of(rows.offsets), labels_array(ids)),
        "kind": named(rows.kinds, texts(list(KINDS))),
        "cause": named(_cause_numbers(rows), texts(list(_CAUSES))),
        "class_id": to_arrow(rows.classes),
        "class": named(rows.classes, texts(list(class_names))),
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
    for image, errors in worst_images(state, rows):
        images = state.images[owner_of(starts, image)]
        at, own = image - starts[owner_of(starts, image)], rows.between(image, image + 1)
        boxes = [
            (KINDS[kind], "" if kind == FOUND else f"{class_names[label]}: {_CAUSES[cause]}", box)
            for kind, cause, label, box in zip(
                own.kinds, _cause_numbers(own), own.classes, own.boxes.tolist(), strict=True
            )
        ]
        original_size, letterbox = (
            None if column is None else column[at] for column in (images.original_sizes, images.letterbox)
        )
        scenes.append(Scene(errors.image, errors.file_name, images.sizes[at], original_size, letterbox, boxes))
    return scenes
