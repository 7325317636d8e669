"""How each family of models arranges its output."""

from dataclasses import dataclass
from typing import Literal

from evalkit.geometry import BoxFormat


@dataclass(frozen=True)
class Layout:
    shape: str  # for messages
    first_class: int  # the column where the scores start; the box always comes first
    box_format: BoxFormat
    channels_first: bool = False
    weighted: bool = False  # column 4 multiplies the class scores
    objectness: bool = False  # and it is learned, so it is a logit when they are
    class_column: bool = False  # one score, then a class id
    activation: Literal["softmax", "sigmoid"] | None = None  # the scores are in `logits`, the boxes in `pred_boxes`
    normalized: bool = False
    finished: bool = False  # needs no NMS

    def extras_start(self, n_classes: int) -> int:
        return self.first_class + (2 if self.class_column else n_classes)


LAYOUTS = {
    "luxonis": Layout("[B, N, 5 + C + E]", 5, "xyxy", weighted=True),
    "ultralytics": Layout("[B, 4 + C + E, N]", 4, "cxcywh", channels_first=True),
    "yolov5": Layout("[B, N, 5 + C + E]", 5, "cxcywh", weighted=True, objectness=True),
    "end-to-end": Layout("[B, N, 6 + E]", 4, "xyxy", class_column=True, finished=True),
    "detr": Layout("[B, N, C + 1]", 4, "cxcywh", activation="softmax", normalized=True, finished=True),
    "rt-detr": Layout("[B, N, C]", 4, "cxcywh", activation="sigmoid", normalized=True, finished=True),
}
LAYOUT_HINT = "If the rows are arranged another way, pass --layout ultralytics, yolov5 or end-to-end."
