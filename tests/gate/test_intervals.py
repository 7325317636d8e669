"""The bootstrap: each resampled figure, and how often an interval holds the truth."""

import numpy as np
import pytest
from scipy import stats

import evalkit
from evalkit.api import gate_sides
from evalkit.gate import bootstrap
from evalkit.gate.comparability import Pairing
from evalkit.gate.figures import Quantity, figures_in
from evalkit.gate.rules import parse_rules
from evalkit.options import Options
from tests.gate.runs import classifier, finding
from tests.scenes import ROWS, images_of, random_scene


def _untied(dump):
    """Part equal scores: AP depends on their order, which repeating an image changes."""
    rows = dump[ROWS].copy()
    rows[..., 4] = np.random.default_rng(0).uniform(0.9, 1, rows.shape[:2])
    return dump | {ROWS: rows}


def _examples_of(dump, rows):
    return {key: values[rows] for key, values in dump.items()}


@pytest.mark.parametrize(
    ("dump", "repeated", "n_figures"),
    [
        (_untied(random_scene(3, n_images=40, n_keypoints=3)), images_of, 9),
        (_untied(random_scene(4, n_images=3, n_keypoints=3, most_targets=3)), images_of, 9),
        (classifier(1), _examples_of, 2),
        (classifier(1, count=5), _examples_of, 2),
    ],
    ids=["poses", "few poses", "classifier", "few examples"],
)
def test_a_resampled_figure_equals_that_of_the_repeated_images(dump, repeated, n_figures, saved):
    is_classifier = "labels" in dump
    scoring = {} if is_classifier else {"confidence": 0.305, "sigmas": (0.2,) * 3}
    options = Options(min=("ap=0",), **scoring)
    source = gate_sides.open_source(saved(dump, "run"), options)
    side = gate_sides.side_of(source, options, parse_rules(options), {}, None, None)
    figures = list(figures_in(side.summary))
    assert len(figures) == n_figures
    quantities = [Quantity(f, class_id) for f in figures for class_id in ((None, 0, 2) if f.per_class else (None,))]
    count = side.summary.dump.n_images
    picks = np.random.default_rng(0).integers(count, size=(4, count))
    draws = np.stack([np.bincount(picked, minlength=count) for picked in picks], axis=1, dtype=np.int32)
    together = side.evidence.resampler(quantities, lambda _: 0.305)(draws)
    for column, picked in enumerate(picks):
        again = evalkit.evaluate(saved(repeated(dump, picked), "again"), **scoring, ap=not is_classifier)
        expected = np.array([f.value(again, class_id, lambda _: 0.305) for f, class_id in quantities], float)
        np.testing.assert_allclose([together[quantity][column] for quantity in quantities], expected, atol=1e-9)
    for quantity in quantities:
        alone = side.evidence.resampler([quantity], lambda _: 0.305)(draws)
        np.testing.assert_array_equal(alone[quantity], together[quantity])


def test_the_interval_of_a_recall_is_the_binomials(gate):
    ran = gate(finding(160, of=200), finding(200, of=200), "--max-drop", "recall=1", "--resamples", 5000)
    reach = 1.98 * (0.2 * 0.8 / 200) ** 0.5
    assert ran.checks["recall"].interval == pytest.approx([-0.2 - reach, -0.2 + reach], abs=0.002)


def test_a_difference_that_rests_on_one_image_gets_a_wide_interval(gate):
    ran = gate(finding(199, of=200), finding(200, of=200), "--max-drop", "recall=1", "--resamples", 5000)
    low, high = ran.checks["recall"].interval
    assert (high - low) / 2 == pytest.approx(4.3 / 200, rel=0.05)  # Student's t with 2 degrees of freedom


def test_the_quantile_is_students():
    degrees = [2, 2.5, 4, 30, 500, np.inf]
    assert list(map(bootstrap.student_quantile, degrees)) == pytest.approx(stats.t.ppf(0.975, degrees), rel=0.01)


def test_only_the_seed_moves_an_interval(gate):
    def interval(*flags):
        return gate(classifier(1), classifier(2), *flags).checks["ap"].interval

    assert interval("--workers", 1) == interval("--workers", 3, "--chunk-bytes", 200) != interval("--seed", 1)
    assert interval("--resamples", 0) is None


def test_intervals_hold_the_true_difference_in_about_95_percent_of_trials():
    """Each image is hard or easy as a whole, so drawing targets instead would cover too seldom."""
    rng, n_images, n_trials = np.random.default_rng(0), 150, 600

    def recall(found, targets):
        return lambda draws: {"recall": found @ draws / (targets @ draws)}

    n_held = 0
    for seed in range(n_trials):
        targets = rng.poisson(6, n_images)
        before = rng.binomial(targets, rng.beta(3, 1, n_images))  # a true recall of 0.75
        after = rng.binomial(before, rng.beta(2, 0.5, n_images))  # of which 0.8 is kept
        pairing = Pairing(np.arange(n_images), None)
        low, high = bootstrap.intervals(recall(after, targets), recall(before, targets), pairing, 400, seed, 1)[
            "recall"
        ]
        n_held += low <= -0.15 <= high
    assert 0.93 <= n_held / n_trials <= 0.97
