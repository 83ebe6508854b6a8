"""The models from after the paper, against closed forms and exact sums."""

import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import norm

import qso_dask as qd
from qso_dask.curves.curve import LightCurve
from qso_dask.models import parts
from qso_dask.models.model import Model
from qso_dask.models.registry import MODELS
from qso_dask.models.simulation import draw_parameters, simulate_mags
from tests.truth import (
    PRIORS,
    arrays,
    covariance,
    dense_log_likelihood,
    exact_with_outliers,
    mean_function,
    measurement_variance,
    simulated,
)

OU = {"mean": 19.5, "sigma": 0.012, "tau": 150.0}
GAPS = np.array([0, 0, 1e-4, 0.3, 2, 2, 40, 365, 1e4, 1, 1e7, 0.01, 5, 90])
GAPPED = simulated("ou", 0, time=GAPS.cumsum(), **OU)


@pytest.mark.parametrize("ratio", [0, 0.3, 4])
@pytest.mark.parametrize("damping", [0.02, 0.5, 1 - 1e-9, 1, 1 + 1e-15, 1 + 1e-6, 3, 100])
def test_dho_is_exact_at_any_damping_and_across_long_gaps(damping, ratio):
    values = {**OU, "damping": damping, "sigma_ratio": ratio}
    found = qd.log_likelihood("dho", *arrays(GAPPED), **values)
    assert found == pytest.approx(dense_log_likelihood("dho", GAPPED, values), abs=1e-6)


@pytest.mark.parametrize(
    ("name", "own"),
    [
        ("ou_qpo", {"rms": 0.1, "coherence": 1e6, "period": 3.3}),
        ("ou_qpo", {"rms": 0.1, "coherence": 0.5, "period": 3000}),
        ("ou_jitter", {"error_scale": 0.05, "jitter": 0.001}),
        *(("power_law", {"slope": slope}) for slope in (0, 1.1, 2.7, 4)),
    ],
)
def test_the_others_are_exact_across_long_gaps(name, own):
    found = qd.log_likelihood(name, *arrays(GAPPED), **OU, **own)
    assert found == pytest.approx(dense_log_likelihood(name, GAPPED, OU | own), abs=1e-6)


@pytest.mark.parametrize("damping", [1.1, 3, 30])
def test_dho_is_ou_where_its_zero_cancels_its_fast_pole(damping):
    slow = (1 + np.sqrt(1 - damping**-2)) / 2  # the slow time scale, over tau
    values = {**OU, "damping": damping, "sigma_ratio": 1 / slow}
    expected = qd.log_likelihood(
        "ou", *arrays(GAPPED), mean=19.5, sigma=0.012 / slow**0.5, tau=150 * slow
    )
    assert qd.log_likelihood("dho", *arrays(GAPPED), **values) == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize("slope", [1, 1.5, 2.5, 3])
def test_the_structure_function_of_power_law_has_its_slope(slope):
    """A spectrum of slope s from 1 to 3 has a structure function of slope s - 1, but for logs."""
    lag = np.array([0, 0.2, 5])
    row = covariance("power_law", lag, {"sigma": 1, "tau": 125, "slope": slope})[0]
    found = np.log((row[0] - row[2]) / (row[0] - row[1])) / np.log(25)
    assert found == pytest.approx(slope - 1, abs=0.1 if slope % 1 else 0.35)


def test_outliers_come_close_to_the_exact_sum():
    """Merging forgets which epoch was bad, but loses little of what a Gaussian model would."""
    rng, merged, gaussian = np.random.default_rng(0), [], []
    values = {**OU, "outlier_fraction": 0.05, "outlier_scatter": 0.3}
    for seed in range(20):
        curve = simulated("ou_outliers", seed, time=rng.exponential(15, 7).cumsum(), **values)
        found = qd.log_likelihood("ou_outliers", *arrays(curve), **values)
        exact = exact_with_outliers("ou", curve, values)
        merged.append(exact - found)
        gaussian.append(exact - qd.log_likelihood("ou", *arrays(curve), **OU))
    assert np.median(np.abs(merged)) < 0.1
    assert np.abs(merged).mean() < 0.1 * np.mean(gaussian)


def merging_filter(name, curve, values):
    """The definition, on the joint distribution of all the true magnitudes."""
    mean, joint = mean_function(curve.time, values), covariance(name, curve.time, values)
    share, total = values["outlier_fraction"], 0.0
    for i, (mag, usual) in enumerate(
        zip(curve.mag, measurement_variance(curve, values), strict=True)
    ):
        variances = joint[i, i] + usual + np.array([0, values["outlier_scatter"] ** 2])
        miss, cross = mag - mean[i], joint[i]
        chance = [1 - share, share] * np.exp(-(miss**2) / variances / 2)
        chance /= np.sqrt(2 * np.pi * variances)
        total, chance = total + np.log(chance.sum()), chance / chance.sum()
        pull = chance @ (miss / variances)
        shrink = chance @ (1 / variances - (miss / variances - pull) ** 2)
        mean, joint = mean + cross * pull, joint - np.outer(cross, cross) * shrink
    return total


@pytest.mark.parametrize(
    "name", ["constant", "ou", "sinusoid_ou", "carma11", "ou_x3", "dho", "ou_qpo", "power_law"]
)
def test_every_kind_of_errors_joins_any_process(name):
    rng = np.random.default_rng(3)
    mag = GAPPED.mag + 0.4 * (np.arange(len(GAPPED)) % 5 == 2)
    curve = LightCurve.unchecked(GAPPED.time, mag, GAPPED.mag_err)
    for errors in (parts.Outliers(), parts.Jitter(), parts.JitterAndOutliers()):
        truth = merging_filter if isinstance(errors, parts.Outliers) else dense_log_likelihood
        model = replace(MODELS[name], name="mine", errors=errors)
        values = draw_parameters(model, PRIORS, rng) | {"mean": 19.5}
        found = qd.log_likelihood(model, *arrays(curve), **values)
        assert found == pytest.approx(truth(name, curve, values), abs=1e-6)


@pytest.mark.parametrize("size", [1e-12, 1e-6, 1])
def test_outliers_of_a_constant_are_an_exact_mixture_however_small_the_errors(size):
    values = {"error_scale": size, "jitter": 0.01 * size}
    values |= {"mean": 19.4, "outlier_fraction": 0.1, "outlier_scatter": 0.2}
    usual = np.sqrt(measurement_variance(GAPPED, values))
    cases = [norm.logpdf(GAPPED.mag, 19.4, np.hypot(usual, extra)) for extra in (0, 0.2)]
    expected = np.logaddexp(cases[0] + np.log(0.9), cases[1] + np.log(0.1)).sum()
    found = qd.log_likelihood("constant_robust", *arrays(GAPPED), **values)
    assert found == pytest.approx(expected, abs=1e-3 if size < 1e-9 else 1e-6)


def test_simulated_robust_curves_have_both_kinds_of_bad_photometry():
    values = {"error_scale": 2, "jitter": 0.03, "outlier_fraction": 0.1, "outlier_scatter": 3}
    rng, time = np.random.default_rng(0), np.arange(20_000.0)
    mag = simulate_mags(MODELS["constant_robust"], values | {"mean": 0}, time, time * 0 + 0.02, rng)
    assert np.mean(np.abs(mag) > 0.3) == pytest.approx(0.1 * 2 * norm.sf(0.1), abs=0.006)
    assert mag[np.abs(mag) < 0.2].std() == pytest.approx(0.05, rel=0.04)


def test_a_description_makes_the_model_again():
    for name, model in MODELS.items():
        assert Model.from_description(name, json.loads(json.dumps(model.describe()))) == model
    with pytest.raises(qd.InputError, match="dataclass, that is not built in"):
        Model.from_description("x", MODELS["ou"].describe() | {"process": {"part": "dataclass"}})


@pytest.mark.parametrize(
    ("chosen", "message"),
    [
        ({"process": parts.Wiener}, "process must be an instance of Process"),
        ({"process": parts.CauchyWalk(), "errors": parts.Jitter()}, "no other errors"),
        ({"process": parts.PowerLaw(), "volatility": parts.Arch()}, "combined with PowerLaw"),
        (
            {"process": parts.White(), "errors": parts.Outliers(), "volatility": parts.Arch()},
            "combined with Outliers",
        ),
        ({"process": parts.QuasiPeriodic(), "mean": parts.Sinusoids(1)}, "a period of their own"),
    ],
)
def test_parts_that_do_not_fit_are_refused(chosen, message):
    with pytest.raises(qd.InputError, match=message):
        Model("mine", label="", **chosen)
