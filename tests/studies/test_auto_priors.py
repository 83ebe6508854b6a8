"""Which priors a run takes when none are named, and what they do for its answers."""

import numpy as np
import pandas as pd
import pytest

import qso_dask as qd
from qso_dask import analysis
from qso_dask.analysis.advice import advice
from qso_dask.models.priors import load_priors
from tests.survey.harness import invoke, random_walks, thread_client, write_csv
from tests.truth import arrays, simulated


@pytest.fixture(scope="module")
def client():
    with thread_client() as client:
        yield client


@pytest.fixture
def run(client, tmp_path):
    def run(source, out="run", models="ou", **options):
        return qd.run(
            source, tmp_path / out, models=models, client=client, progress=False, **options
        )

    return run


def table(curves):
    columns = (
        {"id": k, "mjd": c.time, "mag": c.mag, "mag_err": c.mag_err} for k, c in enumerate(curves)
    )
    return pd.concat(map(pd.DataFrame, columns))


def test_a_survey_unlike_stripe82_is_measured_under_its_own_priors(run, tmp_path):
    """Loud and fast, with error bars half as large as they should be."""
    truth = 10 ** np.random.default_rng(0).normal([-1.3, 1.7], [0.2, 0.3], (150, 2))
    rows = table([simulated("ou", k, sigma=s, tau=t) for k, (s, t) in enumerate(truth)])
    results = run(rows.assign(mag_err=rows.mag_err / 2), models="ou_robust")
    assert results.attrs["priors"] == "learn"
    assert "learned from 150 of 150 usable curves" in results.attrs["priors_summary"]
    learned = load_priors(tmp_path / "run/learned_priors.yaml").parameters
    assert learned["mean"].family == "flat"
    assert learned["period"].low == 1
    fits = qd.open_results(tmp_path / "run", "ou_robust").sel(curve=list(map(str, range(150))))
    for name, centre, width, true in zip(
        ("sigma", "tau"), (-1.3, 1.7), (0.2, 0.3), truth.T, strict=True
    ):
        assert (learned[name].log10_mean, learned[name].log10_sd) == pytest.approx(
            (centre, width), abs=0.08
        )
        low, high = fits[name].sel(statistic=["low", "high"]).values.T
        assert np.mean((low < true) & (true < high)) == pytest.approx(0.68, abs=0.1)
    assert not advice(analysis.Run(tmp_path / "run"))


def test_dwarf_agn_among_quasars_are_measured_by_their_data(run, tmp_path):
    truth = 10 ** np.random.default_rng(1).normal([-2.06, 3.18], [0.14, 0.25], (200, 2))
    truth[:10] = 0.03, 10
    run(
        table([simulated("ou", k, sigma=s, tau=t) for k, (s, t) in enumerate(truth)]),
        models="ou_robust",
    )
    tau = qd.open_results(tmp_path / "run", "ou_robust").tau.sel(statistic="median")
    assert (np.abs(np.log(tau.sel(curve=list("0123456789")) / 10)) < np.log(3)).sum() >= 9


def test_a_survey_of_fast_pulsators_gets_short_periods(run, tmp_path):
    waves = ({"period": 0.45 + 0.011 * k, "amplitude": 0.3, "phase": k} for k in range(20))
    curves = [simulated("sinusoid_noise", k, scatter=0.03, **wave) for k, wave in enumerate(waves)]
    run(table(curves), models="sinusoid_noise")
    period = qd.open_results(tmp_path / "run", "sinusoid_noise").period.sel(statistic="median")
    np.testing.assert_allclose(np.sort(period), 0.45 + 0.011 * np.arange(20), rtol=1e-3)


def test_a_few_curves_and_single_ones_get_broad_priors(run, tmp_path):
    curves = [simulated("ou", k, sigma=0.01, tau=200) for k in range(19)]
    results = run(table(curves), priors="default")
    assert results.attrs["priors_summary"].startswith("broad, since learning takes 20")
    alone = qd.evidence(*arrays(curves[0]), "ou").log10_evidence.item()
    assert alone == results.log10_evidence.sel(curve="0").item()
    assert alone == qd.evidence(*arrays(curves[0]), "ou", "broad").log10_evidence.item()
    with pytest.raises(qd.InputError, match="takes 20 usable curves, and the run has 19"):
        run(table(curves), "other", priors="learn")
    with pytest.raises(qd.InputError, match="Only a run can learn"):
        qd.evidence(*arrays(curves[0]), "ou", "learn")


def test_learned_priors_depend_on_the_curves_and_the_seed_alone_and_are_kept(run, tmp_path):
    rows, saved = random_walks(24), "learned_priors.yaml"
    run(rows, "a")
    run(rows.assign(id=rows["id"].str[::-1])[::-1], "b", models="wiener")
    assert (tmp_path / "a" / saved).read_text() == (tmp_path / "b" / saved).read_text()
    grown = run(random_walks(40), "a", models="ou,wiener")
    assert "from 24 of 24" in grown.attrs["priors_summary"]
    again = run(random_walks(40), "c", models="ou,wiener", priors=tmp_path / "a" / saved)
    np.testing.assert_array_equal(grown.log10_evidence, again.log10_evidence)


def test_an_entry_names_the_priors_of_its_own_band(run, tmp_path):
    rows = random_walks(2)
    write_csv(pd.concat([rows.assign(band="g"), rows.assign(band="r")]), tmp_path / "rows.csv")
    (tmp_path / "mine.yaml").write_text(load_priors(prior_width=3).to_yaml())
    (catalog := tmp_path / "catalog.yaml").write_text(
        "sources:\n"
        "  shipped: {curves: rows.csv, options: {band: g}, priors: stripe82}\n"
        "  own: {curves: rows.csv, options: {band: g}, priors: mine.yaml}\n"
    )
    assert run("shipped", "a", catalog=catalog).attrs["priors"] == "stripe82"
    assert run(tmp_path / "a/curves.zarr", "b").attrs["priors"] == "stripe82"
    assert run("shipped", "c", catalog=catalog, band="r").attrs["priors"] == "broad"
    assert run("own", "d", catalog=catalog).attrs["priors_summary"].startswith("mine.yaml, which")
    assert run("demo", "e", limit=1).attrs["priors"] == "demo"


def test_a_dry_run_learns_nothing(tmp_path, capsys):
    source = write_csv(random_walks(20), tmp_path / "rows.csv")
    status, said, _ = invoke(capsys, "run", source, "--out", tmp_path / "run", "--dry-run")
    assert (status, "Priors: learned from 20 of 20" in said, "27 models" in said) == (0, True, True)
    assert not (tmp_path / "run").exists()


def test_bad_epochs_do_not_shorten_the_time_scale_that_is_quoted(client, tmp_path, capsys):
    curve = simulated(
        "ou", 5, 0.02, np.sort(np.random.default_rng(5).uniform(0, 3000, 400)), sigma=0.006, tau=300
    )
    curve.mag[[50, 170, 171, 300]] += [1.2, -0.9, 0.8, 1.5]
    source, out = write_csv(table([curve]), tmp_path / "one.csv"), tmp_path / "run"
    options = ["--models", "ou,ou_robust", "--cluster", client.scheduler.address]
    said = invoke(capsys, "run", source, "--out", out, *options)[1]
    run = analysis.Run(out)
    quoted = analysis.study_table(run, "tau")
    assert quoted.to_text() in said
    assert "Priors: broad" in said
    robust, plain = (quoted.frame.loc["0", name] for name in ("ou_robust", "ou"))
    assert plain.tau < 30 and 100 < robust.tau < 900
    row = analysis.object_catalogue(run).loc["0"]
    assert (row.ou_robust_tau_median, row.ou_tau_median) == (robust.tau, plain.tau)
    draws = analysis.ou_parameters(run.draws("0", "ou_robust"), run.results).sf_inf
    stored = row[["ou_robust_sf_inf_low", "ou_robust_sf_inf_median"]].astype(float)
    np.testing.assert_allclose(stored, draws.quantile([0.16, 0.5]), rtol=0.05)
    figure = analysis.plot_object(run, "0")
    texts = [text.get_text() for text in figure.findobj(lambda part: hasattr(part, "get_text"))]
    assert any(text.startswith("ou_robust: tau") and "\nou: tau" in text for text in texts)


def test_notes_pass_over_models_that_lose_by_far(run, tmp_path):
    loud = table([simulated("ou", k, sigma=0.1, tau=1000) for k in range(4)])
    run(loud, models="constant_noise,ou", priors="stripe82")
    (note,) = advice(analysis.Run(tmp_path / "run"))
    assert "ou (100%)" in note and "constant_noise" not in note and "--priors learn" in note
    assert all(analysis.Run(tmp_path / "run").outcomes("constant_noise", "flags") & 2)


@pytest.mark.parametrize(
    ("days", "amplitude", "options", "expected"),
    [
        (40, 0, {}, []),
        (40, 0.3, {}, ["only a trend"]),
        (40, 0, {"period_range": (3, 100)}, ["shorter periods", "--period-range 0.8 120"]),
        (40, 0, {"period_range": (1, 10)}, ["longer periods"]),
    ],
)
def test_notes_on_periods_name_what_could_change_a_conclusion(
    run, tmp_path, days, amplitude, options, expected
):
    time = np.append([0, days], np.random.default_rng(0).uniform(0, days, 99))
    values = {"sigma": 0.01, "tau": 50, "amplitude": amplitude, "period": 7, "phase": 0}
    run(
        table([simulated("sinusoid_ou", 0, time=np.sort(time), **values)]),
        models="ou,sinusoid_ou",
        **options,
    )
    notes = advice(analysis.Run(tmp_path / "run"))
    assert len(notes) == bool(expected)
    assert all(part in notes[0] for part in expected)


def test_constant_curves_do_not_enter_the_learned_priors(run, tmp_path):
    rows = random_walks(24)
    stuck = [rows.assign(id=rows["id"] + "a", mag=19.0), rows.assign(id=rows["id"] + "b", mjd=5e4)]
    run(rows, "a", models="constant")
    run(pd.concat([rows, *stuck]), "b", models="constant")
    clean, mixed = (load_priors(tmp_path / n / "learned_priors.yaml").parameters for n in "ab")
    for stem in ("sigma", "scatter", "jitter"):
        assert mixed[stem].log10_mean == pytest.approx(clean[stem].log10_mean, abs=0.02)


def test_one_pulsator_gets_its_period_or_else_a_note(run, tmp_path):
    star = simulated("sinusoid_noise", 0, scatter=0.03, period=0.6417, amplitude=0.4, phase=1)
    rows = table([star, *(simulated("ou", k, sigma=0.01, tau=300) for k in range(1, 70))])
    run(rows, "learned", models="constant")
    assert load_priors(tmp_path / "learned/learned_priors.yaml").parameters["period"].low == 0.1
    run(rows, models="sinusoid_noise,ou_robust", priors="stripe82", limit=5)
    (note,) = advice(analysis.Run(tmp_path / "run"))
    assert "may be aliases" in note and "for 0." in note


@pytest.mark.parametrize(
    "options", [{"priors": "broad"}, {"priors": "calibrate"}, {"prior_width": 2}]
)
def test_added_models_cannot_have_other_priors_than_the_run(run, options):
    run(rows := random_walks(20), priors="stripe82")
    with pytest.raises(qd.InputError, match=r"keeps the priors.*differ for sigma of ou"):
        run(rows, models="ou_robust", **options)
    assert "sinusoid" in run(rows, models="sinusoid", period_range=(5, 50)).model
    with pytest.raises(qd.InputError, match="cycles"):
        run(rows, models="sinusoid_ou", period_range=(1e-5, 50))
