"""Runs of several bands, their lags and their population."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import qso_dask as qd
from qso_dask import analysis
from tests.populations import two_bands
from tests.survey.harness import invoke, thread_client

ODD = "=<b>$x$"


@pytest.fixture(scope="module")
def options():
    with thread_client(1) as client:
        yield {"client": client, "progress": False}


def campaign(rng, lag, size=160, days=400):
    like = qd.LightCurve(
        rng.uniform(0, days, size), np.zeros(size), 0.004, rng.choice([*"gr"], size)
    )
    return two_bands(like, rng, lag)


@pytest.fixture(scope="module")
def few(tmp_path_factory, options):
    rng, folder = np.random.default_rng(0), tmp_path_factory.mktemp("lags") / "run"
    parts = {ODD: campaign(rng, 12), "none": campaign(rng, 0), "blue": campaign(rng, 0)}
    parts["blue"] = parts["blue"].query("band == 'g'")
    table = pd.concat(own.assign(id=name, redshift=0.5) for name, own in parts.items())
    qd.run(table, folder, band="g,r", **options)
    return folder, table


def test_a_run_has_the_four_models_and_a_band_dimension(few):
    folder, table = few
    results = qd.open_results(folder)
    assert list(results["model"]) == ["bands_ou", "bands_disc", "bands_lag", "bands_echo"]
    assert (results["status"].sel(curve="blue") == 3).all()
    group = xr.open_zarr(folder / "results.zarr", group="models/bands_lag")
    assert group["gain"].dims == group["mean"].dims == ("curve", "band", "statistic")
    rows = table[table["id"] == ODD]
    alone = qd.evidence(rows["mjd"], rows["mag"], rows["mag_err"], band=rows["band"])
    assert len(qd.Run(folder).curve(ODD)) == len(rows)
    np.testing.assert_array_equal(results["log10_evidence"].sel(curve=ODD), alone["log10_evidence"])
    np.testing.assert_array_equal(
        group["mean"].sel(curve=ODD), alone["mean"].sel(model="bands_lag")
    )


def test_the_lags_of_a_run_and_every_way_to_look_at_them(few, options, capsys, tmp_path):
    folder = few[0]
    found = qd.lags(folder, **options).set_index("curve")
    text = (folder / "lags.csv").read_text()
    assert text.startswith(
        "curve,band,lag,lag_low,lag_high,log10_bayes_factor,probability_positive"
    )
    assert f"'{ODD}" in text
    assert found["lag"][ODD] == pytest.approx(12, abs=2)
    assert found["lag_rest"][ODD] == pytest.approx(found["lag"][ODD] / 1.5)
    assert found["log10_bayes_factor"]["none"] < 0 < 3 < found["log10_bayes_factor"][ODD]
    assert found["status"]["blue"] == "too_few_epochs"
    assert ODD not in analysis.write_report(qd.Run(folder)).read_text()
    for command in (
        ["status"],
        ["plot", ODD],
        ["plot", "blue"],
        ["export", "--out", tmp_path / "a.fits"],
    ):
        status, _, errors = invoke(capsys, command[0], folder, *command[1:])
        assert not status, errors
    assert "bands_lag_gain_r_median" in analysis.object_catalogue(qd.Run(folder))
    copy = qd.simulate(tmp_path / "copy", "bands_lag", fits=folder, progress=False)
    assert copy.objects["true_lag"].max() == pytest.approx(12, abs=4)


def test_what_does_not_suit_the_bands_is_refused(few, options, tmp_path):
    folder, table = few
    with pytest.raises(qd.InputError, match="ou takes one band"):
        qd.add_models(folder, "ou", **options)
    with pytest.raises(qd.InputError, match="wavelengths was"):
        qd.run(table, folder, band="g,r", wavelengths={"g": 4000}, **options)
    with pytest.raises(qd.InputError, match="A lag needs several bands"):
        qd.lags(table, tmp_path / "run", band="g", **options)
    assert (
        "ou"
        in qd.run(folder / "curves.zarr", tmp_path / "r", band="r", models="ou", **options).model
    )


def test_more_bands_than_one_model_takes(options, tmp_path):
    table = campaign(np.random.default_rng(1), 5, 60, 100)
    names = [str(1000 * k) for k in range(1, 9)]
    parts = [table[table["band"] == "gr"[k > 0]].assign(band=name) for k, name in enumerate(names)]
    found = qd.lags(pd.concat(parts).assign(id="x"), tmp_path / "run", band=names, **options)
    assert list(found["band"]) == names[1:]
    assert found["lag"].between(3, 7).all()


def test_a_survey_learns_its_priors_and_gives_its_mean_lag_and_amplitudes(options, tmp_path):
    values = {"lag": 4, "gain": 0.7, "own": 0.15, "sigma": 0.015, "tau": 100, "jitter": 0.002}
    cadence = {"epochs": 30, "baseline": 150, "error": 0.01, "count": 40, "band": "g,r"}
    qd.simulate(tmp_path / "s", "bands_disc", values=values, **cadence, progress=False)
    found = qd.lags(tmp_path / "s", run := tmp_path / "run", **options)
    assert 10 ** qd.Run(run).priors("bands_ou").parameters["gain"].log10_mean == pytest.approx(
        0.7, 0.1
    )
    detected = found[found["log10_bayes_factor"] > 1]
    assert len(detected) > 5
    assert (detected["q_value"] < 0.3).equals(detected["probability_positive"] > 0.975)
    fitted = qd.population(run, shares=False, **options).relations.set_index(["parameter", "term"])
    slope = np.log10(0.7) / np.log10(6166 / 4686)
    for term, true in {
        ("lag", "intercept"): 4,
        ("log10_amplitude", "log10_rest_wavelength"): slope,
    }.items():
        value, error = fitted.loc[term, ["value", "error"]]
        assert abs(value - true) < 3 * error < 0.5 * abs(true)
