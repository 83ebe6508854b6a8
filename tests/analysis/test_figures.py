import matplotlib
import numpy as np
import pytest

from qso_dask import InputError, analysis
from qso_dask.analysis.figures.paper import FIGURES
from qso_dask.models.registry import MODELS
from tests.analysis.conftest import AWKWARD


def test_an_object_plot_shows_the_runs_numbers(run):
    figure, curve = analysis.plot_object(run, "q03"), run.curve("q03")
    top, bottom, ranking, *_ = figure.axes
    assert top.yaxis_inverted()
    assert (top.get_ylabel(), bottom.get_xlabel()) == ("magnitude (mag)", "MJD (days)")
    np.testing.assert_array_equal(top.lines[0].get_ydata(), curve.mag)
    assert len([c for c in top.collections if "sigma" in c.get_label()]) == 3
    assert bottom.lines[0].get_ydata().std() == pytest.approx(1, abs=0.2)
    z = run.results.log10_evidence.sel(curve="q03").to_series().sort_values(ascending=False)
    assert [label.get_text() for label in ranking.get_yticklabels()] == list(z.index)
    assert z.index[0] == "sinusoid_ou"


def test_awkward_ids_are_not_formulas(run, tmp_path):
    with matplotlib.rc_context({"text.usetex": True}):
        for name, shown in ((AWKWARD[1], AWKWARD[1]), (AWKWARD[4], r"\u661f é")):
            figure = analysis.plot_object(run, name, "cauchy")
            analysis.save_figure(figure, tmp_path / "a.pdf")
            assert (
                figure.subfigs[0]
                .subfigs[0]
                .get_suptitle()
                .replace(r"\$", "$")
                .startswith(f"{shown}: ")
            )


def test_missing_fits(unfinished):
    assert "no fit" in analysis.plot_object(unfinished, "short").axes[0].get_title("left")
    assert "1 lack an evidence" in analysis.plot_object(unfinished, "q20").axes[2].get_title()
    with pytest.raises(InputError, match="its status is pending"):
        analysis.plot_object(unfinished, "q20", "cauchy")


def test_population_figures_plot_the_right_values(run):
    best = run.fits("ou").sel(statistic="best_fit")
    z = run.results.redshift
    expected = np.log10([best.tau / (1 + z), best.sigma**2 * (1 + z)]).T
    points = np.vstack(
        [line.get_xydata() for line in analysis.paper_figure(run, 6).figure.axes[0].lines]
    )
    np.testing.assert_allclose(np.sort(points, 0), np.sort(expected, 0)[:29])
    factor = analysis.bayes_factor(run.results, "sinusoid_ou", "ou").log10_bayes_factor
    dots = analysis.paper_figure(run, 10).figure.axes[0].lines[0]
    np.testing.assert_array_equal(dots.get_ydata(), factor.dropna("curve"))
    x, cauchy = analysis.paper_figure(run, 11).figure.axes[1].lines[0].get_data()
    np.testing.assert_allclose(cauchy, 1 / (np.pi * (1 + x**2)), atol=1e-5)


def test_without_redshifts_only_one_figure_is_lost(bare):
    for number in FIGURES.keys() - {1, 9, 11, 13}:
        labels = [axes.get_xlabel() for axes in analysis.paper_figure(bare, number).figure.axes]
        assert not any("rest frame" in label or "redshift" in label for label in labels)
    with pytest.raises(InputError, match="no redshifts"):
        analysis.paper_figure(bare, 9)


@pytest.mark.parametrize("name", MODELS)
def test_every_model_simulates_at_any_cadence(name):
    time = [9e3, 0, 5, 5, 5.0001, 40]
    curve, truth = analysis.simulate_curve(name, time, 0.02, seed=1, mean=17)
    assert list(curve.time) == sorted(time)
    assert list(truth) == [parameter.name for parameter in MODELS[name].parameters]
    assert abs(curve.mag[0] - 17) < 3
    with pytest.raises(InputError, match="no parameter 'maen'"):
        analysis.simulate_curve(name, time, 0.02, maen=17)
