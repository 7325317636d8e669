"""What passes and what fails."""

from pathlib import Path

import numpy as np
import pytest
from pytest import approx

import evalkit
from tests.gate.runs import classifier, finding, pets, posing
from tests.scenes import A, B, Found, Target, random_scene, scene


def test_score_drift_fails_at_the_deployed_confidence_though_max_f1_stays(gate, either):
    ran = gate(finding(20, score=0.45), either(finding(20)), "--confidence", 0.5)
    assert ran.code == 1
    assert [(name, check.candidate, check.passed) for name, check in ran.checks.items()] == [
        ("max_f1", 1, True),
        ("f1", 0, False),
    ]
    assert "The best confidence moved from 0.45 to 0.23." in ran.out


def test_the_default_confidence_is_the_baselines_best(gate, either):
    ran = gate(finding(20, score=0.44), either(finding(20)))
    assert (ran.code, ran.confidence, ran.checks["f1"].difference) == (1, 0.45, -1)


def test_a_precision_without_a_detection_fails(gate):
    ran = gate(finding(0), None, "--min", "precision=0.9")
    assert (ran.code, ran.checks["precision"].candidate) == (1, None)


def test_a_run_passes_against_itself_with_no_difference(gate):
    dump = random_scene(1, n_images=20, n_keypoints=3)
    ran = gate(dump, dump)
    assert ran.code == 0 and list(ran.checks) == ["max_f1", "f1", "oks", "oks_per_target"]
    assert all((check.difference, check.interval) == (0, [0, 0]) for check in ran.checks.values())
    assert ran.worst_classes == ran.worst_images == []


def test_missed_people_fail_by_default(gate, either):
    ran = gate(posing(19), either(posing(20)))
    assert ran.code == 1 and ran.checks["oks_per_target"].difference == approx(-0.05)


@pytest.mark.parametrize(
    ("flag", "rule", "code"),
    [
        ("--max-drop", "recall=0.1", 0),  # 0.8 to 0.7
        ("--max-drop", "recall=0.099", 1),
        ("--max-drop", "recall=12.5%", 0),
        ("--max-drop", "recall=12%", 1),
        ("--max-drop", "precision=0", 0),
        ("--min", "recall=0.7", 0),
        ("--min", "recall=0.701", 1),
    ],
)
def test_a_limit_itself_is_allowed(flag, rule, code, gate):
    assert gate(finding(14), finding(16), flag, rule).code == code


def test_a_wildcard_passes_over_rare_classes_and_says_which(gate, either):
    runs = pets(dogs=15, birds=0), either(pets())
    ran = gate(*runs, "--max-drop", "recall/*=0.3")
    assert ran.code == 0 and {name: check.candidate for name, check in ran.checks.items()} == {
        "recall/cat": 1,
        "recall/dog": 0.75,
    }
    assert "fewer than 10 targets: bird (2)" in ran.out
    assert gate(*runs, "--max-drop", "recall/*=0.3", "--min-targets", 2).code == 1
    assert gate(*runs, "--max-drop", "recall/bird=0.3").code == 1


def test_a_class_with_its_own_rule_is_left_out_of_the_wildcard(gate):
    ran = gate(pets(dogs=15), pets(), "--max-drop", "recall/*=0", "--max-drop", "recall/1=0.25")
    assert ran.code == 0 and [check.limit for check in ran.checks.values()] == [0, 0.25]


def test_the_classes_and_images_that_lost_most_are_named(gate):
    ran = gate(pets(cats=19, dogs=18, birds=0), pets())
    assert [(loss["name"], loss["candidate"]) for loss in ran.worst_classes] == [
        ("dog", approx(36 / 38)),
        ("cat", approx(38 / 39)),
        ("bird", 0),
    ]
    assert [(loss["name"], loss["baseline"], loss["candidate"]) for loss in ran.worst_images] == [
        (image, 0, 1) for image in (119, 138, 139, 140, 141)
    ]


@pytest.mark.parametrize(("ours", "theirs"), [(None, "cdb"), ("cdb", None)])
def test_a_side_without_class_names_borrows_the_others(ours, theirs, gate, either):
    baseline = either(pets(names=theirs and list(theirs)), "--classes", "0,1")
    ran = gate(pets(dogs=10, names=ours and list(ours)), baseline, "--classes", "c,d", "--max-drop", "recall/d=0.1")
    assert (ran.code, ran.checks["recall/d"].difference) == (1, -0.5)


def test_an_off_grid_confidence_is_counted_exactly_from_dumps(gate):
    runs = finding(20, score=0.504), finding(20, score=0.506)
    assert [gate(*runs, "--confidence", at).checks["f1"].interval for at in (0.504, 0.505)] == [[0, 0], [-1, -1]]


def test_a_summary_refuses_an_off_grid_confidence_only_where_a_rule_needs_it(gate, summarised):
    runs, off_grid = (pets(dogs=10), summarised(pets())), ("--confidence", 0.505)
    assert "not on a summary's grid" in gate(*runs, *off_grid).err
    ran = gate(*runs, *off_grid, "--max-drop", "max_f1=0.5", "--min", "recall=0.7")
    assert (ran.code, ran.checks["recall"].candidate, ran.checks["recall"].baseline) == (0, approx(32 / 42), None)
    assert [(loss["name"], loss["measure"]) for loss in ran.worst_classes] == [("dog", "max_f1")]
    assert gate(pets(), summarised(pets(), *off_grid), *off_grid).code == 0


def test_each_class_may_have_its_own_confidence(gate, either):
    Path("deployed.csv").write_text("class,recommended_confidence\nall,0.305\ndog,0.705\n")
    flags = "--class-thresholds", "deployed.csv"
    candidate = pets(scores=(0.306, 0.704, 0.304), names=None)
    ran = gate(candidate, either(pets(), *flags), *flags, "--max-drop", "recall=0.1", "--max-drop", "recall/*=0")
    assert {name: check.candidate for name, check in ran.checks.items()} == {
        "recall": approx(20 / 42),
        "recall/cat": 1,
        "recall/dog": 0,
    }
    assert ran.confidence is None and ran.checks["recall/dog"].interval in (None, [-1, -1])


@pytest.mark.parametrize(
    "rules",
    [
        '[min]\nprecision = 0.5\n[max-drop]\nrecall = 0.01\n"f1/*" = "50%"',
        'min = ["precision=0.5"]\nmax_drop = ["recall=0.01", "f1/*=50%"]',
    ],
)
def test_a_flag_replaces_the_config_files_rule_for_its_metric_only(rules, gate, saved):
    Path("ci").mkdir()
    saved(pets(), "ci/old")
    Path("ci/gate.toml").write_text(f'baseline = "old.pt"\nconfidence = 0.3\n{rules}')
    assert gate(pets(dogs=18), None, "--config", "ci/gate.toml").code == 1
    ran = gate(pets(dogs=18), None, "--config", "ci/gate.toml", "--max-drop", "recall=0.1")
    assert (ran.code, ran.confidence) == (0, 0.3)
    limits = {"precision": 0.5, "recall": 0.1, "f1/cat": 0.5, "f1/dog": 0.5}
    assert {name: check.limit for name, check in ran.checks.items()} == limits


def test_only_significant_excuses_noise_and_nothing_else(gate, summarised):
    assert gate(finding(19), finding(20)).code == 1
    excused = gate(finding(19), finding(20), "--only-significant")
    assert excused.code == 0 and "excused" in excused.checks["f1"].note
    assert gate(finding(10), finding(20), "--only-significant").code == 1
    assert gate(finding(19), finding(20), "--only-significant", "--min", "recall=1").code == 1
    assert gate(finding(19), summarised(finding(20)), "--only-significant").code == 1


def test_coco_ap_is_gated(gate, either):
    ran = gate(posing(10), either(posing(20), "--ap"), *(f"--max-drop={m}=0.4" for m in ("ap", "ap50", "keypoint_ap")))
    assert ran.code == 1 and [check.candidate for check in ran.checks.values()] == approx([51 / 101] * 3)


def test_a_classifier_that_says_0_to_everything_fails(gate, either):
    labels = np.arange(100) == 7
    baseline = either({"labels": labels, "predictions": np.float32(labels), "class_names": ["fine", "crack"]})
    ran = gate({"labels": labels, "predictions": np.zeros(100, np.float32)}, baseline)
    assert ran.code == 1 and {name: check.candidate for name, check in ran.checks.items()} == {
        "max_f1": approx(2 / 101),
        "ap": approx(0.01),
    }
    assert [loss["name"] for loss in ran.worst_images] == [7] * bool(ran.resamples)


def test_a_classifiers_classes_are_gated(gate):
    ran = gate(classifier(1), classifier(1, noise=0.01), "--max-drop", "ap/*=0.01")
    assert ran.code == 1 and [check.baseline for check in ran.checks.values()] == [1, 1, 1]


def test_a_set_without_targets_can_only_be_gated_on_precision(gate):
    empty = scene([Found(A)], [Found(B)])
    assert "nothing to judge" in gate(empty, empty).err
    assert gate(empty, None, "--min", "precision=0.1", "--confidence", 0.5).code == 1


def test_the_python_api_takes_summaries_shards_and_mappings(saved):
    shards = [saved(scene([Target(A), *found]), name) for name, found in (("a", [Found(A)]), ("b", []))]
    baseline = evalkit.evaluate(saved(finding(2, of=2), "old"))
    verdict = evalkit.compare(shards, baseline, min={"precision": 1}, max_drop={"recall": "10%"}).gate
    assert not verdict.passed and [(check.candidate, check.passed) for check in verdict.checks] == [
        (1, True),
        (0.5, False),
    ]
    with pytest.raises(evalkit.ComparisonError, match="1 images against the baseline's 2"):
        evalkit.compare(shards[0], baseline)


def test_an_empty_baseline_is_not_the_working_folder(cli, sample_data, tmp_path):
    (tmp_path / "run.parquet").write_bytes((sample_data / "run_worse.parquet").read_bytes())
    ran = cli("gate", "run.parquet", "--baseline", "", "--no-plots")
    assert (ran.code, "is empty" in ran.err) == (2, True)


@pytest.mark.parametrize("typo", [["--confidence", "25"], ["--bogus"]])
def test_a_typo_does_not_cost_the_configs_baseline(typo, cli, sample_data, tmp_path):
    cli("gate", sample_data / "run.parquet", "--min", "f1=0.1", "--out", "keep", "--no-plots")
    kept = (tmp_path / "keep/gate.json").read_bytes()
    (tmp_path / "gate.toml").write_text('baseline = "keep/gate.json"')
    assert cli("gate", sample_data / "run.parquet", "--config", "gate.toml", "--out", "keep", *typo).code == 2
    assert (tmp_path / "keep/gate.json").read_bytes() == kept


def test_a_pass_says_what_it_does_not_show(sample_data):
    baseline = evalkit.evaluate(sample_data / "run.parquet", classes=["dog"])
    notes = " ".join(evalkit.compare(sample_data / "run_worse.parquet", baseline, max_drop={"max_f1": 1}).gate.notes)
    assert "the baseline chose: dog." in notes
    assert "cannot fail" in notes
