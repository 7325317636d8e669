"""Seeded damage to valid dumps: to their bytes, and to their shapes, types, offsets, indices and metadata."""

import json
import random
import warnings
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import torch

from tests import routes, writers
from tests.scenes import ROWS, random_scene, without

NUMBERS = [0, -1, 1, 2, 0.5, -0.0, 1e-40, 300, 2**31 - 1, -(2**31), 2**40, 3e38, -3e38, np.nan, np.inf, -np.inf]
ODDITIES = [*NUMBERS, 2**70, 1e300, None, True, "", "x", "²", [], [[]], [1, "a"], [None], [0.5] * 3, {}, {"a": 1}]
DTYPES = [np.float16, np.float64, np.int8, np.uint8, np.int64, np.bool_, np.complex64, np.str_]
OPTIONS = [{}, {}, {"multi_label": True}, {"chunk_bytes": 1}, {"classes": [1], "agnostic_nms": True}]


def valid_dump(route, rng):
    n_keypoints = 0 if route in routes.QUERIES else rng.choice([0, 2, 2])
    dump = random_scene(rng.randrange(8), 3, n_keypoints=n_keypoints, most_targets=3, most_strays=2)
    dump |= {"image_ids": [100, 101, 102], "class_names": list("abc"), "letterbox": np.float32([[1, 1, 0, 0]] * 3)}
    if n_keypoints and route != "npy" and rng.random() < 0.5:
        dump |= {"keypoints": dump[ROWS][:, :2, 8:].reshape(3, 2, 2, 3), "sigmas": [0.1, 0.1], "task": "keypoints"}
    dump |= {"iou_thres": 0.5, "conf_thres": 0.1, "max_det": 50}
    return without(dump, rng.choice(["n_classes", "class_names", "letterbox"]))


def damaged_bytes(data, rng):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 8])):
        # Headers and footers hold the offsets and shapes.
        at = rng.choice([rng.randrange(len(data)), rng.randrange(min(len(data), 600)), -rng.randrange(len(data) // 4)])
        kind = rng.randrange(6)
        if kind < 3:
            data[at] = rng.choice([data[at] ^ 1 << rng.randrange(8), rng.randrange(256), *b"\x00\xff9-"])
        else:
            data[at : at + 4] = [b"\xff\xff\xff\x7f", rng.randbytes(4), rng.randbytes(rng.randrange(9))][kind - 3]
    return bytes(data)


def damaged_array(array, rng):
    if array.size == 0 or array.ndim == 0:
        return rng.choice(ODDITIES)
    axis, kind = rng.randrange(array.ndim), rng.randrange(9)
    if kind < 4 and array.dtype.kind != "U":
        index = [rng.randrange(side) for side in array.shape]
        index[axis] = slice(None) if kind == 0 else index[axis]
        changed = array.copy()
        changed[tuple(index)] = np.array(rng.choice(NUMBERS)).astype(array.dtype)
        return changed
    return rng.choice(
        [
            lambda: np.delete(array, 0, axis),
            lambda: array.take(np.arange(0), axis),
            lambda: np.concatenate([array, array], axis),
            lambda: np.expand_dims(array, axis),
            lambda: np.array(array.take(0, axis)),
            lambda: array.swapaxes(axis, -1).copy(),
            lambda: array.reshape(-1),
            lambda: array if array.dtype.kind == "U" else array.astype(rng.choice(DTYPES)),
        ]
    )()


def damaged(value, rng):
    """Give a copy of nested dicts, lists and arrays with one thing wrong."""
    if isinstance(value, torch.Tensor):
        value = value.numpy()
    if isinstance(value, np.ndarray) and rng.random() < 0.9:
        return damaged_array(value, rng)
    if not isinstance(value, dict | list) or not value or rng.random() < 0.05:
        return rng.choice(ODDITIES)
    copy, kind = value.copy(), rng.randrange(10)
    key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if kind == 0:
        del copy[key]
    elif kind == 1 and isinstance(value, list):
        copy.append(value[key])
    else:
        copy[key] = damaged(value[key], rng)
    return copy


def _damage_parquet(path, rng):
    table = pq.read_table(path)
    name, kind = rng.choice(table.column_names), rng.randrange(8)
    if kind == 0 and table.schema.metadata:
        stamp = damaged(json.loads(table.schema.metadata[b"evalkit"]), rng)
        table = table.replace_schema_metadata({"evalkit": json.dumps(stamp)})
    elif kind == 1:
        table = rng.choice([table.drop_columns(name), table.append_column(name, table[name])])
    elif kind == 2:
        table = table.drop_columns(name).append_column(name, rng.choice(table.columns))
    else:
        cells = table[name].to_pylist()
        cells = [damaged(cells[0], rng)] * len(cells) if kind == 3 else damaged(cells, rng)
        column = pa.array(cells, table[name].type if kind > 4 else None)
        table = table.drop_columns(name).append_column(name, column)
    pq.write_table(table, path, rng.choice([1, 8]))


def _damage_structure(path, rng):
    if path.suffix == ".pt":
        with torch.serialization.safe_globals([writers.tv_tensors.BoundingBoxes, writers.tv_tensors.BoundingBoxFormat]):
            torch.save(damaged(torch.load(path), rng), path)
    elif path.suffix == ".npz":
        with np.load(path) as archive:
            arrays = dict(archive)
        np.savez(path, **damaged(arrays, rng))
    elif path.suffix == ".npy":
        np.save(path, damaged(np.load(path), rng))
    elif path.suffix == ".json":
        writers.save_json(damaged(json.loads(path.read_bytes()), rng), path)
    else:
        _damage_parquet(path, rng)


def mutant(route, kind, seed, folder):
    """Write a damaged dump or COCO file, and give the dump's path and the options to read it with."""
    rng = random.Random(f"{route} {kind} {seed}")
    path, options = routes.FILES[route](valid_dump(route, rng), folder, rng.choice(OPTIONS))
    victim = Path(rng.choice([path, options.get("targets", path)]))
    intact = victim.read_bytes()
    if kind == "bytes":
        victim.write_bytes(damaged_bytes(intact, rng))
    while kind == "structure" and victim.read_bytes() == intact:
        try:
            with warnings.catch_warnings(action="ignore"):
                _damage_structure(victim, rng)
        except (ValueError, TypeError, OverflowError, pa.ArrowException):  # the format cannot hold this damage
            victim.write_bytes(intact)
    return path, options
