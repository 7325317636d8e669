"""The kept detections as the items of a COCO results file."""

import msgspec
import numpy as np

from evalkit.data import Chunk, Header, ImageId, owners_of
from evalkit.errors import DumpError
from evalkit.metrics.coco_frame import coco_detections
from evalkit.postprocess import only_classes
from evalkit.results import NmsSettings


class _Result(msgspec.Struct, omit_defaults=True, gc=False):
    image_id: ImageId
    category_id: int | str
    score: float
    bbox: list[float] | None = None
    keypoints: list[float] | None = None


def encoded_results(settings: NmsSettings, header: Header, chunk: Chunk) -> bytes:
    """Give the items between commas, without brackets. A class that the COCO file lacks is left out."""
    if (ids := chunk.images.ids) is None:
        raise DumpError(f"{chunk.images.source}: COCO results need image_ids. Add them, or pass --targets COCO.json.")
    found = coco_detections(only_classes(chunk, settings.classes), settings, to_original=True)
    categories = header.category_ids or range(header.n_classes)
    found = found.where(np.array([category is not None for category in categories])[found.classes])
    columns = [
        [ids[image] for image in owners_of(found.offsets).tolist()],
        [categories[label] for label in found.classes.tolist()],
        found.scores.tolist(),
        found.boxes.tolist() if header.has_boxes else [None] * len(found),
    ]
    if found.keypoints is not None:
        columns.append(found.keypoints.reshape(len(found), 3 * header.n_keypoints).tolist())
    results = [_Result(*row) for row in zip(*columns, strict=True)]
    return msgspec.json.encode(results)[1:-1]
