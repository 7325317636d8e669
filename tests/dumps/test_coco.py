import json
import unicodedata

import numpy as np
import pytest

import evalkit
from tests import routes, writers
from tests.scenes import BOXES, POSES, ROWS, A, B, C, Found, Target, images_of, scene, without
from tests.writers import coco_results, coco_targets, save_json, save_pt

NAMES = ["café", "猫", "dog"]
RUN = scene(
    [Target(A), Found(A), Target(B, 1), Found(B, 0.8, 1)],
    [Found(C, 0.7, 2)],
    [Target(C, 2), Target(B, 1), Found(C, 0.6, 2)],
    n_classes=3,
    class_names=NAMES,
    image_ids=[100, 101, 102],
)
COUNTS = [(1, 0, 1), (1, 0, 2), (1, 1, 1)]  # true, false and targets of each class
COCO = coco_targets(RUN)
UNLABELLED = without(RUN, BOXES)


@pytest.fixture
def score(tmp_path):
    def evaluate(dump=UNLABELLED, coco=COCO, **options):
        path = (
            save_json(dump, tmp_path / "results.json") if isinstance(dump, list) else save_pt(dump, tmp_path / "run.pt")
        )
        (tmp_path / "coco.json").write_bytes(coco if isinstance(coco, bytes) else json.dumps(coco).encode())
        return evalkit.evaluate(path, targets=tmp_path / "coco.json", **options)

    return evaluate


def counts(summary):
    return [(c.true_positives[0], c.false_positives[0], c.target_count) for c in summary.pr_curve.classes.values()]


def changed(coco=COCO, **parts):
    """Give a copy with each named part's records passed through a function."""
    return coco | {part: [change(record) for record in coco[part]] for part, change in parts.items()}


def field(name, change):
    return lambda record: record | {name: change(record[name])}


def renumbered(images=int, categories=int):
    return changed(
        changed(images=field("id", images), annotations=field("image_id", images)),
        categories=field("id", categories),
        annotations=field("category_id", categories),
    )


PARENT = {"id": 0, "name": "animals", "supercategory": "none"}
SAVED_AS = {
    "a byte-order mark and CRLF": json.dumps(COCO, indent=2, ensure_ascii=False)
    .replace("\n", "\r\n")
    .encode("utf-8-sig"),
    "string ids": renumbered(str, str),
    "float ids": renumbered(float, float),
    "category ids from 0": renumbered(categories=lambda number: number // 10),
    "ids as strings on one side": changed(annotations=field("image_id", str)),
    "no area, iscrowd or id": changed(annotations=lambda record: without(record, "area", "iscrowd", "id")),
    "null area and iscrowd": changed(annotations=lambda record: record | {"area": None, "iscrowd": None}),
    **{f"iscrowd as {kind.__name__}": changed(annotations=field("iscrowd", kind)) for kind in (bool, float, str)},
    "numbers as strings": changed(
        annotations=field("bbox", lambda box: list(map(str, box))), images=field("width", str)
    ),
    "other fields": changed(annotations=lambda record: record | {"segmentation": {"counts": "a"}, "score": np.nan}),
    "everything reversed": {part: records[::-1] for part, records in COCO.items()},
    "an unused parent category": COCO | {"categories": [PARENT, *COCO["categories"]]},
}


@pytest.mark.parametrize("form", SAVED_AS)
@pytest.mark.parametrize("known", ["names", "order", "neither names nor count"])
def test_a_coco_file_saved_with(form, known, score):
    dropped = {"names": (), "order": ("class_names",)}.get(known, ("class_names", "n_classes"))
    summary = score(without(UNLABELLED, *dropped), SAVED_AS[form])
    assert (counts(summary), list(summary.pr_curve.classes), summary.warnings) == (COUNTS, NAMES, [])


def test_names_beat_the_order_of_ids_whatever_their_case_or_unicode_form(score):
    coco = changed(
        renumbered(categories=lambda number: 50 - number),
        categories=field("name", lambda name: unicodedata.normalize("NFD", name).upper()),
    )
    assert counts(score(coco=coco)) == COUNTS


@pytest.mark.parametrize(
    "image_ids",
    [
        ["100", "101", "102"],
        ["100.jpg", "101.jpg", "102.jpg"],
        [f"C:\\data\\val\\{n}.jpg" for n in (100, 101, 102)],
        None,
    ],
    ids=str,
)
def test_images_are_joined_on_id_file_name_or_position(image_ids, score):
    assert counts(score(UNLABELLED | {"image_ids": image_ids})) == COUNTS


def test_the_order_of_images_does_not_matter_and_the_dumps_own_targets_give_way(score):
    assert counts(score(images_of(RUN, [2, 0, 1]) | {BOXES: RUN[BOXES][:1]})) == COUNTS


def test_a_folder_of_npy_files_is_joined_on_their_names(tmp_path):
    for image_id, rows in zip(RUN["image_ids"], RUN[ROWS], strict=True):
        np.save(tmp_path / f"{image_id}.npy", rows[None])
    coco = save_json(COCO | {"images": COCO["images"][::-1]}, tmp_path / "coco.json")
    assert counts(evalkit.evaluate(tmp_path, targets=coco, image_size=(100, 100))) == COUNTS


def test_class_numbers_may_be_the_category_ids(score):
    dump = scene([Found(A, label=1), Found(B, label=11)], [], [], n_classes=22, image_ids=[100, 101, 102])
    classes = score(dump, category_ids=True).pr_curve.classes
    assert [(classes[name].class_id, classes[name].recall[0]) for name in NAMES] == [(1, 1), (11, 0.5), (21, 0)]


def test_images_on_one_side_only_are_counted_or_left_out_on_purpose(score):
    dump = UNLABELLED | {"image_ids": [100, 7, 8]}
    with pytest.raises(evalkit.DumpError, match=r"(?s)2 images of .*run.pt are not in.*2 images of .*json.*--subset"):
        score(dump)
    summary = score(dump, subset=True)
    assert (summary.dump.n_images, counts(summary)) == (1, [(1, 0, 1), (1, 0, 1), (0, 0, 0)])
    assert len(summary.warnings) == 2


def test_results_leave_out_images_without_detections_but_add_none(score):
    results = coco_results(RUN)
    assert counts(score([item for item in results if item["image_id"] == 100])) == [(1, 0, 1), (1, 0, 2), (0, 0, 1)]
    assert counts(score([])) == [(0, 0, 1), (0, 0, 2), (0, 0, 1)]
    with pytest.raises(evalkit.DumpError, match=r"1 image.* not in .*such as 5"):
        score([*results, results[0] | {"image_id": 5}])


WIDE = coco_targets(scene([Target((100, 40, 200, 120), pose=[(150, 80, 2)])], size=(320, 640)))


@pytest.mark.parametrize("route", ["pt", "plain parquet", "compact parquet", "npz", "ultralytics", "end-to-end", "api"])
@pytest.mark.parametrize(
    ("side", "box", "fit"),
    [
        (640, (100, 200, 200, 280), {"resize": "letterbox"}),
        (640, (100, 200, 200, 280), {"letterbox": np.float32([[1, 1, 0, 160]])}),
        (320, (50, 100, 100, 140), {"resize": "letterbox"}),
        (320, (50, 20, 100, 60), {"resize": "letterbox-top-left"}),
        (320, (50, 40, 100, 120), {"resize": "stretch"}),
    ],
    ids=str,
)
def test_targets_follow_the_image_into_the_input(route, side, box, fit, through, tmp_path):
    pose = [((box[0] + box[2]) / 2, (box[1] + box[3]) / 2, 1)]
    dump = without(scene([Found(box, pose=pose)], size=(side, side), image_ids=[100], n_keypoints=1), BOXES, POSES)
    options = {"targets": save_json(WIDE, tmp_path / "coco.json"), "matching_iou_threshold": 1, "sigmas": [0.01]}
    summary = through(route, dump | routes.only(fit, "letterbox"), **options, **routes.only(fit, "resize"))
    assert summary.pr_curve.max_f1 == 1
    assert route == "api" or summary.oks.oks == 1
    with pytest.raises(evalkit.DumpError, match=r"(?s)320x640.*--resize"):
        through(route, dump, **options)


def test_a_compact_dump_that_left_out_its_keypoints_says_so(through, tmp_path):
    dump = without(scene([Found((100, 40, 200, 120), pose=[(150, 80, 1)])], size=(320, 640)), *writers.TARGET_KEYS)
    summary = through("compact parquet", dump, targets=save_json(WIDE, tmp_path / "coco.json"))
    assert summary.oks is None and "n_keypoints=1" in summary.warnings[0]


@pytest.mark.parametrize(
    ("coco", "message"),
    [
        (without(COCO, "categories"), "missing required field `categories`"),
        (coco_results(RUN), "not a COCO annotation file"),
        (json.dumps(COCO).encode("utf-16"), "Save it as UTF-8"),
        (json.dumps(COCO, indent=1).replace('"images":', '"images"').encode(), "line 2"),
        (changed(annotations=field("bbox", lambda box: box[:3])), r"annotations\[0\].bbox"),
        (changed(annotations=field("image_id", lambda number: number + 1)), "image_id 103 is not listed"),
        (changed(categories=field("name", lambda name: name + "\ud800")), "damaged"),
        (COCO | {"images": COCO["images"] * 2}, "image id 100 is listed twice"),
        (changed(categories=field("name", {"café": "dog", "猫": "cat", "dog": "café"}.get)), "'cat' is not one of"),
        (COCO | {"categories": [{"id": id_, "name": f"c{id_}"} for id_ in (1, 11, 21, 31)]}, "4 categories.*3 classes"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_coco_file_is_refused(coco, message, score):
    with pytest.raises(evalkit.DumpError, match=rf"coco.json.*{message}"):
        score(coco=coco)


def test_a_file_name_that_fits_two_images_is_refused(score):
    coco = changed(images=lambda record: record | {"file_name": f"{record['id']}/frame.jpg"})
    assert counts(score(UNLABELLED | {"image_ids": [f"/data/{n}/frame.jpg" for n in (100, 101, 102)]}, coco)) == COUNTS
    with pytest.raises(evalkit.DumpError, match="several images"):
        score(UNLABELLED | {"image_ids": ["frame.jpg", "b", "c"]}, coco)
