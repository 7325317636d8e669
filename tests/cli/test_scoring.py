"""What the commands print and write."""

import errno
import json
import re
from pathlib import Path

import pytest
from PIL import Image

import evalkit
from evalkit.outputs.figures.curves import f1_figure
from tests.scenes import ROWS, A, B, C, Found, Target, edited, random_scene, scene
from tests.writers import save_pt

POSE = [(20, 20, 2)]
RUN = scene(
    [Target(A, 0, POSE), Found(A, 0.9, 0, POSE), Target(B, 1, POSE), Found(C, 0.6, 1, POSE)],
    n_classes=2,
    class_names=["cat", "dog"],
)
CURVE_FILES = {"curves.png", "f1.png", "thresholds.csv"}
HOSTILE = ["[bold red]x[/]", "\x1b[2J\x1b]0;title\x07", r"$\frac{$", "../../up", "<b>&amp;", "猫\n" + "x" * 500]


@pytest.fixture
def run(tmp_path):
    return save_pt(RUN, tmp_path / "run.pt").name


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


@pytest.mark.parametrize(
    ("command", "sections", "files"),
    [
        ("pr-curve", {"pr_curve"}, {"pr_curve.json", *CURVE_FILES}),
        ("oks", {"oks"}, {"oks.json", "oks.png"}),
        ("eval", {"pr_curve", "oks"}, {"summary.json", "oks.png", *CURVE_FILES}),
    ],
)
def test_each_command_writes_its_files_and_says_where(command, sections, files, run, cli):
    out = cli(command, run).out
    written = contents("evalkit-out/run")
    assert set(written) == files
    assert all(name in out for name in ("evalkit-out/run/", *files))
    summary = json.loads(next(data for name, data in written.items() if name.endswith(".json")))
    assert set(summary) == {"format_version", "evalkit_version", "warnings", "dump", *sections}
    if "curves.png" in files:
        assert Image.open("evalkit-out/run/curves.png").size == (1200, 400)


def test_the_terminal_gives_the_headlines_and_the_weakest_class_first(run, cli):
    code, out, err = cli("eval", run, "--no-plots")
    assert code == 0
    assert re.search(r"(?s)1 image, 2 targets.*Max F1 0.6667 at confidence 0.76.*dog.*cat.*OKS 1.0000", out)
    assert err.startswith("warning: ") and "sigma" in err
    assert set(contents("evalkit-out/run")) == {"summary.json", "thresholds.csv"}


def test_json_is_alone_on_stdout_and_is_the_file_and_the_apis_summary(run, cli):
    out = cli("eval", run, "--json", "--no-plots", "--out", "a/b").out
    assert out.encode() == contents("a/b")["summary.json"]
    assert evalkit.read_summary("a/b/summary.json") == evalkit.evaluate(run)
    assert "0.53," in out and not re.search(r"NaN|Infinity|0\.5299", out)


def test_equal_input_and_settings_give_equal_bytes(cli, tmp_path):
    for folder, flags in (("a", ()), ("b", ("--workers", 3, "--chunk-bytes", 1))):
        (tmp_path / folder).mkdir()
        path = save_pt(random_scene(0, n_images=30, n_keypoints=2), tmp_path / folder / "run.pt")
        assert cli("eval", path, "--no-plots", "--out", f"{folder}/out", *flags).code == 0
    assert contents("a/out") == contents("b/out")


def test_every_flag_of_the_metrics_reaches_the_settings(run, cli):
    shared = {"nms_conf_threshold": 0.02, "nms_iou_threshold": 0.3, "max_detections": 9}
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in shared.items()]
    flags += ["--multi-label", "--agnostic-nms", "--no-nms", "--classes", "dog, 0", "--json", "--no-plots"]
    shared |= {"multi_label": True, "agnostic_nms": True, "no_nms": True, "classes": [0, 1]}
    curve = cli("pr-curve", run, *flags, "--confidence-thresholds", "0.1,0.5", "--matching-iou-threshold", 0.7).json
    assert curve["pr_curve"]["settings"] == shared | {
        "confidence_thresholds": [0.1, 0.5],
        "matching_iou_threshold": 0.7,
    }
    oks = cli("oks", run, *flags, "--sigmas", 0.2, "--area-factor", 1, "--no-cocoeval-oks").json
    assert oks["oks"]["settings"] == shared | {
        "sigmas": [0.2],
        "area_factor": 1,
        "use_cocoeval_oks": False,
        "fomo": False,
    }


def test_convert_writes_a_dump_that_scores_the_same(run, cli):
    assert "small.parquet" in cli("convert", run, "--to", "small.parquet").out
    assert evalkit.evaluate("small.parquet").pr_curve == evalkit.evaluate(run).pr_curve


def test_class_names_stay_text(cli, tmp_path):
    items = [item for label in range(len(HOSTILE)) for item in (Target(A, label), Found(A, label=label))]
    path = save_pt(scene(items, n_classes=len(HOSTILE), class_names=HOSTILE), tmp_path / "[red]run.pt")
    for command in ("pr-curve", "inspect"):
        code, out, _ = cli(command, path.name)
        assert code == 0
        assert "[red]run.pt" in out and HOSTILE[0] in out and r"\x1b[2J" in out and "\x1b" not in out
    assert "\x1b" not in cli("pr-curve", path, "--classes", "\x1b[2J]0;title").err
    assert set(contents("evalkit-out/[red]run")) == {"pr_curve.json", *CURVE_FILES}
    curve = evalkit.read_summary("evalkit-out/[red]run/pr_curve.json").pr_curve
    assert list(curve.classes) == HOSTILE
    labels = f1_figure(curve).axes[1].get_yticklabels()
    assert HOSTILE[2] in [label.get_text() for label in labels]
    assert all(not label.get_parse_math() and len(label.get_text()) < 30 for label in labels)


def test_a_failed_run_leaves_earlier_results_as_they_were(run, cli, tmp_path, monkeypatch):
    cli("eval", run, "--no-plots")
    before = contents("evalkit-out/run")
    save_pt(edited(RUN, ROWS, (0, 0, 5), 2), tmp_path / run)
    assert cli("eval", run, "--no-plots").code == 2

    def full_disk(path, data, write=Path.write_bytes):
        if "thresholds" in path.name:
            raise OSError(errno.ENOSPC, "No space left on device")
        return write(path, data)

    save_pt(edited(RUN, ROWS, (0, 0, 5), 0.1), tmp_path / run)
    monkeypatch.setattr(Path, "write_bytes", full_disk)
    code, _, err = cli("eval", run, "--no-plots")
    assert code == 3 and "No space left" in err
    assert contents("evalkit-out/run") == before


def test_the_samples_score_better_than_their_worse_twins(sample_data, cli):
    for command, name, section, figure in (
        ("pr-curve", "run.parquet", "pr_curve", "max_f1"),
        ("oks", "dump.pt", "oks", "oks"),
    ):
        paths = sample_data / name, sample_data / name.replace(".", "_worse.")
        good, worse = (cli(command, path, "--json", "--no-plots").json for path in paths)
        assert good[section][figure] > worse[section][figure] > 0.2
        assert good["dump"]["targets_digest"] == worse["dump"]["targets_digest"]
        assert good["warnings"] == []
