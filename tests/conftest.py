import gc
import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

# No deadline, because the first example pays for Numba's compilation.
settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=60, suppress_health_check=HealthCheck
)
settings.load_profile("seeded")


def pytest_collection_finish():
    gc.freeze()  # or every collection of garbage would walk through all that PyMC has loaded


@pytest.fixture(scope="session")
def corpus():
    if "BAYESPPL_CORPUS" not in os.environ:
        pytest.skip("BAYESPPL_CORPUS does not name the folder of public test files")
    return Path(os.environ["BAYESPPL_CORPUS"])
