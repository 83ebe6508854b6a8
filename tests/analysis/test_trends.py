import numpy as np
import pytest
from scipy import stats

from qso_dask import InputError, analysis
from qso_dask.analysis.trends import fit_trend, redshift_slices


@pytest.mark.parametrize("seed", range(5))
def test_a_sliced_slope_is_least_squares_with_a_column_for_each_slice(seed):
    rng = np.random.default_rng(seed)
    group, x = rng.integers(0, 30, 120).astype(float), rng.normal(size=120)
    y = 0.3 * x + group**2 + rng.normal(size=120) * np.abs(x)
    x[0], y[1], group[2] = np.nan, np.inf, np.nan
    trend, (x, y, group) = fit_trend(x, y, group), (x[3:], y[3:], group[3:])

    design = np.column_stack([x, *(group == k for k in np.unique(group))])
    inverse, freedom = np.linalg.inv(design.T @ design), len(x) - design.shape[1]
    coefficients = inverse @ design.T @ y
    miss = y - design @ coefficients
    sandwich = inverse @ (design.T * miss**2) @ design @ inverse * len(x) / freedom
    plain = np.sqrt(inverse[0, 0] * (miss @ miss) / freedom)
    assert trend[:4] == pytest.approx((117, coefficients[0], np.sqrt(sandwich[0, 0]), plain))


def test_a_plain_trend_matches_scipy():
    x, y = np.random.default_rng(0).integers(0, 9, (2, 80))
    trend, line = fit_trend(x, y), stats.linregress(x, y)
    assert (trend.slope, trend.plain_error) == pytest.approx((line.slope, line.stderr))
    assert trend.rank_correlation == pytest.approx(stats.spearmanr(x, y).statistic)


@pytest.mark.parametrize("x", [[], [1, 2], [0.1, 0.1, 0.1], [np.nan] * 3])
def test_too_little_gives_no_slope(x):
    assert np.isnan(fit_trend(x, np.arange(len(x))).slope)


@pytest.mark.parametrize("dtype", ["f8", "f4"])
def test_slices_hold_their_lower_edges(dtype):
    thousandths = np.arange(3500)
    expected = [min((k - 300) // 25, 119) if 300 <= k <= 3300 else np.nan for k in thousandths]
    np.testing.assert_array_equal(redshift_slices((thousandths / 1000).astype(dtype)), expected)


def test_the_tables_fit_the_right_columns(run):
    z, results = run.results.log10_evidence, run.results
    factor = z.sel(model="sinusoid_ou") - z.sel(model="ou")
    curves = [run.curve(name) for name in results.curve.values]
    median = [np.median(curve.mag) for curve in curves]
    frame = analysis.study_table(run, "trends").frame.loc["sinusoid_ou / ou"]
    for name, x, groups in (
        ("redshift", results.redshift, 0),
        ("n_epochs", results.n_epochs, 0),
        ("median_mag, sliced", median, results.redshift),
        ("g-r, sliced", results.g - results.r, results.redshift),
    ):
        assert tuple(frame.loc[name]) == pytest.approx(fit_trend(x, factor, groups))

    checks = analysis.study_table(run, "checks").frame
    worst = [max(abs(c.mag - np.median(c.mag)) / c.mag_err) for c in curves]
    expected = fit_trend(worst, z.sel(model="cauchy") - z.sel(model="ou"))
    assert tuple(checks.loc["cauchy / ou", "max_deviation"]) == pytest.approx(expected)
    tau = run.fits("ou").tau.sel(statistic="best_fit") / (1 + results.redshift)
    expected = fit_trend(median, np.log10(tau), results.redshift)
    assert tuple(checks.loc["log10 tau_rest", "median_mag, sliced"]) == pytest.approx(expected)
    np.testing.assert_array_equal(run.photometry.max_error, [max(c.mag_err) for c in curves])
    with pytest.raises(InputError, match="'g-i' is neither a column"):
        analysis.study_table(run, "trends", colour="g-i")


def test_without_redshifts_or_colours_the_rest_works(bare):
    trends = analysis.study_table(bare, "trends")
    assert list(trends.frame.index.get_level_values("against")) == ["n_epochs", "median_mag"]
    assert "Not known for these curves: redshift, colour." in trends.notes
    assert ("log10 tau", "median_mag") in analysis.study_table(bare, "checks").frame.index
    assert "log10 tau_rest" not in analysis.study_table(bare, "ou").frame.index
    assert "no rest frame" in analysis.study_table(bare, "periods").to_text()
