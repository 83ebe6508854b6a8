"""The flat prior on the mean, and heavy-tailed priors."""

import numpy as np
import pytest
from scipy.special import logsumexp
from scipy.stats import kstest, multivariate_normal, norm

import qso_dask as qd
from qso_dask.curves.curve import LightCurve
from qso_dask.inference.integrand import Integrand
from qso_dask.models.families import HeavyLogNormal
from qso_dask.models.likelihood import NO_ROWS, Likelihood
from qso_dask.models.priors import Priors, load_priors
from qso_dask.models.registry import MODELS
from qso_dask.models.simulation import draw_noise, draw_parameters
from tests.inference.test_accuracy import CURVE, SHORT, assert_close, found
from tests.truth import (
    PRIORS,
    arrays,
    covariance,
    log_normal_density,
    measurement_variance,
    simulated,
)


def with_level(**prior):
    periods = PRIORS.adjusted(period_range=(20, 5000))
    return Priors(parameters=periods.parameters | {"mean": prior}, models=periods.models)


FLAT = with_level(family="flat")


def density_of_differences(curve, total):
    steps = np.diff(np.eye(len(curve)), axis=0)
    return multivariate_normal(cov=steps @ total @ steps.T).logpdf(np.diff(curve.mag))


@pytest.mark.parametrize("name", [name for name, model in MODELS.items() if model.linear])
def test_a_flat_level_gives_the_density_of_the_differences(name):
    model, rng = MODELS[name], np.random.default_rng(1)
    values = draw_parameters(model, FLAT, rng)
    if name.startswith("car2") and "tau" in values:  # or the matrix itself explodes
        values["tau"] = 2.0
    lag, periods = CURVE.time[:, None] - CURVE.time, [2.7, 410.0][: model.mean.count]
    total = covariance(name, CURVE.time, values) + np.diag(measurement_variance(CURVE, values))
    total += sum(0.2**2 * np.cos(2 * np.pi * lag / period) for period in periods)
    noise = np.array([values[p.name] for p in model.noise]).reshape(-1, 1)
    posterior = Integrand(Likelihood(model, CURVE), FLAT.for_model(model))
    batch = posterior.evaluate(noise, 1 / np.array(periods).reshape(-1, 1), NO_ROWS)
    assert batch.log_density[0] == pytest.approx(density_of_differences(CURVE, total), abs=1e-6)


@pytest.mark.parametrize("name", MODELS)
def test_a_flat_level_is_the_limit_of_a_wide_normal(name):
    wide = found(CURVE, name, with_level(family="normal_about_median", sd=100), seed=1)
    expected = wide.log10_evidence + np.log10(100 * np.sqrt(2 * np.pi))
    assert_close(found(CURVE, name, FLAT), expected, 3 * wide.log10_evidence_error + 1e-4)


@pytest.mark.parametrize("name", MODELS)
def test_both_estimators_agree_under_a_flat_level(name):
    runs = [found(SHORT, name, FLAT, estimator="prior", seed=seed) for seed in range(4)]
    error = np.mean([run.log10_evidence_error for run in runs]) / 2
    assert error < 0.05
    expected = np.log10(np.mean([10**run.log10_evidence for run in runs]))
    assert_close(found(SHORT, name, FLAT), expected, 4 * error)


def test_a_walk_that_strays_far_matches_a_grid_over_its_first_level():
    far = LightCurve.unchecked(
        CURVE.time, CURVE.mag + 8 * (np.arange(len(CURVE)) > 3), CURVE.mag_err
    )
    z, offset = np.linspace(-5, 5, 201), np.linspace(-7, 7, 57) * far.mag_err[0]
    gamma = 10 ** (-1.2 + 0.3 * z[:, None])
    terms = qd.log_likelihood("cauchy", *arrays(far), mean=far.mag[0] + offset, gamma=gamma)
    terms += norm.logpdf(z[:, None]) + np.log((z[1] - z[0]) * (offset[1] - offset[0]))
    assert_close(found(far, "cauchy", FLAT), logsumexp(terms) / np.log(10))


def test_the_two_families_cannot_be_mixed():
    with pytest.raises(ValueError, match="cannot be compared"):
        Priors(parameters=PRIORS.parameters, models={"wiener": {"mean": {"family": "flat"}}})


def test_draws_from_heavy_tailed_priors_are_in_a_tail_together():
    tails = [{"share": 0.1, "log10_mean": m, "log10_sd": 0.1} for m in (-4, 4)]
    heavy = HeavyLogNormal(log10_mean=0, log10_sd=0.2, tails=tails)
    model, rng = MODELS["ou_jitter"], np.random.default_rng(0)
    draws = np.log10(draw_noise(model, {p.stem: heavy for p in model.noise}, rng, 50_000))
    sigma, tau, error_scale, jitter = (draws / 4).round()
    assert (sigma == tau).all() and (error_scale == jitter).all()
    assert abs(np.corrcoef(tau, jitter)[0, 1]) < 0.02
    shares = [(0.8, 0, 0.2), (0.1, -4, 0.1), (0.1, 4, 0.1)]
    assert kstest(draws[0], lambda x: sum(s * norm.cdf(x, *b) for s, *b in shares)).pvalue > 0.01


def test_tails_of_one_process_must_have_the_same_shares():
    shipped = load_priors().parameters
    priors = Priors(parameters=shipped | {"sigma": shipped["gamma"]})
    with pytest.raises(qd.InputError, match="tails of sigma and tau together"):
        priors.for_model(MODELS["ou"])


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("ou", {"sigma": 0.009, "tau": 1500}),
        ("ou", {"sigma": 0.03, "tau": 10}),
        ("ou", {"sigma": 0.2, "tau": 30}),
        ("constant", {}),
        ("constant_noise", {"scatter": 0.06}),
    ],
)
def test_heavy_tails_match_a_grid_however_far_out_the_curve_lies(name, values):
    curve, priors = simulated(name, 2, **values), load_priors("stripe82")
    grid = np.mgrid[-7:2:0.02, -4:8:0.04].reshape(2, -1)
    posterior = Integrand(Likelihood(MODELS["ou"], curve), priors.for_model(MODELS["ou"]))
    terms = posterior.evaluate(10**grid, grid[:0], NO_ROWS).log_density + np.log(0.02 * 0.04)
    terms += log_normal_density([priors.parameters["sigma"], priors.parameters["tau"]], grid)
    for seed in range(3):
        assert_close(found(curve, "ou", priors, seed=seed), logsumexp(terms) / np.log(10), 0.01)
