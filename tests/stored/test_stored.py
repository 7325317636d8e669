"""Files that release 0.1 wrote still open whole, and mean the same. Never regenerate them: see `make.py`."""

import json
from pathlib import Path

import msgspec
import pyarrow.parquet as pq
import pytest

import evalkit
from evalkit.runs.folders import LOG_NAME
from evalkit.runs.log import read_log

STORED = Path(__file__).parent / "0.1"
DUMPS = ("written.parquet", "coco.parquet")
SECTIONS = {
    "summary": {"pr_curve", "oks", "ap"},
    "sweep": {"sweep"},
    "explain": {"explain"},
    "gate": {"gate"},
    "inspect": {"inspect"},
    "classifier": {"binary_curves"},
}


def assert_holds(opened, stored, place=""):
    """Every stored value is there. A later release may add fields."""
    if isinstance(stored, dict):
        for key, value in stored.items():
            assert_holds(opened[key], value, f"{place}.{key}")
    elif isinstance(stored, list):
        for index, pair in enumerate(zip(opened, stored, strict=True)):
            assert_holds(*pair, f"{place}[{index}]")
    else:
        assert opened == stored, place


def as_json(value):
    return json.loads(msgspec.json.encode(value))


@pytest.mark.parametrize("name", DUMPS)
def test_every_column_and_setting_of_a_dump_is_read(name, tmp_path):
    evalkit.convert(STORED / name, to=tmp_path / name)
    stored, again = pq.read_table(STORED / name), pq.read_table(tmp_path / name)
    assert_holds(again.to_pydict(), stored.to_pydict())
    assert_holds(*(json.loads(table.schema.metadata[b"evalkit"])["header"] for table in (again, stored)))


def test_the_dumps_hold_all_23_columns_of_format_1():
    assert len({column for name in DUMPS for column in pq.read_schema(STORED / name).names}) == 23


@pytest.mark.parametrize(
    ("name", "options", "false_positives"),
    [
        ("written.parquet", {}, [1, 1, 0, 0]),
        ("written.parquet", {"multi_label": True}, [2, 1, 0, 0]),  # the second class, at 0.25
        ("coco.parquet", {}, [2, 2, 1, 0]),  # finished detections keep their duplicate
    ],
)
def test_a_dump_gives_the_counts_of_its_scene(name, options, false_positives):
    summary = evalkit.evaluate(STORED / name, confidence_thresholds=[0, 0.6, 0.7, 0.9], **options)
    assert (summary.dump.n_images, summary.dump.n_targets) == (4, 3)
    assert list(summary.pr_curve.classes) == ["person", "Kätzchen"]
    assert (summary.pr_curve.true_positives, summary.pr_curve.false_positives) == ([2, 2, 2, 1], false_positives)
    assert summary.oks.oks_per_target == pytest.approx(2 / 3)


@pytest.mark.parametrize("name", SECTIONS)
def test_every_value_of_a_summary_is_read(name):
    stored = json.loads((STORED / f"{name}.json").read_bytes())
    assert SECTIONS[name] <= set(stored)
    assert_holds(as_json(evalkit.read_summary(STORED / f"{name}.json")), stored)


def test_a_stored_summary_still_serves_as_a_baseline():
    checks = evalkit.compare(STORED / "written.parquet", STORED / "summary.json").gate.checks
    assert all(check.candidate == pytest.approx(check.baseline) for check in checks)
    assert {check.metric: check.baseline for check in checks}["max_f1"] == pytest.approx(0.8)  # P = 1, R = 2/3


def test_every_record_of_a_run_log_is_read():
    stored = [json.loads(line) for line in (STORED / "run" / LOG_NAME).read_bytes().splitlines() if line]
    history = read_log(STORED / "run")
    assert history.warnings == []
    assert_holds(as_json(history.entries), [record | {"step": record["step"] or 0} for record in stored])
    assert (history.entries[0].curve.tp, history.entries[0].curve.fp) == ([2, 2, 1, 1, 0], [2, 1, 1, 0, 0])


@pytest.mark.parametrize("name", ["run", *(f"{name}.json" for name in SECTIONS if name != "inspect")])
def test_stored_results_can_be_reported(name, cli):
    assert cli("report", STORED / name, "--no-plots", "--out", "page.html").code == 0
    assert "</html>" in Path("page.html").read_text(encoding="utf-8")
