"""The run log: what is stored, and what it survives."""

import json
import signal
import subprocess
import sys

import pytest

from evalkit.errors import DumpError, SettingsError
from evalkit.runs.entries import Counts, Entry
from evalkit.runs.folders import folder_name, name_of
from evalkit.runs.log import append, read_log

# Users keep their logs, so every later release must read this.
VERSION_1 = (
    '\n{"format_version":1,"key":"pr/cat","step":3,"time":1700000000.0,'
    '"curve":{"thresholds":[0.0,1.0],"tp":[2,1],"fp":[5,0],"tn":[0,5],"fn":[0,1]}}'
)


def entry(key="pr/cat", step=3, found=1):
    counts = Counts(thresholds=[0.0, 1.0], tp=[2, found], fp=[5, 0], tn=[0, 5], fn=[0, 2 - found])
    return Entry(format_version=1, key=key, step=step, time=1_700_000_000.0, curve=counts)


def test_version_1_is_written_and_read_as_documented(tmp_path):
    append(tmp_path, [entry()])
    assert (tmp_path / "log.jsonl").read_text() == VERSION_1
    assert read_log(tmp_path).entries == [entry()]


def test_a_record_torn_at_any_byte_costs_only_itself(tmp_path):
    append(tmp_path, [entry("kätzchen 🐈", step=1)])
    record = (tmp_path / "log.jsonl").read_bytes()
    for cut in range(2, len(record)):
        (tmp_path / "log.jsonl").write_bytes(VERSION_1.encode() + record[:cut])
        assert read_log(tmp_path).entries == [entry()]
        append(tmp_path, [entry(step=4)])
        history = read_log(tmp_path)
        assert history.entries == [entry(), entry(step=4)]
        assert len(history.warnings) == 1 and "Line 3" in history.warnings[0]


def test_the_same_key_and_step_twice_keeps_both_and_shows_the_later(tmp_path):
    append(tmp_path, [entry(step=5, found=0), entry(step=2), entry(step=5, found=2)])
    history = read_log(tmp_path)
    assert len(history.entries) == 3
    assert history.series() == {("pr/cat", "curve"): [entry(step=2), entry(step=5, found=2)]}


def test_an_entry_without_a_step_follows_the_highest_of_its_key(tmp_path):
    logged = [("a", None), ("a", 7), ("a", 2), ("b", None), ("a", None), ("b", None)]
    append(tmp_path, [entry(key, step) for key, step in logged])
    assert [item.step for item in read_log(tmp_path).entries] == [0, 7, 2, 0, 8, 1]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"format_version":1', '"format_version":2', "Upgrade evalkit"),
        ('"tp":[2,1]', '"tp":[2]', "every threshold"),
        ('"step":3', '"step":"3"', "step"),
        ('"format_version":1,', "", "not a record"),
    ],
)
def test_a_whole_record_that_cannot_be_read_is_refused_by_its_line(old, new, message, tmp_path):
    (tmp_path / "log.jsonl").write_text(VERSION_1 + VERSION_1.replace(old, new))
    with pytest.raises(DumpError, match=f"line 3: .*{message}"):
        read_log(tmp_path)


def test_a_field_from_a_later_release_is_passed_over(tmp_path):
    (tmp_path / "log.jsonl").write_text(VERSION_1.replace('"step"', '"host":"a","step"'))
    assert read_log(tmp_path).entries == [entry()]


def test_each_name_has_a_folder_of_its_own_and_comes_back(tmp_path):
    names = ["..", ".", "../up", "/etc", "a/b", "a%2Fb", "a\\b", "C:x", "a.", "a ", "a", "new\nline", "猫 lr=0.1"]
    for name in names:
        (tmp_path / folder_name(name)).mkdir()
    assert sorted(map(name_of, tmp_path.iterdir())) == sorted(names)


@pytest.mark.parametrize("name", ["", "x" * 256, "/" * 86])
def test_a_name_that_no_folder_can_have_is_refused(name):
    with pytest.raises(SettingsError, match="1 to 255 bytes"):
        folder_name(name)


WRITER = """
import sys
from pathlib import Path
from evalkit.runs.entries import Counts, Entry
from evalkit.runs.log import append

many = [1] * 5000
counts = Counts(thresholds=many, tp=many, fp=many, tn=many, fn=many)
print(flush=True)
sys.stdin.readline()
for step in range(100):
    append(Path(sys.argv[1]), [Entry(format_version=1, key=sys.argv[2], step=step, time=0, curve=counts)])
"""


def test_two_processes_append_at_once(tmp_path):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    writers = [subprocess.Popen([sys.executable, "-c", WRITER, tmp_path, key], **pipes) for key in "ab"]
    for writer in writers:
        writer.stdout.readline()
    for writer in writers:
        writer.stdin.close()
    assert [writer.wait(60) for writer in writers] == [0, 0]
    records = [json.loads(line) for line in (tmp_path / "log.jsonl").read_text().split()]
    for key in "ab":
        assert [record["step"] for record in records if record["key"] == key] == list(range(100))


TRAINER = """
import itertools, evalkit
run = evalkit.init("project", "killed")
for step in itertools.count():
    run.add_pr_curve("pr", [0, 1], [0.2, 0.7], step)
    print(step, flush=True)
"""


def test_a_killed_process_loses_nothing_that_it_logged(tmp_path):
    with subprocess.Popen([sys.executable, "-c", TRAINER], cwd=tmp_path, stdout=subprocess.PIPE) as trainer:
        confirmed = [trainer.stdout.readline() for _ in range(20)]
        trainer.kill()
        confirmed += trainer.stdout.read().split()
    assert trainer.returncode == -signal.SIGKILL
    steps = [item.step for item in read_log(tmp_path / "evalkit-runs/project/killed").entries]
    assert steps[: len(confirmed)] == [int(step) for step in confirmed]
