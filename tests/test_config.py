import pytest

import evalkit
from tests.scenes import BOXES, A, Found, Target, scene, without
from tests.writers import coco_targets, save_json, save_pt

POSE = [(20, 20, 2)]
RUN = scene([Target(A, pose=POSE), Found(A, pose=POSE)], class_names=["café"])
OWN = {"iou_thres": 0.6, "max_det": 60, "conf_thres": 0.6, "sigmas": [0.6]}
CONFIG = "nms_iou_threshold = 0.7\nmax-detections = 70\noks_conf_threshold = 0.7\nsigmas = [0.7]\n"
FLAGS = ["--nms-iou-threshold", 0.8, "--max-detections", 80, "--oks-conf-threshold", 0.8, "--sigmas", 0.8]


@pytest.fixture
def score(cli, tmp_path):
    def run(config, *flags, dump=RUN, command="eval"):
        (tmp_path / "evalkit.toml").write_bytes(config if isinstance(config, bytes) else config.encode())
        save_pt(dump, tmp_path / "run.pt")
        return cli(command, "run.pt", "--config", "evalkit.toml", "--json", "--no-plots", *flags)

    return run


@pytest.mark.parametrize(
    ("own", "config", "flags", "expected"),
    [
        ({}, "", [], [0.45, 300, 0.25, [0.04]]),
        (OWN, "", [], [0.6, 60, 0.6, [0.6]]),
        (OWN, CONFIG, [], [0.7, 70, 0.7, [0.7]]),
        (OWN, CONFIG, FLAGS, [0.8, 80, 0.8, [0.8]]),
    ],
    ids=["default", "dump", "config", "flag"],
)
def test_a_flag_beats_the_config_which_beats_the_dump_which_beats_the_default(own, config, flags, expected, score):
    summary = score(config, *flags, dump=RUN | own).json
    names = ("nms_iou_threshold", "max_detections", "nms_conf_threshold", "sigmas")
    assert [summary["oks"]["settings"][name] for name in names] == expected
    assert [summary["pr_curve"]["settings"][name] for name in names[:3]] == [*expected[:2], 0.001]


def test_a_flag_turns_off_a_switch_and_replaces_a_grid_of_the_config(score):
    config = "multi_label = true\nconfidence_thresholds = [0.1, 0.2]\nno-cocoeval-oks = true"
    kept, beaten = score(config).json, score(config, "--best-class", "--num-thresholds", 3, "--cocoeval-oks").json
    for summary, expected in ((kept, (True, [0.1, 0.2], False)), (beaten, (False, [0, 0.5, 1], True))):
        curve, oks = summary["pr_curve"], summary["oks"]
        assert (curve["settings"]["multi_label"], curve["confidence"], oks["settings"]["use_cocoeval_oks"]) == expected


@pytest.mark.parametrize(("flags", "floor"), [((), 0.7), (("--nms-conf-threshold", 0), 0)])
def test_under_oks_the_floor_flag_is_the_floor_of_oks(flags, floor, score):
    assert score(CONFIG, *flags, command="oks").json["oks"]["settings"]["nms_conf_threshold"] == floor


def test_a_config_as_an_editor_saves_it(score):
    text = '# für den Test\r\nclasses = ["café"]\r\n\r\nimage-size = "100x100"  # HxW\r\nnms_iou_threshold = 1'
    settings = score(text.encode("utf-8-sig")).json["pr_curve"]["settings"]
    assert (settings["classes"], settings["nms_iou_threshold"]) == ([0], 1)


def test_paths_are_taken_from_the_configs_folder_and_the_api_reads_it_too(tmp_path):
    (tmp_path / "labels").mkdir()
    save_json(coco_targets(RUN), tmp_path / "labels" / "coco.json")
    config = tmp_path / "labels" / "evalkit.toml"
    config.write_text('targets = "coco.json"\nconfidence = 0.95\nmax_detections = 5')
    curve = evalkit.evaluate(save_pt(without(RUN, BOXES), tmp_path / "run.pt"), config=config, confidence=0.5).pr_curve
    assert (curve.at_confidence.recall, curve.settings.max_detections) == (1, 5)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ("nms_iou_treshold = 0.5", "Did you mean 'nms_iou_threshold'"),
        ("nms_iou_threshold = 45", "nms_iou_threshold cannot be 45"),
        ("nms_iou_threshold = 0,5", "line 1"),
        ('layout = "yolo"', "'ultralytics'"),
        ("[nms]\nmax_detections = 5", "'nms' is not an option"),
        ("max_detections = 5\nmax-detections = 6", "max_detections is set twice"),
        ("no_cocoeval_oks = true\nuse_cocoeval_oks = true", "use_cocoeval_oks is set twice"),
        ('no_cocoeval_oks = "false"', "true or false"),
        ("confidence = 0.5".encode("utf-16"), "UTF-8"),
    ],
)
def test_a_bad_config_is_refused_by_name(config, message, score):
    code, _, err = score(config)
    assert code == 2 and "evalkit.toml" in err and message in err
