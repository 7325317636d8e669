"""Bad input, through every route that can express it: an error that names the place and the cause, never a number."""

import re
from typing import NamedTuple

import numpy as np
import pytest

import evalkit
from tests import routes
from tests.routes import AS_IS, COCO, QUERIES, all_but
from tests.scenes import BOXES, POSES, ROWS, A, B, Found, Target, edited, scene, without
from tests.writers import in_layout


class Case(NamedTuple):
    dump: dict
    message: str
    routes: tuple = routes.ALL
    options: dict = {}  # noqa: RUF012


POSE = [(15, 15, 2), (25, 25, 2)]
GOOD = scene(*[[Target(A), Found(A), Target(B, 2), Found(B, label=2)]] * 3, n_classes=3)
POSED = scene(*[[Target(A, pose=POSE), Found(A, pose=POSE)]] * 3)
MIDDLE = r"image (1|101)\b"  # by position, or by its id in the COCO file
WITH_POSES = all_but(*QUERIES)
DENSE = (*AS_IS, "npy", "coco targets", "ultralytics", "yolov5")
BATCH_COLUMN = ("pt", "npz", "compact parquet", "api")
OWN_TARGETS = all_but(*COCO, "dicts")
UNSIZED = without(GOOD, "original_in_shape")

CASES = {
    "a NaN score": Case(edited(GOOD, ROWS, (1, 0, 5), np.nan), rf"{MIDDLE}.*(NaN|nan)"),
    "a NaN score on a row that would be dropped": Case(
        edited(GOOD, ROWS, np.s_[1, 0, 5:], (0, np.nan, 0)), rf"{MIDDLE}.*NaN", DENSE
    ),
    "a NaN in column 4": Case(edited(GOOD, ROWS, (1, 0, 4), np.nan), rf"{MIDDLE}.*NaN", (*AS_IS, "npy", "yolov5")),
    "an infinite box": Case(edited(GOOD, ROWS, (1, 0, 2), np.inf), rf"{MIDDLE}.*infinite box"),
    "a NaN keypoint": Case(edited(POSED, ROWS, (1, 0, 6), np.nan), rf"{MIDDLE}.*NaN", WITH_POSES),
    "a NaN in a finished pose": Case(
        edited(POSED | {"keypoints": np.float32([[POSE]] * 3)}, "keypoints", (1, 0, 0, 0), np.nan),
        rf"{MIDDLE}.*NaN",
        AS_IS,
    ),
    "a NaN in a target box": Case(edited(GOOD, BOXES, (2, 3), np.nan), rf"{MIDDLE}.*(NaN|impossible bbox)"),
    "a NaN in a target keypoint": Case(
        edited(POSED, POSES, (1, 1), np.nan), rf"{MIDDLE}.*(NaN|impossible keypoints)", WITH_POSES
    ),
    "class scores that are logits": Case(
        edited(GOOD, ROWS, np.s_[1, 0, 5:7], (2, -3)), rf"(?s){MIDDLE}.*-3 to 2\b.*--logits.*--n-classes", DENSE
    ),
    "a negative score": Case(edited(POSED, ROWS, (1, 0, 5), -3), rf"{MIDDLE}.*-3.*\[0, 1\]", WITH_POSES),
    "a score above 1": Case(edited(POSED, ROWS, (1, 0, 5), 2), rf"{MIDDLE}.*2.*\[0, 1\]", WITH_POSES),
    "targets in pixels": Case(
        edited(GOOD, BOXES, np.s_[:, 2:], (10, 10, 20, 20)), "(?s)image 0.*normalised.*--target-format", OWN_TARGETS
    ),
    "target keypoints in pixels": Case(edited(POSED, POSES, (1, 1), 15), rf"{MIDDLE}.*normalised", AS_IS),
    "a target class past the last": Case(edited(GOOD, BOXES, (2, 1), 3), rf"{MIDDLE}.*(class 3|category_id 31)"),
    "a fractional target class": Case(edited(GOOD, BOXES, (2, 1), 1.5), rf"{MIDDLE}.*(class 1.5|category_id 16)"),
    "a negative target class": Case(edited(GOOD, BOXES, (2, 1), -1), rf"{MIDDLE}.*(class -1|category_id -9)"),
    "a target of negative width": Case(edited(GOOD, BOXES, (2, 4), -0.1), rf"{MIDDLE}.*(negative|impossible bbox)"),
    **{
        f"the batch index {index}": Case(edited(GOOD, BOXES, (5, 0), index), f"batch index {index}", BATCH_COLUMN)
        for index in (3, -1, 0.5)
    },
    "keypoint rows that do not pair with the boxes": Case(edited(POSED, POSES, (1, 0), 2), f"{MIDDLE}.*pair", AS_IS),
    "a crowd flag that is no flag": Case(GOOD | {"target_iscrowd": np.full(6, 2)}, "crowd", AS_IS),
    "too few sigmas": Case(POSED, "sigmas.*1 values.*2 keypoints", WITH_POSES, {"sigmas": [0.1]}),
    "a sigma of 0": Case(POSED, "sigmas", WITH_POSES, {"sigmas": [0.1, 0]}),
    "a negative sigma in the dump": Case(POSED | {"sigmas": [0.1, -1]}, "sigmas", AS_IS),
    "poses without target keypoints": Case(
        without(POSED, ROWS, POSES) | {"keypoints": np.float32([[POSE]] * 3)}, "target_keypoints.*fomo", AS_IS
    ),
    "centre-size boxes read as corners": Case(in_layout(GOOD, "yolov5"), "--layout yolov5", (*AS_IS, "npy")),
    "channels first read as rows": Case(
        in_layout(scene([Target(A), *[Found(A)] * 20]), "ultralytics"), "--layout", (*AS_IS, "npy")
    ),
    "queries without their layout": Case(in_layout(GOOD, "detr"), "--layout detr", AS_IS),
    "no input size": Case(UNSIZED, "original_in_shape.*--image-size", AS_IS),
    "an input size with the channels last": Case(GOOD | {"original_in_shape": [100, 100, 3]}, r"\[H, W, C\]", AS_IS),
    "more classes than columns": Case(GOOD | {"n_classes": 4}, "--n-classes", AS_IS),
    "fewer names than classes": Case(GOOD | {"class_names": ["cat"]}, "1 class_names.*3", AS_IS),
    "an image id twice": Case(GOOD | {"image_ids": [7, 8, 7]}, r"(?s)image 2 \(id 7\).*--drop-duplicates", AS_IS),
    "too few image ids": Case(GOOD | {"image_ids": [7, 8]}, "image_ids", BATCH_COLUMN),
    "no targets at all": Case(without(GOOD, BOXES), "no targets.*--targets", AS_IS),
    "an unknown class to keep": Case(GOOD, "no class 'dog'", options={"classes": ["dog"]}),
}


@pytest.mark.parametrize(("name", "route"), [(name, route) for name, case in CASES.items() for route in case.routes])
def test_is_refused(name, route, through):
    with pytest.raises(evalkit.EvalkitError, match=CASES[name].message):
        through(route, CASES[name].dump, **CASES[name].options)


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if "pt" in case.routes and not case.options])
def test_a_refusal_exits_with_2_names_the_file_and_writes_nothing(name, cli, tmp_path):
    path, _ = routes.FILES["pt"](CASES[name].dump, tmp_path, {})
    code, out, err = cli("eval", path.name)
    assert (code, out) == (2, "")
    assert err.startswith("error: run.pt") and re.search(CASES[name].message, err)
    assert len(err.splitlines()) <= 3
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("route", DENSE)
def test_a_broken_box_below_the_floor_is_harmless(route, through):
    dump = scene([Target(A), Found(A), Found((np.nan, 0, np.inf, 0), 0.0005)])
    assert through(route, dump).pr_curve.max_f1 == 1
