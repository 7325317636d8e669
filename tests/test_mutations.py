"""The kernels check no bounds, so a damaged file must give a result or a refusal before it reaches them."""

import faulthandler

import pytest

import evalkit
from evalkit.outputs.summary_json import summary_bytes
from tests import routes
from tests.mutations import mutant

SECONDS_THAT_MEAN_A_HANG = 120


@pytest.fixture(autouse=True)
def _end_a_hang():
    faulthandler.dump_traceback_later(SECONDS_THAT_MEAN_A_HANG, exit=True, file=2)
    yield
    faulthandler.cancel_dump_traceback_later()


@pytest.mark.parametrize("kind", ["bytes", "structure"])
@pytest.mark.parametrize("route", routes.FILES)
def test_a_damaged_file_gives_a_sound_result_or_a_refusal(route, kind, tmp_path):
    for seed in range(25):
        path, options = mutant(route, kind, seed, tmp_path)
        try:
            summary = evalkit.evaluate(path, **options)
        except evalkit.EvalkitError as error:
            assert len(str(error)) < 1000, seed
            continue
        (tmp_path / "summary.json").write_bytes(summary_bytes(summary))
        assert evalkit.read_summary(tmp_path / "summary.json") == summary, seed  # NaN would not come back
        assert all(0 <= figure <= 1 for figure in (summary.pr_curve and summary.pr_curve.f1) or ()), seed
        assert summary.oks is None or 0 <= summary.oks.oks <= 1, seed
