"""Percentiles, fits and flags, through `qd.evidence`."""

import subprocess
import sys

import numpy as np
import pytest
from scipy.optimize import minimize

import qso_dask as qd
from qso_dask.inference.result import Flag, Status
from qso_dask.models.registry import MODELS
from tests.benchmarks.peers import celerite_likelihood
from tests.truth import PRIORS, arrays, simulated

CURVE = simulated("ou", 3, sigma=0.012, tau=250)
LEVELS = {"median": 0.5, "low": 0.16, "high": 0.84}


def one(curve, name, **options):
    return qd.evidence(*arrays(curve), name, **{"priors": PRIORS, **options}).sel(model=name)


def best_fit(result):
    parameters = MODELS[result.model.item()].parameters
    return {p.name: result[p.name].sel(statistic="best_fit").item() for p in parameters}


def test_percentiles_match_a_grid():
    z = np.linspace(-4.5, 4.5, 91)
    axes = {
        "mean": CURVE.median + 0.1 * z,
        "sigma": 10 ** (-2 + 0.1 * z),
        "tau": 10 ** (2.5 + 0.4 * z),
    }
    grids = dict(zip(axes, np.meshgrid(*axes.values(), indexing="ij", sparse=True), strict=True))
    log_prior = -0.5 * ((z[:, None, None] / 4) ** 2 + (z[:, None] * 0.4) ** 2 + z**2)
    mass = np.exp(qd.log_likelihood("ou", *arrays(CURVE), **grids) + log_prior)
    result = one(CURVE, "ou")
    for k, (name, axis) in enumerate(axes.items()):
        marginal = mass.sum(axis=tuple({0, 1, 2} - {k})) / mass.sum()
        for statistic, level in LEVELS.items():
            value = result[name].sel(statistic=statistic)
            assert np.interp(value, axis, marginal.cumsum() - marginal / 2) == pytest.approx(
                level, abs=0.03
            )


@pytest.mark.parametrize("fit", [True, False])
@pytest.mark.parametrize("name", MODELS)
def test_max_log_likelihood_is_that_of_best_fit(name, fit):
    result = one(CURVE, name, fit=[name] * fit)
    expected = qd.log_likelihood(name, *arrays(CURVE), **best_fit(result))
    assert result.max_log_likelihood == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("seed", range(5))
def test_the_ou_fit_is_scipys_on_celerite2(seed):
    curve = simulated("ou", seed, sigma=0.015, tau=100)
    peer = celerite_likelihood(curve)
    top = minimize(
        lambda x: -peer((x[0], *np.exp(x[1:]))), [19.5, -4, 4.5], method="Powell", tol=1e-9
    )
    result = one(curve, "ou")
    assert result.max_log_likelihood == pytest.approx(-top.fun, abs=1e-3)
    assert best_fit(result)["tau"] == pytest.approx(np.exp(top.x[2]), rel=0.03)
    assert not result["flags"] & Flag.FIT_AT_BOUND


def test_an_extension_fits_at_least_as_well():
    names = "ou,ou_garch,carma11,sinusoid_ou,ou_x2"
    heights = qd.evidence(*arrays(CURVE), names, PRIORS, fit=names).max_log_likelihood
    assert (heights > heights.sel(model="ou") - 1e-3).all()


def test_a_signal_is_summarised_within_its_mode():
    truth = {"amplitude": 0.2, "period": 12.345, "phase": 0.01}
    result = one(simulated("sinusoid_ou", 1, sigma=0.006, tau=300, **truth), "sinusoid_ou")
    assert result.mode_probability > 0.99
    for name, value in truth.items():
        median, low, high, _ = result[name].values
        assert low < median < high < low + {"amplitude": 0.03, "period": 0.01, "phase": 1}[name]
        offset = (median - value + np.pi) % (2 * np.pi) - np.pi
        assert abs(offset) < 2 * (high - low)


def test_exact_aliases_share_the_probability():
    """On whole days, the periods 3 and 1.5 give the same magnitudes."""
    curve = simulated("sinusoid", 2, time=np.arange(60.0), amplitude=0.2, period=3, phase=1)
    result = one(curve, "sinusoid", priors=PRIORS.adjusted(period_range=(1.1, 100)))
    assert result.period.sel(statistic="median") == pytest.approx(3, abs=0.01)
    assert result.mode_probability == pytest.approx(3**2 / (3**2 + 1.5**2), abs=0.02)


def test_exchangeable_components_are_sorted():
    waves = {
        "amplitude_1": 0.2,
        "period_1": 410,
        "phase_1": 1,
        "amplitude_2": 0.1,
        "period_2": 17,
        "phase_2": 4,
    }
    result = one(simulated("two_sinusoids", 3, **waves), "two_sinusoids")
    np.testing.assert_allclose([result.period_1, result.period_2], [[17] * 4, [410] * 4], rtol=0.02)
    np.testing.assert_allclose(result.amplitude_1, 0.1, atol=0.02)
    result = one(CURVE, "ou_x3", estimator="prior")
    assert ((result.tau_1 <= result.tau_2) & (result.tau_2 <= result.tau_3)).all()


def test_flags():
    assert one(simulated("ou", 1, sigma=0.02, tau=100), "ou")["flags"] == 0
    assert (
        one(simulated("ou", 1, sigma=0.2, tau=100), "ou")["flags"] == Flag.POSTERIOR_OUTSIDE_PRIOR
    )
    brief = simulated("ou", 1, time=np.arange(30.0), sigma=0.01, tau=300)
    assert one(brief, "ou")["flags"] & Flag.TIME_SCALE_UNCONSTRAINED
    steady = qd.evidence(CURVE.time, np.full(len(CURVE), 19), 0.02, "ou", PRIORS)
    assert steady["flags"] & Flag.FIT_AT_BOUND


def test_a_result_depends_only_on_the_seed_the_model_and_the_data():
    alone = one(CURVE, "sinusoid_arch")
    time, mag, mag_err = (values[::-1] for values in arrays(CURVE))
    among = qd.evidence(time, mag, mag_err, "stable,sinusoid_arch", PRIORS)
    assert among.sel(model="sinusoid_arch")[list(alone)].identical(alone)
    assert one(CURVE, "sinusoid_arch", seed=1).log10_evidence != alone.log10_evidence


def test_a_short_curve_gets_a_status():
    result = qd.evidence(np.arange(9), np.zeros(9), 0.1, "ou,stable")
    assert (result.status == Status.TOO_FEW_EPOCHS).all()
    assert result.log10_evidence.isnull().all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"estimator": "nested"}, "estimator: Input should be 'adaptive' or 'prior'"),
        ({"target_error": 0}, "target_error"),
        ({"fit": "wiener"}, "`fit` names none"),
        ({"priors": "nowhere.yaml"}, "Cannot read the priors file nowhere.yaml"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(qd.InputError, match=message):
        one(CURVE, "ou", **options)


def test_evidence_is_a_function_whatever_was_imported_and_needs_no_dask():
    script = (
        "import sys, qso_dask.inference.result, qso_dask as qd;"
        "qd.evidence(range(10), [0] * 10, 0.1, 'constant');"
        "assert 'distributed' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
