"""Cuts, binning, merging and the check of error bars."""

import numpy as np
import pandas as pd
import pytest

from qso_dask.curves import rows
from qso_dask.curves.dropped import dropped_rows
from qso_dask.curves.ingest import spool
from qso_dask.curves.ingest.summary import describe
from tests.curves.helpers import (
    assert_curves,
    curves_of,
    dropped,
    expected,
    one_curve,
    refused,
    survey,
)

ONE = one_curve()
BAD_ROWS = [
    ((52100.0, -99.99, 0.1), "missing value"),
    ((52101.0, 99.0, 0.1), "missing value"),
    ((np.nan, 20.0, 0.1), "missing value"),
    ((52102.0, 20.0, np.inf), "missing value"),
    ((52103.0, 20.0, 0.0), "error not positive"),
    ((52104.0, 20.0, 1.001), "error too large"),
    ((52105.0, 26.0, 0.1), "far from median"),
    ((0.003, 20.0, 0.1), "lone epoch"),
    ((99999.0, 20.0, 0.1), "lone epoch"),
    (tuple(ONE.iloc[0]), "repeated row"),
]


def with_rows(table, extra):
    return pd.concat([table, pd.DataFrame(extra, columns=table.columns)], ignore_index=True)


def frame(time, mag=20.0, error=0.1, **columns):
    return pd.DataFrame({"mjd": time, "mag": mag, "mag_err": error} | columns)


def test_every_dropped_row_is_listed_with_its_reason(ingest):
    store = ingest(with_rows(ONE, [row for row, _ in BAD_ROWS]))
    assert_curves(store, expected(ONE, "table"))
    listed = [(row[1:4], row[4]) for row in dropped_rows(store, ["table"])]
    assert sorted(map(str, listed)) == sorted(
        str((tuple(map(float, r)), why)) for r, why in BAD_ROWS
    )
    assert sum(dropped(store).values()) == store.objects["n_dropped"][0] == len(BAD_ROWS)


def test_cuts_can_be_set_and_are_recorded(ingest):
    cuts = {"max_error": 2, "max_deviation": 7, "max_gap": None, "keep_repeats": True}
    store = ingest(with_rows(ONE, [row for row, _ in BAD_ROWS]), **cuts)
    assert dropped(store) == {"missing value": 4, "error not positive": 1}
    assert cuts.items() <= store.attrs["cuts"].items()


def test_a_loud_curve_keeps_its_peak_but_not_a_wild_value(ingest):
    table = frame(52000.0 + np.arange(30), 20 - 8 * np.linspace(0, 1, 30) ** 3)
    store = ingest(with_rows(table, [(52010.5, 50.0, 0.1)]))
    assert_curves(store, expected(table, "table"))
    assert dropped(store) == {"far from median": 1}


def test_repeated_times_are_kept(ingest):
    table = with_rows(ONE, [(ONE["mjd"][0], 19.5, 0.1), (ONE["mjd"][0], 19.5, 0.05)])
    assert_curves(ingest(table), expected(table, "table"))


@pytest.mark.parametrize(
    ("early", "span", "n_lone"),
    [
        ([51075.0], 700, 0),  # one SDSS epoch before a later survey's
        ([53000.0], 70, 0),
        ([51075.0], 100, 1),
        ([0.0, 0.003], 8000, 2),
        ([51075.0, 51100.0], 100, 0),
    ],
)
def test_only_an_epoch_many_baselines_away_is_lone(ingest, early, span, n_lone):
    store = ingest(frame([*early, *np.linspace(55000, 55000 + span, 20)]))
    assert store.objects["n_dropped"][0] == n_lone


def test_curves_left_short_or_empty_stay(ingest):
    table = survey(["empty", "short", "whole"])
    table.loc[:15, "mag"] = -99
    store = ingest(table)
    assert store.objects["n_epochs"].tolist() == [0, 8, 12]
    assert [len(curve) for curve in store.read(0, 3)] == [0, 8, 12]
    assert "2 under 10 epochs" in describe(store.attrs)
    with refused(r"No row of table is usable \(36 error too large\).*--max-error"):
        ingest(survey().assign(mag_err=3.0))


@pytest.mark.parametrize("seed", range(4))
def test_a_messy_survey_matches_a_plain_loop_in_any_row_order(ingest, monkeypatch, seed):
    rng, size = np.random.default_rng(seed), 3000
    table = frame(
        time=rng.integers(52000, 52040, size).astype(float),
        mag=rng.choice([19.9, 20, 20.1, 24.95, 25.05, 14, -99, np.nan], size),
        error=rng.choice([0.1, 0.2, 1, 1.5, 0], size),
        id=rng.zipf(1.3, size) % 150,
    )
    table["twice"] = 2 * table["id"]
    truth = {}
    for name, own in table.groupby("id"):
        good = {
            (t, y, e)
            for t, y, e in own[["mjd", "mag", "mag_err"]].to_numpy()
            if abs(y) < 90 and 0 < e <= 1
        }
        middle = np.median([y for _, y, _ in good]) if good else 0
        truth[str(name)] = np.reshape(sorted(r for r in good if abs(r[1] - middle) <= 5), (-1, 3))
    whole = ingest(table)
    monkeypatch.setattr("qso_dask.curves.tables.table.BATCH_VALUES", 1000)
    monkeypatch.setattr(spool, "BUFFER_ROWS", 100)
    monkeypatch.setattr(rows, "BLOCK_ROWS", 200)
    pieced = ingest(table.sample(frac=1, random_state=seed))
    assert_curves(pieced, truth)
    assert pieced.ids.tolist() == sorted(truth, key=int)
    assert pieced.attrs["digest"] == whole.attrs["digest"]
    assert pieced.objects["twice"].tolist() == [2 * int(name) for name in pieced.ids]
    for name in whole.objects:
        np.testing.assert_array_equal(pieced.objects[name], whole.objects[name])
    assert sum(dropped(pieced).values()) + sum(map(len, truth.values())) == size


def test_a_column_that_varies_only_between_pieces_is_not_per_object(ingest, monkeypatch):
    monkeypatch.setattr("qso_dask.curves.tables.table.BATCH_VALUES", 30)
    assert "run" not in ingest(survey(["a"]).assign(run=[1] * 6 + [2] * 6)).objects


def test_too_long_a_curve_is_refused(ingest, monkeypatch):
    monkeypatch.setattr(spool, "MAX_EPOCHS", 11)
    with refused("'007' has over 11 epochs"):
        ingest(survey())
    assert ingest(survey(), time_range=(52000, 52100)).objects["n_epochs"].tolist() == [4, 4, 4]


def test_time_range_and_errors(ingest):
    store = ingest(ONE, time_range="52050,52200", error_scale=2, error_floor=0.1)
    inside = ONE[ONE["mjd"].between(52050, 52200)]
    inside = inside.assign(mag_err=np.maximum(2 * inside["mag_err"], 0.1))
    assert_curves(store, expected(inside, "table"))
    assert store.attrs["cuts"]["time_range"] == [52050, 52200]
    assert "--error-scale 2.0 --error-floor 0.1" in describe(store.attrs)


@pytest.mark.parametrize("midnight", [0.0, 0.3, 0.5, 0.97])
def test_nights_and_bins_are_not_split_at_any_longitude(ingest, midnight):
    rng = np.random.default_rng(0)
    night = np.repeat(55000 + np.array([0, 1, 2, 5, 6, 30, 31, 400]), 5)
    time = night + midnight + rng.uniform(-0.2, 0.2, 40)
    table = frame(time, rng.normal(20, 0.1, 40), rng.uniform(0.05, 0.2, 40))
    store = ingest(table)
    assert store.objects["n_nights"][0] == 8
    assert store.objects["baseline"][0] == np.ptp(time)
    assert "1 under 10 nights" in describe(store.attrs)
    truth = [
        (
            *np.average(own[["mjd", "mag"]], 0, own["mag_err"] ** -2),
            sum(own["mag_err"] ** -2) ** -0.5,
        )
        for _, own in table.groupby(night)
    ]
    assert_curves(ingest(table, bin=1), {"table": truth}, 1e-9)


def test_continuous_monitoring_has_a_night_a_day(ingest):
    assert ingest(frame(55000 + np.arange(960) / 48)).objects["n_nights"][0] in (20, 21)


def test_clipping_takes_spikes_and_spares_slow_change(ingest):
    time = 55000 + np.arange(200.0)
    mag = 20 + np.sin(time / 30) + np.random.default_rng(0).normal(0, 0.03, 200)
    mag[[0, 50, 120]] += [0.6, -0.5, 0.5]
    table = pd.concat([frame(time, mag, 0.03, id="a"), frame(time[:3], 15.0, 0.03, id="b")])
    store = ingest(table, clip=5)
    assert [row[1] for row in dropped_rows(store)] == [55000, 55050, 55120]


@pytest.mark.parametrize(("factor", "least", "most"), [(1, 0, 0.01), (4, 0.99, 1), (0.25, 0.99, 1)])
def test_the_error_ratio_measures_misstated_errors(ingest, factor, least, most):
    rng, shape = np.random.default_rng(0), (300, 60)
    time = 55000 + (np.arange(60) // 3 * 20 + np.arange(60) % 3 * 0.02) + np.zeros(shape)
    error = rng.uniform(0.02, 0.1, shape)
    mag = 20 + np.sin(time / 100) + factor * error * rng.normal(size=shape)
    store = ingest(frame(time.ravel(), mag.ravel(), error.ravel(), id=np.arange(300).repeat(60)))
    assert (store.objects["n_close_pairs"] == 40).all()
    assert store.objects["error_ratio"].mean() == pytest.approx(factor, rel=0.03)
    assert least <= store.objects["error_bars_fail"].mean() <= most
    assert store.attrs["summary"]["error_bars_fail"] == store.objects["error_bars_fail"].sum()


def test_without_close_epochs_error_bars_are_not_judged(ingest):
    objects = ingest(ONE).objects
    assert np.isnan(objects["error_ratio"][0])
    assert not objects["error_bars_fail"][0]


class TestIdsAtOnePosition:
    time = 55000 + 10.0 * np.arange(20)
    parts = (
        frame(time, 20 + time / 1e4, id=11, RA=359.9999, Dec=5.0),
        frame(time[12:] + 0.5, 20.25 + time[12:] / 1e4, id=22, RA=0.0001, Dec=5.0),
        frame(time, id=15, RA=0.01, Dec=5.0),
    )
    table = pd.concat(parts)
    crts = table.rename(columns={"id": "MasterID"})

    def test_must_be_decided(self, ingest):
        with refused("11, 22.*--merge.*--split"):
            ingest(self.crts)
        assert_curves(ingest(self.crts, split=True), expected(self.table))
        assert len(ingest(self.crts, match_radius=0.5)) == 3

    def test_a_merge_reports_the_offset(self, ingest):
        store = ingest(self.crts, merge=True)
        assert_curves(store, expected(self.table.replace({"id": {22: 11}})))
        assert store.objects["merged_ids"].tolist() == ["11 + 22", "15"]
        np.testing.assert_allclose(store.objects["merge_offset"], [0.25, np.nan])
        assert "22 is offset by +0.250 mag from 11" in describe(store.attrs)

    def test_alignment_removes_it(self, ingest):
        time, mag, _ = curves_of(ingest(self.table, merge=True, align=True, limit=1))["11"].T
        assert time.size == 28
        np.testing.assert_allclose(mag, 20 + np.floor(time) / 1e4)

    def test_a_merge_needs_positions(self, ingest):
        with refused("needs positions"):
            ingest(survey(), merge=True)
