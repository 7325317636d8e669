import json
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.writers import save_pt


@pytest.fixture
def saved(tmp_path):
    """Save a dump of `tests.scenes`, and give its path. A path stays as it is."""

    def save(dump, name):
        return save_pt(dump, tmp_path / f"{name}.pt") if isinstance(dump, dict) else dump

    return save


@pytest.fixture
def summarised(cli, saved):
    def summarise(dump, *flags, name="kept", command="eval"):
        assert cli(command, saved(dump, name), "--no-plots", "--out", name, *flags).code == 0
        return Path(name, "summary.json" if command == "eval" else f"{command.replace('-', '_')}.json")

    return summarise


@pytest.fixture(params=["dump", "summary"])
def either(request, summarised):
    """Leave a dump as it is, or turn it into a summary."""
    return summarised if request.param == "summary" else lambda dump, *flags, **names: dump


@pytest.fixture
def gate(cli, saved):
    """Run the gate. Give its exit code, its streams, the `gate` section of gate.json, and its checks by metric."""

    def run(candidate, baseline=None, *flags):
        against = () if baseline is None else ("--baseline", saved(baseline, "baseline"))
        code, out, err = cli("gate", saved(candidate, "candidate"), *against, "--no-plots", "--out", "out", *flags)
        verdict = json.loads(Path("out/gate.json").read_text(encoding="utf-8"))["gate"]
        assert verdict["passed"] == (code == 0) and (verdict["error"] is None) == (code < 2), err
        checks = {check["metric"]: SimpleNamespace(**check) for check in verdict["checks"]}
        return SimpleNamespace(code=code, out=out, err=err, **verdict | {"checks": checks})

    return run
