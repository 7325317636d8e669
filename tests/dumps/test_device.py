"""The cut on a GPU, tried on CPU tensors that claim to be elsewhere and count what is copied off them."""

from typing import ClassVar

import numpy as np
import pytest
import torch

import evalkit
from evalkit.dumps.device import is_on_device
from tests.routes import constants
from tests.scenes import BOXES, POSES, ROWS, edited, random_scene
from tests.writers import as_dicts, in_layout, tensors

pytestmark = pytest.mark.filterwarnings("ignore::evalkit.EvalkitWarning")
RUN = random_scene(0, n_images=10, n_keypoints=2, crowds=False)
LAYOUTS = ("luxonis", "ultralytics", "yolov5", "end-to-end")
TYPES = (torch.float32, torch.float16, torch.bfloat16, torch.float64)


class Elsewhere(torch.Tensor):
    is_cpu = False
    copied: ClassVar[list] = []

    def numpy(self, *, force=False):
        if not force:
            raise TypeError("can't convert a device's tensor to numpy")
        self.copied.append(tuple(self.shape))
        return self.as_subclass(torch.Tensor).numpy(force=True).copy()


def moved(value):
    if isinstance(value, dict):
        return {key: moved(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(moved, value))
    return value.as_subclass(Elsewhere) if type(value) is torch.Tensor else value


def batch_of(dump, layout, dtype=torch.float32, as_list=False):
    dump = dump if layout == "luxonis" else in_layout(dump, layout)
    batch = tensors({key: value for key, value in dump.items() if key not in constants(dump)})
    if ROWS in batch:
        rows = batch[ROWS].to(dtype).requires_grad_()
        batch[ROWS] = list(rows) if as_list else rows
    return batch


def written(batch, path, **options):
    """Give the compact dump of the batch, which holds every value that is kept, or the error."""
    try:
        with evalkit.DumpWriter(path, **constants(RUN), **options) as writer:
            writer.add(**batch)
    except evalkit.DumpError as error:
        return str(error)
    return path.read_bytes()


def as_logits(dump, layout):
    rows = dump[ROWS].copy()
    columns = slice(4 if layout == "yolov5" else 5, 8)
    rows[..., columns] = torch.from_numpy(rows[..., columns]).logit().numpy()  # infinite at 0 and at 1
    return dump | {ROWS: rows}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("as_list", [False, True])
@pytest.mark.parametrize("logits", [False, True])
def test_the_same_rows_are_kept(layout, dtype, as_list, logits, tmp_path):
    weights = np.random.default_rng(0).choice([0, 0.35, 1, 1], RUN[ROWS].shape[:2])
    dump = edited(RUN, ROWS, (..., 4), weights)
    batch = batch_of(as_logits(dump, layout) if logits else dump, layout, dtype, as_list)
    for floor in (0, 0.35, 1):  # many scores are exactly 0.35, which float32 rounds down
        options = {"layout": layout, "logits": logits, "floor": floor}
        expected = written(batch, tmp_path / "cpu.parquet", **options)
        assert isinstance(expected, bytes)
        assert written(moved(batch), tmp_path / "device.parquet", **options) == expected


@pytest.mark.parametrize("layout", ["detr", "rt-detr", "dicts"])
def test_finished_queries_and_dicts_are_read(layout, tmp_path):
    plain = random_scene(1)
    if layout == "dicts":
        batch, options = tensors({key: as_dicts(plain)[key] for key in ("predictions", "targets")}), {}
    else:
        batch, options = batch_of(plain, layout), {"layout": layout}
    expected = written(batch, tmp_path / "cpu.parquet", **options)
    assert isinstance(expected, bytes)
    assert any(map(is_on_device, moved(batch).values()))
    assert written(moved(batch), tmp_path / "device.parquet", **options) == expected


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", TYPES[:3])
@pytest.mark.parametrize("as_list", [False, True])
@pytest.mark.parametrize(("column", "value"), [(5, np.nan), (5, 1.5), (slice(5, 8), -0.5), (0, np.inf)])
def test_the_same_error_is_raised(layout, dtype, as_list, column, value, tmp_path):
    dump = edited(RUN, ROWS, (..., slice(5, 8)), RUN[ROWS][..., 5:8].clip(0.01))
    dump = edited(edited(dump, ROWS, (4, 2, slice(5, 8)), 0.75), ROWS, (4, 2, column), value)
    batch = batch_of(dump, layout, dtype, as_list)
    expected = written(batch, tmp_path / "cpu.parquet", layout=layout, floor=0.7)
    assert "image 4" in expected
    assert written(moved(batch), tmp_path / "device.parquet", layout=layout, floor=0.7) == expected


@pytest.mark.parametrize("value", [np.nan, -1, 2])
def test_a_bad_weight_is_refused_on_a_row_below_the_floor(value, tmp_path):
    batch = batch_of(edited(RUN, ROWS, (3, 0, 4), value), "yolov5")
    expected = written(batch, tmp_path / "cpu.parquet", layout="yolov5")
    assert "image 3: the values of column 4" in expected
    assert written(moved(batch), tmp_path / "device.parquet", layout="yolov5") == expected


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", TYPES[:3])
@pytest.mark.parametrize("as_list", [False, True])
@pytest.mark.parametrize("kind", [evalkit.PrecisionRecallCurve, evalkit.ObjectKeypointSimilarity])
def test_only_the_rows_that_reach_the_floor_are_copied(layout, dtype, as_list, kind):
    batch = batch_of(RUN, layout, dtype, as_list)
    if kind is evalkit.PrecisionRecallCurve:
        del batch[POSES]
    on_cpu, on_device = (kind(**constants(RUN), layout=layout, nms_conf_threshold=0.5) for _ in range(2))
    on_cpu.update(**batch)
    Elsewhere.copied.clear()
    on_device.update(**batch | {ROWS: moved(batch[ROWS])})
    n_kept = (torch.from_numpy(RUN[ROWS][..., 5:8]).to(dtype) >= 0.5).any(dim=2).sum()
    assert 0 < sum(n_rows for n_rows, _ in Elsewhere.copied) == n_kept < RUN[ROWS][..., 0].size / 2
    assert on_device.result() == on_cpu.result()


def test_a_batch_with_nothing_above_the_floor_still_counts_its_targets():
    metric = evalkit.PrecisionRecallCurve(**constants(RUN))
    metric.update(**moved(batch_of(edited(RUN, ROWS, (..., 4), 0), "luxonis")))
    assert (metric.target_count, metric.true_positives.sum()) == (len(RUN[BOXES]), 0)
