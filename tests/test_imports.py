import ast
import re
import subprocess
import sys
from functools import cache
from pathlib import Path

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


PACKAGE = Path(bp.__file__).parent
HEAVY = (
    *("arviz", "dask", "duckdb", "jinja2", "joblib", "matplotlib", "narwhals", "networkx", "numba"),
    *("nutpie", "numpy", "pandas", "pyarrow", "pymc", "pytensor", "scipy", "sklearn", "xarray"),
    "pytensor.xtensor",  # which PyTensor 2 does not load, and warns of
)


def imported(statements):
    """The modules that these statements name, and the packages above them."""
    for node in statements:
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                path = f"{getattr(node, 'module', '')}.{alias.name}".strip(".").split(".")
                yield from (".".join(path[: i + 1]) for i in range(len(path)))


@cache
def libraries_behind(module):
    """The heavy libraries, and parts of SciPy, that importing this module loads."""
    if module in HEAVY or re.fullmatch(r"scipy\.\w+", module):
        return {module}
    path = PACKAGE.parent / module.replace(".", "/")
    file = path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
    if not (module.startswith("bayesppl") and file.exists()):
        return set()
    body = ast.parse(file.read_text(encoding="utf-8")).body
    body += [inner for node in body if isinstance(node, ast.With) for inner in node.body]
    below = (name for name in imported(body) if not f"{module}.".startswith(f"{name}."))
    return set().union(*map(libraries_behind, below))


def test_an_import_inside_a_function_delays_a_heavy_library():
    needless = []
    for file in PACKAGE.rglob("*.py"):
        tree = ast.parse(file.read_text(encoding="utf-8"))
        loaded = set().union(*map(libraries_behind, imported(tree.body)))
        for function in (node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)):
            needless += [
                f"{file.relative_to(PACKAGE)}:{node.lineno}"
                for node in ast.walk(function)
                if isinstance(node, ast.Import | ast.ImportFrom)
                and set().union(*map(libraries_behind, imported([node]))) <= loaded
            ]
    assert needless == []


def test_no_submodule_shares_a_name_with_a_public_function():
    functions = {name for name in bp.__all__ if callable(getattr(bp, name))}
    assert not functions & {path.stem for path in PACKAGE.iterdir()}
