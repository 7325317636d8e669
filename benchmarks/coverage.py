"""How often the gate's 95% intervals hold the true difference. Run with `python -m benchmarks.coverage`.

Each trial simulates fresh images, two models' outputs on them, and runs the gate on the two dumps.
The true difference is that of the same two models on a far larger population.
"""

import argparse
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import evalkit
from benchmarks.inputs import save_compact
from benchmarks.simulator import DETECTOR, POSE, Scenario, simulate

FLOOR, CONFIDENCE, DEGRADATION = 0.05, 0.25, 0.15
_POPULATION_SEEDS = 10**6  # the first; trials count up from 0
_BATCH = 2000
SCENARIOS = {
    "pose": (replace(POSE, clutter_per_image=6), ("max_f1", "f1", "recall", "oks", "oks_per_target")),
    "detector": (replace(DETECTOR, n_classes=5, clutter_per_image=20), ("max_f1", "f1", "precision", "recall")),
}


def _checks(scenario: Scenario, seeds: range, metrics: tuple[str, ...], resamples: int) -> list:
    """Gate a worse model against the scenario's own, on one batch of images for each seed."""
    with TemporaryDirectory() as folder:
        paths = [Path(folder, "candidate.parquet"), Path(folder, "baseline.parquet")]
        for path, degradation in zip(paths, (DEGRADATION, 0), strict=True):
            batches = [simulate(replace(scenario, seed=seed, degradation=degradation), floor=FLOOR) for seed in seeds]
            for batch in batches:
                del batch["image_ids"]
            save_compact(batches, path)
        rules = dict.fromkeys(metrics, 1)
        options = {"confidence": CONFIDENCE, "nms_conf_threshold": FLOOR, "resamples": resamples, "seed": seeds[0]}
        return evalkit.compare(*paths, max_drop=rules, workers=1, **options).gate.checks


def coverage(name: str, n_trials: int, n_images: int, population: int) -> dict[str, tuple[float, float]]:
    """Give each metric's true difference, and the share of trials whose interval holds it."""
    scenario, metrics = SCENARIOS[name]
    seeds = range(_POPULATION_SEEDS, _POPULATION_SEEDS + population // _BATCH)
    truth = np.array([check.difference for check in _checks(replace(scenario, n_images=_BATCH), seeds, metrics, 0)])
    trials = (
        _checks(replace(scenario, n_images=n_images), range(seed, seed + 1), metrics, 1000) for seed in range(n_trials)
    )
    low, high = np.array([[check.interval for check in checks] for checks in trials]).transpose(2, 0, 1)
    shares = ((low <= truth) & (truth <= high)).mean(axis=0)
    return dict(zip(metrics, zip(truth.tolist(), shares.tolist(), strict=True), strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.coverage", description=__doc__)
    parser.add_argument("--scenario", choices=SCENARIOS, help="default: each in turn")
    parser.add_argument("--trials", type=int, default=1000)
    parser.add_argument("--images", type=int, default=300, help="in each trial")
    parser.add_argument("--population", type=int, default=100_000, help="images that give the true difference")
    args = parser.parse_args()
    print("| Scenario | Metric | True difference | Coverage |\n|---|---|--:|--:|")
    for name in [args.scenario] if args.scenario else SCENARIOS:
        for metric, (truth, share) in coverage(name, args.trials, args.images, args.population).items():
            print(f"| {name} | `{metric}` | {truth:+.4f} | {share:.1%} |", flush=True)


if __name__ == "__main__":
    main()
