"""A batch of the default layout, rewritten as other models give theirs."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torchvision.ops import batched_nms, box_convert

from benchmarks.jobs import CURVE_FLOOR, NMS_IOU

Keys = dict[str, Any]
_ROWS, _TARGETS = "detections_pre_nms", "target_boundingbox"
_IDLE_SCORE = 0.004  # the most that a spare query, or a query's other classes, score: many reach the floor


def cast(keys: Keys, *dtypes: str) -> Keys:
    for dtype in dtypes:
        keys = keys | {_ROWS: keys[_ROWS].to(getattr(torch, dtype))}
    return keys


def finished(dump: Keys, rows: Tensor, cap: int) -> Keys:
    """What NMS keeps of one image's rows."""
    scores, labels = rows[:, 5 : 5 + dump["n_classes"]].max(dim=1)
    boxes, labels, scores = (column[scores >= CURVE_FLOOR] for column in (rows[:, :4], labels, scores))
    kept = batched_nms(boxes, scores, labels, NMS_IOU)[:cap]
    return {"boxes": boxes[kept], "scores": scores[kept], "labels": labels[kept]}


def to_pixels(dump: Keys) -> Tensor:
    height, width = dump["original_in_shape"][-2:]
    return torch.tensor([width, height, width, height])


def _default(dump: Keys, rows: Tensor, targets: Tensor) -> Keys:
    return {_ROWS: rows, _TARGETS: targets}


def _logits(dump: Keys, rows: Tensor, targets: Tensor) -> Keys:
    rows = rows.clone()
    rows[..., 5 : 5 + dump["n_classes"]].logit_(1e-12)
    return _default(dump, rows, targets)


def _yolov5(dump: Keys, rows: Tensor, targets: Tensor) -> Keys:
    return _default(dump, torch.cat([box_convert(rows[..., :4], "xyxy", "cxcywh"), rows[..., 4:]], dim=2), targets)


def _ultralytics(dump: Keys, rows: Tensor, targets: Tensor) -> Keys:
    rows = torch.cat([box_convert(rows[..., :4], "xyxy", "cxcywh"), rows[..., 5:]], dim=2)
    return _default(dump, rows.transpose(1, 2).contiguous(), targets)


def _queries(dump: Keys, rows: Tensor, n_queries: int) -> Tensor:
    """`[B, n_queries, 6]`: the kept detections, then idle anchors' boxes with faint scores."""
    torch.manual_seed(0)
    queries = torch.cat([rows[:, :n_queries, :4], torch.rand(len(rows), n_queries, 2)], dim=2)
    queries[..., 4] *= _IDLE_SCORE
    queries[..., 5] = (queries[..., 5] * dump["n_classes"]).floor()
    for image, table in zip(rows, queries, strict=True):
        kept = finished(dump, image, n_queries)
        table[: len(kept["scores"])] = torch.column_stack(list(kept.values()))
    return queries


def _end_to_end(dump: Keys, rows: Tensor, targets: Tensor) -> Keys:
    return _default(dump, _queries(dump, rows, 300), targets)


def _transformer(dump: Keys, rows: Tensor, targets: Tensor, *, n_queries: int, softmax: bool) -> Keys:
    boxes, best, labels = _queries(dump, rows, n_queries).split([4, 1, 1], dim=2)
    scores = torch.rand(len(rows), n_queries, dump["n_classes"]) * _IDLE_SCORE * (1 - best)
    scores = scores.scatter(2, labels.long(), best).clamp(min=1e-12)
    logits = torch.cat([scores, 1 - scores.sum(2, keepdim=True)], dim=2).log() if softmax else scores.logit()
    return {"logits": logits, "pred_boxes": box_convert(boxes / to_pixels(dump), "xyxy", "cxcywh"), _TARGETS: targets}


def _dicts(dump: Keys, rows: Tensor, targets: Tensor) -> Keys:
    boxes = box_convert(targets[:, 2:], "xywh", "xyxy") * to_pixels(dump)
    masks = [targets[:, 0] == image for image in range(len(rows))]
    return {
        "predictions": [finished(dump, image, 100) for image in rows],
        "targets": [{"boxes": boxes[mask], "labels": targets[mask, 1].long()} for mask in masks],
    }


# How to write each form, and the options that read it.
FORMS: dict[str, tuple[Callable[[Keys, Tensor, Tensor], Keys], Keys]] = {
    "default": (_default, {}),
    "logits": (_logits, {"logits": True}),
    "ultralytics": (_ultralytics, {"layout": "ultralytics"}),
    "yolov5": (_yolov5, {"layout": "yolov5"}),
    "end-to-end": (_end_to_end, {"layout": "end-to-end"}),
    "detr": (partial(_transformer, n_queries=100, softmax=True), {"layout": "detr"}),
    "rt-detr": (partial(_transformer, n_queries=300, softmax=False), {"layout": "rt-detr"}),
    "dicts": (_dicts, {}),
}
