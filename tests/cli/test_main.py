"""Exit codes, help, and what a whole process imports."""

import subprocess
import sys

import pytest

import evalkit
from tests import routes
from tests.scenes import A, Found, Target, scene
from tests.writers import save_pt

HIT = scene([Target(A), Found(A)])
HEAVY = {
    "numpy",
    "numba",
    "pyarrow",
    "torch",
    "torchvision",
    "scipy",
    "matplotlib",
    "pandas",
    "jinja2",
    "dask",
}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["curve"], "No such command"),
        (["pr-curve"], "Missing argument"),
        (["pr-curve", "run.pt", "--sigmas", "1"], "No such option"),
        (["pr-curve", "run.pt", "--confidence", "50"], "--confidence"),
        (["pr-curve", "run.pt", "--num-thresholds", "many"], "--num-thresholds"),
        (["pr-curve", "run.pt", "--image-size", "3x64x64"], "--image-size"),
        (["pr-curve", "run.pt", "--layout", "yolo"], "ultralytics"),
        (["pr-curve", "run.pt", "--resize", "stretch"], "needs --targets"),
        (["pr-curve", "run.pt", "--targets", "absent.json"], "absent.json"),
        (["pr-curve", "run.pt", "--targets", "."], "a file"),
        (["pr-curve", "run.pt", "--config", "absent.toml"], "absent.toml"),
        (["pr-curve", "run.pt", "--class-thresholds", "absent.csv"], "absent.csv"),
        (["pr-curve", "run.pt", "--no-plots", "--out", "run.pt"], "cannot be written"),
        (["oks", "run.pt"], "target_keypoints"),
        (["convert", "run.pt", "--to", "run.csv"], ".parquet"),
    ],
    ids=str,
)
def test_bad_usage_exits_with_2(arguments, message, cli, tmp_path):
    save_pt(HIT, tmp_path / "run.pt")
    code, out, err = cli(*arguments)
    assert (code, out) == (2, "")
    assert message in err and "Traceback" not in err


@pytest.mark.parametrize("failure", [ValueError, RuntimeError, MemoryError, KeyboardInterrupt, SystemExit(1)])
def test_a_crash_exits_with_3_and_never_looks_like_a_verdict(failure, cli, tmp_path, monkeypatch):
    def fail(*arguments):
        raise failure

    monkeypatch.setattr("evalkit.metrics.pr_curve.CurveMetric.update", fail)
    assert cli("pr-curve", save_pt(HIT, tmp_path / "run.pt"), "--json")[:2] == (3, "")


@pytest.mark.parametrize("command", ["pr-curve", "oks", "eval", "inspect", "convert"])
def test_help_lists_the_command_and_gives_an_example(command, cli):
    assert command in cli("--help").out
    code, out, _ = cli(command, "--help")
    assert code == 0 and out.count(f"evalkit {command} ") >= 2 and "--layout" in out


def test_the_version(cli):
    assert cli("--version")[:2] == (0, f"evalkit {evalkit.__version__}\n")


def imported_by(*arguments, folder):
    command = [sys.executable, "-X", "importtime", "-m", "evalkit", *map(str, arguments)]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True)
    return {line.rpartition("|")[2].strip().partition(".")[0] for line in done.stderr.splitlines()}


def test_help_imports_no_heavy_library(tmp_path):
    assert imported_by("--help", folder=tmp_path) & (HEAVY | {"typer"}) == {"typer"}


@pytest.mark.parametrize("route", ["compact parquet", "plain parquet", "npz"])
def test_only_a_pt_file_imports_torch(route, tmp_path):
    path, _ = routes.FILES[route](HIT, tmp_path, {})
    imported = imported_by("pr-curve", path, "--no-plots", folder=tmp_path)
    assert imported & HEAVY <= {"numpy", "numba", "scipy", *["pyarrow"] * (route != "npz")}


def test_a_whole_process_draws_its_figures_and_spares_torchvision(tmp_path):
    imported = imported_by("pr-curve", save_pt(HIT, tmp_path / "run.pt"), folder=tmp_path)
    assert "torch" in imported and "torchvision" not in imported
    assert (tmp_path / "evalkit-out" / "run" / "f1.png").read_bytes().startswith(b"\x89PNG")
