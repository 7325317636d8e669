import csv

import pytest

import evalkit
from tests.scenes import A, B, C, Found, Target, scene
from tests.writers import save_pt

# The cat is true at 0.9 and false at 0.6; the dog is true at 0.4 and false at 0.2; the fox has no target.
IMAGE = [Target(A), Found(A), Found(C, 0.6), Target(B, 1), Found(B, 0.4, 1), Found(C, 0.2, 1), Found(A, 0.1, 2)]
RUN = scene(IMAGE, n_classes=3, class_names=["cat", "dog", "fox"])


@pytest.fixture
def written(cli, tmp_path):
    def rows(dump, *flags):
        assert cli("pr-curve", save_pt(dump, tmp_path / "run.pt"), "--no-plots", "--out", ".", *flags).code == 0
        with (tmp_path / "thresholds.csv").open(encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file))

    return rows


@pytest.fixture
def deployed(tmp_path):
    def confidences(text, names=RUN["class_names"]):
        (tmp_path / "own.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        path = save_pt(RUN | {"class_names": names}, tmp_path / "run.pt")
        curve = evalkit.evaluate(path, class_thresholds=tmp_path / "own.csv").pr_curve
        return [part.at_confidence.confidence for part in curve.classes.values()]

    return confidences


def test_it_has_the_pooled_row_and_one_for_each_class(written):
    rows = written(RUN, "--confidence", 0.5, "--target-precision", 1)
    columns = ("class", "max_f1", "plateau_start", "plateau_end", "recommended_confidence")
    assert [[row[name] for name in columns] for row in rows] == [
        ["all", "0.8", "0.21", "0.4", "0.31"],
        ["cat", "1.0", "0.61", "0.9", "0.76"],
        ["dog", "1.0", "0.21", "0.4", "0.31"],
        ["fox", "", "", "", ""],
    ]
    assert [row["deployed_recall"] for row in rows] == ["0.5", "1.0", "0.0", ""]
    assert [row["target_precision_confidence"] for row in rows] == ["0.61", "0.61", "0.21", ""]


@pytest.mark.parametrize(
    "names",
    [
        ["cat", "dog", "fox"],
        ["=1+1", "@SUM(A1)", "-2"],
        ["'cat", "cat", "''cat"],
        ['a,"b"', "line\nbreak", "a;b"],
        ["all", "猫", ""],
        [" cat", "cat", "cat "],
        ["2", "0", "1"],
    ],
    ids=repr,
)
def test_reading_it_back_deploys_each_classes_threshold_whatever_its_name(names, written, cli):
    rows = written(RUN | {"class_names": names})
    assert not any(row["class"].lstrip().startswith(("=", "+", "-", "@")) for row in rows)
    curve = cli("pr-curve", "run.pt", "--class-thresholds", "thresholds.csv", "--json", "--no-plots").json["pr_curve"]
    assert [curve["classes"][name]["at_confidence"]["confidence"] for name in names] == [0.76, 0.31, 0.31]
    assert (curve["at_confidence"]["confidence"], curve["at_confidence"]["f1"]) == (None, 1)


@pytest.mark.parametrize(
    "text",
    [
        "class,recommended_confidence\nall,0.5\ndog,0.25",
        "class,recommended_confidence\r\ncat,0.5\r\ndog,.25\r\nfox,5e-1\r\n,\r\n\r\n".encode("utf-8-sig"),
        "recommended_confidence, class, note\n0.5, all\n0.25, dog, by hand\n, cat\n",
        "Class ,Recommended Confidence\nall ,0.5\ndog ,0.25 \n",
        "class;recommended_confidence\nall;0,5\ndog;0,25\n",
        "class\trecommended_confidence\nall\t0.5\ndog\t0.25\n",
    ],
    ids=repr,
)
def test_a_file_typed_by_hand_or_saved_by_a_spreadsheet(text, deployed):
    assert deployed(text) == [0.5, 0.25, 0.5]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("all,0.5\ndogs,0.2", "line 3: .*'dogs'.*Did you mean 'dog'"),
        ("all,0.5\ndog,0.2\ndog,0.3", "line 4: .*second row"),
        ("all,50", "line 2: '50' is not a confidence"),
        ("all,nan", "line 2: 'nan' is not a confidence"),
        ("all,0,5", "line 2: .*more cells"),
        ("cat,0.5", "no confidence for 'dog'"),
    ],
)
def test_a_bad_row_is_refused(rows, message, deployed):
    with pytest.raises(evalkit.SettingsError, match=message):
        deployed(f"class,recommended_confidence\n{rows}")


def test_an_accent_may_be_typed_as_a_character_of_its_own(deployed):
    assert deployed("class,recommended_confidence\nall,0.5\ncafe\u0301,0.25", ["cat", "café", "fox"]) == [
        0.5,
        0.25,
        0.5,
    ]


def test_another_table_is_refused(deployed):
    with pytest.raises(evalkit.SettingsError, match="columns class and recommended_confidence"):
        deployed("name,threshold\ncat,0.5")
