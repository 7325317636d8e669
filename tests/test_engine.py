"""Every format, chunk size, worker count and sharding of the same data gives the same summary."""

import msgspec
import numpy as np
import pytest

import evalkit
from tests import routes
from tests.scenes import ROWS, A, Found, Target, batches_of, edited, images_of, random_scene, scene
from tests.writers import save_parquet, save_pt

RUN = random_scene(0, n_images=40, n_keypoints=3) | {"image_ids": list(range(40))}
FORMATS = ("pt", "pt batches", "plain parquet", "compact parquet", "npz")


def figures(summary):
    return msgspec.structs.replace(summary, dump=msgspec.structs.replace(summary.dump, files=[]))


def save_shards(route, parts, folder):
    paths = []
    for number, part in enumerate(parts):
        path, _ = routes.FILES[route](part, folder, {})
        paths.append(path.rename(folder / f"{number}{path.suffix}"))
    return paths


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return figures(routes.through("pt", RUN, tmp_path_factory.mktemp("whole"), workers=1))


@pytest.mark.parametrize("route", FORMATS)
@pytest.mark.parametrize(("chunk_bytes", "workers"), [(1, 1), (1, 5), (100_000, 2), (None, None)])
def test_any_chunk_size_and_worker_count(route, chunk_bytes, workers, whole, through):
    assert figures(through(route, RUN, chunk_bytes=chunk_bytes, workers=workers)) == whole


@pytest.mark.parametrize("route", FORMATS)
@pytest.mark.parametrize("size", [1, 17])
def test_any_sharding_in_any_order(route, size, whole, tmp_path):
    shuffled = images_of(RUN, np.random.default_rng(size).permutation(40))
    save_shards(route, batches_of(shuffled, size), tmp_path)
    assert figures(evalkit.evaluate(tmp_path)) == whole


def test_shards_of_different_formats(whole, tmp_path):
    first, second = batches_of(RUN, 20)
    paths = save_pt(first, tmp_path / "a.pt"), save_parquet(second, tmp_path / "b.parquet", row_group_size=3)
    assert figures(evalkit.evaluate(*paths)) == whole


def test_the_metric_classes_give_the_summary_of_a_file(whole, through):
    result = through("api", RUN, chunk_bytes=1)
    assert (result.pr_curve, result.oks) == (whole.pr_curve, whole.oks)


@pytest.mark.parametrize("route", FORMATS)
def test_an_image_in_two_shards_is_refused_or_dropped(route, tmp_path):
    hit, miss = [Target(A), Found(A)], [Target(A)]
    paths = save_shards(
        route, [scene(hit, miss, image_ids=["a", "c"]), scene(miss, hit, image_ids=["b", "a"])], tmp_path
    )
    with pytest.raises(evalkit.DumpError, match=r"(?s)1\.\w+, image 1 \(id 'a'\).*--drop-duplicates"):
        evalkit.evaluate(paths)
    summary = evalkit.evaluate(paths, drop_duplicates=True)
    assert (summary.dump.n_images, summary.pr_curve.recall[50]) == (3, 1 / 3)


@pytest.mark.parametrize("route", ["pt", "plain parquet"])
def test_logits_are_logits_in_a_shard_whose_values_look_like_scores(route, tmp_path):
    paths = save_shards(route, [scene([Target(A), Found(A, logit)]) for logit in (0.3, 2.0)], tmp_path)
    counts = evalkit.evaluate(paths, logits=True, num_thresholds=1001).pr_curve.true_positives
    assert [counts[point] for point in (574, 575, 880, 881)] == [2, 1, 1, 0]


@pytest.mark.parametrize("route", FORMATS)
@pytest.mark.parametrize("change", [{"class_names": list("abc")}, {"iou_thres": 0.6}, {"n_classes": 2}], ids=str)
def test_shards_that_disagree_are_refused(route, change, tmp_path):
    first, second = batches_of(scene([Target(A), Found(A)], [Target(A)], n_classes=3), 1)
    with pytest.raises(evalkit.DumpError, match=r"1\.\w+: "):
        evalkit.evaluate(save_shards(route, [first, second | change], tmp_path))


def test_a_file_given_twice_is_refused(tmp_path):
    with pytest.raises(evalkit.DumpError, match="twice"):
        evalkit.evaluate(save_pt(RUN, tmp_path / "run.pt"), tmp_path)


def test_the_first_bad_image_is_named_whatever_the_timing(through):
    with pytest.raises(evalkit.DumpError, match="image 11 "):
        through("pt", edited(RUN, ROWS, np.s_[11:, 0, 5], np.nan), chunk_bytes=1, workers=8)
