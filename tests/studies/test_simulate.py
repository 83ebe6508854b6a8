"""Simulated surveys: what is drawn, and that all of it reaches the results."""

import numpy as np
import pytest
from scipy import stats

import qso_dask as qd
from qso_dask import InputError
from qso_dask.curves import picking
from qso_dask.curves.store import CurveStore
from qso_dask.models.priors import load_priors
from qso_dask.models.registry import MODELS
from qso_dask.models.simulated import Population
from qso_dask.studies.simulation import store as simulated_store
from tests.survey.harness import contents, invoke, random_walks, thread_client, write_csv


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    """A run of 12 curves, of which 003 is too short."""
    folder, rows = tmp_path_factory.mktemp("real"), random_walks(12, short=[3])
    rows["mag_err"] *= np.random.default_rng(0).uniform(0.5, 2, len(rows))
    rows["redshift"] = rows["id"].astype(int) / 4
    source = write_csv(rows, folder / "curves.csv")
    with thread_client() as client:
        qd.run(source, folder / "run", models="ou,wiener", client=client, progress=False)
    return folder


def curves(store):
    return store.read(0, len(store))


def whitened(curve, truth, row):
    """By the dense covariance matrix of the OU process."""
    sigma, tau, mean = (truth[f"true_{name}"][row] for name in ("sigma", "tau", "mean"))
    covariance = sigma**2 * tau / 2 * np.exp(-abs(curve.time - curve.time[:, None]) / tau)
    covariance += np.diag((curve.mag_err / truth["error_factor"][row]) ** 2)
    return np.linalg.solve(np.linalg.cholesky(covariance), curve.mag - mean)


def test_curves_follow_their_recorded_truth_across_blocks(tmp_path, monkeypatch):
    monkeypatch.setattr(simulated_store, "BLOCK_ROWS", 2000)
    store = qd.simulate(tmp_path / "a", "ou:3,constant", count=400, misstate_errors=4)
    truth = dict(store.objects)
    is_ou = truth["true_model"] == "ou"
    assert is_ou.sum() == 300
    np.testing.assert_array_equal(np.isnan(truth["true_tau"]), ~is_ou)
    noise = [whitened(curve, truth, row) for row, curve in enumerate(curves(store)) if is_ou[row]]
    assert stats.kstest(np.concatenate(noise), "norm").pvalue > 0.01
    prior = load_priors().parameters["tau"]
    drawn = (np.log10(truth["true_tau"][is_ou]) - prior.log10_mean) / prior.log10_sd
    assert stats.kstest(drawn, "norm").pvalue > 0.01

    monkeypatch.undo()
    digests = [
        qd.simulate(tmp_path / f"{seed}", "ou:3,constant", count=400, misstate_errors=4, seed=seed)
        for seed in (0, 1)
    ]
    assert [other.attrs["digest"] == store.attrs["digest"] for other in digests] == [True, False]


def test_shares_are_met_to_the_nearest_curve():
    rng = np.random.default_rng(0)
    for _ in range(50):
        shares, count = rng.lognormal(0, 2, 4), int(rng.integers(1, 300))
        population = Population.of(dict(zip(MODELS, shares, strict=False)), load_priors(), {})
        counts = np.bincount(population.assign(count, rng), minlength=4)
        assert counts.sum() == count
        assert np.abs(counts - count * shares / shares.sum()).max() < 1


def test_given_values_from_the_command_line(tmp_path, capsys):
    words = "--models sinusoid_ou_jitter,ou_x2 --count 400 --cadence even --epochs 11 --baseline 50"
    given = "--set period=2:200,amplitude=0.2 --set ou_x2.tau=5:50 --set mean=10:30 --error 0.1"
    status, text, _ = invoke(capsys, "simulate", "--out", tmp_path, *f"{words} {given}".split())
    assert status == 0
    assert "200 sinusoid_ou_jitter, 200 ou_x2" in text
    store = CurveStore.open(tmp_path)
    truth, wave = store.objects, store.objects["true_model"] != "ou_x2"
    assert set(truth["true_amplitude"][wave]) == {0.2}
    assert stats.kstest(np.log10(truth["true_period"][wave] / 2) / 2, "uniform").pvalue > 0.01
    assert stats.kstest(truth["true_mean"], "uniform", (10, 20)).pvalue > 0.01
    assert (
        np.diff([[5] * 200, *(truth[f"true_tau_{k}"][~wave] for k in (1, 2))], axis=0) > 0
    ).all()
    assert truth["true_tau"][wave].max() > 50
    first = curves(store)[0]
    assert (first.time.tolist(), set(first.mag_err)) == (list(range(0, 51, 5)), {0.1})


@pytest.mark.parametrize("source", ["curves.csv", "run", "run/curves.zarr"])
def test_real_cadences_are_used_in_turn(real, source, tmp_path, monkeypatch):
    monkeypatch.setattr(picking, "block_bounds", lambda _: [(0, 3), (3, 4), (4, 12)])
    store = qd.simulate(tmp_path / "a", "all", count=60, cadence=real / source)
    lenders = CurveStore.open(real / "run" / "curves.zarr")
    seen = dict(zip(lenders.ids, curves(lenders), strict=True))
    names, uses = np.unique(store.objects["cadence_of"], return_counts=True)
    assert (set(seen) - set(names), set(uses)) == ({"003"}, {5, 6})
    for name, curve in zip(store.objects["cadence_of"], curves(store), strict=True):
        np.testing.assert_array_equal(curve.time, seen[name].time)
        np.testing.assert_array_equal(curve.mag_err, seen[name].mag_err)
    assert store.objects["redshift"].tolist() == [int(n) / 4 for n in store.objects["cadence_of"]]


@pytest.mark.parametrize(
    ("options", "statistic"),
    [
        ({"ids": ["002", "003", "009"]}, "best_fit"),
        ({"epochs": 20, "statistic": "median"}, "median"),
    ],
)
def test_parameters_from_a_runs_fits(real, options, statistic, tmp_path):
    truth = qd.simulate(tmp_path / "a", "ou,wiener", count=30, fits=real / "run", **options).objects
    for model, name, sigma in zip(
        *(truth[c] for c in ("true_model", "fit_of", "true_sigma")), strict=True
    ):
        fits = qd.open_results(real / "run", model)
        assert sigma == fits.sigma.sel(curve=name, statistic=statistic)
    assert "epochs" in options or (truth["cadence_of"] == truth["fit_of"]).all()


def test_no_cut_censors_wild_curves_on_their_way_to_the_results(tmp_path):
    values = {"tau": 1e3, "tau_lag2": 1e3, "gamma": 30}
    options = {"count": 4, "epochs": 700, "error": 2.0, "values": values}
    store = qd.simulate(tmp_path / "a", "cauchy,car2", **options)
    assert "car2 can run away" in " ".join(store.attrs["summary"]["notes"])
    with thread_client() as client:
        results = qd.run(store.path, tmp_path / "b", models="constant", client=client)
    walks = results.true_model.values == "cauchy"
    assert results.n_epochs[walks].values.tolist() == [700, 700]
    assert results.true_gamma[walks].values.tolist() == [30, 30]
    assert min(np.ptp(curve.mag) for curve in curves(store)) > 100
    assert (results.n_dropped[~walks] > 0).all()
    assert (results.status != 0).all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--models ou:0", "must be a positive number"),
        ("--models weiner", "Did you mean 'wiener'"),
        ("--count 0", "count"),
        ("--count 10000000000", "count"),
        ("--set tua=3", "The model takes mean, sigma, tau"),
        ("--set tau", "NAME=VALUE"),
        ("--set tau=9:3", "LOW:HIGH"),
        ("--set tau=-1", "from 0 to inf"),
        ("--set tau=long", "must hold numbers"),
        ("--misstate-errors nan", "misstate"),
        ("--cadence stripe82-like --epochs 20", "--epochs is for --cadence random or even"),
        ("--band g", "--band is for a --cadence that names real curves"),
        ("--cadence absent.csv", "neither a file"),
        ("--models sinusoid_ou_jitter --baseline 2", "holds under 3 cycles"),
        ("--fits RUN --priors broad", "give one of them"),
        ("--fits RUN --models cauchy", "The run lacks cauchy"),
        ("--statistic median", "give that too"),
    ],
)
def test_bad_options_give_one_line_and_write_nothing(arguments, message, real, tmp_path, capsys):
    words = [real / "run" if word == "RUN" else word for word in arguments.split()]
    status, _, error = invoke(capsys, "simulate", "--out", tmp_path / "a", *words)
    assert (status, error.count("\n")) == (1, 1)
    assert message in error
    assert not list(tmp_path.iterdir())


def test_nothing_is_overwritten(real):
    before = contents(real)
    with pytest.raises(InputError, match="already exists"):
        qd.simulate(real / "run", count=1)
    assert contents(real) == before
