import math

import numpy as np
import pytest
import xarray as xr

from qso_dask import InputError
from qso_dask.analysis import blocks
from qso_dask.analysis.confidence import class_table, confidence_table
from qso_dask.analysis.odds import bayes_factor, best_model, model_probabilities
from qso_dask.inference.result import Status

CLASSES = ["deterministic", "stochastic", "stochastic", "deterministic", "stochastic", "composite"]


def results(evidence, error, status, **objects):
    n_curves, n_models = np.shape(evidence)
    objects = {"n_nights": [50] * n_curves, "error_bars_fail": [False] * n_curves} | objects
    tasks = {"log10_evidence": evidence, "log10_evidence_error": error, "status": status}
    return xr.Dataset(
        {name: (("curve", "model"), np.array(values)) for name, values in tasks.items()}
        | {name: ("curve", values) for name, values in objects.items()}
        | {"n_parameters": ("model", 1 + np.arange(n_models))}
        | {"model_class": ("model", np.array(CLASSES[:n_models]))},
        coords={"model": list("abcdef"[:n_models]), "curve": np.arange(n_curves).astype(str)},
        attrs={"simulated": False, "estimator": "adaptive"},
    )


def by_hand(evidence, error, status):
    """The paper's Eqs. 8 and 9, as a plain loop."""
    models = range(evidence.shape[1])
    rows = [[0] * 8 for _ in models]
    for z, e, s in zip(evidence, error, status, strict=True):
        if any(code not in (Status.OK, Status.NOT_CONVERGED) for code in s):
            continue
        for m in models:
            others = [j for j in models if j != m]
            for column, k in enumerate((3, 5, 7, 10)):
                rows[m][column] += not any(
                    z[j] - z[m] > 2 + k * math.sqrt(e[j] ** 2 + e[m] ** 2) for j in others
                )
            rows[m][4] += list(z).index(max(z)) == m
            rows[m][5] += all(z[m] - z[j] >= 1 for j in others)
            rows[m][6] += 10 ** (z[m] - max(z)) / sum(10 ** (z[j] - max(z)) for j in models)
            rows[m][7] += s[m] == Status.NOT_CONVERGED
    return rows


@pytest.fixture(params=range(12))
def tasks(request, monkeypatch):
    """Evidences on a grid of half a dex make ties, and leads of exactly 1 and 2 dex."""
    monkeypatch.setattr(blocks, "BLOCK", 64)
    seed = request.param
    random, shape = np.random.default_rng(seed), (200, 1 + seed % 6)
    evidence = random.integers(-8, 8, shape) / 2 + random.choice([0, 4000, -90000], (200, 1))
    error = random.choice([0, 1e-4, 0.03, 0.2, 3], shape)
    status = random.choice(5, shape, p=[0.02, 0.84, 0.1, 0.02, 0.02])
    missing = ~np.isin(status, [Status.OK, Status.NOT_CONVERGED])
    evidence[missing] = error[missing] = np.nan
    return evidence, error, status


def test_against_a_plain_loop(tasks):
    evidence, error, status = tasks
    missing = np.isnan(evidence)
    table = confidence_table(results(evidence, error, status))
    np.testing.assert_allclose(table.frame.values[:, 1:], by_hand(evidence, error, status))
    assert table.n_curves == (~missing.any(axis=1)).sum() == 200 - sum(table.left_out.values())


def test_classes_against_a_plain_loop(tasks):
    evidence, error, _ = tasks
    models = range(evidence.shape[1])
    if len(models) == 1:
        with pytest.raises(InputError, match="these are all deterministic"):
            class_table(results(*tasks))
        return
    frame = class_table(results(*tasks)).frame
    assert set(frame.index) == set(CLASSES[: len(models)])
    for kind, row in frame.iterrows():
        own = [m for m in models if CLASSES[m] == kind]
        others = [m for m in models if m not in own]
        expected = [len(own), 0, 0, 0, 0, 0, 0, 0]
        for z, e in zip(evidence.tolist(), error, strict=True):
            if any(map(math.isnan, z)):
                continue
            for column, k in enumerate((3, 5, 7, 10), 1):
                expected[column] += all(
                    any(z[j] - z[m] > 2 + k * math.sqrt(e[j] ** 2 + e[m] ** 2) for j in others)
                    for m in own
                )
            expected[5] += z.index(max(z)) in own
            expected[6] += any(all(z[m] - z[j] >= 1 for j in others) for m in own)
            odds = [10 ** (value - max(z)) for value in z]
            expected[7] += sum(odds[m] for m in own) / sum(odds)
        np.testing.assert_allclose(row, expected)


def test_each_curves_odds_against_a_plain_loop(tasks):
    evidence, error, _ = tasks
    dataset, names = results(*tasks), "abcdef"[: evidence.shape[1]]
    best, probability = best_model(dataset).to_pandas(), model_probabilities(dataset).values
    for row, (z, e) in enumerate(zip(evidence.tolist(), error, strict=True)):
        found = best.iloc[row]
        if any(map(math.isnan, z)):
            assert (found.best_model, found.runner_up) == ("", "")
            assert np.isnan([found.margin, *probability[row]]).all()
            continue
        first, *rest = sorted(range(len(z)), key=lambda m: -z[m])
        assert found.best_model == names[first]
        if rest:
            assert (found.runner_up, found.margin) == (names[rest[0]], z[first] - z[rest[0]])
            assert found.margin_error == pytest.approx(math.sqrt(e[first] ** 2 + e[rest[0]] ** 2))
        odds = [10 ** (value - max(z)) for value in z]
        np.testing.assert_allclose(probability[row], np.divide(odds, sum(odds)))
    if len(names) > 1:
        factor = bayes_factor(dataset, "b", against="a")
        np.testing.assert_array_equal(factor.log10_bayes_factor, evidence[:, 1] - evidence[:, 0])
        np.testing.assert_allclose(factor.error**2, error[:, 0] ** 2 + error[:, 1] ** 2)
        assert factor.attrs["curves_left_out"] == np.isnan(evidence[:, :2]).any(axis=1).sum()


@pytest.fixture
def mixed():
    nan = np.nan
    evidence = [[0, 5, 1], [0, 1, 9], [nan, nan, nan], [3, 0, nan], [3, 0, nan]]
    status = [[1, 1, 1], [1, 2, 2], [3, 3, 3], [1, 1, 4], [1, 1, 0]]
    objects = {"n_nights": [9, 10, 1, 50, 50], "error_bars_fail": [True, True, True, False, False]}
    return results(evidence, np.full((5, 3), 0.01), status, **objects)


def test_the_caption_counts_what_is_missing_or_doubtful(mixed):
    table = confidence_table(mixed)
    assert table.title == "Model comparison on 2 of 5 curves"
    counts = " ".join(table.notes)
    assert "3 curves (1 with too few epochs, 1 with a failed task, 1 not computed yet)" in counts
    assert "Not converged: 2 evidences on 1 curve;" in counts
    assert "Under 10 nights: 1 curve " in counts
    assert "Suspect error bars: 2 curves " in counts
    assert table.to_csv().splitlines()[:2] == [
        "model,parameters,survives_3,survives_5,survives_7,survives_10,best,"
        "best_by_1dex,probability_sum,not_converged,curves,curves_left_out",
        "a,1,0,0,0,0,0,0,0.000,0,2,3",
    ]


def test_a_subset_of_models_keeps_the_curves_that_it_can(mixed):
    table = confidence_table(mixed, ["b", "a"])
    assert table.frame["best"].to_dict() == {"b": 2, "a": 2}
    with pytest.raises(InputError, match="lacks z; it has a, b, c"):
        confidence_table(mixed, ["a", "z"])


def test_a_table_of_no_curves_is_all_zero(mixed):
    table = confidence_table(mixed.isel(curve=[2, 4]))
    assert not table.frame.drop(columns="parameters").values.any()
    assert "on 0 of 2 curves" in table.to_text()
