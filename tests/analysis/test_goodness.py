import numpy as np
import pytest
from scipy import stats

import qso_dask as qd
from qso_dask import analysis
from qso_dask.analysis import goodness
from qso_dask.curves import picking
from tests.survey.harness import thread_client

FLAWS = {"ou_jitter": "p_scale", "ou_outliers": "p_shape", "sinusoid": "p_memory"}


def fitted(folder, models, **options):
    qd.simulate(folder / "a", models, **options)
    with thread_client(1) as client:
        qd.run(folder / "a", folder / "run", models="ou", client=client, progress=False)
    return analysis.Run(folder / "run")


@pytest.fixture(scope="module")
def known(tmp_path_factory):
    return fitted(tmp_path_factory.mktemp("goodness"), "ou", count=660)


def test_p_values_are_uniform_on_ou_curves(known):
    tests = analysis.goodness_of_fit(known)
    for name in ("p_value", *FLAWS.values()):
        p = tests[name].values
        assert stats.kstest(p, "uniform").statistic < 0.1
        assert stats.binomtest(int((p < 0.05).sum()), p.size, 0.05).pvalue > 0.01


def test_each_test_finds_its_flaw_on_a_dense_curve(tmp_path):
    values = {"error_scale": 0.3, "jitter": 0, "outlier_fraction": 0.1, "outlier_scatter": 1}
    values |= {"period": 100, "amplitude": 0.5}
    flawed = fitted(tmp_path, list(FLAWS), count=30, values=values, baseline=400)
    tests = analysis.goodness_of_fit(flawed)
    for model, name in FLAWS.items():
        own = tests.isel(curve=flawed.results.true_model.values == model)
        assert max(own[name].median(), own.p_value.median()) < 0.01


def test_the_statistics_are_those_of_the_dense_matrix(run):
    tests = analysis.goodness_of_fit(run)
    assert tests.sel(curve="short").to_dataarray().isnull().all()
    for name in ("q01", "q03", "007"):
        curve, found = run.curve(name), tests.sel(curve=name)
        fit = run.fits("ou").sel(curve=name, statistic="best_fit")
        mean, sigma, tau = (fit[parameter].item() for parameter in ("mean", "sigma", "tau"))
        covariance = sigma**2 * tau / 2 * np.exp(-abs(curve.time - curve.time[:, None]) / tau)
        root = np.linalg.cholesky(covariance + np.diag(curve.mag_err**2))
        r, n = np.linalg.solve(root, curve.mag - mean), len(curve)
        assert found.chi_square == pytest.approx(np.mean(r**2))
        c = r - r.mean()
        box = n * (n + 2) * sum((c[k:] @ c[:-k] / (c @ c)) ** 2 / (n - k) for k in (1, 2, 3))
        assert found.p_memory == pytest.approx(stats.chi2.sf(box, 3))
        shape = stats.goodness_of_fit(stats.norm, r, n_mc_samples=2000, rng=0)
        assert found.p_shape == pytest.approx(shape.pvalue, abs=0.05)


def test_a_curve_has_the_same_values_everywhere(known, monkeypatch):
    whole = analysis.goodness_of_fit(known).p_value
    monkeypatch.setattr(picking, "block_bounds", lambda _: [(0, 1), (1, 100), (100, 660)])
    monkeypatch.setattr(goodness, "MOST_TABULATED", 50)
    sample = known.sample(50)
    expected = whole.sel(curve=sample.results.curve).values
    np.testing.assert_allclose(analysis.object_catalogue(sample).ou_fit_p_value, expected)
    table = analysis.study_table(known.part(slice(None)), "fit")
    assert table.frame.loc["all three", "p<0.05"] == np.mean(expected < 0.05)
    assert "a random sample of the 660" in table.to_markdown()
    row = int(np.flatnonzero(whole > 0.1)[3])
    figure = analysis.plot_object(known, whole.curve.values[row])
    assert figure.subfigs[1].get_suptitle().endswith(f"p = {whole.values[row]:.2g}")
