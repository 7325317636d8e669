"""A detector's COCO results and their annotations, as JSON files."""

import json
from pathlib import Path
from typing import Any

import torch
from torchvision.ops import box_convert

from benchmarks.inputs import ID_STRIDE, REAL_RUNS, HeadlineRuns, Run, cached
from benchmarks.jobs.rewrites import finished, to_pixels

Records = list[dict[str, Any]]


def coco_files(runs: HeadlineRuns, copies: int) -> tuple[Path, Path]:
    """Give the results and the annotations of `copies` of the detector's images."""

    def write(folder: Path) -> None:
        results, targets = _real() if runs.is_real else _of_run(runs.detector)
        targets["images"] = _repeated(targets["images"], "id", copies)
        annotations = _repeated(targets["annotations"], "image_id", copies)
        targets["annotations"] = [record | {"id": number} for number, record in enumerate(annotations, 1)]
        folder.mkdir()
        for name, content in [("results", _repeated(results, "image_id", copies)), ("targets", targets)]:
            (folder / f"{name}.json").write_text(json.dumps(content, separators=(",", ":")))

    folder = cached(f"{runs.detector.name}_x{copies}.coco", write)
    return folder / "results.json", folder / "targets.json"


def _repeated(records: Records, key: str, copies: int) -> Records:
    return [record | {key: record[key] + copy * ID_STRIDE} for copy in range(copies) for record in records]


def _real() -> tuple[Records, dict[str, Any]]:
    folder = REAL_RUNS.with_name("coco")
    results, targets = (folder / name for name in ("yoloxnano_bbox_results.json", "val2017_206_gt.json"))
    return json.loads(results.read_bytes()), json.loads(targets.read_bytes())


def _of_run(run: Run) -> tuple[Records, dict[str, Any]]:
    dump = run.dump
    results = []
    for image, rows in enumerate(torch.from_numpy(dump["detections_pre_nms"])):
        boxes, scores, labels = finished(dump, rows, 100).values()
        columns = (box_convert(boxes, "xyxy", "xywh").tolist(), scores.tolist(), labels.tolist())
        results += [
            {"image_id": image, "category_id": label, "bbox": box, "score": score}
            for box, score, label in zip(*columns, strict=True)
        ]
    table = dump["target_boundingbox"]
    boxes = (table[:, 2:] * to_pixels(dump).numpy()).tolist()
    height, width = dump["original_in_shape"][-2:]
    return results, {
        "images": [{"id": image, "height": height, "width": width} for image in range(run.n_images)],
        "categories": [{"id": label, "name": str(label)} for label in range(dump["n_classes"])],
        "annotations": [
            {"image_id": image, "category_id": label, "bbox": box, "area": box[2] * box[3], "iscrowd": 0}
            for (image, label), box in zip(table[:, :2].astype(int).tolist(), boxes, strict=True)
        ],
    }
