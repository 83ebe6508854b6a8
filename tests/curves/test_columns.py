"""What the columns mean: names, bands, fluxes, times and per-object values."""

import numpy as np
import pandas as pd
import pytest

from qso_dask.curves.ingest.summary import describe
from tests.curves.helpers import (
    IDS,
    as_magnitudes,
    assert_curves,
    curves_of,
    dropped,
    expected,
    one_curve,
    refused,
    survey,
)

TABLE = survey()
TRUTH = expected(TABLE)
ONE = one_curve()
FLUX = ONE.assign(mag=ONE["mag"] * 50).set_axis(["mjd", "flux", "flux_err"], axis=1)


def from_flux(zero_point, reference=0):
    mags = as_magnitudes(FLUX["flux"] + reference, FLUX["flux_err"], zero_point)
    return expected(FLUX.assign(**mags), "table")


@pytest.mark.parametrize(
    "names",
    [
        ("objectId", "HMJD", "Magnitude", "MagErr"),
        ("Name", "time", "mag", "e_mag"),
        ("source_id", "t", "m", "dm"),
        ("Object ID", "mjd_obs", "psfMag", "psfMagErr"),
    ],
)
def test_usual_names(ingest, names):
    assert_curves(ingest(TABLE.set_axis(names, axis=1)), TRUTH)


def test_each_refusal_names_the_option_that_helps(ingest, write):
    path = write("a.csv", TABLE.set_axis(["who", "when", "how", "off"], axis=1).to_csv(index=False))
    options = {}
    for name, column in {"time": "when", "mag": "HOW", "error": "off", "id": "who"}.items():
        with refused(f"--{name}-column"):
            ingest(path, **options)
        options[f"{name}_column"] = column
    store = ingest(path, **options)
    assert_curves(store, TRUTH)
    assert "id = who; time = when; mag = how; error = off" in describe(store.attrs)
    with refused("no column 'offf'.*Did you mean 'off'"):
        ingest(path, **options | {"error_column": "offf"})


def test_a_row_counter_is_not_taken_for_ids(ingest):
    table = one_curve(epochs=30)
    with refused("--id-from-file"):
        ingest(table.assign(id=range(30)))
    assert_curves(ingest(table.assign(id=range(30)), id_from_file=True), expected(table, "table"))


def test_row_counters_do_not_mix_the_objects_of_a_folder(ingest, write, tmp_path):
    for name, rows in TABLE.groupby("id"):
        write(f"in/{name}.csv", rows.assign(id=range(12)).to_csv(index=False))
    with refused("may just number the rows"):
        ingest(tmp_path / "in")
    assert_curves(ingest(tmp_path / "in", id_from_file=True), TRUTH)


def test_one_file_an_exposure(ingest, write, tmp_path):
    table = TABLE.assign(mjd=TABLE["mjd"] // 30 * 30 + 0.5).drop_duplicates(["id", "mjd"])
    for time, rows in table.groupby("mjd"):
        write(f"in/{time}.csv", rows.to_csv(index=False))
    assert_curves(ingest(tmp_path / "in"), expected(table))


def test_files_that_share_objects_must_share_a_scale(ingest, write):
    write("in/1.csv", TABLE[::2].to_csv(index=False))
    other = write("in/2.csv", TABLE[1::2].rename(columns={"mjd": "t"}).to_csv(index=False))
    with refused("one scale. If they are, give --time-system"):
        ingest(other.parent)
    assert_curves(ingest(other.parent, time_system="MJD"), TRUTH)


def test_ids_given_only_on_first_rows_are_refused(ingest):
    with refused("nothing in the id column"):
        ingest(TABLE.assign(id=TABLE["id"].mask(TABLE["id"].duplicated())))


def test_incidental_columns_need_no_option(ingest):
    table = ONE.assign(telescope=["A", "B"] * 6, image=range(12), chi=[1.1, 1.2] * 6)
    assert_curves(ingest(table), expected(ONE, "table"))


def test_an_unexplained_flag_must_be_decided(ingest):
    table = TABLE.assign(flag=[4] + [0] * 35)
    with refused("--flag-column flag .* --keep-flagged"):
        ingest(table)
    assert_curves(ingest(table, keep_flagged=True), TRUTH)
    assert_curves(ingest(table, flag_column="flag"), expected(TABLE[1:]))
    assert_curves(ingest(table.assign(flag=0)), TRUTH)


def test_a_column_of_upper_limits(ingest):
    store = ingest(TABLE.assign(upper_limit=[True] + [False] * 35))
    assert_curves(store, expected(TABLE[1:]))
    assert dropped(store) == {"upper limit": 1}


class TestBands:
    other = survey(IDS[1:], seed=1)
    both = pd.concat([TABLE.assign(filter="r"), other.assign(filter="R")])

    def test_are_never_merged(self, ingest):
        with refused("bands R, r. Choose one with --band"):
            ingest(self.both)
        with refused("no band i, only R, r"):
            ingest(self.both, band="i")
        with refused("--band-column colour"):
            ingest(self.both.rename(columns={"filter": "colour"}))

    def test_are_not_merged_across_files(self, ingest, write):
        write("in/a.csv", TABLE.assign(band="g").to_csv(index=False))
        with refused("bands g, r"):
            ingest(write("in/b.tsv", self.other.assign(band="r").to_csv(sep="\t")).parent)

    def test_are_not_merged_when_only_file_names_tell(self, ingest, write):
        write("in/lc_g.csv", TABLE.to_csv(index=False))
        with refused(r"named after bands \(g, r\)"):
            ingest(write("in/lc_r.csv", self.other.to_csv(index=False)).parent)

    def test_one_is_read_and_the_rest_counted(self, ingest):
        store = ingest(self.both, band="R")
        assert_curves(store, expected(self.other) | {"007": np.zeros((0, 3))})
        assert store.attrs["band"] == "R"
        assert store.attrs["summary"]["unread_rows"] == {"in band r": 36}

    @pytest.mark.parametrize(
        ("value", "error"), [("{}", "{}_err"), ("mag_{}", "magerr_{}"), ("{}mag", "e_{}mag")]
    )
    def test_side_by_side(self, ingest, value, error):
        wide = TABLE.rename(columns={"mag": value.format("g"), "mag_err": error.format("g")})
        wide = wide.assign(**{value.format("r"): 15.0, error.format("r"): 0.5})
        with refused("bands g, r"):
            ingest(wide)
        assert_curves(ingest(wide, band="g"), TRUTH)


class TestFlux:
    @pytest.mark.parametrize(
        ("table", "options", "zero_point"),
        [
            (FLUX, {}, 0),
            (FLUX, {"zero_point": 25}, 25),
            (FLUX.assign(zp=27.5), {}, 27.5),
            (FLUX.rename(columns={"flux": "flux (uJy)"}), {}, 23.9),
            (FLUX.rename(columns={"flux": "flux_nJy", "flux_err": "flux_err_nJy"}), {}, 31.4),
            (FLUX.set_axis(["mjd", "y", "dy"], axis=1), {"flux_column": "y"}, 0),
            (FLUX.set_axis(ONE.columns, axis=1), {"unit": "flux"}, 0),
        ],
    )
    def test_becomes_magnitude(self, ingest, table, options, zero_point):
        assert_curves(ingest(table, **options), from_flux(zero_point), 1e-12)

    def test_that_is_not_positive_is_counted(self, ingest):
        bad = pd.DataFrame({"mjd": 52100.0, "flux": [0, -3, -4, -999, np.nan], "flux_err": 1.0})
        store = ingest(pd.concat([FLUX, bad]))
        assert_curves(store, from_flux(0), 1e-12)
        assert dropped(store) == {"zero flux": 1, "negative flux": 2, "missing value": 2}

    @pytest.mark.parametrize("name", ["flux", "diff_flux"])
    def test_differences_need_a_reference(self, ingest, name):
        middle = FLUX["flux"].median() if name == "flux" else 1
        table = FLUX.assign(flux=FLUX["flux"] - middle).set_axis(["mjd", name, "err"], axis=1)
        with refused("difference flux.*--reference-mag"):
            ingest(table)
        assert_curves(ingest(table, reference_flux=middle), from_flux(0), 1e-12)
        with refused("needs --zero-point"):
            ingest(table, reference_mag=20)
        store = ingest(table, reference_mag=20, zero_point=30)
        assert_curves(store, from_flux(30, 1e4 - middle), 1e-12)
        with refused("cannot serve the 2 objects"):
            ingest(table.assign(id=["a", "b"] * 6), reference_flux=middle)

    def test_one_difference_curve_does_not_end_a_survey(self, ingest):
        odd = FLUX.assign(flux=FLUX["flux"] - FLUX["flux"].median(), id="c")
        store = ingest(pd.concat([FLUX.assign(id="a"), FLUX.assign(id="b"), odd]))
        assert store.objects["n_epochs"].tolist() == [12, 12, 0]
        assert dropped(store) == {"negative flux": 6, "difference flux": 6}


class TestTimes:
    @pytest.mark.parametrize(
        ("name", "shift", "left", "system"),
        [
            ("JD", 2400000.5, 0, "MJD"),
            ("hjd", 2400000.5, 0, "HMJD"),
            ("time", 2400000.5, 0, "MJD"),
            ("BJD - 2450000", -49999.5, 0, "BMJD"),
            ("MJD-50000", -50000, 0, "MJD"),
            ("HJD", -49999.5, -49999.5, "HJD less an unstated number"),
            ("time", 0, 0, "days from an unstated zero"),
        ],
    )
    def test_become_mjd_where_the_zero_is_known(self, ingest, name, shift, left, system):
        store = ingest(ONE.assign(mjd=ONE["mjd"] + shift).rename(columns={"mjd": name}))
        assert_curves(store, expected(ONE.assign(mjd=ONE["mjd"] + left), "table"), 1e-9)
        assert store.attrs["time_system"] == system

    def test_are_widened_before_the_offset(self, ingest):
        short = (ONE["mjd"] - 52000).astype(np.float32)
        store = ingest(ONE.assign(mjd=short).rename(columns={"mjd": "JD-2457000"}))
        assert curves_of(store)["table"][:, 0].tolist() == [float(t) + 56999.5 for t in short]

    def test_dates(self, ingest, write):
        dates = pd.Timestamp("1858-11-17") + pd.to_timedelta(ONE["mjd"], "D")
        table = ONE.assign(mjd=dates).rename(columns={"mjd": "date"})
        assert_curves(ingest(table), expected(ONE, "table"), 1e-9)
        assert_curves(ingest(write("one.csv", table.to_csv(index=False))), expected(ONE), 1e-9)

    def test_years_are_not_taken_for_days(self, ingest):
        table = ONE.assign(mjd=2000 + ONE.index / 4).rename(columns={"mjd": "epoch"})
        with refused("years or days"):
            ingest(table)
        assert ingest(table, time_unit="yr").objects["baseline"][0] == 11 / 4 * 365.25

    def test_two_zero_points_in_one_column_are_refused(self, ingest):
        with refused("5 full Julian dates and 7 shorter"):
            ingest(ONE.assign(mjd=ONE["mjd"] + 2400000.5 * (ONE.index < 5)))

    def test_other_units(self, ingest):
        seconds, truth = ONE.assign(mjd=ONE["mjd"] * 86400), expected(ONE, "table")
        with refused("--time-unit"):
            ingest(seconds.rename(columns={"mjd": "time"}))
        assert_curves(ingest(seconds.rename(columns={"mjd": "time"}), time_unit="s"), truth, 1e-9)
        assert_curves(ingest(seconds.rename(columns={"mjd": "time [s]"})), truth, 1e-9)


class TestPerObjectColumns:
    def test_those_that_never_vary_come_along(self, ingest, write):
        own = {"Z": [0.5, -1, 2.5], "status": ["a", "b", ""], "n_epochs": [1, 2, 3]}
        own |= {"../plate": ["0012", "0013", "0014"], "ra": [359.5, 1, 2], "dec": [-1, 0, 1]}
        table = TABLE.assign(**{k: np.repeat(x, 12) for k, x in own.items()}, chi=np.arange(36))
        store = ingest(write("a.csv", table.to_csv(index=False)))
        np.testing.assert_array_equal(store.objects["redshift"], [0.5, np.nan, 2.5])
        assert store.objects["source_status"].tolist() == ["a", "b", ""]
        assert store.objects["source_n_epochs"].tolist() == [1, 2, 3]
        assert store.objects["n_epochs"].tolist() == [12, 12, 12]
        assert store.objects["plate"].tolist() == ["0012", "0013", "0014"]
        assert store.objects["ra"].tolist() == [359.5, 1, 2]
        assert store.column_attributes("ra")["units"] == "deg"
        assert "chi" not in store.objects

    @pytest.mark.parametrize("style", [{}, {"sep": ";", "decimal": ","}, {"sep": " "}])
    def test_a_table_joins_by_id_as_written(self, ingest, write, style):
        objects = {"Name": ["7", IDS[2], "007"], "redshift": [9.125, 2.125, 1.125]}
        objects |= {"z": [19.5] * 3, "class": ["star", "BAL QSO", "QSO"]}
        path = write("objects.txt", pd.DataFrame(objects).to_csv(index=False, **style))
        store = ingest(TABLE, objects=path)
        np.testing.assert_array_equal(store.objects["redshift"], [1.125, np.nan, 2.125])
        np.testing.assert_array_equal(store.objects["z"], [19.5, np.nan, 19.5])
        assert store.objects["class"].tolist() == ["QSO", "", "BAL QSO"]
        assert "has no row for 1 curve: 1.4418.1930" in describe(store.attrs)

    def test_the_table_may_lie_among_the_curves(self, ingest, write):
        write("in/one.csv", ONE.to_csv(index=False))
        path = write("in/info.csv", "key,zem\none,1.5\n")
        store = ingest(path.parent, objects=path, objects_id_column="key", redshift_column="zem")
        assert store.objects["redshift"].tolist() == [1.5]
        assert store.attrs["skipped_files"] == []

    @pytest.mark.parametrize(
        ("content", "message"),
        [
            ("id,redshift\n7,1.5\n", "No id in"),
            ("id,redshift\n007,1.5\n007,1.6\n", "several rows for the ids 007"),
            ("key,redshift\n007,1.5\n", "--objects-id-column"),
        ],
    )
    def test_a_doubtful_join_is_refused(self, ingest, write, content, message):
        with refused(message):
            ingest(TABLE, objects=write("objects.csv", content))
