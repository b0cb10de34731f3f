import os
import subprocess
import sys

import numba
import numpy as np
import pytest

from bayesppl.core.jit import kernel

CALLEE = """
import numpy as np
from bayesppl.core.jit import kernel
STEP = {step}
TABLE = np.array([{entry}])
@kernel
def inner(x):
    return x + {added}
"""
CALLER = """
import callee
from bayesppl.core.jit import kernel
from callee import STEP, inner
@kernel
def by_call(x):
    return inner(x)
@kernel
def by_constant(x):
    return x + STEP
@kernel
def by_module(x):
    return x + callee.TABLE[0]
@kernel(fastmath={"reassoc", "contract"})
def alone(x):
    return x
for function in (by_call, by_constant, by_module, alone):
    print(function(0), "cached" if function.stats.cache_hits else "compiled")
"""


@pytest.mark.slow
def test_the_cache_follows_what_a_kernel_takes_from_other_files(tmp_path):
    def run(added, step, entry):
        (tmp_path / "callee.py").write_text(CALLEE.format(added=added, step=step, entry=entry))
        command = [sys.executable, "-B", tmp_path / "caller.py"]
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        return subprocess.check_output(command, text=True, env=environment).splitlines()

    (tmp_path / "caller.py").write_text(CALLER)
    assert run(1, 2, 3) == ["1 compiled", "2 compiled", "3 compiled", "0 compiled"]
    assert run(4, 5, 6) == ["4 compiled", "5 compiled", "6 compiled", "0 cached"]
    assert run(4, 5, 7) == ["4 cached", "5 cached", "7 compiled", "0 cached"]


def test_machine_code_that_was_filed_under_another_signature_is_not_run(tmp_path, monkeypatch):
    """Processes that compile at the same moment can give two signatures one file name."""

    def first(x):
        return x[0] * 1.0

    def answers():
        compiled = kernel(first)
        values = [compiled(np.ones(1, dtype)) for dtype in (np.int32, np.float32)]
        return values, len(compiled.stats.cache_hits)

    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    assert answers() == ([1, 1], 0)
    one, other = tmp_path.rglob("*.nbc")
    other.write_bytes(one.read_bytes())
    assert answers() == ([1, 1], 1)
    assert answers() == ([1, 1], 2)
