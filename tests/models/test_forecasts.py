import numpy as np
import pytest
from scipy import stats

from qso_dask.analysis import simulate_curve
from qso_dask.curves.curve import LightCurve
from qso_dask.models.forecasts import SIGMAS, prediction_bands, standardised_residuals
from qso_dask.models.registry import MODELS
from tests.truth import covariance, mean_function, measurement_variance

TIME = np.array([0, 3, 3, 40, 41, 300, 420, 421.5, 900])
LINEAR = [name for name, model in MODELS.items() if model.linear]


@pytest.mark.parametrize("name", LINEAR)
def test_gaussian_predictions_match_dense_conditioning(name):
    curve, values = simulate_curve(name, TIME, 0.03, seed=4)
    miss = curve.mag - mean_function(TIME, values)
    total = covariance(name, TIME, values) + np.diag(
        measured := measurement_variance(curve, values)
    )
    expected = np.linalg.solve(np.linalg.cholesky(total), miss)
    np.testing.assert_allclose(
        standardised_residuals(MODELS[name], values, curve), expected, atol=1e-6
    )

    times, bands = prediction_bands(MODELS[name], values, curve, (10, 1000), resolution=7)
    assert (times[0], times[-1]) == (10, 1000)
    for time, band in zip(times, bands.T, strict=True):
        if time not in TIME:
            n = np.searchsorted(TIME, time)
            extended = np.append(TIME[:n], time)
            joint = covariance(name, extended, values)
            weights = np.linalg.solve(joint[:n, :n] + np.diag(measured[:n]), joint[n, :n])
            mean = mean_function(extended, values)[n] + weights @ miss[:n]
            sd = np.sqrt(joint[n, n] - weights @ joint[n, :n])
            np.testing.assert_allclose(band, mean + sd * SIGMAS, atol=1e-6)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("ou_garch", {"arch": 0.4}),
        ("sinusoid_arch", {"arch": 0.4}),
        ("ou_outliers", {"outlier_fraction": 0.15, "outlier_scatter": 0.5}),
        ("cauchy", {}),
        ("stable", {"alpha": 1.4, "beta": 0.7}),
    ],
)
def test_residuals_of_the_true_model_are_standard_normal(name, values):
    time = np.random.default_rng(0).exponential(40, 1500).cumsum()
    curve, values = simulate_curve(name, time, 0.02, **values)
    residuals = standardised_residuals(MODELS[name], values, curve)
    assert stats.kstest(residuals, "norm").pvalue > 0.01
    assert abs(np.corrcoef(residuals[1:] ** 2, residuals[:-1] ** 2)[0, 1]) < 0.1


@pytest.mark.parametrize(("alpha", "beta"), [(1, 0), (0.7, 0.5), (1.5, -0.8), (2, 0)])
def test_stable_bands_are_the_laws_quantiles(alpha, beta):
    values = {"mean": 20, "gamma": 0.1, "alpha": alpha, "beta": beta}
    curve = LightCurve([0, 250], [20, 21], 0.02)
    times, bands = prediction_bands(MODELS["stable"], values, curve, resolution=2)
    assert times[-1] == 250
    below = stats.levy_stable.cdf(bands[:, -1], alpha, beta, 20, 0.1 * 2.5 ** (1 / alpha))
    np.testing.assert_allclose(stats.norm.ppf(below), SIGMAS, atol=0.01)
