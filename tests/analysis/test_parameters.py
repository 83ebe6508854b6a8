import math
import statistics

import numpy as np
import pytest

from qso_dask import InputError, analysis
from tests.analysis.conftest import IDS


def test_frames_and_amplitudes(run):
    fits, z = run.fits("sinusoid_ou").sel(curve="q03"), run.results.redshift.sel(curve="q03").item()
    ou = analysis.ou_parameters(run.fits("sinusoid_ou"), run.results).sel(curve="q03")
    np.testing.assert_allclose(ou.sigma_rest**2, fits.sigma**2 * (1 + z))
    np.testing.assert_allclose(ou.tau_rest, fits.tau / (1 + z))
    best = fits.sel(statistic="best_fit")
    assert ou.rms.dims == ()
    assert ou.mu.item() == pytest.approx(best["mean"].item() / best.tau.item())

    # The names mean what they say, on a long curve of these parameters.
    values = {"sigma": best.sigma.item(), "tau": best.tau.item()}
    curve, _ = analysis.simulate_curve("ou", np.arange(20000) * 9 * values["tau"], 1e-6, **values)
    assert curve.mag.std() == pytest.approx(ou.rms.item(), rel=0.02)
    assert np.diff(curve.mag).std() == pytest.approx(ou.sf_inf.item(), rel=0.02)

    wave = analysis.period_parameters(run.fits("sinusoid_ou"), run.results).sel(curve="q03")
    assert wave.period_rest.sel(statistic="median") == pytest.approx(300 / (1 + z), rel=0.02)
    assert wave.cycles == pytest.approx(np.ptp(run.curve("q03").time) / 300, rel=0.02)


def test_what_would_be_wrong_is_refused(run):
    with pytest.raises(InputError, match="one OU process"):
        analysis.ou_parameters(run.fits("ou_x2"), run.results)
    with pytest.raises(InputError, match="percentiles cannot be combined"):
        analysis.ou_parameters(run.fits("ou").sel(statistic="low"), run.results)
    coded = run.results.assign(redshift=run.results.redshift.where(run.results.redshift < 2, -0.99))
    rest = analysis.ou_parameters(run.fits("ou"), coded).tau_rest
    assert rest.isel(curve=(coded.redshift < 0).values).isnull().all()


def test_the_summary_matches_a_plain_loop_for_any_selection(unfinished):
    chosen = IDS[::-1][:-3]
    results, fits = unfinished.results.sel(curve=chosen), unfinished.fits("ou")
    everyone, winners = [], []
    for name in chosen:
        own = results.sel(curve=name)
        tau = fits.tau.sel(curve=name, statistic="best_fit").item() / (1 + own.redshift.item())
        z = own.log10_evidence.sel(model=["ou", "constant_noise", "wiener", "cauchy"]).values
        if not math.isnan(tau):
            everyone.append(math.log10(tau))
            winners += everyone[-1:] * all(z[0] >= z)
    expected = []
    for values in (everyone, winners):
        median = statistics.median(values)
        expected += [
            len(values),
            median,
            1.4826 * statistics.median(abs(v - median) for v in values),
        ]
    table = analysis.ou_summary(fits, results)
    assert 0 < len(winners) < len(everyone)
    assert list(table.frame.loc["log10 tau_rest"]) == pytest.approx(expected)
    assert "Without a fit: 1 of 28 curves. Fitted, but without a redshift: 1." in table.notes[0]


def test_draws_follow_the_runs_own_priors(run, bare):
    for each in (run, bare):
        draws, stored = each.draws("q00", "drw"), each.fits("ou").sel(curve="q00")
        for name in ("mean", "sigma", "tau"):
            below = [(draws[name] < value).mean() for value in stored[name].values[:3]]
            assert below == pytest.approx([0.5, 0.16, 0.84], abs=0.04)
    derived = analysis.ou_parameters(run.draws("q00", "ou", size=50), run.results)
    assert derived.sf_inf.dims == derived.tau_rest.dims == ("draw",)
    with pytest.raises(InputError, match="has 5 epochs"):
        run.draws("short", "ou")


def test_a_selection_keeps_curves_fits_and_photometry_together(run):
    part = analysis.Run(run.folder.path, ["q05", "007", "absent"])
    assert "absent" in part.notes[1]
    for selection in (part, run.where(run.results.curve.isin(["q05", "007"]))):
        assert selection.curve("q05").digest == run.curve("q05").digest
        assert selection.fits("ou").identical(run.fits("ou").sel(curve=["007", "q05"]))
        assert selection.photometry.equals(run.photometry.sel(curve=["007", "q05"]))
        assert analysis.study_table(selection, 1).notes[0] == "Selected: 2 of the run's 31 curves."
