"""Logging to a run, from Python and from the command line."""

import json
from datetime import UTC, datetime

import numpy as np
import pytest

import evalkit
from evalkit.runs.log import read_log

LABELS, SCORES = [1, 1, 0, 0], [0.9, 0.4, 0.5, 0.1]


@pytest.fixture
def run(tmp_path):
    return evalkit.init("project", "baseline", root=tmp_path)


def records(folder):
    return [json.loads(line) for line in (folder / "log.jsonl").read_text().splitlines() if line]


def test_a_curve_is_stored_as_its_four_counts(run, tmp_path):
    curve = run.add_pr_curve("pr", LABELS, SCORES, np.int64(3), num_thresholds=3, weights=[1, 2, 4, 8], time=5)
    counts = {"thresholds": [0, 0.5, 1], "tp": [3, 1, 0], "fp": [12, 4, 0], "tn": [0, 8, 12], "fn": [0, 2, 3]}
    expected = {"format_version": 1, "key": "pr", "step": 3, "time": 5, "curve": counts}
    assert records(tmp_path / "project" / "baseline") == [expected]
    assert curve.precision == [0.2, 0.2, 1]


def test_the_time_is_now_unless_given(run):
    before = datetime.now(UTC).timestamp()
    run.add_pr_curve("pr", LABELS, SCORES)
    run.add_pr_curve("pr", LABELS, SCORES, time=datetime(1970, 1, 2, tzinfo=UTC))
    now, given = (record["time"] for record in records(run.folder))
    assert before <= now <= datetime.now(UTC).timestamp() and given == 86_400


def test_a_million_examples_store_in_a_few_kilobytes(run):
    rng = np.random.default_rng(0)
    run.add_pr_curve("pr", rng.random(10**6) < 0.5, rng.random(10**6))
    assert (run.folder / "log.jsonl").stat().st_size < 7_500


def test_reusing_a_name_adds_to_the_run(tmp_path):
    for _ in range(2):
        with evalkit.init("project", "baseline", root=tmp_path) as run:
            run.add_pr_curve("pr", LABELS, SCORES)
    assert [entry.step for entry in read_log(run.folder).entries] == [0, 1]


def test_runs_without_a_name_are_kept_apart(tmp_path):
    assert evalkit.init("project", root=tmp_path).folder != evalkit.init("project", root=tmp_path).folder


def test_a_run_stays_where_it_was_opened(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run = evalkit.init("../project", run_name="/tmp/run")
    monkeypatch.chdir(run.folder)
    run.add_pr_curve("pr", LABELS, SCORES)
    assert list(tmp_path.rglob("log.jsonl")) == [tmp_path / "evalkit-runs/%2E.%2Fproject/%2Ftmp%2Frun/log.jsonl"]


def test_a_finished_run_takes_no_more(run):
    run.finish()
    run.finish()
    with pytest.raises(evalkit.SettingsError, match="finished"):
        run.add_pr_curve("pr", LABELS, SCORES)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"key": ""}, "key"),
        ({"key": None}, "key"),
        ({"step": -1}, "step"),
        ({"step": 1.5}, "step"),
        ({"time": float("nan")}, "time"),
        ({"num_thresholds": 1}, "num_thresholds"),
        ({"labels": [1, 2, 0, 0]}, "label"),
        ({"predictions": [0.5]}, "sizes differ"),
    ],
    ids=str,
)
def test_a_refused_curve_logs_nothing(changes, message, run):
    with pytest.raises(evalkit.EvalkitError, match=message):
        run.add_pr_curve(**{"key": "pr", "labels": LABELS, "predictions": SCORES} | changes)
    assert records(run.folder) == []


def test_a_folder_that_cannot_be_written_is_refused_at_once(tmp_path):
    (tmp_path / "project").touch()
    with pytest.raises(evalkit.SettingsError, match="cannot be written"):
        evalkit.init("project", "baseline", root=tmp_path)


def test_a_metrics_result_is_logged_with_each_class(run):
    metric = evalkit.PrecisionRecallCurve(class_names=["cat"], original_in_shape=(64, 64), num_thresholds=3)
    metric.update([[[0, 0, 32, 32, 1, 0.8]]], [[0, 0, 0, 0, 0.5, 0.5], [0, 0, 0.5, 0.5, 0.5, 0.5]])
    run.add_result("val", metric.result(), step=7)
    [entry] = read_log(run.folder).entries
    curves = {key: (counts.tp, counts.fp, counts.tn, counts.fn) for key, counts in entry.curves()}
    assert entry.step == 7
    assert curves == dict.fromkeys(["val", "val/cat"], ([1, 1, 0], [0, 0, 0], None, [1, 1, 2]))
    with pytest.raises(evalkit.SettingsError, match=r"result\(\)"):
        run.add_result("val", metric.compute())


def test_commands_log_what_they_print(cli, sample_data, tmp_path):
    logging = ("--run", "pose", "--project", "p", "--json", "--no-plots")
    curve = cli("pr-curve", sample_data / "dump.pt", *logging).json["pr_curve"]
    oks = cli("oks", sample_data / "dump.pt", *logging).json["oks"]
    worse = cli("eval", sample_data / "dump_worse.pt", *logging, "--step", "30").json
    series = read_log(tmp_path / "evalkit-runs/p/pose").series()
    assert [(entry.step, entry.oks.oks) for entry in series["eval", "oks"]] == [
        (0, oks["oks"]),
        (30, worse["oks"]["oks"]),
    ]
    assert [(entry.step, entry.pr_curve.true_positives) for entry in series["eval", "pr_curve"]] == [
        (0, curve["true_positives"]),
        (30, worse["pr_curve"]["true_positives"]),
    ]


def test_a_classifiers_curves_are_logged_by_class(cli, tmp_path):
    np.savez(tmp_path / "run.npz", labels=[0, 1, 1], predictions=[[0.9, 0.1], [0.6, 0.4], [0.2, 0.8]])
    assert cli("pr-curve", "run.npz", "--run", "a", "--num-thresholds", "3", "--no-plots").code == 0
    curves = [entry.curve for entry in read_log(tmp_path / "evalkit-runs/default/a").entries if entry.curve]
    assert [(curve.tp, curve.fp) for curve in curves] == [([1, 1, 0], [2, 1, 0]), ([2, 1, 0], [1, 0, 0])]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--step", "1"], "needs --run"),
        (["--project", "p"], "needs --run"),
        (["--run", "a", "--step", "last"], "step cannot be"),
        (["--run", ""], "cannot name"),
    ],
    ids=str,
)
def test_bad_logging_flags_are_refused_before_the_dump_is_read(flags, message, cli):
    code, _, err = cli("eval", "absent.pt", *flags)
    assert code == 2 and message in err
