"""A dump that is read the wrong way gets a warning that names the right one, and never switches by itself."""

import numpy as np
import pytest

import evalkit
from tests import routes
from tests.routes import AS_IS, COCO, all_but
from tests.scenes import BOXES, ROWS, A, B, C, Found, Target, edited, scene
from tests.writers import coco_targets, in_layout, save_json, save_pt

BOXES_BY_CLASS = list(enumerate((A, B, C)))
PAIRS = [item for label, box in BOXES_BY_CLASS for item in (Target(box, label), Found(box, label=label))]
GOOD = scene(*[PAIRS] * 9, size=(100, 200), n_classes=5)
CENTRED = edited(scene(*[[Target(A), Found(A)]] * 9), BOXES, np.s_[:, 2:], 0.2)
NORMALISED = edited(GOOD, ROWS, np.s_[..., :4], GOOD[ROWS][..., :4] / (200, 100, 200, 100))
CORNERS = edited(GOOD, BOXES, np.s_[:, 4:], GOOD[BOXES][:, 2:4] + GOOD[BOXES][:, 4:])
FROM_ONE = edited(GOOD, BOXES, np.s_[:, 1], GOOD[BOXES][:, 1] + 1)
OWN_TARGETS = all_but(*COCO, "dicts")
IN_PIXELS = all_but(*routes.QUERIES, "coco results")

MISREADINGS = {
    "--target-format cxcywh": (CENTRED, {"target_format": "cxcywh"}, OWN_TARGETS),
    "--target-format xyxy": (CORNERS, {"target_format": "xyxy"}, OWN_TARGETS),
    "--normalized-boxes": (NORMALISED, {"normalized_boxes": True}, IN_PIXELS),
    "--target-class-offset -1": (FROM_ONE, {"target_class_offset": -1}, all_but(*COCO)),
    "--image-size 100x200": (GOOD | {"original_in_shape": [3, 200, 100]}, {"image_size": "100x200"}, AS_IS),
    "--normalized-boxes --target-class-offset -1": (
        NORMALISED | {BOXES: FROM_ONE[BOXES]},
        {"normalized_boxes": True, "target_class_offset": -1},
        AS_IS,
    ),
}


@pytest.mark.parametrize(("flag", "route"), [(flag, route) for flag, case in MISREADINGS.items() for route in case[2]])
def test_the_flag_that_fits_is_named_and_mends_the_result(flag, route, through):
    dump, options, _ = MISREADINGS[flag]
    misread, mended = through(route, dump), through(route, dump, **options)
    assert misread.pr_curve.max_f1 < 0.4
    assert [text.endswith(f" {flag}.") for text in misread.warnings] == [True], misread.warnings
    assert (mended.pr_curve.max_f1, mended.warnings) == (1, [])


@pytest.mark.parametrize("route", routes.ALL)
def test_shuffled_classes_are_named(route, through):
    dump = edited(GOOD, BOXES, np.s_[:, 1], (GOOD[BOXES][:, 1] + 2) % 5)
    (warning,) = through(route, dump).warnings
    assert "classes are ignored" in warning


@pytest.mark.parametrize("route", routes.ALL)
def test_a_model_that_is_simply_bad_gets_no_advice(route, through):
    summary = through(route, scene(*[[Target(A), Found(B)]] * 9))
    assert (summary.pr_curve.max_f1, summary.warnings) == (0, [])


@pytest.mark.parametrize("route", AS_IS)
@pytest.mark.parametrize("label", [0, 1, 2])
def test_padded_end_to_end_rows_need_their_layout(route, label, through):
    dump = scene([Target(A, label)], n_classes=label + 1) | {ROWS: np.zeros((1, 300, 6), np.float32)}
    dump[ROWS][0, 0] = *A, 0.9, label
    curve = through(route, dump, layout="end-to-end").pr_curve
    assert (curve.true_positives[0], curve.false_positives[0]) == (1, 0)
    try:
        said = through(route, dump).warnings[0]
    except evalkit.DumpError as error:
        said = str(error)
    assert "--layout" in said and "end-to-end" in said


def test_corners_read_as_centre_size_are_named(through):
    (warning,) = through("pt", GOOD, layout="yolov5").warnings
    assert warning.endswith("--layout luxonis.")


def test_centre_size_boxes_that_look_like_corners_are_named(through):
    wide = (-20, -20, 60, 60)
    (warning,) = through("pt", in_layout(scene(*[[Target(wide), Found(wide)]] * 9), "yolov5")).warnings
    assert warning.endswith("--layout yolov5.")


def test_the_wrong_resize_is_named(tmp_path):
    coco = save_json(coco_targets(scene([Target((100, 40, 200, 120))], size=(320, 640))), tmp_path / "coco.json")
    run = save_pt(scene([Found((100, 200, 200, 280))], size=(640, 640), image_ids=[100]), tmp_path / "run.pt")
    (warning,) = evalkit.evaluate(run, targets=coco, resize="stretch").warnings
    assert warning.endswith("--resize letterbox.")


def test_normalised_poses_are_named(through):
    pose = np.array([(15, 15, 2), (25, 25, 2)])
    dump = scene([Target(A, pose=pose)], sigmas=[0.05, 0.05])
    dump["keypoints"] = np.float32([[pose / 100]])
    del dump[ROWS]
    (warning,) = through("pt", dump).warnings
    assert warning.endswith("--normalized-boxes.")


def test_a_reading_that_only_enlarges_the_targets_is_not_advised_for_poor_poses(through):
    summary = through("dicts", scene([Target(B, pose=[(70, 70, 2)]), Found(B, pose=[(73, 74, 1)])], sigmas=[0.04]))
    assert summary.oks.oks < 0.01 and summary.warnings == []


def test_inspect_describes_the_dump_and_gives_the_finding(cli, tmp_path):
    summary = cli("inspect", save_pt(FROM_ONE, tmp_path / "run.pt"), "--json").json
    found = summary["inspect"]
    assert (found["row_width"], found["n_classes"], found["input_sizes"]) == (10, 5, [[100, 200]])
    assert found["per_image"]["candidates"] == {"least": 3, "median": 3, "most": 3}
    assert (found["ranges"]["candidate x"], found["tied_scores"]) == ([10, 80], 1)
    assert list(found["class_targets"].values()) == [0, 9, 9, 9, 0]
    assert "--target-class-offset -1" in summary["warnings"][0]
    assert "--target-class-offset -1" in cli("inspect", "run.pt").err
    assert not (tmp_path / "evalkit-out").exists()
