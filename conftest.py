"""What the examples in the docs and the docstrings start from."""

import os
import shutil
from contextlib import contextmanager
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest

import qso_dask as qd

N_CURVES = 20

# A report would take longer than most of the tests' runs. The test of it lifts this.
os.environ["QSO_DASK_NO_REPORT"] = "1"


@contextmanager
def quick_runs(demo):
    """The demo survey is cut short, and the workers are threads."""
    from qso_dask.engine.clusters.existing import Existing
    from tests.survey.harness import thread_client

    with (
        thread_client(threads=1) as client,
        patch("qso_dask.models.demo.simulate_demo", lambda: demo),
        patch("qso_dask.engine.clusters.local.Local", lambda workers: Existing(client)),
    ):
        yield


@pytest.fixture(scope="session")
def short_demo():
    from qso_dask.models.demo import simulate_demo

    rows, objects = simulate_demo()
    return rows[rows["id"].isin(objects["id"][:N_CURVES])], objects[:N_CURVES]


@pytest.fixture(scope="session")
def example_files(tmp_path_factory, short_demo):
    folder, (rows, objects) = tmp_path_factory.mktemp("examples"), short_demo
    rows[rows["id"].isin(objects["id"][:3])].to_csv(folder / "my_curves.csv", index=False)
    rows.to_parquet(folder / "my_survey.parquet")
    objects[["id", "redshift"]].to_csv(folder / "redshifts.csv", index=False)
    with quick_runs(short_demo):
        qd.run("demo", folder / "runs/demo", progress=False)
    return folder


@pytest.fixture
def example_names(example_files, short_demo, tmp_path, monkeypatch):
    """Enters a folder that holds `runs/demo` and `my_curves.csv`; gives one curve's arrays."""
    monkeypatch.chdir(shutil.copytree(example_files, tmp_path / "here"))
    first = pd.read_csv("my_curves.csv").query("id == 'sim000'")
    with quick_runs(short_demo):
        yield {"qd": qd, "t": first["mjd"].values} | {
            n: first[n].values for n in ("mag", "mag_err")
        }


@pytest.fixture(autouse=True)
def _docstring_names(request):
    if isinstance(request.node, pytest.DoctestItem):
        names, text = request.node.dtest.globs, request.node.dtest.docstring
        names |= {"qd": qd, "np": np}
        if any(word in text for word in ("run.", "(run", "runs/", "my_curves", "mag_err", ".zarr")):
            names |= request.getfixturevalue("example_names") | {"run": qd.Run("runs/demo")}
