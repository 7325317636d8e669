import json
import runpy
from pathlib import Path
from typing import NamedTuple

import pytest

import evalkit
from evalkit.cli.main import run
from tests import routes

REPOSITORY = Path(__file__).parents[1]


class Ran(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def cli(capsys, monkeypatch, tmp_path):
    """Run the command line in this process, with `tmp_path` as the working folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "120")

    def call(*arguments):
        capsys.readouterr()
        return Ran(run([str(argument) for argument in arguments]), *capsys.readouterr())

    return call


@pytest.fixture
def through(tmp_path):
    return lambda route, dump, **options: routes.through(route, dump, tmp_path, **options)


@pytest.fixture(scope="session")
def sample_data():
    return REPOSITORY / "sample_data"


@pytest.fixture(scope="session")
def real():
    """The folder of real model outputs, which is kept beside the repository."""
    folder = REPOSITORY.parent / "shared" / "real"
    if not folder.is_dir():
        pytest.skip("there is no ../shared/real")
    return folder


@pytest.fixture(scope="session", params=[("yolox_nano", "206"), ("yolo11n_pose_int8", "136_keypoints")], ids=str)
def real_compact(request, real, tmp_path_factory):
    """A real run as a compact dump, with its COCO targets baked in."""
    name, subset = request.param
    folder = tmp_path_factory.mktemp("real")
    dense, _ = routes.FILES["npz"](runpy.run_path(str(real / "expand.py"))["load"](name), folder, {})
    evalkit.convert(dense, to=folder / f"{name}.parquet", targets=real / "coco" / f"val2017_{subset}_gt.json")
    dense.unlink()
    return folder / f"{name}.parquet"
