"""Regular cadences, where each peak has many aliases; and very short periods."""

import numpy as np
import pandas as pd
import pytest

import qso_dask as qd
from qso_dask.curves.curve import LightCurve
from qso_dask.inference.estimate import estimate
from qso_dask.inference.result import Status
from qso_dask.inference.searches import frequencies, period_search
from qso_dask.inference.settings import EstimatorSettings
from qso_dask.models.priors import load_priors
from qso_dask.models.registry import MODELS
from tests.inference.test_accuracy import assert_close, found
from tests.regular_cadences import SEARCHING, patterned_curve, regular_curve
from tests.survey.harness import invoke, random_walks, thread_client, write_csv
from tests.tempering import tempered_evidence
from tests.truth import NORMAL_LEVEL, PRIORS, periodic_grid_evidence, simulated


@pytest.mark.parametrize("name", ["sinusoid_logp", "sinusoid_noise"])
def test_tempering_agrees_with_a_grid_of_dense_matrices(name):
    curve, spacing = regular_curve(8)
    truth, error = tempered_evidence(MODELS[name], curve, PRIORS, spacing)
    assert truth == pytest.approx(periodic_grid_evidence(name, curve), abs=4 * error + 0.005)


@pytest.mark.parametrize(
    ("name", "number", "priors"),
    [
        *((name, number, "stripe82") for name in SEARCHING for number in (3, 24)),
        ("two_sinusoids", 0, "stripe82"),  # thousands of aliases of one pair
        ("two_sinusoids", 61, "broad"),  # a weak second sinusoid beside each alias of the first
        ("two_sinusoids", 86, "demo"),  # two frequencies in one cell
        ("two_sinusoids", 174, "stripe82"),  # the second is a trend
        ("sinusoid_arch", 192, "stripe82"),  # a sharp peak among the slow sinusoids
        ("sinusoid_ou_jitter", 154, "broad"),  # a hundred weak aliases
        ("dho", 26, "demo"),
        ("dho", 43, "broad"),
        ("ou_qpo", 166, "broad"),
        ("dho_robust", 87, "stripe82"),
    ],
)
def test_evidences_match_brute_force(name, number, priors):
    (curve, spacing), priors = regular_curve(number), load_priors(priors)
    truth, error = tempered_evidence(MODELS[name], curve, priors, spacing)
    assert_close(found(curve, name, priors), truth, 3 * error + 0.02)


@pytest.mark.parametrize("number", [45, 57])
def test_a_resonance_counts_at_all_the_aliases_of_short_bursts(number):
    (curve, spacing), priors = patterned_curve(number), load_priors("stripe82")
    truth, error = tempered_evidence(MODELS["ou_qpo"], curve, priors, spacing)
    assert_close(found(curve, "ou_qpo", priors), truth, 3 * error + 0.02)


def test_two_sinusoids_with_too_many_aliases_do_not_claim_to_have_converged():
    curve = patterned_curve(45)[0]
    result = estimate(curve, MODELS["two_sinusoids"], load_priors("stripe82"), EstimatorSettings())
    assert (result.status, result.log10_evidence_error) == (Status.NOT_CONVERGED, 1)


def test_two_sinusoids_that_are_aliases_of_each_other_are_followed_along_their_ridge():
    (curve, spacing), priors = patterned_curve(209), load_priors("demo")
    truth, error = tempered_evidence(MODELS["two_sinusoids"], curve, priors, spacing)
    result = estimate(curve, MODELS["two_sinusoids"], priors, EstimatorSettings())
    assert result.log10_evidence == pytest.approx(truth, abs=3 * error + 0.02)
    assert result.status == Status.NOT_CONVERGED


@pytest.mark.parametrize("period", np.linspace(52.5, 53.5, 8))
def test_a_peak_far_narrower_than_a_cell_beats_its_aliases_wherever_it_lies(period):
    time = np.arange(25).repeat(2) * 15.0
    mag = 0.36 * np.sin(2 * np.pi * time / period) + np.random.default_rng(1).normal(0, 0.01, 50)
    result = qd.evidence(time, mag, 0.01, "sinusoid_arch", "stripe82")
    assert result.period.sel(statistic="median").item() == pytest.approx(period, rel=0.01)


def test_the_cases_with_known_answers(shared):
    rows = pd.read_csv(shared / "cases/even_cadence.csv").set_index("id")
    ten, seven = (LightCurve(*rows.loc[n].values.T) for n in ("regular10", "regular7"))
    for seed in range(3):
        result = found(ten, "sinusoid_noise", NORMAL_LEVEL, seed=seed)
        assert_close(result, 98.75, 0.01)
        assert result.parameters[2, 0] == pytest.approx(123, abs=1)
        assert found(seven, "dho", NORMAL_LEVEL, seed=seed).log10_evidence > 16.77


@pytest.mark.parametrize("name", [name for name in SEARCHING if name != "dho_robust"])
@pytest.mark.parametrize("amplitude", [0, 0.15])
def test_a_scan_in_pieces_gives_the_same_evidence(name, amplitude, monkeypatch):
    curve = simulated("sinusoid_noise", 1, amplitude=amplitude, period=1.7, phase=1, scatter=0.02)
    whole = found(curve, name)
    monkeypatch.setattr(frequencies, "_PIECE", 1000)
    monkeypatch.setattr(period_search, "_MOST_CELLS", 3000)
    assert_close(found(curve, name, seed=1), whole.log10_evidence, 4 * whole.log10_evidence_error)


def test_periods_too_short_for_the_survey_are_refused_before_it_starts(tmp_path, capsys):
    source, out = write_csv(random_walks(30), tmp_path / "rows.csv"), tmp_path / "run"
    for dry in ([], ["--dry-run"]):
        status, _, error = invoke(
            capsys, "run", source, "--out", out, "--period-range", 1e-4, 9, *dry
        )
        assert (status, "over 2,000,000 cycles" in error, out.exists()) == (1, True, False)


def test_one_curve_in_seconds_fails_by_itself(tmp_path):
    rows = random_walks(3)
    rows.loc[rows["id"] == "001", "mjd"] *= 86_400
    with thread_client() as client:
        results = qd.run(rows, tmp_path, models="sinusoid", client=client, progress=False)
    np.testing.assert_array_equal(results.status[:, 0], [1, 4, 1])


def test_a_model_that_fails_on_every_curve_is_an_error(tmp_path, capsys):
    rows = random_walks(2)
    source = write_csv(rows.assign(mjd=rows["mjd"] / 2000), tmp_path / "rows.csv")
    with thread_client() as client:
        options = ["--priors", "stripe82", "--cluster", client.scheduler.address]
        run = ["run", source, "--out", tmp_path / "run", "--models", "ou,sinusoid_ou_jitter"]
        status, said, _ = invoke(capsys, *run, *options)
    assert (status, "2 of 4 tasks failed" in said) == (1, True)
