"""Which runs a report finds in its sources, and where it goes."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import evalkit


def runs_in(page):
    data = re.search(r'id="data">(.*?)</script>', Path(page).read_text(encoding="utf-8"))[1]
    return {run["name"]: dict(run["curves"]) for run in json.loads(data)["runs"]}


def log(project, name):
    with evalkit.init(project, name) as run:
        run.add_pr_curve("pr", [0, 1], [0.2, 0.7])
    return run.folder


@pytest.fixture
def report(cli):
    return lambda *arguments: cli("report", *arguments, "--json", "--no-plots").json


def test_a_run_a_project_and_the_root_can_each_be_named(report):
    for project, name in [("one", "a"), ("one", "b"), ("two", "a")]:
        log(project, name)
    assert report("evalkit-runs/one/b") == {"report": "evalkit-out/b/report.html", "runs": ["b"], "warnings": []}
    assert report("evalkit-runs/one")["report"] == "evalkit-out/one/report.html"
    assert report("evalkit-runs/two")["report"] == "evalkit-out/two/report.html"
    assert report("evalkit-runs/one/b/log.jsonl", "evalkit-runs/one")["runs"] == ["b", "a"]
    assert report("evalkit-runs")["runs"] == ["one/a", "b", "two/a"]


def test_a_dump_its_summary_and_its_logged_result_show_the_same_figures(cli, report, sample_data):
    curve = cli("eval", sample_data / "run.parquet", "--no-plots", "--json", "--run", "logged").json["pr_curve"]
    runs = runs_in(report(sample_data / "run.parquet", "evalkit-out/run/summary.json", "evalkit-runs")["report"])
    assert list(runs) == ["run.parquet", "summary.json", "logged"]
    for curves in runs.values():
        for key, part in [("eval", curve), *((f"eval/{name}", part) for name, part in curve["classes"].items())]:
            [shown] = curves[key]
            assert (shown["tp"], shown["maxF1"]) == (part["true_positives"], part["max_f1"])
            assert curve["confidence"][shown["best"]] == part["recommended_confidence"]
            assert shown["shippedF1"] == part["f1"][curve["confidence"].index(curve["recommended_confidence"])]


def test_a_classifiers_dump_shows_the_figures_of_its_summary(cli, report):
    rng = np.random.default_rng(0)
    np.savez("run.npz", labels=rng.integers(0, 3, 200), predictions=rng.random((200, 3)), weights=rng.random(200))
    curves = cli("pr-curve", "run.npz", "--json", "--no-plots").json["binary_curves"]
    shown = runs_in(report("run.npz")["report"])["run"]
    assert [(at["ap"], at["apStepwise"], at["maxF1"]) for [at] in shown.values()] == [
        (curve["ap"], curve["ap_stepwise"], curve["max_f1"]) for curve in curves.values()
    ]


def test_summaries_that_disagree_are_not_joined(cli, report, sample_data):
    cli("eval", sample_data / "run.parquet", "--no-plots")
    cli("pr-curve", sample_data / "run.parquet", "--no-plots")
    assert report("evalkit-out/run")["runs"] == ["run"]
    cli("pr-curve", sample_data / "run.parquet", "--no-plots", "--matching-iou-threshold", "0.75")
    made = report("evalkit-out/run")
    assert made["runs"] == ["summary.json", "pr_curve.json"]
    assert "different pr_curve settings" in made["warnings"][0]


def test_a_folder_of_shards_is_one_dump_whatever_lies_below_it(cli, report, sample_data):
    cli("eval", sample_data / "run_worse.parquet", "--no-plots", "--out", "shards/old")
    shutil.copy(sample_data / "run.parquet", "shards")
    assert report("shards")["runs"] == ["shards"]


def test_runs_on_other_targets_get_a_warning(report, sample_data):
    warnings = report(sample_data / "run.parquet", sample_data / "dump.pt")["warnings"]
    assert "different numbers of images or targets" in warnings[0]


def test_a_torn_record_and_an_idle_option_get_a_warning(cli):
    folder = log("project", "a")
    with (folder / "log.jsonl").open("a") as file:
        file.write('\n{"format_ver')
    with pytest.warns(evalkit.EvalkitWarning) as caught:
        evalkit.report(folder, confidence=0.5)
    assert "cut off" in str(caught[0].message) and "--confidence changed nothing" in str(caught[1].message)


@pytest.mark.parametrize(
    ("source", "message"),
    [("absent", "absent"), ("evalkit-runs", "nothing to report"), ("other.json", "not a whole evalkit summary")],
)
def test_a_bad_source_exits_with_2(source, message, cli):
    evalkit.init("project", "empty")
    Path("other.json").write_text("{}")
    code, _, err = cli("report", source)
    assert code == 2 and message in err and not Path("evalkit-out").exists()


def test_equal_sources_give_equal_bytes(cli):
    folder = log("project", "a")
    assert evalkit.report(folder, out="one").read_bytes() == evalkit.report([folder], out="two.html").read_bytes()


def test_open_hands_the_page_to_a_browser(cli, monkeypatch, tmp_path):
    addresses = []
    monkeypatch.setattr("webbrowser.open", addresses.append)
    code, _, err = cli("report", log("project", "a"), "--open", "--out", "page.html")
    assert addresses == [(tmp_path / "page.html").as_uri()]
    assert code == 0 and "No browser" in err


def test_stored_results_need_neither_numba_nor_torch(cli, sample_data):
    cli("eval", sample_data / "run.parquet", "--no-plots", "--run", "a")
    command = [sys.executable, "-X", "importtime", "-m", "evalkit", "report", "evalkit-runs", "evalkit-out"]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in lines}
    assert imported & {"jinja2", "numba", "torch", "pyarrow", "matplotlib"} == {"jinja2"}
