import os
from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared"


def require(available, reason):
    """Skip the test for `reason` unless `available`; under `.ci/run`, fail it instead."""
    if not available:
        (pytest.fail if os.environ.get("QSO_DASK_REQUIRE_ALL") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def shared():
    """The folder of survey data and reference values beside the checkout."""
    require(SHARED.is_dir(), "no ../shared folder with survey data and reference values")
    return SHARED
