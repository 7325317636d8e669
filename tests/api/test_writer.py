"""Compact dumps, from `DumpWriter` and `convert`."""

import json
from contextlib import suppress

import msgspec
import numpy as np
import pyarrow.parquet as pq
import pytest

import evalkit
from tests import routes
from tests.scenes import BOXES, ROWS, A, B, Found, Target, edited, random_scene, scene
from tests.writers import save_pt

RUN = random_scene(0, n_images=20, n_keypoints=2) | {"class_names": list("abc"), "iou_thres": 0.6, "sigmas": [0.1, 0.2]}
HIT = scene([Target(A), Found(A), Found(B, 0.05)])
HEAD = {"n_classes": 1, "original_in_shape": (3, 100, 100)}


def figures(*arguments, **options):
    summary = evalkit.evaluate(*arguments, **options)
    return msgspec.structs.replace(summary, dump=msgspec.structs.replace(summary.dump, files=[]))


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("compact")
    dense = save_pt(RUN, folder / "run.pt")
    evalkit.convert(dense, to=folder / "converted.parquet")
    return dense, folder / "converted.parquet", routes.FILES["compact parquet"](RUN, folder, {})[0]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"nms_conf_threshold": 0.3, "oks_conf_threshold": 0.001},
        {"nms_iou_threshold": 0.2, "max_detections": 5},
        {"multi_label": True},
        {"multi_label": True, "agnostic_nms": True, "classes": ["c", 0]},
        {"no_nms": True, "matching_iou_threshold": 0.8},
        {"num_thresholds": 7, "min_confidence": 0.2, "max_confidence": 0.8},
        {"confidence_thresholds": [0.1, 0.35], "confidence": 0.033, "target_precision": 0.5, "target_recall": 0.2},
        {"sigmas": [0.02, 0.3], "area_factor": 1, "use_cocoeval_oks": False},
    ],
    ids=str,
)
def test_compact_equals_dense_for_every_option(options, files):
    dense, converted, written = (figures(path, **options) for path in files)
    assert dense == converted == written


@pytest.mark.parametrize("route", routes.FILES)
def test_every_format_converts_with_its_reading_options_baked_in(route, tmp_path):
    dump = random_scene(1, n_keypoints=0 if route in routes.QUERIES else 2)
    path, options = routes.FILES[route](dump, tmp_path, {})
    evalkit.convert(path, to=tmp_path / "out.parquet", **options)
    assert figures(tmp_path / "out.parquet", multi_label=True) == figures(path, multi_label=True, **options)


def test_a_compact_dump_converts_to_a_higher_floor(files, tmp_path):
    evalkit.convert(files[1], to=tmp_path / "high.parquet", floor=0.2)
    options = {"nms_conf_threshold": 0.2, "multi_label": True}
    assert figures(tmp_path / "high.parquet", **options) == figures(files[0], **options)
    assert (tmp_path / "high.parquet").stat().st_size < files[1].stat().st_size


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"nms_conf_threshold": 0.0001}, "only scores from 0.001 up"),
        ({"logits": True}, "--logits does not apply"),
        ({"layout": "yolov5"}, "--layout does not apply"),
        ({"image_size": "64x64"}, "--image-size does not apply"),
    ],
)
def test_what_is_baked_in_cannot_be_changed(options, message, files):
    with pytest.raises(evalkit.SettingsError, match=message):
        evalkit.evaluate(files[1], **options)


def test_a_later_format_version_and_lost_metadata_are_refused(files, tmp_path):
    table = pq.read_table(files[1])
    later = table.schema.metadata[b"evalkit"].replace(b'"format_version":1', b'"format_version":2')
    for metadata, message in (({b"evalkit": later}, "Upgrade evalkit"), (None, "lost its metadata")):
        pq.write_table(table.replace_schema_metadata(metadata), tmp_path / "other.parquet")
        with pytest.raises(evalkit.DumpError, match=message):
            evalkit.evaluate(tmp_path / "other.parquet")


def test_a_compact_dump_without_a_column_or_with_a_switch_flipped_never_crashes(tmp_path):
    path, options = routes.FILES["coco results"](random_scene(0, 3, n_keypoints=2), tmp_path, {})
    evalkit.convert(path, to=tmp_path / "whole.parquet", **options)
    table, intact = pq.read_table(tmp_path / "whole.parquet"), figures(tmp_path / "whole.parquet")
    stamp = json.loads(table.schema.metadata[b"evalkit"])
    flipped = [stamp["header"] | {key: not value} for key, value in stamp["header"].items() if isinstance(value, bool)]
    mutants = [table.replace_schema_metadata({"evalkit": json.dumps(stamp | {"header": header})}) for header in flipped]
    for mutant in mutants + [table.drop_columns(name) for name in table.column_names]:
        pq.write_table(mutant, tmp_path / "damaged.parquet")
        with suppress(evalkit.EvalkitError):
            assert figures(tmp_path / "damaged.parquet").dump.n_targets == intact.dump.n_targets


def test_convert_does_not_overwrite_its_input(files):
    with pytest.raises(evalkit.SettingsError, match="being read"):
        evalkit.convert(files[1], to=files[1])


def test_the_file_appears_only_when_the_loop_ends_well(tmp_path):
    path = tmp_path / "run.parquet"
    path.write_text("earlier")
    with pytest.raises(KeyboardInterrupt), evalkit.DumpWriter(path, **HEAD) as writer:
        writer.add(HIT[ROWS], HIT[BOXES])
        raise KeyboardInterrupt
    with pytest.raises(evalkit.DumpError, match="no image"):
        evalkit.DumpWriter(path, **HEAD).close()
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]


def test_a_refused_batch_is_left_out_and_a_reused_buffer_is_not_reread(tmp_path):
    rows, boxes = HIT[ROWS].copy(), HIT[BOXES].copy()
    with evalkit.DumpWriter(tmp_path / "run.parquet", floor=0.1, **HEAD) as writer:
        writer.add(rows, boxes)
        rows[:], boxes[:] = 0, 0
        for bad in ({ROWS: edited(HIT, ROWS, (0, 0, 5), np.nan)[ROWS]}, {"image_ids": [1]}):
            with pytest.raises(evalkit.DumpError):
                writer.add(**routes.only(HIT, ROWS, BOXES) | bad)
    with pytest.raises(evalkit.SettingsError, match="closed"):
        writer.add(rows, boxes)
    curve = evalkit.evaluate(tmp_path / "run.parquet", nms_conf_threshold=0.1).pr_curve
    assert (curve.target_count, curve.true_positives[0], curve.false_positives[0]) == (1, 1, 0)


def test_batches_may_differ_in_size(tmp_path):
    with evalkit.DumpWriter(tmp_path / "run.parquet", n_classes=1) as writer:
        for size in ((100, 100), (64, 320)):
            batch = scene([Target(A), Found(A)], size=size)
            writer.add(batch[ROWS], batch[BOXES], original_in_shape=size)
    assert evalkit.evaluate(tmp_path / "run.parquet").pr_curve.true_positives[0] == 2
