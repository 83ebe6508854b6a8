"""`qso-dask population`, from a simulated survey to its files."""

import shutil

import numpy as np
import pandas as pd
import pytest

import qso_dask as qd
from qso_dask import analysis
from qso_dask.studies.population import draws, relations, shares
from tests.populations import PIVOTS, draw_parameters, made_up, ou_survey, truths
from tests.survey.harness import invoke, thread_client

COUNT = 400


@pytest.fixture(scope="module")
def options():
    with thread_client(1) as client:
        yield {"client": client, "progress": False}


@pytest.fixture(scope="module")
def survey():
    rng = np.random.default_rng(0)
    cadences, objects = made_up(COUNT, rng, n_epochs=40, baseline=12_000)
    logs = draw_parameters(objects, rng)
    objects["=<b>$x$"] = objects["M_i"].where(objects.index >= 3)
    table = ou_survey(cadences, objects, logs, rng)
    table.loc[table["id"] == 5, "mag"] = 20.0
    return table, logs


@pytest.fixture(scope="module")
def fitted(tmp_path_factory, survey, options):
    run = tmp_path_factory.mktemp("population") / "run"
    qd.run(survey[0], run, models="ou", priors="broad", **options)
    return run, qd.population(run, PIVOTS, "ou", shares=False, **options)


@pytest.fixture
def run(fitted, tmp_path):
    return shutil.copytree(fitted[0], tmp_path / "run")


def pulls(found):
    frame = found.relations.set_index(["parameter", "term"])
    return (frame["value"] - truths()[frame.index]) / frame["error"]


def test_the_relations_come_back_within_their_errors(fitted):
    run, found = fitted
    saved = pd.read_csv(run / "population/relations.csv")
    assert list(saved)[:4] == ["parameter", "term", "value", "error"]
    pd.testing.assert_frame_equal(saved, found.relations)
    assert pulls(found).abs().max() < 3
    assert (saved["error"] < 0.15).all()
    assert (saved["monte_carlo_error"] < relations.LARGEST_NOISE * saved["error"]).all()
    np.testing.assert_allclose(np.diag(found.covariance), saved["error"] ** 2, rtol=1e-6)
    assert "399 curves" in str(found)
    assert "1 that failed, as with: the curve is an artefact" in " ".join(str(found).split())


def test_each_objects_tau_beats_its_own_fit_and_is_in_the_catalogue(fitted, survey):
    run = qd.Run(fitted[0])
    table = analysis.object_catalogue(run).drop("5")
    true = 10 ** survey[1][table.index.astype(int), 1]
    ours, own = (np.log10(table[f"{k}_tau_median"] / true).std() for k in ("population", "ou"))
    assert ours < 0.7 * own
    covered = (table["population_tau_low"] < true) & (true < table["population_tau_high"])
    assert 0.58 < covered.mean() < 0.78
    rest = table["population_tau_median"] / (1 + table["redshift"])
    np.testing.assert_allclose(table["population_tau_rest_median"], rest, rtol=1e-5)
    few = analysis.object_catalogue(qd.Run(fitted[0], ["7", "5"]))["population_tau_median"]
    assert few["7"] == fitted[1].objects["tau_median"]["7"]
    assert np.isnan(few["5"])


def test_the_data_lie_in_the_predicted_band(fitted):
    frame = fitted[1].structure_function
    assert set(frame["column"]) == {"", *PIVOTS}
    whole = frame[(frame["column"] == "") & (frame["lag"] > 10)]
    misses = (whole["sf"] - whole["predicted"]) / (whole["predicted_high"] - whole["predicted"])
    assert misses.abs().max() < 3.5
    assert whole["sf"].iloc[-1] > 4 * whole["sf"].iloc[0]


def test_it_resumes_and_streaming_changes_no_digit(run, fitted, options, monkeypatch):
    lost = max((run / "population/work/draws").iterdir(), key=lambda path: path.stat().st_size)
    lost.write_bytes(lost.read_bytes()[:-9])
    calls, real = [], draws.find_posterior
    monkeypatch.setattr(draws, "find_posterior", lambda *own: calls.append(1) or real(*own))
    monkeypatch.setattr(draws, "_KEPT_VALUES", 0)
    again = qd.population(run, PIVOTS, "ou", shares=False, **options)
    assert 0 < len(calls) <= COUNT
    pd.testing.assert_frame_equal(again.relations, fitted[1].relations, check_exact=True)


def test_outliers_bias_neither_the_default_model_nor_the_shares(tmp_path, options, monkeypatch):
    rng = np.random.default_rng(1)
    cadences, objects = made_up(200, rng, n_epochs=60)
    table = ou_survey(cadences, objects, draw_parameters(objects, rng), rng, outliers=0.02)
    qd.run(table, tmp_path, models="constant", priors="demo", period_range=(30, 1e4), **options)
    monkeypatch.setattr(shares, "FIRST_CURVES", 30)
    monkeypatch.setattr(shares, "_LEARNING_CURVES", 60)
    found = qd.population(tmp_path, PIVOTS, effort=0.1, **options)
    assert pulls(found).abs().max() < 3
    saved = pd.read_csv(tmp_path / "population/shares.csv", index_col="kind")
    assert list(saved) == ["share", "low", "high"]
    assert saved["share"].sum() == pytest.approx(1, abs=1e-3)
    assert saved["high"]["red noise"] == 1
    assert saved["high"].drop("red noise").max() < 0.12
    assert len(analysis.population_figures(qd.Run(tmp_path))) == 4


def test_a_fit_that_stays_noisy_is_no_result(run, options, monkeypatch):
    monkeypatch.setattr(relations, "LARGEST_NOISE", 1e-4)
    monkeypatch.setattr(relations, "_ROUNDS", 2)
    with pytest.raises(qd.InputError, match=r"did not converge.*Monte Carlo error is \d+%"):
        qd.population(run, PIVOTS, "ou", shares=False, **options)
    assert [path.name for path in (run / "population").iterdir()] == ["work"]


def test_a_refusal_keeps_the_earlier_results(run, capsys):
    for options, message in {
        ("--model", "wiener"): "wiener has mean, sigma",
        ("--against", "redshift,same"): "'same' is neither",
        ("--bins", "nothing"): "'nothing' is neither",
        ("--effort", "0"): "--effort must be",
    }.items():
        status, _, errors = invoke(capsys, "population", run, *options)
        assert status == 1
        assert message in errors
    assert len(analysis.population_tables(qd.Run(run))) == 2


def test_the_command_prints_its_tables_and_adds_to_the_report(run, capsys):
    options = "--against", "b_x", "--model", "drw", "--no-shares", "--workers", 1
    status, said, errors = invoke(capsys, "population", run, *options)
    assert not status, errors
    assert "3 without b_x" in " ".join(said.split())
    page = analysis.write_report(qd.Run(run)).read_text()
    assert 'id="population"' in page
    assert "The population of 396 curves under ou" in page


def test_new_curves_withdraw_it_and_damage_is_named(run, survey, options):
    (run / "population/objects.parquet").write_bytes(b"PAR1")
    with pytest.raises(qd.InputError, match=r"objects\.parquet is missing or corrupt"):
        analysis.object_catalogue(qd.Run(run))
    table = survey[0]
    qd.run(pd.concat([table, table[table["id"] == 7].assign(id=999)]), run, models="ou", **options)
    assert "population_tau_median" not in analysis.object_catalogue(qd.Run(run))
    assert not (run / "population/relations.csv").exists()
