import numpy as np
import pytest
from scipy import stats
from scipy.stats import qmc

from qso_dask.kernels import sobol as sobol_module
from qso_dask.kernels.cells import bisect
from qso_dask.kernels.codes import MAX_DIMENSIONS
from qso_dask.kernels.coordinates import constrain
from qso_dask.kernels.mixture import draw_mixture, memberships, moments, temper
from qso_dask.kernels.quantiles import quantiles
from qso_dask.kernels.sobol import sobol


def test_direction_numbers_are_those_of_scipy():
    points = qmc.Sobol(MAX_DIMENSIONS, scramble=False).random_base2(12)
    words = sobol_module._DIRECTIONS[:, :12]
    directions = np.array([[int(f"{w:032b}"[::-1], 2) / 2**32 for w in row] for row in words])
    # In Gray-code order, point 2^k - 1 is direction k alone.
    np.testing.assert_array_equal(directions.T, points[2 ** np.arange(1, 13) - 1])


def test_each_scrambling_is_stratified_and_they_are_independent():
    points = sobol(5, 6, 64, 2000).reshape(6, 64, 2000)
    assert (np.sort((points * 64).astype(int), axis=1) == np.arange(64)[:, None]).all()
    squares = (points[0] * 8).astype(int) * 8 + (points[1] * 8).astype(int)
    assert (np.sort(squares, axis=0) == np.arange(64)[:, None]).all()
    assert stats.kstest(points[3, 17], "uniform").pvalue > 0.001
    across = np.corrcoef([*points[:, 9], np.roll(points[0, 9], 1), sobol(6, 1, 1, 2000)[0]])
    assert np.abs(across - np.eye(8)).max() < 0.09


def test_a_component_is_student_t():
    uniform = np.append(sobol(1, 1, 512, 1), [2.0**-33, 1 - 2.0**-33])[None]
    z, log_density = draw_mixture(uniform, np.array([514]), np.zeros((1, 1)), np.ones((1, 1, 1)))
    np.testing.assert_allclose(z[0], stats.t.ppf(uniform[0], 8), rtol=1e-6, atol=1e-6)
    np.testing.assert_allclose(log_density, stats.t.logpdf(z[0], 8), atol=1e-9)


def test_a_mixture_draws_from_the_density_that_it_states():
    rng = np.random.default_rng(1)
    factors = np.tril(rng.normal(0, 0.3, (3, 3, 3)), -1) + np.eye(3) * rng.uniform(
        0.7, 2, (3, 3, 1)
    )
    counts = np.array([2**15, 2**14, 2**14])
    z, log_density = draw_mixture(sobol(2, 3, 2**16, 1), counts, rng.normal(0, 1, (3, 3)), factors)
    assert np.exp(stats.norm.logpdf(z).sum(0) - log_density).mean() == pytest.approx(1, abs=0.005)


def test_em_recovers_a_mixture():
    rng = np.random.default_rng(2)
    z = np.hstack((rng.normal([[-3], [0]], 0.5, (2, 3000)), rng.normal([[2], [1]], 1, (2, 7000))))
    parts = np.ones(2), np.array([[-1.0, 0], [1, 0]]), np.array([np.eye(2)] * 2)
    for _ in range(30):
        parts = moments(z, memberships(z, np.full(10_000, 1e-4), *parts), parts[2], 0.0)
    np.testing.assert_allclose(parts[0], [0.3, 0.7], atol=0.01)
    np.testing.assert_allclose(parts[1], [[-3, 0], [2, 1]], atol=0.05)
    np.testing.assert_allclose(parts[2], [np.eye(2) / 2, np.eye(2)], atol=0.05)


def test_tempering_keeps_enough_samples_and_ignores_nan():
    log_weight = np.append(np.random.default_rng(3).normal(0, 30, 1000), np.nan)
    weight, power, effective, _ = temper(log_weight, 100.0)
    expected = np.exp(power * log_weight[:-1])
    np.testing.assert_allclose(weight, np.append(expected / expected.sum(), 0), atol=1e-12)
    assert effective == pytest.approx(100, rel=0.2)


def test_coordinates_carry_the_prior():
    z = np.linspace(-8, 8, 4001)
    values, log_prior = constrain(z[None], np.array([[1.0, np.log(2), np.log(50), 1.0]]))
    mass = np.exp(log_prior) * (z[1] - z[0])
    np.testing.assert_allclose(
        mass.cumsum() - mass / 2, stats.loguniform.cdf(values[0], 2, 100), atol=1e-5
    )


def test_weighted_quantiles():
    x = np.random.default_rng(4).permutation(np.linspace(-6, 6, 2001))[None]
    weight, levels = stats.norm.pdf(x[0], 1, 0.5), np.array([0.16, 0.5, 0.84])
    found = quantiles(x, x.argsort(axis=1), weight / weight.sum(), levels)
    np.testing.assert_allclose(found[0], stats.norm.ppf(levels, 1, 0.5), atol=1e-3)


def test_bisection_is_numpys_with_ties_and_at_the_ends():
    rng, values = np.random.default_rng(5), np.arange(-1.0, 42.0, 0.5)
    for size in [*range(20), 63, 64, 65, 1000]:
        edges = np.sort(rng.integers(0, 40, size)).astype(float)
        np.testing.assert_array_equal(bisect(edges, values), np.searchsorted(edges, values))
