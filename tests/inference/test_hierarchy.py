import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.stats import multivariate_normal, norm, qmc

from qso_dask.inference.hierarchy import Component, Group, Hyperprior, Population, Sample, bells_of
from qso_dask.inference.tailed import fit_priors, tailed
from qso_dask.models.families import LogNormal

INTERIM = LogNormal(log10_mean=1.0, log10_sd=1.2)
BROAD = {"tau": INTERIM}


def measured(truth, error, rng, draws=400):
    """Normal measurements of `truth`, and draws from their exact posteriors under `INTERIM`."""
    seen = rng.normal(truth, error)
    variance = 1 / (error**-2 + INTERIM.log10_sd**-2)
    centre = variance * (seen / error**2 + INTERIM.log10_mean / INTERIM.log10_sd**2)
    logs = centre[:, None] + np.sqrt(variance) * norm.ppf((np.arange(draws) + 0.5) / draws)
    return seen, Sample.under([bells_of([INTERIM])], logs[:, None])


def test_the_likelihood_and_its_gradient_match_the_closed_form():
    rng = np.random.default_rng(0)
    seen, sample = measured(rng.normal(2, 0.3, 50), 0.4, rng, draws=20_000)

    def exact(point):
        centres, widths = [point[0], 1.0, point[2]], [np.exp(point[1]), 1.2, np.exp(point[3])]
        shares = [0.97 - np.exp(point[4]), 0.03, np.exp(point[4])]
        return np.log(norm.pdf(seen[:, None], centres, np.hypot(widths, 0.4)) @ shares).sum()

    fit = tailed([["tau"]], BROAD, minority=True)
    one, other = np.array([2.2, -1.0, 1.5, -0.5, -2]), np.array([1.7, -0.3, 2.5, -1.2, -3])
    (first, scores), (second, _) = fit.scores(one, sample), fit.scores(other, sample)
    first, second = first.log_evidence.sum(), second.log_evidence.sum()
    assert first - second == pytest.approx(exact(one) - exact(other), abs=0.02)
    np.testing.assert_allclose(scores.sum(axis=0), approx_fprime(one, exact), rtol=0.01)


@pytest.mark.parametrize("few", [0, 100])
def test_a_population_is_recovered_from_measurements_rougher_than_its_width(few):
    rng = np.random.default_rng(1)
    truth = np.append(rng.normal(3, 0.3, 1000 - few), rng.normal(0.5, 0.3, few))
    fitted = fit_priors(measured(truth, 0.5, rng)[1], [["tau"]], BROAD, minority=True)["tau"]
    assert (fitted.log10_mean, fitted.log10_sd) == pytest.approx((3, 0.3), abs=0.07)
    assert len(fitted.tails) == 1 + bool(few)
    if few:
        assert fitted.tails[1].log10_mean == pytest.approx(0.5, abs=0.2)
        assert 0.06 < fitted.tails[1].share < 0.11


def test_what_the_curves_cannot_measure_stays_wide():
    sample = measured(np.full(20, 1.0), 100.0, np.random.default_rng(2), 4000)[1]
    assert fit_priors(sample, [["tau"]], BROAD, minority=True)["tau"].log10_sd > INTERIM.log10_sd


def test_slopes_correlation_and_uncertain_columns_match_the_closed_form():
    rng, n, error = np.random.default_rng(3), 30, 0.4
    seen, terms = rng.normal(1, 0.6, (n, 2)), np.column_stack((np.ones(n), rng.normal(size=n)))
    doubt = np.diag([0.0, 1.0]) * rng.uniform(0, 0.5, (n, 1, 1))
    variance = 1 / (error**-2 + INTERIM.log10_sd**-2)
    centre = variance * (seen / error**2 + INTERIM.log10_mean / INTERIM.log10_sd**2)
    draws = centre[..., None] + np.sqrt(variance) * norm.ppf(qmc.Sobol(2, rng=rng).random(2**15).T)
    sample = Sample.under([bells_of([INTERIM] * 2)], draws, terms=terms, doubt=doubt)
    free = Hyperprior(0, 1)
    population = Population([Group([Component([[free] * 2] * 2, [free] * 2, free)])])

    def exact(point):
        slopes, widths, tie = point[:4].reshape(2, 2), np.exp(point[4:6]), np.tanh(point[6])
        spread = np.outer(widths, widths) * [[1, tie], [tie, 1]] + error**2 * np.eye(2)
        return sum(
            multivariate_normal.logpdf(y, slopes @ x, spread + slopes @ own @ slopes.T)
            for y, x, own in zip(seen, terms, doubt, strict=True)
        )

    point = np.array([1.3, 0.3, 0.7, -0.2, -0.4, -0.9, 0.5])
    gradient = population.scores(point, sample)[1].sum(axis=0)
    np.testing.assert_allclose(gradient, approx_fprime(point, exact), rtol=0.01, atol=0.01)
