import json
from pathlib import Path
from typing import NamedTuple

import pytest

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
