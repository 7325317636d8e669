"""Every route in. `through(route, dump, folder, **options)` scores a dump of `tests.scenes` by one of them."""

import warnings
from functools import partial
from types import SimpleNamespace

import numpy as np

import evalkit
from evalkit.options import CURVES, NMS, READING, RUNNING, THRESHOLDS, names_in
from evalkit.options import POSES as POSE_OPTIONS
from tests import writers
from tests.scenes import BOXES, POSES, ROWS, batches_of, without
from tests.writers import TARGET_KEYS, save_json, save_npz, save_parquet, save_pt

PER_BATCH = (ROWS, "keypoints", "image_ids", "letterbox", "logits", "pred_boxes", "predictions", "targets")


def _pt(dump, folder, options):
    return save_pt(dump, folder / "run.pt"), options


def _pt_batches(dump, folder, options):
    return save_pt(batches_of(dump, 2), folder / "batches.pt"), options


def _parquet(dump, folder, options):
    return save_parquet(dump, folder / "plain.parquet"), options


def _npz(dump, folder, options):
    return save_npz(dump, folder / "run.npz"), options


def _compact(dump, folder, options):
    reading = without(only(options, *names_in(READING)), "targets", "resize", "subset")
    with evalkit.DumpWriter(folder / "compact.parquet", **constants(dump), **reading) as writer:
        for batch in batches_of(dump, 32):
            writer.add(**only(batch, *PER_BATCH, *TARGET_KEYS))
    return folder / "compact.parquet", without(options, *reading)


def _layout(layout, save, dump, folder, options):
    return save(writers.in_layout(dump, layout), folder, options | {"layout": layout})


def _dicts(dump, folder, options):
    return _pt(writers.as_dicts(dump), folder, options)


def _coco_option(dump, folder):
    return {"targets": str(save_json(writers.coco_targets(dump), folder / "targets.json"))}


def _coco_targets(dump, folder, options):
    named = without(dump, *TARGET_KEYS) | {"image_ids": writers.image_ids(dump)}
    return _pt(named, folder, options | _coco_option(dump, folder))


def _npy(dump, folder, options):
    np.save(folder / "run.npy", dump[ROWS])
    return folder / "run.npy", {"image_size": dump["original_in_shape"][-2:]} | options | _coco_option(dump, folder)


def _coco_results(dump, folder, options):
    return save_json(writers.coco_results(dump), folder / "results.json"), options | _coco_option(dump, folder)


# Each writes a file, and gives its path and the options to read it with.
FILES = {
    "pt": _pt,
    "pt batches": _pt_batches,
    "plain parquet": _parquet,
    "compact parquet": _compact,
    "npz": _npz,
    "npy": _npy,
    "ultralytics": partial(_layout, "ultralytics", _npz),
    "yolov5": partial(_layout, "yolov5", _parquet),
    "end-to-end": partial(_layout, "end-to-end", _npz),
    "detr": partial(_layout, "detr", _pt),
    "rt-detr": partial(_layout, "rt-detr", _parquet),
    "dicts": _dicts,
    "coco targets": _coco_targets,
    "coco results": _coco_results,
}
ALL = (*FILES, "api")
AS_IS = ("pt", "pt batches", "plain parquet", "compact parquet", "npz", "api")  # these hand on the dump's own keys
QUERIES = ("detr", "rt-detr")  # these hold no keypoints, and round scores on the way through logits
FINISHED = ("end-to-end", *QUERIES, "dicts", "coco results")  # these run no NMS
COCO = ("npy", "coco targets", "coco results")


def all_but(*routes):
    return tuple(route for route in ALL if route not in routes)


def only(values, *keys):
    return {key: value for key, value in values.items() if key in keys}


def constants(dump):
    return without(dump, *PER_BATCH, *TARGET_KEYS)


def through(route, dump, folder, **options):
    """Give the summary of `evalkit eval`; from the metric classes, its `pr_curve`, `oks` and `warnings`."""
    if route == "api":
        return _api(dump, options)
    path, options = FILES[route](dump, folder, options)
    return evalkit.evaluate(path, **options)


def _api(dump, options):
    def result(kind, *groups):
        metric = kind(**constants(dump), **only(options, *names_in(READING, RUNNING, NMS, *groups)))
        for batch in batches_of(dump, 32):
            metric.update(**writers.tensors(only(batch, *PER_BATCH, BOXES, POSES, "target_iscrowd")))
        return metric.result()

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", evalkit.EvalkitWarning)
        has_boxes = {ROWS, "pred_boxes", "predictions"} & {*dump}
        curve = result(evalkit.PrecisionRecallCurve, CURVES, THRESHOLDS) if has_boxes else None
        oks = result(evalkit.ObjectKeypointSimilarity, POSE_OPTIONS) if {POSES, "keypoints"} & {*dump} else None
    return SimpleNamespace(pr_curve=curve, oks=oks, warnings=[str(warning.message) for warning in caught])
