import subprocess
import sys

import bayesppl as bp


def loaded_after(code):
    script = f"import sys, bayesppl as bp\n{code}\nprint(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", script], text=True).split())


def test_an_exact_hdi_loads_nothing_heavy():
    loaded = loaded_after("bp.BetaBinomial(8, 10).exact()['theta'].hdi()")
    assert not loaded & {"pymc", "arviz", "numba", "pandas", "scipy.stats", "sklearn"}


def test_no_exact_path_loads_pymc():
    code = "bp.examples.asia().exact().summary(); bp.examples.spam().exact().summary()"
    assert not loaded_after(code) & {"pymc", "pytensor", "arviz"}


def test_every_public_name_resolves():
    assert all(getattr(bp, name) is not None for name in bp.__all__)
    assert all(callable(getattr(bp, verb)) for verb in ("exact", "sample", "validate"))
