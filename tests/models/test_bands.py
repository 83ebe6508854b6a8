"""The models of several bands, against dense matrices that are built from their definitions."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.integrate import quad
from scipy.stats import multivariate_normal

import qso_dask as qd
from qso_dask import analysis

WAVELENGTHS = {"u": 3551, "g": 4686, "r": 6166, "i": 7480, "z": 8932, "y": 9710}
CASES = [("bands_ou", 2), ("bands_ou", 4), ("bands_disc", 2), ("bands_disc", 3), ("bands_disc", 6)]
CASES += [("bands_lag", 2), ("bands_echo", 2)]


def transfer(model, names, values):
    """Each band's (shift, width): it has x(t - shift - width u), for an exponential u."""
    radii = np.array([WAVELENGTHS[name] for name in names]) ** (4 / 3)
    lag = values.get("lag", 0) * (radii - radii[0]) / (radii[-1] - radii[0])
    width = lag if model == "bands_disc" else values.get("smoothing", 0) * (lag != 0)
    return lag - width, width


def covariance(model, names, values, time, band):
    """From the power spectrum of x and each band's response, by residues."""
    shift, width = (own[band] for own in transfer(model, names, values))
    tau, gain = values["tau"], np.array([1, *values["gain"].values()])[band]
    shared = np.empty((len(time),) * 2)
    for i, j in np.ndindex(shared.shape):
        lag, ours, theirs = time[i] - shift[i] - time[j] + shift[j], width[i], width[j]
        if min(ours, theirs) < 0:
            lag, ours, theirs = -lag, -ours, -theirs
        if lag < 0:
            lag, ours, theirs = -lag, theirs, ours
        shared[i, j] = np.exp(-lag / tau) * tau**2 / ((tau - ours) * (tau + theirs))
        if ours:
            factor = 2 * tau * ours**2 / ((ours**2 - tau**2) * (ours + theirs))
            shared[i, j] += factor * np.exp(-lag / ours)
    own = values["own"] ** 2 * np.exp(-np.abs(time - time[:, None]) / tau) * (band == band[:, None])
    return values["sigma"] ** 2 * tau / 2 * np.outer(gain, gain) * (shared + own)


def example(model, count, seed):
    rng, names = np.random.default_rng(seed), list(WAVELENGTHS)[:count]
    values = {"sigma": 0.02, "tau": 60, "own": 0.2, "error_scale": 1.2, "jitter": 0.01}
    values["mean"] = {name: rng.normal(20) for name in names}
    values["gain"] = {name: rng.lognormal(0, 0.4) for name in names[1:]}
    values |= {} if model == "bands_ou" else {"lag": (-1) ** seed * [4.0, 17.0, 90.0][seed % 3]}
    values |= {"smoothing": rng.lognormal(2, 1.5)} if model == "bands_echo" else {}
    time, band = rng.integers(200, size=36) * 1.0, np.arange(36) % count
    levels, error = np.array([*values["mean"].values()])[band], rng.uniform(0.01, 0.04, 36)
    matrix = covariance(model, names, values, time, band) + np.diag((1.2 * error) ** 2 + 1e-4)
    mag = rng.multivariate_normal(levels, matrix)
    return names, values, (time, mag, error), band, levels, matrix


def test_the_dense_covariance_is_the_integral_that_defines_it():
    values = {"sigma": 1, "tau": 2, "own": 0, "gain": {"g": 1}, "lag": 5, "smoothing": 3}
    found = covariance("bands_echo", ["u", "g"], values, np.array([0, 6.0]), np.arange(2))[0, 1]
    expected = quad(lambda u: np.exp(-abs(6 - 5 + 3 * (1 - u)) / 2 - u), 0, 40, points=[4 / 3])[0]
    assert found == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("model", "count"), CASES)
def test_likelihood_and_prediction_match_dense_matrices(model, count, seed):
    names, values, arrays, band, levels, matrix = example(model, count, seed)
    labels = np.array(names)[band]
    expected = multivariate_normal.logpdf(arrays[1], levels, matrix)
    found = qd.log_likelihood(model, *arrays, band=labels, **values)
    assert found == pytest.approx(expected, abs=1e-7)

    at = np.array([-30, arrays[0][0], 77.7, 400])
    everywhere = (
        np.append(arrays[0], np.tile(at, count)),
        np.append(band, np.arange(count).repeat(4)),
    )
    joint = covariance(model, names, values, *everywhere)
    pull = np.linalg.solve(matrix, joint[:36, 36:]).T
    mean = pull @ (arrays[1] - levels) + np.repeat([*values["mean"].values()], 4)
    smooth = qd.predict(*arrays, at, model, band=labels, **values).sel(band=names)
    np.testing.assert_allclose(smooth["mag"].values.ravel(), mean, atol=1e-8)
    variance = (joint[36:, 36:] - pull @ joint[:36, 36:]).diagonal()
    np.testing.assert_allclose(smooth["mag_sd"].values.ravel() ** 2, variance, atol=1e-9)


@pytest.mark.parametrize(("model", "count"), CASES[2:])
def test_each_model_reduces_to_bands_ou_and_is_smooth_where_its_width_is_tau(model, count):
    names, values, arrays, band, *_ = example(model, count, 0)

    def at(model, **changes):
        own = {name: x for name, x in (values | changes).items() if x is not None}
        return qd.log_likelihood(model, *arrays, band=np.array(names)[band], **own)

    width = "smoothing" if model == "bands_echo" else "lag"
    plain = at("bands_ou", lag=None, smoothing=None)
    assert at(model, **{"lag": 0, width: 1e-12}) == pytest.approx(plain, abs=1e-7)
    below, exactly, above = at(model, tau=60.3, **{width: 60.3 + 6e-5 * np.arange(-1, 2)})
    assert exactly == pytest.approx((below + above) / 2, abs=1e-8)


@pytest.mark.parametrize(("model", "count"), CASES[3:4] + CASES[-1:])
def test_simulated_curves_have_the_dense_covariance(model, count):
    names, values, (time, _, error), band, levels, matrix = example(model, count, 1)
    time = time + np.arange(36) * 1e-3
    matrix = covariance(model, names, values, time, band) + np.diag((1.2 * error) ** 2 + 1e-4)
    order, rng, labels = np.argsort(time), np.random.default_rng(0), np.array(names)[band]
    curves = [
        analysis.simulate_curve(model, time, error, band=labels, seed=rng, **values)[0].mag
        for _ in range(300)
    ]
    white = np.linalg.solve(np.linalg.cholesky(matrix[order][:, order]), (curves - levels[order]).T)
    assert np.abs(np.cov(white) - np.eye(36)).max() < 0.3
    assert np.square(white).mean() == pytest.approx(1, abs=0.05)


def test_the_reference_likelihoods_and_evidences(shared):
    curves = pd.read_csv(shared / "reference/bands_curves.csv").groupby("id")

    def arrays(name):
        return curves.get_group(name)[["mjd", "mag", "mag_err"]].to_numpy().T

    for name, model, values, expected in pd.read_csv(
        shared / "reference/bands_likelihoods.csv"
    ).values:
        band = curves.get_group(name)["band"]
        found = qd.log_likelihood(model, *arrays(name), band=band, **json.loads(values))
        assert found == pytest.approx(expected, abs=1e-6)
    priors = shared / "reference/bands_priors.yaml"
    for name, own in pd.read_csv(shared / "reference/bands_evidences.csv").groupby("id"):
        found = qd.evidence(*arrays(name), priors=priors, band=curves.get_group(name)["band"])
        assert list(found["model"]) == list(own["model"])
        np.testing.assert_allclose(found["log10_evidence"], own["log10_evidence"], atol=0.03)


def test_the_papers_estimator_agrees_where_the_data_are_weak():
    names, _, (time, mag, error), band, *_ = example("bands_lag", 2, 0)
    options = {"band": np.array(names)[band[:12]], "priors": "stripe82", "fit": "bands_lag"}
    ours, theirs = (
        qd.evidence(time[:12], mag[:12], 4 * error[:12], estimator=own, **options)
        for own in ("adaptive", "prior")
    )
    np.testing.assert_allclose(ours["log10_evidence"], theirs["log10_evidence"], atol=0.1)
    assert ours["gain"].dims == ("model", "band", "statistic")
    assert (ours["gain"].sel(band="u") == 1).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"models": "bands_ou", "band": None}, "needs several bands"),
        ({"models": "ou"}, "ou takes one band"),
        ({"models": "bands_lag"}, "takes 2 bands at most, not 3"),
        ({"models": "bands_disc", "reference": "g"}, "needs the bluest band as the reference"),
        ({"band": ["a", "b"] * 18}, "not known which of a, b is bluest"),
        ({"band": ["a", "b"] * 18, "reference": "b", "models": "bands_disc"}, "`wavelengths` for"),
        ({"band": ["g"]}, "each of the 36 epochs"),
        ({"reference": "K"}, "'K' is not among"),
        ({"wavelengths": {"g": -1}}, "must give Angstrom"),
    ],
)
def test_what_cannot_be_fitted_is_refused(options, message):
    names, _, arrays, band, *_ = example("bands_ou", 3, 0)
    with pytest.raises(qd.InputError, match=message):
        qd.evidence(*arrays, **{"band": np.array(names)[band]} | options)


def test_a_sample_that_overflows_does_not_spoil_the_others():
    names, _, arrays, band, *_ = example("bands_echo", 2, 0)
    posterior = qd.infer(qd.LightCurve(*arrays, np.array(names)[band]), "bands_echo")
    posterior.integral.batch.filtered[:, posterior.weight.argmin()] = np.nan
    assert np.isfinite([*posterior.samples.values()]).all()
