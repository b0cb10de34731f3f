import json
from pathlib import Path

import pytest
import xarray as xr

import bayesppl as bp
from bayesppl.core.arviz_versions import container
from benchmarks.chains import exact_chains
from tests.test_cli import run

GALLERY = Path(__file__).parent.parent / "models"


@pytest.mark.parametrize("path", sorted(GALLERY.glob("*.py")), ids=lambda path: path.stem)
@pytest.mark.slow
def test_every_model_validates(path):
    result = run("validate", path, "--json")
    assert result.exit_code == 0, result.output
    assert json.loads(result.stdout)["verdict"] == "agree"


@pytest.mark.parametrize(("successes", "length", "code"), [(8, 1000, 0), (2, 1000, 1), (8, 20, 3)])
def test_saved_draws_and_exit_codes(tmp_path, successes, length, code):
    (tmp_path / "m.py").write_text(
        "import bayesppl as bp\ndef build(): return bp.BetaBinomial(8, 10)"
    )
    theta = exact_chains(bp.BetaBinomial(successes, 10), 0, length)["theta"]
    posterior = xr.Dataset({"theta": (("chain", "draw"), theta)})
    container({"posterior": posterior}).to_netcdf(tmp_path / "d.nc", engine="h5netcdf")
    assert run("validate", tmp_path / "m.py", "--draws", tmp_path / "d.nc").exit_code == code


def test_a_fault_in_the_file_names_its_line(tmp_path):
    (tmp_path / "m.py").write_text("def build():\n    return 1 / 0")
    assert "m.py, line 2: ZeroDivisionError" in str(run("validate", tmp_path / "m.py").exception)
