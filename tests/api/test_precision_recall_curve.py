import numpy as np
import pytest
import torch

import evalkit
from tests import oracles
from tests.scenes import BOXES, ROWS, A, B, Found, Target, random_scene, scene

SHAPE = (3, 100, 100)
OVERLAPPING = scene([Target(A), Found(A), Found((14, 10, 34, 30), 0.8), Found(B, 0.0005)])  # IoU 2/3


def curve(**parameters):
    return evalkit.PrecisionRecallCurve(**{"n_classes": 1, "original_in_shape": SHAPE} | parameters)


def updated(dump, **parameters):
    metric = curve(**parameters)
    metric.update(dump[ROWS], dump[BOXES])
    return metric


def test_one_detection_on_the_only_target():
    metric = curve(original_in_shape=torch.Size([3, 64, 64]), confidence_thresholds=[0.0, 0.5, 0.9])
    metric.update(torch.tensor([[[0.0, 0.0, 32.0, 32.0, 1.0, 0.8]]]), torch.tensor([[0.0, 0.0, 0.0, 0.0, 0.5, 0.5]]))
    values = metric.compute()
    assert {name: value.tolist() for name, value in values.items()} == {
        "confidence": np.float32([0, 0.5, 0.9]).tolist(),
        "precision": [1, 1, 1],
        "recall": [1, 1, 0],
        "f1": [1, 1, 0],
        "max_f1": 1,
        "confidence_at_max_f1": 0,
    }
    assert (metric.true_positives.tolist(), metric.false_positives.tolist()) == ([1, 1, 0], [0, 0, 0])
    assert metric.target_count.item() == 1
    assert metric.get_loggable_values(values) == (1, {"confidence_at_max_f1": 0})


def test_the_defaults():
    settings = curve().result().settings
    assert (settings.nms_conf_threshold, settings.nms_iou_threshold, settings.max_detections) == (0.001, 0.45, 300)
    assert (settings.matching_iou_threshold, list(settings.confidence_thresholds)) == (0.5, oracles.GRID)


@pytest.mark.parametrize(
    ("parameters", "grid"),
    [
        ({}, oracles.GRID),
        ({"num_thresholds": 2}, [0, 1]),
        ({"num_thresholds": 4, "min_confidence": 0.1, "max_confidence": 0.7}, [0.1, 0.3, 0.5, 0.7]),
        ({"min_confidence": 0.9}, [step / 1000 for step in range(900, 1001)]),
        ({"confidence_thresholds": torch.tensor([0.2, 0.53])}, [0.2, 0.53]),
    ],
)
def test_each_grid_point_is_the_float32_nearest_its_decimal(parameters, grid):
    assert curve(**parameters).thresholds.tolist() == np.float32(grid).tolist()


@pytest.mark.parametrize(
    ("parameters", "true_and_false"),
    [
        ({}, (1, 0)),
        ({"nms_iou_threshold": 0.7}, (1, 1)),
        ({"iou_thres": 0.7}, (1, 1)),
        ({"iou_thres": 0.7, "nms_iou_threshold": 0.6}, (1, 0)),
        ({"iou_thres": 0.7, "max_det": 1, "max_detections": 2}, (1, 1)),
        ({"iou_thres": 0.7, "nms_conf_threshold": 0.85}, (1, 0)),
        ({"iou_thres": 0.7, "conf_thres": 0.85}, (1, 1)),
        ({"nms_conf_threshold": 0}, (1, 1)),
        ({"nms_conf_threshold": 0.0005}, (1, 1)),
    ],
    ids=str,
)
def test_nms_settings_come_from_the_parameters_and_then_the_head(parameters, true_and_false):
    metric = updated(OVERLAPPING, **parameters)
    assert (metric.true_positives[0], metric.false_positives[0]) == true_and_false


def test_a_full_cap_is_a_warning():
    with pytest.warns(evalkit.EvalkitWarning, match="cap of 1 "):
        assert updated(OVERLAPPING, iou_thres=0.7, max_det=1).compute()["precision"][0] == 1


@pytest.mark.parametrize(
    "parameters",
    [
        *({"confidence_thresholds": grid} for grid in ([], [0.5], [0.5, 0.5], [0.6, 0.5], [-0.1, 0.5], [0.5, 1.1])),
        {"confidence_thresholds": [0.5, 0.5 + 1e-12]},
        {"num_thresholds": 5, "confidence_thresholds": [0, 1]},
        {"min_confidence": 0.0, "confidence_thresholds": [0, 1]},
        {"max_confidence": 1.0, "confidence_thresholds": [0, 1]},
        {"min_confidence": 0.5, "max_confidence": 0.5},
        *({"num_thresholds": count} for count in (1, 2.5)),
        *({"max_detections": count} for count in (0, -1)),
        *(
            {name: value}
            for name in (
                "min_confidence",
                "max_confidence",
                "matching_iou_threshold",
                "nms_conf_threshold",
                "nms_iou_threshold",
            )
            for value in (-0.1, 1.1, float("nan"))
        ),
        {"n_classes": 0},
        {"original_in_shape": (3, 0, 100)},
        {"layout": "yolo"},
        {"nms_iou": 0.5},
    ],
    ids=str,
)
def test_a_bad_parameter_is_a_value_error_that_names_it(parameters):
    with pytest.raises(ValueError, match=next(iter(parameters))):
        curve(**parameters)


def test_nothing_seen_gives_precision_1_and_recall_0():
    values = curve(num_thresholds=2).compute()
    assert [values[name].tolist() for name in ("precision", "recall", "f1", "max_f1")] == [[1, 1], [0, 0], [0, 0], 0]


def test_without_targets_recall_is_0():
    with pytest.warns(evalkit.EvalkitWarning, match="no targets"):
        values = updated(scene([Found(A)]), num_thresholds=2).compute()
    assert [values[name].tolist() for name in ("precision", "recall", "f1")] == [[0, 1], [0, 0], [0, 0]]


@pytest.mark.parametrize(
    ("rows", "targets", "n_targets"),
    [
        (torch.zeros(0, 5, 6), torch.zeros(0, 6), 1),
        (torch.zeros(2, 0, 6), torch.zeros(0, 6), 1),
        (torch.zeros(1, 0, 6), OVERLAPPING[BOXES], 2),
        ([torch.zeros(0, 6)], torch.zeros(0), 1),
    ],
)
def test_empty_batches_may_come_first_or_last(rows, targets, n_targets):
    metric = curve()
    metric.update(rows, targets)
    metric.update(OVERLAPPING[ROWS], OVERLAPPING[BOXES])
    assert (metric.true_positives[0], metric.target_count) == (1, n_targets)
    metric.update(rows, targets)
    assert (metric.true_positives[0], metric.target_count) == (1, 2 * n_targets - 1)


@pytest.mark.parametrize("n_extras", [32, 51, 1])
def test_mask_coefficients_and_keypoints_are_ignored(n_extras):
    dump = random_scene(0, crowds=False)
    extras = np.random.default_rng(0).normal(0, 50, (*dump[ROWS].shape[:2], n_extras)).astype(np.float32)
    extended = dump | {ROWS: np.concatenate([dump[ROWS], extras], axis=2)}
    metric = updated(extended, n_classes=3, original_in_shape=(128, 256))
    expected = oracles.counts(oracles.outcomes(dump)[0])
    assert (metric.true_positives.tolist(), metric.false_positives.tolist()) == expected


def test_the_figure_has_three_panels_and_the_artifact_is_its_image():
    metric = updated(OVERLAPPING, confidence_thresholds=[0.25, 0.5, 1])
    values = metric.compute()
    figure = metric.build_curve_figure(values)
    assert figure.get_size_inches().tolist() == [12, 4] and figure.get_constrained_layout()
    assert [(axes.get_xlim(), axes.get_ylim()) for axes in figure.axes] == [((0, 1), (0, 1))] + [
        ((0.25, 1), (0, 1))
    ] * 2
    assert [axes.lines[0].get_xydata().T.tolist() for axes in figure.axes] == [
        [[1, 1, 0], [1, 1, 1]],
        [[0.25, 0.5, 1], [1, 1, 1]],
        [[0.25, 0.5, 1], [1, 1, 0]],
    ]
    artifacts = metric.get_artifacts(values)
    assert tuple(artifacts) == metric.get_artifact_names() == ("curves",)
    assert (artifacts["curves"].shape, artifacts["curves"].dtype) == ((3, 400, 1200), np.uint8)
    assert artifacts["curves"].min() < 50 < 250 < artifacts["curves"].max()
