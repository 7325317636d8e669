import math

import numpy as np
import pytest

from tests import oracles, routes
from tests.scenes import ROWS, A, B, Found, Target, random_scene, scene, without

SIGMAS = [0.03, 0.1, 0.25]
FORMULAS = [{}, {"use_cocoeval_oks": False}, {"area_factor": 1.7}]
NMS = [{}, {"max_detections": 2}, {"agnostic_nms": True}, {"multi_label": True, "max_detections": 6}]


def pose_scene(seed):
    return random_scene(seed, n_images=16, n_classes=2, n_keypoints=3, most_targets=3, most_strays=2)


def assert_figures_as_the_oracle(result, dump, poses, **formula):
    expected = oracles.oks(dump, poses, SIGMAS, **formula)
    keypoints = expected.pop("keypoints")
    assert {name: getattr(result, name) for name in expected} == pytest.approx(expected, abs=1e-7)
    for found, pairs in zip(result.keypoints, keypoints, strict=True):
        assert found.count == len(pairs)
        assert [found.similarity, found.pixel_error] == pytest.approx(np.mean(pairs, axis=0), abs=1e-4)


@pytest.mark.parametrize("route", ["api", "compact parquet", "plain parquet", "ultralytics", "coco targets"])
@pytest.mark.parametrize("nms", NMS, ids=str)
def test_oks_of_candidates_equals_the_oracle(route, nms, through):
    dump = pose_scene([NMS.index(nms), len(route)])
    result = through(route, dump, sigmas=SIGMAS, **nms).oks
    assert_figures_as_the_oracle(result, dump, oracles.poses_of(dump, **nms))


@pytest.mark.parametrize("route", ["api", "pt", "pt batches", "compact parquet", "plain parquet"])
@pytest.mark.parametrize("formula", FORMULAS, ids=str)
def test_oks_of_finished_poses_equals_the_oracle(route, formula, through):
    dump = pose_scene([FORMULAS.index(formula), len(route), 1])
    poses = oracles.poses_of(dump, nms_iou_threshold=0.8)
    result = through(route, without(dump, ROWS) | {"keypoints": poses}, sigmas=SIGMAS, **formula).oks
    assert_figures_as_the_oracle(result, dump, poses, **formula)


@pytest.mark.parametrize("route", ["end-to-end", "dicts", "coco results"])
def test_oks_of_finished_detections_equals_the_oracle(route, through):
    dump = pose_scene(0)
    result = through(route, dump, sigmas=SIGMAS).oks
    assert_figures_as_the_oracle(result, dump, oracles.poses_of(dump, no_nms=True))


def test_pairing_is_optimal_and_not_greedy(through):
    box = (0, 0, 100, 100)
    targets = [Target(box, pose=[(x, 50, 2)]) for x in (50, 56)]
    dump = without(scene(targets, keypoints=[np.float32([[(52, 50, 1)], [(46, 50, 1)]])]), ROWS)
    assert through("api", dump).oks.oks == pytest.approx(math.exp(-16 / (2 * 5300 * 0.08**2)))


def test_counts_and_keypoint_figures_leave_out_far_off_pairs_and_unlabelled_targets(through):
    pose = np.array([(15, 15, 2), (25, 25, 2), (20, 20, 0)])
    dump = scene(
        [Target(A, pose=pose), Found(A, pose=np.add(pose, [(0, 0, 0), (3, 4, 0), (9, 9, 0)]))],
        [Target(A, pose=pose), Found(B, pose=pose + 50)],
        [Target(A, pose=pose * (1, 1, 0)), Found(A, pose=pose)],
    )
    result = through("pt", dump, sigmas=[0.1] * 3).oks
    off = math.exp(-25 / (2 * 0.53 * 400 * 0.2**2))
    assert (result.n_paired, result.n_missed, result.n_extra, result.n_unlabelled) == (1, 1, 2, 1)
    assert (result.oks, result.oks_per_target) == pytest.approx(((1 + off) / 2 / 3, (1 + off) / 2 / 2))
    figures = [value for point in result.keypoints for value in (point.count, point.similarity, point.pixel_error)]
    assert figures == pytest.approx([1, 1, 0, 1, off, 5, 0, None, None], abs=1e-4)
    assert np.flatnonzero(result.histogram).tolist() == [0, int((1 + off) / 2 * len(result.histogram))]


def test_without_a_labelled_target_oks_per_target_is_undefined(through):
    summary = through("pt", scene([Target(A, pose=[(0, 0, 0)]), Found(A, pose=[(0, 0, 1)])]))
    assert (summary.oks.oks, summary.oks.oks_per_target) == (0, None)
    assert any("No target has a labelled keypoint" in text for text in summary.warnings)


@pytest.mark.parametrize("route", routes.AS_IS)
@pytest.mark.parametrize(("keys", "options"), [({"task": "fomo"}, {}), ({}, {"fomo": True})])
def test_fomo_points_are_compared_with_box_centres(route, keys, options, through):
    dump = without(scene([Target(A)], keypoints=np.float32([[[(23, 24, 0.9, 0)]]]), **keys), ROWS)
    assert through(route, dump, **options).oks.oks == pytest.approx(math.exp(-25 / (2 * 212 * 0.08**2)), rel=1e-4)
