"""`evalkit ap`, `sweep` and `explain`, and a classifier's curves: what they print, write and draw."""

import json

import numpy as np
import pyarrow.parquet as pq
import pytest
from PIL import Image

from evalkit.api.binary_curves import count_curve
from evalkit.outputs.figures.binary import binary_curves_figure
from tests.scenes import BOXES, A, B, Found, Target, scene, without
from tests.writers import as_dicts, save_json, save_npz, save_pt

HOSTILE = ["$\\frac{$", "[red]\x1b[2J../" + "猫" * 60]
CONFUSED = [Target(A), Found(A, label=1), Target(B, 1), Found(B, label=1)]
EDGES = {
    "no detections": (scene([Target(A)]), 1),
    "no targets": (scene([Found(A)]), 1),
    "no errors": (scene([Target(A), Found(A)]), 0),
    "hostile names": (scene(CONFUSED, n_classes=2, class_names=HOSTILE, image_ids=[HOSTILE[1]]), 2),
}
GREEN, RED, BLUE = (0x15, 0x80, 0x3D), (0xDC, 0x26, 0x26), (0x25, 0x63, 0xEB)


def written(folder):
    return sorted(path.name for path in folder.iterdir())


@pytest.mark.parametrize(("dump", "n_errors"), EDGES.values(), ids=EDGES)
def test_edge_cases_go_through_to_files_and_figures(dump, n_errors, cli, tmp_path):
    path = save_npz(dump, tmp_path / "run.npz")
    for command in ("ap", "sweep", "explain"):
        ran = cli(command, path, "--out", "out")
        assert (ran.code, "\x1b" in ran.out + ran.err) == (0, False), ran.err
        assert "NaN" not in (tmp_path / "out" / f"{command}.json").read_text()
    names = ["ap.json", "confusion.png", "errors.parquet", "explain.json", "explain.png", "sweep.json", "sweep.png"]
    assert written(tmp_path / "out") == names
    assert pq.read_table(tmp_path / "out" / "errors.parquet").num_rows == n_errors
    assert ("no error to mend" in ran.out) == (n_errors == 0)
    assert ("There are no targets" in ran.err) == (len(dump[BOXES]) == 0)


def test_ap_prints_the_nms_settings_that_it_used(cli, tmp_path):
    dump = scene([Target(A), Found(A)], iou_thres=0.6)
    path, finished = save_npz(dump, tmp_path / "run.npz"), save_pt(as_dicts(dump), tmp_path / "run.pt")
    assert "deployed protocol: floor 0.001, NMS IoU 0.6, at most 300 detections; areas in input" in cli("ap", path).out
    assert "NMS IoU 0.65, multi-label, at most 100 detections" in cli("ap", path, "--protocol", "coco").out
    assert "detections as given" in cli("ap", finished).out
    assert "no NMS, at most 5 detections" in cli("ap", finished, "--max-detections", 5).out


def test_the_flags_that_a_sweep_prints_give_its_best_f1(cli, tmp_path):
    images = ([Target(A), Target(A, 1), Found(A, 0.9 + step / 1e4), Found(A, label=1)] for step in range(16))
    path = save_npz(scene(*images, n_classes=2), tmp_path / "run.npz")
    (tmp_path / "today.toml").write_text("agnostic_nms = true")
    ran = cli("sweep", path, "--config", "today.toml", "--try-agnostic", "--nms-iou-thresholds", "0.3", "--no-plots")
    assert "Gain +0.3333 F1; +0.3333 on images that did not choose it." in ran.out
    flags = ran.out.partition("Ship ")[2].splitlines()[0].split()
    shipped = cli("pr-curve", path, "--config", "today.toml", *flags, "--json", "--no-plots").json
    assert shipped["pr_curve"]["at_confidence"]["f1"] == 1


def outline(path, colour):
    """Give the corners of the box drawn in `colour`, in pixels of a picture 400 wide, under a title 30 high."""
    is_drawn = (np.abs(np.asarray(Image.open(path), int) - colour) < 12).all(axis=2)[30:]
    columns, rows = (np.flatnonzero(is_drawn.sum(axis=axis) > 30) for axis in (0, 1))
    return np.array([columns[0], rows[-1], columns[-1]]) / 3  # not the top, which a caption may lie on


@pytest.mark.parametrize("fit", ["letterbox key", "no letterbox", "letterbox", "stretch"])
def test_boxes_land_on_their_objects_in_the_picture(fit, cli, tmp_path):
    """The picture is 400 × 200, and the input 100 × 100. The COCO file knows it at twice that size."""
    found, missed, false = np.array([(20, 20, 120, 100), (160, 80, 260, 180), (280, 40, 380, 140)])
    letterbox = (0.25, 0.25, 0, 25) if fit.startswith("letterbox") else (0.25, 0.5, 0, 0)
    a, b, c = (box * np.tile(letterbox[:2], 2) + np.tile(letterbox[2:], 2) for box in (found, missed, false))
    dump, flags = scene([Target(a), Target(b), Found(a), Found(c)], image_ids=[7]), []
    if fit == "letterbox key":
        dump["letterbox"] = letterbox
    elif fit != "no letterbox":
        boxes = [np.r_[box[:2], box[2:] - box[:2]] * 2 for box in (found, missed)]
        truth = {
            "images": [{"id": 7, "file_name": "C:\\data\\val\\0007.png", "width": 800, "height": 400}],
            "categories": [{"id": 1}],
            "annotations": [{"image_id": 7, "category_id": 1, "bbox": box.tolist()} for box in boxes],
        }
        flags = ["--targets", save_json(truth, tmp_path / "truth.json"), "--resize", fit]
    (tmp_path / "pictures" / "val").mkdir(parents=True)
    Image.new("RGB", (400, 200), "white").save(tmp_path / "pictures" / "val" / "0007.png")
    ran = cli("explain", save_npz(dump, tmp_path / "run.npz"), "--images", "pictures", "--out", "out", *flags)
    assert (ran.code, "stretched" in ran.err) == (0, fit == "no letterbox")
    for colour, box in ((GREEN, found), (RED, missed), (BLUE, false)):
        np.testing.assert_allclose(outline(tmp_path / "out" / "worst_01.png", colour), box[[0, 3, 2]], atol=1)


def test_pictures_that_are_absent_broken_ambiguous_or_outside_the_folder_are_reported(cli, tmp_path):
    for name in ("outside", "in/a/twice", "in/b/twice", "in/a/fine", "in/fine"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("RGB", (9, 9)).save(tmp_path / f"{name}.png")
    (tmp_path / "in" / "broken.jpg").write_text("no picture")
    ids = ["../outside.png", "absent", "broken", "fine", "twice"]
    dump = scene(*[[Target(A)]] * 5, image_ids=ids, class_names=HOSTILE[:1])
    path = save_npz(dump, tmp_path / "run.npz")
    ran = cli("explain", path, "--images", "in", "--out", "out", "--json")
    assert any(warning.startswith("4 of the 5 worst images could not be drawn") for warning in ran.json["warnings"])
    assert [name for name in written(tmp_path / "out") if "worst" in name] == ["worst_04.png"]
    cli("explain", path, "--out", "out", "--no-plots")
    assert "worst_04.png" not in written(tmp_path / "out")


@pytest.mark.parametrize(
    ("dump", "arguments", "message"),
    [
        (scene([Target(A)]), ["explain", "--images", "."], "--images needs image_ids"),
        (scene([Target(A)]), ["explain", "--images", "absent"], "no such folder"),
        *((without(scene([Found(A)]), BOXES), [command], "no targets") for command in ("ap", "sweep", "explain")),
        *(({"labels": [1], "predictions": [1]}, [command], "classification") for command in ("ap", "sweep", "explain")),
    ],
)
def test_refusals_exit_with_2_and_write_nothing(dump, arguments, message, cli, tmp_path):
    ran = cli(*arguments, save_npz(dump, tmp_path / "run.npz"))
    assert (ran.code, message in ran.err, written(tmp_path)) == (2, True, ["run.npz"])


@pytest.mark.parametrize(("labels", "areas"), [([[1, 0], [0, 0]], [1, None]), ([[0, 0], [0, 0]], [None, None])])
def test_a_classifier_gets_json_and_figures_even_without_positives(labels, areas, cli, tmp_path):
    path = save_npz({"labels": labels, "predictions": np.eye(2), "class_names": HOSTILE}, tmp_path / "run.npz")
    ran = cli("pr-curve", path, "--out", "out")
    assert (ran.code, "no positive label" in ran.err) == (0, True)
    assert written(tmp_path / "out") == ["curves.png", "f1.png", "pr_curve.json"]
    curves = json.loads((tmp_path / "out" / "pr_curve.json").read_text())["binary_curves"]
    assert [(curves[name]["ap"], len(curves[name]["thresholds"])) for name in HOSTILE] == [(ap, 201) for ap in areas]


def test_the_area_under_a_drawn_binary_curve_is_its_ap():
    figure = binary_curves_figure({"timid": count_curve([1] + [0] * 99, [0] * 100, None, 201, "here")})
    recall, precision = figure.axes[0].lines[0].get_data()
    assert -np.trapezoid(precision, recall) == pytest.approx(0.01)
