"""COCO AP beside the two fastest evaluators."""

from collections.abc import Iterator

from benchmarks.coco_inputs import coco_files
from benchmarks.inputs import COPIES, HeadlineRuns
from benchmarks.measure import Warm, evalkit_command, medians, peer_script
from benchmarks.tables import Row, milliseconds, speed_up

_PEERS = {"ultrafast-pycocotools": "ultrafast_pycocotools", "hotcoco": "hotcoco"}
_TOLERANCE = 1e-12


def ap(runs: HeadlineRuns, repeats: int) -> Iterator[Row]:
    """Box AP of a COCO results file; all twelve figures are checked to 1e-12. From loaded data, evalkit's time is
    `analyse` on an opened dump, and a peer's is `evaluate`, `accumulate` and `summarize` on a new evaluator."""
    results, targets = coco_files(runs, COPIES)
    case = f"{runs.detector.name} × {COPIES}"

    entrants = [Warm(name, "coco_peers:coco_ap", library, results, targets) for name, library in _PEERS.items()]
    ours, *peers = medians([Warm("evalkit", "ours:coco_ap", results, targets), *entrants], repeats)
    for peer in peers:
        yield speed_up(f"{case}, from loaded data", ours, peer, 2, milliseconds).checked(ours, peer, None, _TOLERANCE)

    scripts = [peer_script(name, "coco_peers", "ap", library, results, targets) for name, library in _PEERS.items()]
    samples = medians([evalkit_command("evalkit", "ap", results, "--targets", targets), *scripts], repeats)
    ours, *peers = (sample._replace(figures=sample.figures["bbox"]) for sample in samples)
    for peer in peers:
        yield speed_up(f"{case}, whole process from JSON", ours, peer, None).checked(ours, peer, None, _TOLERANCE)
