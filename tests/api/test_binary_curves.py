"""Binary curves, from memory and from classification dumps, against a direct count."""

import subprocess
import sys
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import torch

import evalkit
from evalkit.api.binary_curves import count_curve
from tests.writers import save_npz, save_pt

GRID = [step / 200 for step in range(201)]


def save_parquet(dump, path):
    count = len(dump["labels"])
    columns = {
        key: [value] * count if key == "class_names" else list(value) if np.ndim(value) > 1 else value
        for key, value in dump.items()
    }
    pq.write_table(pa.table(columns), path, row_group_size=100 if count < 1000 else count)
    return path


def _rows(dump, part):
    return {key: value if key == "class_names" else value[part] for key, value in dump.items()}


FILES = {
    "pt": lambda dump, folder: save_pt(dump, folder / "run.pt"),
    "npz": lambda dump, folder: save_npz(dump, folder / "run.npz"),
    "parquet": lambda dump, folder: save_parquet(dump, folder / "run.parquet"),
    "batches": lambda dump, folder: save_pt([_rows(dump, np.s_[:1]), _rows(dump, np.s_[1:])], folder / "run.pt"),
    "shards": lambda dump, folder: [save_npz(_rows(dump, np.s_[at::2]), folder / f"{at}.npz") for at in (1, 0)],
}


@pytest.fixture(params=["memory", *FILES])
def curve_of(request, tmp_path):
    def count(labels, predictions, weights=None, num_thresholds=201):
        if request.param == "memory":
            return count_curve(labels, predictions, weights, num_thresholds, "here")
        given = {"labels": labels, "predictions": predictions, "weights": weights}
        dump = {key: np.asarray(value) for key, value in given.items() if value is not None}
        path = FILES[request.param](dump, tmp_path)
        return evalkit.evaluate(path, num_thresholds=num_thresholds).binary_curves["positive"]

    return count


def assert_counts(curve, labels, scores, weights=None, grid=GRID):
    says_yes = scores >= np.array(grid, scores.dtype)[:, None]
    sides = {"tp": says_yes & labels, "fp": says_yes & ~labels, "tn": ~says_yes & ~labels, "fn": ~says_yes & labels}
    assert curve.thresholds == grid
    for name, flags in sides.items():
        if weights is None:
            assert getattr(curve, name) == flags.sum(axis=1).tolist()
        else:
            np.testing.assert_allclose(getattr(curve, name), flags @ weights, rtol=1e-13)


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_counts_equal_a_direct_count_on_and_off_the_grid(dtype, is_weighted, curve_of):
    rng = np.random.default_rng(0)
    just_below = np.nextafter(np.float32(GRID), np.float32(0))
    scores = np.concatenate([GRID, just_below, rng.random(500)]).astype(dtype)
    labels, weights = rng.random(len(scores)) < scores, rng.integers(0, 3, len(scores)) * rng.random(len(scores))
    weights = weights if is_weighted else None
    assert_counts(curve_of(labels, scores, weights), labels, scores, weights)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_score_on_the_grid_counts_there_and_not_beyond(dtype, curve_of):
    curve = curve_of([1] * 5, np.array([0.29, 0.53, 0.57, 0.58, 0.59], dtype), num_thresholds=101)
    assert [curve.tp[step] for step in (29, 30, 53, 54, 57, 58, 59, 60)] == [5, 4, 4, 3, 3, 2, 1, 0]


@pytest.mark.parametrize(
    ("labels", "scores", "areas"),
    [
        ([1, 0, 1, 0], [1, 0, 1, 0], (1, 1)),
        ([1] + [0] * 99, [0.0] * 100, (0.01, 0.01)),
        ([1, 0, 1], [0.9, 0.6, 0.3], (1 / 2 + (1 / 2 + 2 / 3) / 4, 1 / 2 + 1 / 3)),
        ([0, 1], [0.9, 0.1], (1 / 4, 1 / 2)),
        ([0, 0], [0.9, 0.1], (None, None)),
    ],
    ids=["perfect", "all zero", "hand-worked", "backwards", "no positive"],
)
def test_trapezoid_and_stepwise_ap(labels, scores, areas, curve_of):
    curve = curve_of(labels, scores)
    assert (curve.ap, curve.ap_stepwise) == pytest.approx(areas, abs=1e-15)


@pytest.mark.parametrize("seed", range(5))
def test_areas_and_max_f1_equal_those_over_the_distinct_scores(seed):
    rng = np.random.default_rng(seed)
    scores, weights = rng.integers(0, 150, 80) / 200, rng.random(80)
    labels = rng.random(80) < scores
    cuts = [scores >= score for score in sorted(set(scores), reverse=True)]
    points = [(weights[cut & labels].sum() / np.array([weights[labels].sum(), weights[cut].sum()])) for cut in cuts]
    steps = list(pairwise([(0, points[0][1]), *points]))
    curve = count_curve(labels, scores, weights, 201, "here")
    assert curve.ap_stepwise == pytest.approx(sum((r1 - r0) * p1 for (r0, _), (r1, p1) in steps))
    assert curve.ap == pytest.approx(sum((r1 - r0) * (p0 + p1) / 2 for (r0, p0), (r1, p1) in steps))
    assert curve.max_f1 == pytest.approx(max(2 * p * r / (p + r) for r, p in points if r))


@pytest.mark.parametrize("as_indices", [True, False])
@pytest.mark.parametrize("route", FILES)
def test_each_class_is_counted_against_the_rest(route, as_indices, tmp_path):
    rng = np.random.default_rng(1)
    scores, weights, indices = rng.random((300, 3), np.float32), rng.random(300), rng.integers(0, 3, 300)
    labels = np.eye(3, dtype=bool)[indices] if as_indices else rng.random((300, 3)) < 0.4
    dump = {"labels": indices if as_indices else labels, "predictions": scores, "weights": weights}
    path = FILES[route](dump | {"class_names": ["a", "b", "c"]}, tmp_path)
    summary = evalkit.evaluate(path)
    assert (summary.dump.n_images, summary.dump.n_targets) == (300, labels.sum())
    for column, name in enumerate("abc"):
        assert_counts(summary.binary_curves[name], labels[:, column], scores[:, column], weights)
        assert summary.binary_curves[name] == count_curve(labels[:, column], scores[:, column], weights, 201, "here")
    assert evalkit.evaluate(path, chunk_bytes=4096, workers=3) == summary


def test_logits_go_through_a_sigmoid(tmp_path):
    path = save_npz({"labels": [1, 1], "predictions": [0.3, 2.0]}, tmp_path / "run.npz")
    tp = evalkit.evaluate(path, logits=True, num_thresholds=101).binary_curves["positive"].tp
    assert [tp[step] for step in (57, 58, 88, 89)] == [2, 1, 1, 0]


def test_in_memory_any_shape_or_type_counts_alike_and_scores_are_clipped():
    expected = count_curve([1, 0, 1, 0], [1, 0.5, 0, 0], [2] * 4, 3, "here")
    assert (expected.tp, expected.fp) == ([4, 2, 2], [4, 2, 0])
    scores = torch.tensor([[np.inf, -3], [0.5, -0.0]], dtype=torch.bfloat16, requires_grad=True).T
    assert count_curve(torch.tensor([[True, False], [True, False]]), scores, 2, 3, "here") == expected


def test_in_memory_many_blocks_add_up():
    rng = np.random.default_rng(2)
    labels, scores, weights = rng.random(300_001) < 0.3, rng.random(300_001, np.float32), rng.random(300_001)
    assert_counts(count_curve(labels, scores, weights, 3, "here"), labels, scores, weights, [0, 0.5, 1])
    scores[300_000] = np.nan
    with pytest.raises(evalkit.DumpError, match="here, example 300000"):
        count_curve(labels, scores, None, 3, "here")


@pytest.mark.parametrize(
    ("labels", "scores", "weights", "message"),
    [
        ([0, 1], [0.5, np.nan], None, r"example \d: .*NaN"),
        ([0, 2], [0.5, 0.5], None, "labels must be 0 or 1"),
        ([-1, 1], [0.5, 0.5], None, "labels must be 0 or 1"),
        ([0.5, np.nan], [0.5, 0.5], None, "labels must be 0 or 1"),
        ([0, 1], [0.5, 0.5], [1, -1], "weights must lie from 0"),
        ([0, 1], [0.5, 0.5], [1, np.nan], "weights must lie from 0"),
        ([0, 1], [0.5, 0.5], [np.inf, 1], "weights must lie from 0"),
    ],
)
def test_bad_values_are_refused_by_every_route(labels, scores, weights, message, curve_of):
    with pytest.raises(evalkit.DumpError, match=message):
        curve_of(labels, scores, weights)


@pytest.mark.parametrize(
    ("labels", "scores", "weights", "message"),
    [
        ([0, 1, 1], [0.5, 0.5], None, "sizes differ"),
        ([0, 1], [0.5, 0.5], [1], "sizes differ"),
        (np.ones((2, 3)), np.ones((3, 2)), None, "sizes differ"),
        (["cat", "dog"], [0.5, 0.5], None, "only numbers"),
        ([], [], None, "no examples"),
    ],
)
def test_bad_shapes_in_memory_are_refused(labels, scores, weights, message):
    with pytest.raises(evalkit.DumpError, match=message):
        count_curve(labels, scores, weights, 201, "here")


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({"labels": [0, 3]}, {}, "example 1: the label 3 is not a class from 0 to 2"),
        ({"labels": [0, 1.5]}, {}, "the label 1.5 is not a class"),
        ({"labels": [0, 1, 2]}, {}, "differ"),
        ({"labels": np.ones((2, 2))}, {}, r"labels must have the shape \[N\] or \[N, 3\]"),
        ({"labels": ["a", "b"]}, {}, "only numbers"),
        ({"predictions": np.full((2, 3), -2.0)}, {}, "--logits"),
        ({"predictions": np.ones((2, 3, 3))}, {}, r"\[N\] or \[N, C\]"),
        ({"weights": np.ones((2, 3))}, {}, "one number for each example"),
        ({"class_names": ["a", "b"]}, {}, "2 class_names, but 3 scores"),
        ({"labels": [], "predictions": np.ones((0, 3))}, {}, "has no"),
        ({}, {"nms_iou_threshold": 0.5}, "--nms-iou-threshold does not apply"),
        ({}, {"layout": "yolov5"}, "--layout does not apply"),
        ({}, {"ap": True}, "classification dump"),
    ],
)
def test_a_bad_classification_dump_is_refused(changes, options, message, tmp_path):
    path = save_npz({"labels": [0, 1], "predictions": np.full((2, 3), 0.3)} | changes, tmp_path / "run.npz")
    with pytest.raises(evalkit.EvalkitError, match=message):
        evalkit.evaluate(path, **options)


_PEAKS = """
import sys, evalkit
for path in sys.argv[1:]:
    curve = evalkit.evaluate(path, workers=1, chunk_bytes=2**23).binary_curves["positive"]
    peak = next(line for line in open("/proc/self/status") if line.startswith("VmHWM")).split()[1]
    print(curve.tp[100], curve.fp[100], int(peak) // 1024)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it reads the peak memory from /proc")
@pytest.mark.parametrize(("route", "few"), [("parquet", 2_000_000), ("npz", 500_000)])
def test_ten_million_examples_stream_in_flat_memory(route, few, tmp_path, monkeypatch):
    """The smaller run is just large enough to fill the reader's buffers."""
    monkeypatch.setenv("ARROW_DEFAULT_MEMORY_POOL", "system")  # Arrow's own pool holds a varying amount in reserve
    rng = np.random.default_rng(0)
    labels, scores = rng.integers(0, 2, 10**7), rng.random(10**7)  # 160 MB
    (tmp_path / "few").mkdir()
    dump = {"labels": labels, "predictions": scores}
    paths = FILES[route](_rows(dump, np.s_[:few]), tmp_path / "few"), FILES[route](dump, tmp_path)
    printed = subprocess.run([sys.executable, "-c", _PEAKS, *paths], capture_output=True, check=True).stdout.split()
    paths[1].unlink()
    *_, small_peak, tp, fp, peak = map(int, printed)
    assert [fp, tp] == np.bincount(labels[np.float32(scores) >= 0.5]).tolist()
    assert peak - small_peak < 40
