"""What TensorBoard's own reader finds in our event files."""

import sys

import numpy as np
import pytest
from tensorboard.backend.event_processing.data_provider import MultiplexerDataProvider
from tensorboard.backend.event_processing.plugin_event_multiplexer import EventMultiplexer
from tensorboard.context import RequestContext
from tensorboard.plugins.base_plugin import TBContext
from tensorboard.plugins.pr_curve.metadata import parse_plugin_metadata
from tensorboard.plugins.pr_curve.pr_curves_plugin import PrCurvesPlugin
from tensorboard.util.tensor_util import make_ndarray

import evalkit
from tests.scenes import A, B, Found, Target, scene
from tests.writers import save_pt


def events_in(folder):
    events = EventMultiplexer(tensor_size_guidance={"pr_curves": 0, "scalars": 0}).AddRunsFromDirectory(str(folder))
    events.Reload()
    return events


def pr_curves_tab(folder, run, tag):
    plugin = PrCurvesPlugin(TBContext(data_provider=MultiplexerDataProvider(events_in(folder), str(folder))))
    return plugin.pr_curves_impl(RequestContext(), "", [run], tag)[run]


def test_the_tab_shows_the_counts_of_each_step(cli, tmp_path):
    rng = np.random.default_rng(0)
    labels, scores = rng.random(500) < 0.3, rng.random((3, 500), np.float32)
    scores[:, 0] = 1  # the tab drops the thresholds that no score reaches
    with evalkit.init("project", "baseline") as run:
        for step, row in zip((10, 20, 10), scores, strict=True):
            run.add_pr_curve("pr/cat", labels, row, step, time=1000 + step)
    assert cli("report", "evalkit-runs", "--no-plots", "--tensorboard", "tb").code == 0

    shown = pr_curves_tab(tmp_path / "tb", "baseline", "pr/cat")
    assert [(entry["step"], entry["wall_time"]) for entry in shown] == [(10, 1010), (20, 1020)]
    for entry, row in zip(shown, scores[[2, 1]], strict=True):
        predicted = row >= np.float32(entry["thresholds"])[:, None]
        assert len(predicted) == 201
        assert entry["true_positives"] == (predicted & labels).sum(1).tolist()
        assert entry["false_positives"] == (predicted & ~labels).sum(1).tolist()
        assert entry["true_negatives"] == (~predicted & ~labels).sum(1).tolist()
        assert entry["false_negatives"] == (~predicted & labels).sum(1).tolist()
        assert entry["precision"] == pytest.approx((predicted & labels).sum(1) / predicted.sum(1))
    stated = events_in(tmp_path / "tb").SummaryMetadata("baseline", "pr/cat").plugin_data.content
    assert parse_plugin_metadata(stated).num_thresholds == 201


@pytest.fixture
def half_found(tmp_path):
    return save_pt(scene([Target(A), Target(B), Found(A)]), tmp_path / "run.pt")


def test_a_missed_target_lowers_the_recall(half_found, cli, tmp_path):
    assert cli("pr-curve", half_found, "--no-plots", "--tensorboard", "tb", "--step", "4").code == 0
    [entry] = pr_curves_tab(tmp_path / "tb", ".", "eval")
    assert (entry["step"], set(entry["recall"]), set(entry["false_negatives"])) == (4, {0.5}, {1})


def test_headline_figures_become_scalars(cli, sample_data, tmp_path):
    oks = cli("oks", sample_data / "dump.pt", "--json", "--no-plots", "--tensorboard", "tb", "--run", "pose").json[
        "oks"
    ]
    [event] = events_in(tmp_path / "tb").Tensors("pose", "eval:oks")
    assert make_ndarray(event.tensor_proto) == pytest.approx(oks["oks"])


@pytest.mark.parametrize("grid", [("--confidence-thresholds", "0,0.1,1"), ("--min-confidence", "0.2")], ids=str)
def test_an_uneven_grid_is_refused_and_nothing_is_written(grid, half_found, cli, tmp_path):
    code, _, err = cli("pr-curve", half_found, "--no-plots", "--tensorboard", "tb", "--run", "a", *grid)
    assert code == 2 and "evenly spaced from 0 to 1" in err
    assert list(tmp_path.iterdir()) == [half_found]


@pytest.mark.parametrize("command", ["eval", "report"])
def test_without_the_extra_the_error_names_it(command, cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorboardX", None)
    code, _, err = cli(command, "absent.pt", "--tensorboard", "tb")
    assert code == 2 and "`tensorboard` extra" in err
