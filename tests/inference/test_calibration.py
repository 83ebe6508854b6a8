import numpy as np
import pandas as pd
import pytest

import qso_dask as qd
from qso_dask.cli import main
from qso_dask.models.priors import load_priors
from qso_dask.models.registry import MODELS
from qso_dask.studies.calibration.fits import calibrated_priors
from tests.truth import simulated


def population(size):
    """Three times as variable as Stripe 82's quasars, and far faster."""
    rng, time = np.random.default_rng(0), np.sort(np.random.default_rng(1).uniform(0, 300, 80))
    draws = 10 ** rng.normal([-1.5, 1.2], [0.15, 0.2], (size, 2))
    return [simulated("ou", k, 0.01, time, sigma=s, tau=t) for k, (s, t) in enumerate(draws)]


def table(curves):
    parts = [
        {"id": k, "mjd": c.time, "mag": c.mag, "mag_err": c.mag_err} for k, c in enumerate(curves)
    ]
    return pd.concat(map(pd.DataFrame, parts))


def test_the_population_is_recovered_despite_degenerate_fits():
    curves = population(30)
    steady = [simulated("constant", k, 0.01, curves[0].time) for k in range(10)]
    priors = calibrated_priors(curves + steady, load_priors("broad"), 0)
    ou = priors.for_model(MODELS["ou"])
    assert (ou["sigma"].log10_mean, ou["tau"].log10_mean) == pytest.approx((-1.5, 1.2), abs=0.2)
    assert 0.1 <= ou["sigma"].log10_sd < 0.3
    assert 0.15 < ou["tau"].log10_sd < 0.5
    for name in ("sinusoid_ou", "ou_garch", "car2", "ou_x3"):
        shared = priors.for_model(MODELS[name])
        assert all(shared[stem] == ou[stem] for stem in ou)
    for name, stem in (("stable", "alpha"), ("sinusoid_logp", "period"), ("ou_arch", "arch")):
        assert (
            priors.for_model(MODELS[name])[stem]
            == load_priors("broad").for_model(MODELS[name])[stem]
        )


def test_the_command_writes_a_file_and_never_overwrites_one(tmp_path, capsys):
    source, out = tmp_path / "curves.csv", tmp_path / "priors.yaml"
    table(population(20)).to_csv(source, index=False)
    command = ["calibrate", str(source), "--out", str(out), "--period-range", "2", "500"]
    for status in (0, 1):
        with pytest.raises(SystemExit) as stop:
            main(command)
        assert stop.value.code == status
    assert "already exists" in capsys.readouterr().err
    assert load_priors(out).parameters["period"].high == 500
    assert load_priors(out).parameters["sigma"].log10_mean == pytest.approx(-1.5, abs=0.2)


def test_too_few_curves_are_refused():
    with pytest.raises(qd.InputError, match=r"needs 20 curves .* there are 19"):
        qd.calibrate(table(population(19)))
