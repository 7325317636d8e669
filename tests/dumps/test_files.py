"""Files as they are really saved, and files that are no dumps."""

import os
import re
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch

import evalkit
from tests import oracles, routes
from tests.scenes import BOXES, POSES, ROWS, A, Found, Target, batches_of, images_of, random_scene, scene, without
from tests.writers import in_layout, plain_table, save_npz, save_pt, tensors

RUN = random_scene(0, n_keypoints=2) | {"image_ids": list("abcdefgh"), "class_names": list("xyz"), "iou_thres": 0.6}
EXPECTED = oracles.counts(oracles.outcomes(RUN, nms_iou_threshold=0.6)[0])
EXPECTED_OKS = oracles.oks(RUN, oracles.poses_of(RUN, nms_iou_threshold=0.6, max_detections=4), [0.04] * 2)["oks"]
RAGGED = RUN | {ROWS: [rows[rows[:, 5:8].any(axis=1)] for rows in RUN[ROWS]]}
HIT = scene([Target(A), Found(A)], [Target(A), Found(A)])


def assert_is_the_run(path, **options):
    curve = evalkit.evaluate(path, **options).pr_curve
    assert (curve.true_positives, curve.false_positives) == EXPECTED
    assert list(curve.classes) == list("xyz")
    assert evalkit.evaluate(path, max_detections=4, **options).oks.oks == pytest.approx(EXPECTED_OKS)


def with_rows(change):
    return tensors(RUN) | {ROWS: change(torch.tensor(RUN[ROWS]))}


PT_FORMS = {
    "numpy arrays and scalars": RUN | {"n_classes": np.int64(3), "class_names": np.array(list("xyz"))},
    "settings as tensors": tensors(RUN) | {"iou_thres": torch.tensor(0.6), "original_in_shape": torch.Size([128, 256])},
    "class names by number": tensors(RUN) | {"class_names": {2: "z", 0: "x", 1: "y"}},
    "no class count": without(tensors(RUN), "n_classes"),
    "other keys": tensors(RUN) | {"epoch": 3, "loss": torch.ones(2), "notes": None, "letterbox": None},
    "an image at a time": tensors(RAGGED),
    "a tuple of batches": tuple(tensors(batches_of(RAGGED, 3))),
    "an empty batch first": tensors([images_of(RUN, []), RUN]),
    "settings in the first batch only": tensors(
        [images_of(RUN, range(3)), without(images_of(RUN, range(3, 8)), *routes.constants(RUN))]
    ),
    "targets in any order": tensors(
        RUN | {key: RUN[key][np.argsort(-RUN[key][:, 0], kind="stable")] for key in [POSES]}
    ),
    "float64": with_rows(torch.Tensor.double),
    "requires_grad": with_rows(torch.Tensor.requires_grad_),
    "a parameter": with_rows(torch.nn.Parameter),
    "transposed": with_rows(lambda rows: rows.transpose(1, 2).contiguous().transpose(1, 2)),
    "sliced": with_rows(lambda rows: rows.repeat(2, 2, 2)[8:, : rows.shape[1], rows.shape[2] :]),
}


@pytest.mark.parametrize("form", PT_FORMS)
def test_pt_holding(form, tmp_path):
    torch.save(PT_FORMS[form], tmp_path / "run.pt")
    assert_is_the_run(tmp_path / "run.pt")


def test_pt_in_the_legacy_format(tmp_path):
    torch.save(tensors(RUN), tmp_path / "run.pth", _use_new_zipfile_serialization=False)
    assert_is_the_run(tmp_path / "run.pth")


@pytest.mark.parametrize("route", ["pt", "compact parquet", "api"])
def test_bfloat16_counts_as_its_float32_copy(route, through):
    rounded = torch.tensor(RUN[ROWS]).bfloat16()
    found, expected = through(route, RUN | {ROWS: rounded}), through("pt", RUN | {ROWS: rounded.float()})
    assert (found.pr_curve, found.oks) == (expected.pr_curve, expected.oks)


@pytest.mark.parametrize("route", ["pt", "npz", "npy"])
def test_a_file_large_enough_to_be_mapped_is_read_whole(route, through):
    small = random_scene(1)
    large = small | {ROWS: np.pad(small[ROWS], ((0, 0), (270_000, 0), (0, 0)))}
    curve = through(route, large, chunk_bytes=2**24).pr_curve
    assert (curve.true_positives, curve.false_positives) == oracles.counts(oracles.outcomes(small)[0])


def retyped(table, outer, inner, number=None):
    for name in (ROWS, BOXES, POSES):
        width = len(table[name].combine_chunks().flatten()[0])
        table = table.set_column(
            table.schema.get_field_index(name), name, table[name].cast(outer(inner(number or pa.float32(), width)))
        )
    return table


def large_list(kind, width=None):
    return pa.large_list(kind)


def plain_list(kind, width=None):
    return pa.list_(kind)


def with_column(table, name, column):
    return table.drop_columns(name).append_column(name, column)


PARQUET_FORMS = {
    "large lists": lambda table, path: pq.write_table(retyped(table, large_list, large_list), path),
    "fixed-size rows": lambda table, path: pq.write_table(retyped(table, plain_list, pa.list_), path, 3),
    "float64": lambda table, path: pq.write_table(retyped(table, plain_list, plain_list, pa.float64()), path),
    "tensor extension": lambda table, path: pq.write_table(
        with_column(table, ROWS, pa.FixedShapeTensorArray.from_numpy_ndarray(RUN[ROWS])), path, 3
    ),
    "null for no targets": lambda table, path: pq.write_table(
        with_column(table, BOXES, pa.array([rows or None for rows in table[BOXES].to_pylist()])), path
    ),
    "dictionary ids": lambda table, path: pq.write_table(
        with_column(table, "image_id", table["image_id"].dictionary_encode()), path
    ),
    "other columns": lambda table, path: pq.write_table(table.append_column("camera", pa.array([{"a": 1}] * 8)), path),
    "pandas": lambda table, path: pd.DataFrame(table.to_pydict(), index=range(8, 0, -1)).to_parquet(path),
    "pandas round trip": lambda table, path: table.to_pandas().to_parquet(path),
    "polars": lambda table, path: pl.DataFrame(table.to_pydict()).write_parquet(path),
    "polars arrays": lambda table, path: pl.from_arrow(retyped(table, plain_list, pa.list_)).write_parquet(path),
}


@pytest.mark.parametrize("form", PARQUET_FORMS)
@pytest.mark.parametrize("dump", [RUN, RAGGED], ids=["dense", "ragged"])
def test_parquet_written_as(form, dump, tmp_path):
    PARQUET_FORMS[form](plain_table(dump), tmp_path / "run.parquet")
    assert_is_the_run(tmp_path / "run.parquet")


@pytest.mark.parametrize(
    ("name", "second", "message"),
    [
        (ROWS, [[10, 10, 30, 30, 1, None]], "image 1: .*null"),
        (ROWS, [[10, 10, 30, 30, 1, 0.9], None], "image 1: .*null"),
        (ROWS, None, "image 1: .*null"),
        (ROWS, [[10, 10, 30, 30, 1, 0.9], [10, 10, 30, 30]], "image 1: .*different lengths"),
        (ROWS, [[10, 10, 30, 30, 1, 0.9, 0.1]], "image 1: .*shape"),
        (BOXES, [[0, None, 0.1, 0.2, 0.2]], "image 1: .*null"),
        (BOXES, [[1, 0, 0.1, 0.1, 0.2, 0.2]], "image 1: .*without the batch column"),
        ("n_classes", 2, "same in every row"),
    ],
)
def test_a_bad_parquet_cell_is_refused(name, second, message, tmp_path):
    table = plain_table(HIT)
    pq.write_table(with_column(table, name, pa.array([table[name][0].as_py(), second])), tmp_path / "run.parquet")
    with pytest.raises(evalkit.DumpError, match=message):
        evalkit.evaluate(tmp_path / "run.parquet")


def test_npz_compressed_or_stacked_from_batches_of_one(tmp_path):
    np.savez_compressed(tmp_path / "small.npz", **RUN)
    assert_is_the_run(tmp_path / "small.npz")
    assert_is_the_run(save_npz(RUN | {ROWS: RUN[ROWS][:, None]}, tmp_path / "stacked.npz"))


def test_ultralytics_keypoints_without_a_confidence(tmp_path):
    rows = np.delete(in_layout(RUN, "ultralytics")[ROWS], [9, 12], axis=1)
    assert_is_the_run(save_npz(RUN | {ROWS: rows, "layout": "ultralytics"}, tmp_path / "run.npz"))


@pytest.mark.parametrize("box_format", ["xywh", "cxcywh", "xyxy"])
@pytest.mark.parametrize("unit", ["", "-pixels"])
def test_each_target_format(box_format, unit, tmp_path):
    boxes, poses = RUN[BOXES].copy(), RUN[POSES].copy()
    boxes[:, 2:4] += boxes[:, 4:] / 2 * (box_format == "cxcywh")
    boxes[:, 4:] += boxes[:, 2:4] * (box_format == "xyxy")
    if unit:
        boxes[:, 2:] *= (256, 128) * 2
        poses[:, 1:] *= (256, 128, 1) * 2
    assert_is_the_run(save_pt(RUN | {BOXES: boxes, POSES: poses}, tmp_path / "run.pt"), target_format=box_format + unit)


def test_normalised_boxes_and_keypoints(tmp_path):
    rows = RUN[ROWS] / np.float32([256, 128] * 2 + [1] * 4 + [256, 128, 1] * 2)
    assert_is_the_run(save_pt(RUN | {ROWS: rows}, tmp_path / "run.pt"), normalized_boxes=True)


def test_a_folder_leaves_out_hidden_and_other_files(tmp_path):
    for number, part in enumerate(batches_of(RUN, 3)):
        save_pt(part, tmp_path / f"rank{number}.pt")
    for name in ("._rank0.pt", "_SUCCESS", "notes.txt", "coco.json"):
        (tmp_path / name).write_text("x")
    assert_is_the_run(tmp_path)


class MakesAFolder:
    def __reduce__(self):
        return os.mkdir, ("ran",)


LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\nsize 12345\n"
NOT_DUMPS = {
    "state_dict.pt": (lambda path: torch.save(torch.nn.Linear(2, 2).state_dict(), path), "checkpoint"),
    "model.pt": (lambda path: torch.save({"model": torch.nn.Linear(2, 2)}, path), "names torch.nn.*Linear"),
    "code.pt": (lambda path: torch.save(HIT | {"extra": MakesAFolder()}, path), "mkdir.*nothing in it was run"),
    "objects.pt": (lambda path: torch.save({ROWS: np.array([None])}, path), "nothing in it was run"),
    "sparse.pt": (lambda path: save_pt(HIT | {ROWS: torch.tensor(HIT[ROWS]).to_sparse()}, path), "sparse"),
    "meta.pt": (lambda path: save_pt(HIT | {"image_ids": [torch.zeros(1, device="meta")] * 2}, path), "meta tensor"),
    "names.pt": (lambda path: save_pt(HIT | {"class_names": [os.fsdecode(b"caf\xe9")]}, path), "not valid Unicode"),
    "tensor.pt": (lambda path: torch.save(torch.zeros(1, 1, 6), path), "must hold a dict"),
    "no_batches.pt": (lambda path: torch.save([], path), "no images"),
    "no_images.pt": (lambda path: save_pt(images_of(HIT, []), path), "no images"),
    "no_images.parquet": (lambda path: pq.write_table(plain_table(HIT)[:0], path), "no images"),
    "no_images.npz": (lambda path: save_npz(images_of(HIT, []), path), "no images"),
    "table.parquet": (lambda path: pq.write_table(pa.table({"a": [1]}), path), "not a dump"),
    "code.npz": (lambda path: save_npz({ROWS: np.array([MakesAFolder()])}, path), "Python objects"),
    "code.npy": (lambda path: np.save(path, np.array([MakesAFolder()])), "Python objects"),
    "run.txt": (lambda path: path.write_text("x"), "must end in"),
    "absent.pt": (lambda path: None, "No such file"),
    "folder": (Path.mkdir, "holds no"),
    **{f"empty.{suffix}": (Path.touch, "empty") for suffix in ("pt", "parquet", "npz", "npy", "json")},
    **{
        f"pointer.{suffix}": (lambda path: path.write_bytes(LFS_POINTER), "git lfs pull")
        for suffix in ("pt", "parquet", "npz", "npy", "json")
    },
}


@pytest.mark.parametrize("name", NOT_DUMPS)
def test_what_is_no_dump_is_refused_in_one_line_and_nothing_in_it_runs(name, cli, tmp_path):
    write, message = NOT_DUMPS[name]
    write(tmp_path / name)
    code, _, err = cli("eval", name)
    assert code == 2
    assert re.fullmatch(rf"error: {name}: .*{message}.*\n", err)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("route", ["pt", "plain parquet", "compact parquet", "npz", "npy", "coco results"])
@pytest.mark.parametrize("share", [0.01, 0.5, 0.99])
def test_a_cut_off_file_is_refused(route, share, tmp_path):
    path, options = routes.FILES[route](RUN, tmp_path, {})
    os.truncate(path, int(path.stat().st_size * share))
    with pytest.raises(evalkit.DumpError, match=rf"^.*{path.name}: .*cut off.*$"):
        evalkit.evaluate(path, **options)
