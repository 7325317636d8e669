import math

import pytest
import torch
from pycocotools.cocoeval import Params

import evalkit

pytestmark = pytest.mark.filterwarnings("ignore:Each keypoint has the default sigma")

BOX = torch.tensor([[0.0, 0.0, 0.1, 0.1, 0.2, 0.2]])
KEYPOINT = torch.tensor([[0.0, 0.2, 0.2, 2.0]])
FIVE_OFF = [torch.tensor([[[23.0, 24.0, 0.0]]])]


def similarity(*positional, **parameters):
    head = {"n_keypoints": 1, "original_in_shape": torch.Size([3, 100, 100])}
    return evalkit.ObjectKeypointSimilarity(*positional, **head | parameters)


def test_an_unpaired_target_does_not_count_but_an_image_without_poses_does():
    metric = similarity(sigmas=[0.04], area_factor=0.53)
    boxes = BOX.repeat(3, 1)
    boxes[2, 0] = 1.0
    keypoints = torch.tensor([[0.0, 0.2, 0.2, 2.0], [0.0, 0.6, 0.6, 2.0], [1.0, 0.2, 0.2, 2.0]])
    metric.update([torch.tensor([[[20.0, 20.0, 1.0]]]), torch.zeros(0, 1, 3)], boxes, keypoints)
    assert metric.compute().item() == 0.5


@pytest.mark.parametrize(
    ("positional", "spread"),
    [
        ((), 0.53 * 400 * 0.08**2),
        (([0.2],), 0.53 * 400 * 0.4**2),
        (([0.2], 2.0), 2 * 400 * 0.4**2),
        (([0.2], 2.0, False), 2 * 400 * 0.2**2),
    ],
)
def test_sigmas_area_factor_and_formula(positional, spread):
    metric = similarity(*positional)
    metric.update(FIVE_OFF, BOX, KEYPOINT)
    assert metric.compute() == pytest.approx(math.exp(-25 / (2 * spread)), rel=1e-4)


def test_the_default_sigmas_are_cocos_for_17_keypoints_and_otherwise_even():
    assert similarity(n_keypoints=17).result().settings.sigmas == pytest.approx(Params("keypoints").kpt_oks_sigmas)
    assert similarity(n_keypoints=5).result().settings.sigmas == (0.04,) * 5


def test_width_scales_x_and_height_scales_y():
    metric = similarity(original_in_shape=(3, 50, 200))
    metric.update([torch.tensor([[[40.0, 10.0, 1.0]]])], BOX, KEYPOINT)
    assert metric.compute() == pytest.approx(1)


def test_fomo_does_not_read_target_keypoints():
    metric = similarity(task="fomo")
    points = [torch.tensor([[[20.0, 20.0, 0.9, 0.0], [70.0, 70.0, 0.9, 0.0]]]).view(2, 1, 4)]
    metric.update(points, BOX)
    metric.update(points, BOX, KEYPOINT * 0.1)
    metric.update(points, BOX, None)
    assert metric.compute() == pytest.approx(1)


def test_candidates_go_through_nms():
    metric = similarity(n_classes=1)
    metric.update(
        torch.tensor([[[10, 10, 30, 30, 1, 0.8, 20, 20, 1], [10, 10, 30, 31, 1, 0.9, 20, 22, 1]]]), BOX, KEYPOINT
    )
    assert metric.compute() == pytest.approx(math.exp(-4 / (2 * 212 * 0.08**2)), rel=1e-4)


def test_without_targets_the_score_is_0():
    metric = similarity()
    assert metric.compute() == 0
    metric.update(FIVE_OFF, torch.zeros(0, 6), torch.zeros(0, 4))
    with pytest.warns(evalkit.EvalkitWarning):
        assert metric.compute() == 0


@pytest.mark.parametrize(
    "parameters",
    [{"sigmas": sigmas} for sigmas in ([], [0.1, 0.1], [0], [-1], [math.nan])] + [{"area_factor": 0}, {"sigma": 1}],
    ids=str,
)
def test_a_bad_parameter_is_a_value_error_that_names_it(parameters):
    with pytest.raises(ValueError, match=next(iter(parameters))):
        similarity(**parameters)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((FIVE_OFF, BOX), "target_keypoints"),
        ((FIVE_OFF, BOX, None), "target_keypoints"),
        (([torch.zeros(1, 2, 3)], BOX, KEYPOINT), "numbers of keypoints differ"),
        (([torch.zeros(1, 3)], BOX, KEYPOINT), r"\[M, K, 3\]"),
        ((FIVE_OFF, BOX, KEYPOINT[:, 1:]), r"1 \+ 3K"),
        ((FIVE_OFF, BOX[:, 1:], KEYPOINT), r"\[Nt, 6\]"),
    ],
)
def test_a_bad_batch_is_a_value_error(arguments, message):
    with pytest.raises(ValueError, match=message):
        similarity().update(*arguments)
