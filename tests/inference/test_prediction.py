"""Predictions against dense matrices, and their bands against weighted samples of the prior."""

from itertools import product

import numpy as np
import pytest
from astropy import units
from astropy.time import Time
from scipy.stats import multivariate_normal

import qso_dask as qd
from qso_dask.models.registry import MODELS
from qso_dask.models.simulation import draw_parameters
from tests.truth import PRIORS, arrays, covariance, mean_function, measurement_variance, simulated

OU = {"mean": 19.5, "sigma": 0.012, "tau": 150.0}
CURVE = simulated("ou", 0, **OU)
AT = np.append(
    CURVE.time[0] + np.array([5000, -400, 3.3, 1000, 1000, -1e-3]), CURVE.time[[0, 7, -1]]
)


def conditioned(whole, residual, measured):
    """The mean and variance of the rows of `whole` after those of the epochs."""
    n = len(residual)
    gain = np.linalg.solve(whole[:n, :n] + np.diag(measured), whole[:n, n:]).T
    return gain @ residual, np.diag(whole[n:, n:] - gain @ whole[:n, n:])


def joint(name, time, values):
    order = np.argsort(np.argsort(time, kind="stable"))
    return covariance(name, np.sort(time), values)[np.ix_(order, order)]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "name",
    [
        "constant",
        "two_sinusoids",
        "sinusoid_noise",
        "wiener",
        "sinusoid_wiener",
        "ou",
        "sinusoid_ou_jitter",
        "ou_x9",
        "dho",
        "ou_qpo",
        "power_law",
        "matern32",
        "carma_2_1",
        "carma_3_2",
    ],
)
def test_predictions_match_dense_matrices(name, seed):
    values = draw_parameters(MODELS[name], PRIORS, np.random.default_rng(seed), 19.5, 3000)
    time, n = np.append(CURVE.time, AT), len(CURVE)
    whole, level = joint(name, time, values), mean_function(time, values)
    if "wiener" in name:  # two walks from the first epoch, one forwards and one back
        since = time - time[0]
        whole = (
            values["sigma"] ** 2
            * np.minimum.outer(*[abs(since)] * 2)
            * (np.outer(since, since) > 0)
        )
    mean, variance = conditioned(whole, CURVE.mag - level[:n], measurement_variance(CURVE, values))
    found = qd.predict(*arrays(CURVE), AT, name, **values)
    np.testing.assert_array_equal(found.time, AT)
    np.testing.assert_allclose(found.mag, level[n:] + mean, atol=1e-7, rtol=0)
    np.testing.assert_allclose(found.mag_sd, np.sqrt(variance.clip(0)), atol=1e-7, rtol=0)


def test_a_volatility_scales_each_gap_by_what_the_epochs_before_it_gave():
    values, n = OU | {"arch": 0.6, "garch": 0.5}, len(CURVE)
    residual, g = CURVE.mag - 19.5, np.ones(n + 1)
    for i in range(n):
        factor = np.linalg.cholesky(
            covariance("ou", CURVE.time, OU, g[:n]) + np.diag(CURVE.mag_err**2)
        )
        g[i + 1] = 0.2 + g[i] * (0.6 * np.linalg.solve(factor, residual)[i] ** 2 + 0.2)
    at = CURVE.time[0] + np.array([-50, 3.3, 1000, 5000])
    time = np.append(CURVE.time, at)
    order, rising = np.argsort(np.argsort(time)), np.sort(time)
    whole = covariance("ou", rising, OU, g[np.searchsorted(CURVE.time, rising)])[
        np.ix_(order, order)
    ]
    mean, variance = conditioned(whole, residual, CURVE.mag_err**2)
    found = qd.predict(*arrays(CURVE), at, "ou_garch", **values)
    np.testing.assert_allclose([found.mag - 19.5, found.mag_sd**2], [mean, variance], atol=1e-9)


@pytest.mark.parametrize("bad", [[], [0], [4], [9], [3, 4]])
def test_with_outliers_it_is_close_to_the_sum_over_all_their_places(bad):
    curve = simulated("ou", 1, time=np.arange(10) * 8.0, **OU)
    curve.mag[bad] += np.array([0.7, -0.5])[: len(bad)]
    curve, at = qd.LightCurve(*arrays(curve)), np.array([-5, 0, 28, 32, 72, 90.0])
    whole, cases = joint("ou", np.append(curve.time, at), OU), []
    for is_bad in map(np.array, product([0, 1], repeat=10)):
        measured = curve.mag_err**2 + 0.25 * is_bad
        chance = np.prod(np.where(is_bad, 0.03, 0.97))
        chance *= multivariate_normal(cov=whole[:10, :10] + np.diag(measured)).pdf(curve.mag - 19.5)
        cases.append((chance, *conditioned(whole, curve.mag - 19.5, measured)))
    weight, means, variances = map(np.array, zip(*cases, strict=True))
    mean = np.average(means, 0, weight)
    sd = np.sqrt(np.average(variances + (means - mean) ** 2, 0, weight))
    own = {"outlier_fraction": 0.03, "outlier_scatter": 0.5}
    found = qd.predict(*arrays(curve), at, "ou_outliers", **OU, **own)
    assert (np.abs(found.mag - 19.5 - mean) < 0.15 * sd).all()
    np.testing.assert_allclose(found.mag_sd, sd, rtol=0.15)


def test_over_the_posterior_it_matches_weighted_samples_of_the_prior():
    rng, size, chosen = np.random.default_rng(0), 3000, PRIORS.for_model(MODELS["ou"])
    sigma, tau = (chosen[name].draw(rng, size) for name in ("sigma", "tau"))
    time, n, cases = np.append(CURVE.time, AT), len(CURVE), []
    lag, residual = np.abs(time[:, None] - time), CURVE.mag - CURVE.median
    for s, t in zip(sigma, tau, strict=True):
        whole = s**2 * t / 2 * np.exp(-lag / t) + chosen["mean"].sd ** 2
        total = whole[:n, :n] + np.diag(CURVE.mag_err**2)
        ln = -0.5 * (residual @ np.linalg.solve(total, residual) + np.linalg.slogdet(total)[1])
        cases.append((ln, *conditioned(whole, residual, CURVE.mag_err**2)))
    ln, means, variances = map(np.array, zip(*cases, strict=True))
    mean = np.average(means, 0, weight := np.exp(ln - ln.max()))
    sd = np.sqrt(np.average(variances + (means - mean) ** 2, 0, weight))
    found = qd.predict(*arrays(CURVE), AT, priors=PRIORS)
    assert (np.abs(found.mag - CURVE.median - mean) < 0.06 * sd).all()
    np.testing.assert_allclose(found.mag_sd, sd, rtol=0.04)

    def levels(values):
        return np.quantile(values, [0.5, 0.16, 0.84], weights=weight, method="inverted_cdf")

    power = qd.power_spectrum(*arrays(CURVE), 0.003, priors=PRIORS).power[0]
    np.testing.assert_allclose(
        power, levels(2 * sigma**2 / (tau**-2 + (0.006 * np.pi) ** 2)), rtol=0.06
    )
    rms = qd.structure_function(*arrays(CURVE), 365, priors=PRIORS).structure_function[0]
    np.testing.assert_allclose(rms, levels(sigma * np.sqrt(tau * -np.expm1(-365 / tau))), rtol=0.04)


def test_a_sinusoid_adds_to_the_structure_function_of_a_walk():
    values = {"mean": 19, "amplitude": 0.1, "period": 100, "phase": 1, "sigma": 0.01}
    found = qd.structure_function(*arrays(CURVE), [50, 100], "sinusoid_wiener", **values)
    np.testing.assert_allclose(found.structure_function[:, 0] ** 2, [0.02 + 0.005, 0.01])


def test_times_and_frequencies_may_have_units():
    plain = qd.predict(*arrays(CURVE), [53_000], **OU)
    assert qd.predict(*arrays(CURVE), Time([53_000], format="mjd"), **OU).equals(plain)
    power = qd.power_spectrum(*arrays(CURVE), 1e-7 * units.Hz, **OU)
    assert power.frequency.item() == pytest.approx(0.00864)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "car2"}, "no value between them"),
        ({"model": "cauchy"}, "infinite variance"),
        ({"at": [1, np.nan]}, "at must be finite"),
        ({"at": [[1, 2]]}, "at must be a list"),
        ({"tau": 100}, "takes mean, sigma, tau"),
        (OU | {"tau": [1, 2]}, "tau must be one number"),
    ],
)
def test_what_cannot_be_predicted_is_refused(options, message):
    with pytest.raises(qd.InputError, match=message):
        qd.predict(*arrays(CURVE), **{"at": [1.0]} | options)
