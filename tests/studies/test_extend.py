"""Commands that compute more for a run that exists."""

import shutil

import numpy as np
import pandas as pd
import pytest
import yaml

import qso_dask as qd
from qso_dask import InputError, analysis
from qso_dask.models.priors import load_priors
from qso_dask.models.registry import SETS
from tests.survey.harness import assert_same_bits, contents, invoke, thread_client

OPTIONS = {"seed": 5, "target_error": 0.05, "prior_width": 1.5, "period_range": (3, 900)}


@pytest.fixture(scope="module")
def quiet():
    with thread_client() as client:
        yield {"client": client, "progress": False}


@pytest.fixture(scope="module")
def original(tmp_path_factory, quiet):
    folder = tmp_path_factory.mktemp("extend")
    qd.run("demo", folder / "run", limit=6, models="ou,constant", **OPTIONS, **quiet)
    return folder / "run"


@pytest.fixture
def run(original, tmp_path):
    return shutil.copytree(original, tmp_path / "run")


def test_added_models_are_as_if_the_run_had_begun_with_them(run, tmp_path, quiet):
    qd.add_models(run, "wiener,sinusoid_ou", **quiet)
    whole = "ou,constant,wiener,sinusoid_ou"
    qd.run("demo", tmp_path / "whole", limit=6, models=whole, **OPTIONS, **quiet)
    assert_same_bits(run, tmp_path / "whole")
    assert len(pd.read_csv(run / "tables" / "confidence.csv")) == 4
    before = contents(run)
    qd.add_models(run, "wiener", **quiet)
    assert contents(run) == before


def test_a_priors_file_serves_models_that_come_later(tmp_path, quiet):
    content = load_priors().model_dump()
    content["parameters"]["jitter"] = {"family": "uniform", "low": 0.1, "high": 0.2}
    (tmp_path / "mine.yaml").write_text(yaml.safe_dump(content))
    qd.run("demo", tmp_path / "a", limit=1, models="ou", priors=tmp_path / "mine.yaml", **quiet)
    qd.add_models(tmp_path / "a", "ou_jitter", **quiet)
    assert analysis.Run(tmp_path / "a").priors("ou_jitter").parameters["jitter"].low == 0.1


def test_the_questions_and_every_command_on_the_modern_models(run, original, quiet, capsys):
    cluster = ["--cluster", quiet["client"].scheduler.address]
    assert "`qso-dask oscillator` adds" in invoke(capsys, "tables", run, "--table", "oscillator")[2]
    assert "dho decisively beats ou on" in invoke(capsys, "oscillator", run, *cluster)[1]
    assert "bad photometry explains" in invoke(capsys, "photometry", run, *cluster)[1]
    assert invoke(capsys, "oscillator", run)[1].startswith("The damped harmonic oscillator")

    assert (qd.add_models(run, "modern", **quiet).status.isin([1, 2])).all()
    assert invoke(capsys, "compare", run, original)[0] == 0
    reopened = analysis.Run(run)
    catalogue = analysis.object_catalogue(reopened, parameters="modern")
    assert (
        catalogue[["dho_damping_low", "ou_qpo_cycles", "ou_jitter_sf_inf"]].notna().all(axis=None)
    )
    for model in SETS["modern"]:
        residuals = analysis.plot_object(reopened, "sim001", model).axes[1].lines[0].get_ydata()
        assert np.isfinite(residuals).all()
        assert np.isfinite(reopened.draws("sim001", model, 20).to_dataarray()).all()


def test_the_confusion_matrix_of_a_real_run(tmp_path, original, quiet, capsys):
    rows = [
        pd.DataFrame({"id": k, "mjd": c.time, "mag": c.mag, "mag_err": c.mag_err})
        for k, c in enumerate(analysis.Run(original).store.read(0, 6))
    ]
    run = tmp_path / "run"
    qd.run(pd.concat(rows), run, models="constant,wiener,car2", priors="demo", **OPTIONS, **quiet)
    assert "`qso-dask confusion`" in invoke(capsys, "tables", run, "--table", "confusion")[2]
    frame = qd.confusion(run, per_model=9, **quiet).frame
    assert list(frame.index) == ["constant", "wiener"]
    assert frame["best_constant"].tolist() == [9, 0]
    simulated = analysis.Run(run / "confusion")
    assert set(simulated.results.cadence_of.values) == set("012345")
    assert simulated.attributes("wiener") == analysis.Run(run).attributes("wiener")
    assert (run / "confusion" / "confusion.png").read_bytes()[1:4] == b"PNG"

    before = contents(run / "confusion" / "results.zarr")
    again = invoke(
        capsys, "confusion", run, "--per-model", 9, "--cluster", quiet["client"].scheduler.address
    )[1]
    assert "Computing" not in again
    assert invoke(capsys, "tables", run, "--table", "confusion")[1] in again
    for options, message in [
        ({"per_model": 8}, "holds other curves"),
        ({"per_model": 0}, "at least 1"),
        ({"truths": "car2"}, "can run away"),
        ({"out": run}, "cannot be the run itself"),
        ({"out": original}, "holds other curves"),
    ]:
        with pytest.raises(InputError, match=message):
            qd.confusion(run, **options, **quiet)
    assert contents(run / "confusion" / "results.zarr") == before
