"""The verdict's files: readable, safe with any class name, and never an earlier pass."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from junitparser import Error, Failure, JUnitXml
from markdown_it import MarkdownIt

import evalkit
from evalkit.outputs.figures.canvas import png_bytes
from evalkit.outputs.figures.verdict import gate_figure
from tests.cli.test_main import HEAVY, imported_by
from tests.gate.runs import POSE, classifier, finding, pets, posing
from tests.scenes import ROWS, without
from tests.writers import save_npz

FILES = ("--junit", "gate.xml", "--markdown", "gate.md")
NAMES = ["<b>&|$x_[red]", "![a](b) *c* `d` \\ $^$ ~~e~~ &amp;", "www.a.org _f_ @g"]


def junit_cases():
    (suite,) = JUnitXml.fromfile("gate.xml")
    cases = {case.name: case.result for case in suite}
    outcomes = [type(outcome) for result in cases.values() for outcome in result]
    assert (suite.tests, suite.failures, suite.errors) == (len(cases), outcomes.count(Failure), outcomes.count(Error))
    return cases


def markdown_texts():
    """Give the text of each cell and paragraph, having checked that none holds markup."""
    tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(Path("gate.md").read_text("utf-8"))
    inline = [token.children for token in tokens if token.type == "inline"]
    assert {child.type for children in inline for child in children} == {"text"}
    return ["".join(child.content for child in children) for children in inline]


def test_junit_has_a_case_for_each_check(gate):
    gate(pets(dogs=15), pets(), "--max-drop", "recall/*=0.1", "--resamples", 0, *FILES)
    cases = junit_cases()
    assert list(cases) == ["recall/cat", "recall/dog"] and cases["recall/cat"] == []
    assert cases["recall/dog"][0].message == "recall/dog went from 1.0000 to 0.7500 (-0.2500); it may drop by 0.1."
    assert markdown_texts()[0] == "❌ Gate failed: 1 of 2 checks"


def test_names_stay_text_everywhere(gate, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    ids = {"image_ids": [f"<i>[bold]{image}|" for image in range(42)]}
    ran = gate(pets(19, 18, 2, NAMES) | ids, pets(names=NAMES) | ids, "--max-drop", "f1/*=0", *FILES)
    labels, texts = [f"f1/{name}" for name in NAMES[:2]], markdown_texts()
    assert list(ran.checks) == list(junit_cases()) == labels
    for text in (*labels, *NAMES[:2], "<i>[bold]19|"):
        assert text in texts and text in ran.out
    assert any(text.endswith(f"targets: {NAMES[2]} (2).") for text in texts)
    figure = gate_figure(evalkit.read_summary("out/gate.json"))
    assert png_bytes(figure) and figure.axes[0].get_yticklabels()[0].get_text() == labels[0]


def test_control_characters_are_spelled_out(gate):
    dump = pets(names=["a\x1b[2J\n# b", "\x00c", "d"])
    ran = gate(dump, dump, "--max-drop", "f1/*=0", *FILES)
    assert list(junit_cases()) == ["f1/a\\x1b[2J\\n# b", "f1/\\x00c"]
    assert "f1/a\\x1b[2J\\n# b" in markdown_texts() and "\x1b" not in ran.out


FINISHED_POSES = without(posing(20), ROWS) | {"keypoints": [np.float32([POSE]) / (1, 1, 2)] * 20}


@pytest.mark.parametrize(
    ("candidate", "baseline", "rules", "curves"),
    [
        (finding(15), finding(20), {}, ["baseline", "candidate"]),
        (classifier(1), classifier(2), {}, ["baseline", "candidate"]),
        (finding(0), None, {"min": "precision=0.5"}, ["candidate"]),
        (posing(15), FINISHED_POSES, {}, ["candidate"]),
        (FINISHED_POSES, posing(15), {"max_drop": "oks=0"}, ["baseline"]),
        (FINISHED_POSES, FINISHED_POSES, {}, []),
    ],
)
def test_the_figure_has_the_curves_of_each_side_that_has_any(candidate, baseline, rules, curves, saved):
    figure = gate_figure(evalkit.compare(saved(candidate, "new"), saved(baseline, "old"), **rules))
    assert [line.get_label() for axes in figure.axes[1:2] for line in axes.lines] == curves


@pytest.fixture
def after_a_pass(cli, tmp_path):
    """Leave a passing verdict in the default folder, and give the command that wrote it."""
    for name in ("new", "old"):
        save_npz(finding(20), tmp_path / f"{name}.npz")
    command = ["gate", "new.npz", "--baseline", "old.npz", "--no-plots", *FILES]
    assert cli(*command).code == 0 and not any(junit_cases().values())
    Path("evalkit-out/new/gate.png").write_bytes(b"")
    return command


def assert_no_verdict(reason):
    verdict = json.loads(Path("evalkit-out/new/gate.json").read_text())["gate"]
    assert not verdict["passed"] and reason in verdict["error"]
    assert [type(outcome) for outcome in junit_cases()["verdict"]] == [Error]
    assert markdown_texts()[0] == "⚠️ No verdict" and not Path("evalkit-out/new/gate.png").exists()


@pytest.mark.parametrize(
    ("before", "after", "reason"),
    [
        (["--max-dorp", "f1=0.1"], [], "No such option"),
        ([], ["--json=yes"], "Bad usage"),
        ([], ["--confidence"], "requires an argument"),
        (["--confidence", "--json"], [], "requires an argument"),
        ([], ["--confidence", "high"], "--confidence"),
        ([], ["--config", "absent.toml"], "absent.toml"),
        ([], ["--baseline", "absent.json"], "absent.json"),
    ],
    ids=str,
)
def test_bad_usage_leaves_no_earlier_pass(before, after, reason, after_a_pass, cli):
    assert cli("gate", *before, *after_a_pass[1:], *after).code == 2
    assert_no_verdict(reason)


def test_an_unset_variable_neither_keeps_a_pass_nor_overwrites_a_dump(after_a_pass, cli):
    dump = Path("new.npz").read_bytes()
    assert cli("gate", "new.npz", "--baseline", *FILES).code == 2
    assert_no_verdict("requires an argument")
    assert cli("gate", "--baseline", "old.npz", "--junit", "new.npz").code == 2
    assert cli("gate", "--baseline", "old.npz", "--junit", "new.npz", "old.npz").code == 2
    assert Path("new.npz").read_bytes() == dump


def test_help_leaves_the_verdict(after_a_pass, cli):
    assert cli(*after_a_pass, "--help").code == 0 and not any(junit_cases().values())


def test_a_verdict_can_be_the_next_baseline_but_not_in_place(after_a_pass, cli):
    verdict = Path("evalkit-out/new/gate.json")
    kept = verdict.read_bytes()
    assert cli("gate", "new.npz", "--baseline", verdict).code == 2 and verdict.read_bytes() == kept
    assert cli("gate", "old.npz", "--baseline", verdict, "--no-plots").code == 0
    cli("gate", "new.npz")
    assert "error verdict" in cli("gate", "old.npz", "--baseline", verdict, "--no-plots").err


@pytest.mark.parametrize("place", ["evalkit.gate.bootstrap.intervals", "evalkit.cli.gate.show"])
@pytest.mark.parametrize("failure", [ValueError, MemoryError, KeyboardInterrupt, SystemExit(0)])
def test_an_internal_error_exits_with_3_and_leaves_no_pass(place, failure, after_a_pass, cli, monkeypatch):
    def fail(*arguments):
        raise failure

    monkeypatch.setattr(place, fail)
    assert cli(*after_a_pass).code == 3
    assert_no_verdict("evalkit stopped")


def test_a_verdict_that_cannot_be_replaced_is_removed(after_a_pass, cli, monkeypatch):
    def fail(*arguments):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", fail)
    assert cli(*after_a_pass).code == 3
    assert not any(Path(name).exists() for name in ("gate.xml", "gate.md", "evalkit-out/new/gate.json"))


@pytest.mark.parametrize(("stop", "code"), [(signal.SIGKILL, -signal.SIGKILL), (signal.SIGINT, 3)])
def test_a_stopped_process_leaves_no_pass(stop, code, after_a_pass):
    stall = "import time, evalkit.api.gating as g; g.run_gate = lambda *_: (print(flush=True), time.sleep(60))"
    interruptible = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    script = f"{stall}; {interruptible}; from evalkit.cli.main import main; main()"
    with subprocess.Popen([sys.executable, "-c", script, *after_a_pass], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.send_signal(stop)
    assert process.returncode == code
    assert_no_verdict("stopped")


def test_two_summaries_import_no_heavy_library(summarised, tmp_path):
    summary = summarised(posing(15), "--ap")
    imported = imported_by("gate", summary, "--baseline", summary, "--no-plots", *FILES, folder=tmp_path)
    assert imported & HEAVY == {"numpy"}
