"""workflows/own_model.py as a user runs it, and its run reopened without it."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import qso_dask as qd
from qso_dask import analysis
from tests.survey.harness import invoke
from tests.survey.test_slurm import profile, slurm  # noqa: F401

SCRIPT = Path(__file__).parents[2] / "workflows" / "own_model.py"


@pytest.mark.parametrize("where", ["local", "slurm"])
def test_a_model_from_a_users_script(where, request, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    if where == "slurm":
        request.getfixturevalue("slurm")
        where = profile(jobs=1)
    qd.simulate("a.zarr", "ou_outliers", count=3, values={"outlier_fraction": 0.1})
    done = subprocess.run([sys.executable, SCRIPT, "a.zarr", "run", where], capture_output=True)
    assert done.returncode == 0, done.stderr

    run = analysis.Run("run")
    model, curve = run.definition("dho_outliers"), run.curve("sim001")
    direct = qd.evidence(curve.time, curve.mag, curve.mag_err, model).log10_evidence.item()
    assert run.results.log10_evidence.sel(curve="sim001", model=model.name) == pytest.approx(direct)
    assert invoke(capsys, "plot", "run", "sim001", "--model", "dho_outliers")[0] == 0
    assert np.isfinite(run.draws("sim001", "dho_outliers", 10).outlier_scatter).all()
    again = qd.simulate("b.zarr", "dho_outliers:2", fits="run")
    assert set(again.objects["true_model"]) == {"dho_outliers"}
