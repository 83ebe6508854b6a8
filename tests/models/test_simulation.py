import numpy as np
import pytest
from scipy import stats

from qso_dask.curves.curve import LightCurve
from qso_dask.models.registry import MODELS
from qso_dask.models.simulation import draw_parameters, simulate_mags
from tests.truth import PRIORS, covariance, dense_log_likelihood, mean_function

TIME = np.array([0.0, 1, 1, 30, 45, 400, 410, 1500])
ERROR = np.full(len(TIME), 0.02)


@pytest.mark.parametrize(
    "name",
    ["constant", "wiener", "sinusoid_ou", "car2", "carma11", "ou_x3", "dho", "ou_qpo", "power_law"],
)
def test_gaussian_models_have_their_mean_and_covariance(name):
    rng = np.random.default_rng(0)
    values = draw_parameters(MODELS[name], PRIORS, rng)
    mags = np.array([simulate_mags(MODELS[name], values, TIME, ERROR, rng) for _ in range(2000)])
    factor = np.linalg.cholesky(covariance(name, TIME, values) + np.diag(ERROR**2))
    white = np.linalg.solve(factor, (mags - mean_function(TIME, values)).T)
    np.testing.assert_allclose(white @ white.T / len(mags), np.eye(len(TIME)), atol=0.12)


def test_a_volatility_is_drawn_from_its_own_likelihood():
    """A likelihood ratio has the expectation 1 under the model in its denominator."""
    rng, time, error = np.random.default_rng(1), TIME[2:], ERROR[2:]
    plain = {"mean": 0, "sigma": 0.01, "tau": 100}
    values, ratios = {**plain, "arch": 0.5, "garch": 0.3}, []
    for _ in range(1000):
        curve = LightCurve.unchecked(
            time, simulate_mags(MODELS["ou_garch"], values, time, error, rng), error
        )
        both = [dense_log_likelihood("ou", curve, v) for v in (plain, values)]
        ratios.append(both[0] - both[1])
    assert np.exp(ratios).mean() == pytest.approx(1, abs=0.08)
    assert np.mean(ratios) < -0.05


def test_stable_steps_scale_with_the_gap():
    time, values = np.arange(2000) * 400.0, {"mean": 0, "gamma": 0.1}
    mag = simulate_mags(
        MODELS["cauchy"], values, time, np.full(2000, 1e-6), np.random.default_rng(2)
    )
    assert stats.kstest(np.diff(mag), stats.cauchy(scale=0.4).cdf).pvalue > 0.01
