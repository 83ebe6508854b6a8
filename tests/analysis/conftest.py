import shutil

import numpy as np
import pandas as pd
import pytest
import zarr

import qso_dask as qd
from qso_dask import analysis
from qso_dask.inference.result import Status
from tests.survey.harness import thread_client
from tests.truth import simulated

AWKWARD = [
    "<script>alert(1)</script>",
    r"$\frac{$ 5% a_b & {c}",
    "=1+1",
    "../a|b*",
    "星 é",
    "007",
]
IDS = [*AWKWARD, *(f"q{k:02}" for k in range(24)), "short"]
MODELS = "constant_noise,wiener,ou,cauchy,sinusoid_ou,ou_x2"
CAUSE = "ValueError: <img src=x onerror=alert(2)>"


def survey(path, shift=0.0):
    """Curves of `ou`, every fifth with a sinusoid; the last is too short for an evidence."""
    tables = []
    for seed, name in enumerate(IDS):
        wave = {"amplitude": 0.4, "period": 300, "phase": 1} if seed % 5 == 4 else {}
        model = "sinusoid_ou" if wave else "ou"
        curve = simulated(model, seed, sigma=0.015, tau=100, mean=19 + seed / 20, **wave)
        rows = {"id": name, "mjd": curve.time, "mag": curve.mag + shift, "mag_err": curve.mag_err}
        tables.append(pd.DataFrame(rows)[: 5 if name == "short" else None])
    pd.concat(tables).to_csv(path, index=False)
    return path


@pytest.fixture(scope="session")
def runs(tmp_path_factory):
    """`full` has redshifts and colours. `bare` has neither, other data and other priors."""
    folder, rng = tmp_path_factory.mktemp("analysis"), np.random.default_rng(0)
    objects = pd.DataFrame({"id": IDS, "redshift": rng.choice([0.5, 1, 2], len(IDS))})
    objects = objects.assign(g=rng.normal(20, 1, len(IDS)), r=rng.normal(20, 1, len(IDS)))
    objects = objects.assign(margin=[f"@{'x' * k}" for k in range(len(IDS))])
    objects.loc[7, "redshift"] = np.nan
    objects.to_csv(folder / "objects.csv", index=False)
    with thread_client() as client:
        common = {"client": client, "progress": False}
        source, table = survey(folder / "g.csv"), folder / "objects.csv"
        qd.run(source, folder / "<i>full", models=MODELS, objects=table, **common)
        source = survey(folder / "r.csv", shift=1.0)
        qd.run(source, folder / "bare", models="wiener,ou,sinusoid_ou", prior_width=2, **common)
    return folder


@pytest.fixture(scope="session")
def run(runs):
    return analysis.Run(runs / "<i>full")


@pytest.fixture(scope="session")
def bare(runs):
    return analysis.Run(runs / "bare")


@pytest.fixture(scope="session")
def unfinished(run, runs):
    """`run`, with `cauchy` pending on the last ten curves and failed on an awkward id."""
    path = shutil.copytree(run.folder.path, runs / "<i>unfinished")
    root, column = zarr.open_group(path / "results.zarr"), run.models.index("cauchy")
    failed = run.place(AWKWARD[0])
    pending = [run.place(f"q{k}") for k in range(14, 24)]
    for row in (failed, *pending):
        root["status"][row, column] = Status.FAILED if row == failed else Status.PENDING
        root["log10_evidence"][row, column] = np.nan
        root["models/cauchy/gamma"][row] = np.nan
    root["models/cauchy/failure"][failed] = CAUSE
    return analysis.Run(path)
