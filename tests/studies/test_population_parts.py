"""The pieces of `population`, each against a closed form or brute force."""

from itertools import product

import numpy as np
import pytest
import xarray as xr
from scipy.stats import multivariate_normal, norm

import qso_dask as qd
from qso_dask.kernels.ensemble import pair_sums
from qso_dask.models.parts import DampedOscillator, JitterAndLaterOutliers, OrnsteinUhlenbeck
from qso_dask.studies.population import shares, spectrum
from qso_dask.studies.population.columns import Design
from qso_dask.studies.population.mixture import Mixture
from qso_dask.studies.population.structure import Binned


@pytest.mark.parametrize("seed", range(3))
def test_sums_over_pairs_match_a_double_loop(seed):
    rng, edges, stops = np.random.default_rng(seed), np.geomspace(0.5, 200, 9), [30, 31, 31, 70]
    times = [np.sort(rng.integers(100, size=n)) * 1.0 for n in np.diff(stops, prepend=0)]
    mag, variance = rng.normal(20, 0.1, 70), rng.random(70) * 1e-3
    found = pair_sums(np.concatenate(times), mag, variance, np.array(stops), edges)
    for time, stop, own in zip(times, stops, found, strict=True):
        first, last = np.triu_indices(len(time), 1)
        lag, (i, j) = time[last] - time[first], np.array([first, last]) + stop - len(time)
        for k, weight in enumerate(
            [lag**0, lag, (mag[i] - mag[j]) ** 2 - variance[i] - variance[j]]
        ):
            expected = np.histogram(lag, edges, weights=weight)[0]
            np.testing.assert_allclose(own[:, k], expected, atol=1e-9)


@pytest.mark.parametrize(("apart", "share"), [(0.5, 0.3), (3, 0.0), (30, 0.1), (30, 1.0)])
def test_a_share_and_its_interval_match_a_grid(apart, share):
    rng = np.random.default_rng(0)
    seen = rng.normal(apart * (rng.random(500) < share))
    log_evidence = norm.logpdf(seen[:, None], [apart, 0, 0])
    grid = np.linspace(1e-9, 1 - 1e-9, 5001)[:, None]
    height = np.logaddexp(np.log(grid) + log_evidence[:, 0], np.log1p(-grid) + log_evidence[:, 1])
    near = grid[height.sum(axis=1) > height.sum(axis=1).max() - 1.92]
    mixture = Mixture(log_evidence)
    assert mixture.weights[0] == pytest.approx(grid[height.sum(axis=1).argmax(), 0], abs=1e-3)
    interval = mixture.interval(np.array([True, False, False]))
    assert interval == pytest.approx((near.min(), near.max()), abs=1e-3)


def test_two_kinds_that_look_alike_are_named():
    rng, kinds = np.random.default_rng(0), [k for k, own in shares.KINDS.items() for _ in own]
    centres = {"steady": -20, "red noise": 0, "changing variance": 0.02, "periodic": 20}
    seen = rng.normal(20 * (rng.random(1000) < 0.1))
    rows, (caution,) = shares.describe(
        norm.logpdf(seen[:, None], [centres.get(k, 40) for k in kinds])
    )
    assert "cannot tell red noise from changing variance" in caution
    assert rows[-1]["low"] < 0.1 < rows[-1]["high"] < 0.13


def exactly(process, **parameters):
    lag = np.geomspace(1, 2000, 14)
    square = process.structure_function(lag, **parameters) ** 2 + 1e-4
    return Binned(lag, square, np.diag((0.01 * square) ** 2), np.full(14, 100))


def test_the_spectrum_of_a_damped_random_walk_comes_back():
    binned = exactly(process := OrnsteinUhlenbeck(), sigma=0.01, tau=300)
    shape = spectrum.fit_power_law(binned).shape
    frequency, power, _ = spectrum.band_powers(binned, shape)
    true = process.power_spectrum(frequency, sigma=0.01, tau=300)
    np.testing.assert_allclose(power, true, rtol=0.05)
    assert shape["slope"] == pytest.approx(2, abs=0.01)
    smoother = exactly(DampedOscillator(), sigma=0.01, tau=300, damping=2, sigma_ratio=0.1)
    assert spectrum.fit_power_law(smoother).shape["slope"] > 2.5


def survey(count=200, **more):
    rng = np.random.default_rng(0)
    columns = {"n_epochs": np.full(count, 30), "redshift": rng.uniform(0.2, 3, count)}
    columns |= {"x": rng.normal(9, 0.5, count), "same": np.ones(count), **more}
    return xr.Dataset({name: ("curve", own) for name, own in columns.items()}, attrs={"band": "g"})


@pytest.mark.parametrize(
    ("against", "errors", "message"),
    [
        ("redshift,x,rest_wavelength", None, "columns redshift, rest_wavelength are degenerate"),
        ("redshift,log10(rest_wavelength)", None, "are degenerate"),
        ("x,redshift,x-redshift", None, "are degenerate"),
        ("same", None, "same is 1 for every usable curve"),
        ("y", None, "'y' is neither a column"),
        ("x,x:9", None, "named twice"),
        ("x:nine", None, "pivot of x must be a number"),
        ("x", "y=0.1", "'y', which is not among"),
        ("x", "x", "must be a column or a size"),
        ("x", {"x": -1}, "must be a column or a size"),
        ("x", "x=0.6", "errors of x make up 100% of the spread"),
        ("scatter", None, "cannot be named"),
        ("log10(same-x)", None, "has 0. Left out: 200 without log10"),
    ],
)
def test_columns_that_cannot_serve_are_refused(against, errors, message):
    with pytest.raises(qd.InputError, match=message):
        Design.of(survey(), against, errors)


def test_curves_without_a_value_are_counted():
    results = survey(e=np.full(200, 0.1))
    results["n_epochs"][:2], results["redshift"][1:4], results["e"][9] = 5, -1, np.nan
    results["x"].values[4:7] = np.nan, np.inf, -99
    design = Design.of(results, {"x": 9}, {"x": "e"})
    assert list(design.left_out.values()) == [2, 2, 3, 1]
    assert len(design.rows) == 192


def test_slopes_allow_for_a_columns_errors_and_for_the_doubt_about_its_spread():
    rng, slopes, variances = np.random.default_rng(1), [], []
    for _ in range(300):
        true = rng.normal(9, 0.5, 400)
        design = Design.of(survey(400, x=rng.normal(true, 0.4)), "x:8", "x=0.4")
        terms, y = design.terms(slice(None))[0], rng.normal(2 * (true - 8), 0.1)
        found, (misses,) = np.linalg.lstsq(terms, y)[:2]
        turn = design.at_pivots(np.eye(2))
        plain = turn.T @ np.linalg.inv(terms.T @ terms) @ turn * misses / 400
        slopes.append(design.at_pivots(found[None])[0])
        variances.append((plain + design.correction_covariance(slopes[-1][None, 1:])).diagonal())
    np.testing.assert_allclose(np.mean(slopes, axis=0), [0, 2], atol=0.04)
    np.testing.assert_allclose(np.std(slopes, axis=0), np.sqrt(np.mean(variances, 0)), rtol=0.12)


def test_deciding_outliers_later_is_close_to_the_sum_over_all_their_places():
    rng, time = np.random.default_rng(0), np.array([0, 2, 4, 7, 300, 302, 305, 307, 700.0])
    values = {"mean": 20, "sigma": 0.01, "tau": 500, "error_scale": 1.1, "jitter": 0.005}
    values |= {"outlier_fraction": 0.02, "outlier_scatter": 0.3}
    process = 0.025 * np.exp(-np.abs(time - time[:, None]) / 500)
    process += ((1.1 * 0.02) ** 2 + 0.005**2) * np.eye(9)
    later = qd.Model("later", process=OrnsteinUhlenbeck(), errors=JitterAndLaterOutliers())
    misses = []
    for place in range(9):
        mag = rng.multivariate_normal(np.full(9, 20), process) + 0.35 * (np.arange(9) == place)
        exact = sum(
            np.where(wild, 0.02, 0.98).prod()
            * multivariate_normal.pdf(mag, np.full(9, 20), process + 0.09 * np.diag(wild))
            for wild in product([0, 1], repeat=9)
        )
        found = [qd.log_likelihood(own, time, mag, 0.02, **values) for own in (later, "ou_robust")]
        misses.append(np.abs(found - np.log(exact)))
    ours, merged_at_once = np.max(misses, axis=0)
    assert ours < 0.2
    assert merged_at_once > 10 * ours
