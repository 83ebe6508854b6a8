"""Units, dates and masks, in arrays, in parameters and in tables."""

import datetime
import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xarray as xr
from astropy import units as u
from astropy.coordinates import SkyCoord
from astropy.table import Column, MaskedColumn, QTable, Table
from astropy.time import Time, TimeDelta
from astropy.timeseries import TimeSeries
from astropy.utils.masked import Masked

import qso_dask as qd
from qso_dask.curves.curve import LightCurve
from qso_dask.curves.tables import text
from tests.curves.helpers import assert_curves, dropped, expected, one_curve, refused, survey

ONE = one_curve()
T, MAG, ERR = (ONE[name].to_numpy() for name in ONE)
DATES = pd.Timestamp("1858-11-17") + pd.to_timedelta(ONE["mjd"], "D")
MICROJANSKY = 10 ** (0.4 * (23.9 - MAG))
SHARE = ERR * 0.4 * np.log(10)
FIRST = np.arange(T.size) == 0
OU = {"mean": 20.0, "sigma": 0.02, "tau": 365.25}


def assert_is_the_curve(curve):
    found = (curve.time, curve.mag, curve.mag_err)
    np.testing.assert_allclose(found, (T, MAG, ERR), rtol=0, atol=1e-9)


TIMES = {
    "datetime64": DATES.to_numpy(),
    "pandas dates": DATES,
    "pandas index": pd.DatetimeIndex(DATES),
    "time zone": DATES.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"),
    "datetimes": [date.floor("us").to_pydatetime() for date in DATES],
    "arrow dates": pa.array(DATES),
    "xarray dates": xr.DataArray(DATES.to_numpy()),
    "xarray units": xr.DataArray(T * 24, attrs={"units": "hours"}),
    "timedelta64": pd.to_timedelta(T, "D").to_numpy(),
    "pandas durations": pd.to_timedelta(T, "D"),
    "Time": Time(T + 2400000.5, format="jd", scale="tdb"),
    "list of Time": list(Time(T, format="mjd")),
    "TimeDelta": TimeDelta(T * 86400, format="sec"),
    "years": (T * u.day).to(u.yr),
    "list of quantities": [(t * u.day).to(u.s if i % 2 else u.h) for i, t in enumerate(T)],
    "column": Column(T * 86.4, unit="ks"),
    "column in MJD": Column(T, unit="MJD"),
    "nothing masked": MaskedColumn(T, unit="d"),
}


@pytest.mark.parametrize("kind", TIMES)
def test_times_become_days(kind):
    assert_is_the_curve(LightCurve(TIMES[kind], MAG, ERR))


BRIGHTNESS = {
    "mmag errors": (MAG * u.mag, ERR * 1000 * u.mmag),
    "only errors with a unit": (MAG, ERR * 1000 * u.mmag),
    "only values with a unit": (MAG * 1000 * u.mmag, ERR * 1000),
    "AB": (MAG * u.ABmag, ERR * u.mag),
    "flux": (MICROJANSKY * u.uJy, MICROJANSKY * SHARE / 1000 * u.mJy),
    "flux, errors in mag": (MICROJANSKY * u.uJy, ERR * u.mag),
    "flux, errors in per cent": (MICROJANSKY / 1e6 * u.Jy, SHARE * 100 * u.percent),
    "log flux": (u.Dex(MICROJANSKY * u.uJy), ERR / 2.5 * u.dex),
}


@pytest.mark.parametrize("kind", BRIGHTNESS)
def test_arrays_and_tables_give_the_same_magnitudes(ingest, kind):
    value, error = BRIGHTNESS[kind]
    assert_is_the_curve(LightCurve(T, value, error))
    for name in ("mag", "flux") if hasattr(value, "unit") else ("mag",):
        table = QTable({"mjd": T, name: value, f"{name}_err": error})
        assert_is_the_curve(ingest(table).read(0, 1)[0])


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ((T * u.m, MAG, ERR), "t is in m, but must be in day"),
        ((T, DATES, ERR), "mag is in MJD"),
        ((T, MAG * u.ct, ERR), "mag is in ct, but must be in mag"),
        ((T, MAG, ERR * u.s), "mag_err is in s"),
        ((T, MAG * u.mag, ERR * u.Jy), "errors are in Jy"),
        ((T, -MAG * u.Jy, ERR), "must be positive"),
        ((T, MAG * u.Jy, ERR[1:] * u.mag), "of one length"),
        ((T, MAG + 0j, ERR), "complex"),
        ((DATES.mask(FIRST), MAG, ERR), "t has 1 masked"),
        ((Time(np.ma.array(T, mask=FIRST), format="mjd"), MAG, ERR), "t has 1 masked"),
        ((T, Masked(MAG * u.mag, FIRST), ERR), "mag has 1 masked"),
        ((T, MAG, MaskedColumn(ERR, mask=FIRST, unit="mmag")), "mag_err has 1 masked"),
    ],
)
def test_arrays_that_cannot_be_converted_are_refused(arrays, message):
    with refused(message):
        LightCurve(*arrays)


def test_evidences_do_not_depend_on_units():
    plain = qd.evidence(T, MAG, ERR, models="constant_noise,ou")
    dated = qd.evidence(DATES, MAG * u.mag, ERR * 1000 * u.mmag, models="constant_noise,ou")
    np.testing.assert_allclose(dated.log10_evidence, plain.log10_evidence, atol=0.05)


@pytest.mark.parametrize(
    "given",
    [
        {"tau": 1 * u.yr},
        {"tau": [1 * u.yr, 8766 * u.h]},
        {"tau": np.timedelta64(8766, "h")},
        {"tau": datetime.timedelta(hours=8766)},
        {"tau": TimeDelta(365.25, format="jd")},
        {"mean": 20 * u.ABmag},
        {"sigma": (0.02 * u.mag / u.day**0.5).to(u.mmag / u.yr**0.5)},
        {"sigma": xr.DataArray(0.02, attrs={"units": "mag day-0.5"})},
    ],
    ids=str,
)
def test_parameters_are_converted(given):
    found = qd.log_likelihood("ou", T, MAG, ERR, **OU | given)
    np.testing.assert_allclose(found, qd.log_likelihood("ou", T, MAG, ERR, **OU), rtol=1e-12)


def test_a_phase_may_be_in_degrees():
    wave = {"mean": 20, "amplitude": 0.1, "period": 100}
    found = qd.log_likelihood("sinusoid", T, MAG, ERR, phase=90 * u.deg, **wave)
    assert found == qd.log_likelihood("sinusoid", T, MAG, ERR, phase=np.pi / 2, **wave)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"tau": 300 * u.mag}, "tau is in mag, but must be in day"),
        ({"tau": Time(55000, format="mjd")}, "tau holds dates"),
        ({"sigma": 0.02 * u.mag}, "sigma is in mag, but must be in mag day-0.5"),
        ({"tau": np.ma.array([300, 400], mask=[0, 1])}, "tau must be finite"),
    ],
)
def test_parameters_of_another_kind_are_refused(given, message):
    with refused(message):
        qd.log_likelihood("ou", T, MAG, ERR, **OU | given)


def test_plain_arrays_need_no_astropy():
    script = (
        "import sys, qso_dask as qd; qd.log_likelihood('constant', [1, 2.5], [20, 20.1], 0.1, "
        "mean=20); print(*sys.modules)"
    )
    assert "astropy" not in subprocess.check_output([sys.executable, "-c", script], text=True)


@pytest.mark.parametrize(
    ("names", "value", "error"),
    [
        (("flux (uJy)", "flux_err (mJy)"), MICROJANSKY, MICROJANSKY * SHARE / 1e3),
        (("FLUX_UJY", "FLUX_ERR_NJY"), MICROJANSKY, MICROJANSKY * SHARE * 1e3),
        (("flux [uJy]", "error [%]"), MICROJANSKY, SHARE * 100),
        (("flux (uJy)", "err (1 sigma)"), MICROJANSKY, MICROJANSKY * SHARE),
        (("mag", "mag_err_mmag"), MAG, ERR * 1000),
        (("mag (V)", "err (millimag)"), MAG, ERR * 1000),
        (("mag (V)", "err (V)"), MAG, ERR),
        (("flux (AB mag)", "flux_err"), MAG, ERR),
        (("flux [mag(AB)]", "flux_err [mag]"), MAG, ERR),
    ],
)
def test_units_in_names(ingest, write, names, value, error):
    table = pd.DataFrame(dict(zip(("mjd", *names), (T, value, error), strict=True)))
    assert_curves(ingest(write("one.csv", table.to_csv(index=False))), expected(ONE), 1e-9)


def test_scaled_units_of_flux(ingest):
    names = ("mjd", "flux (1e-15 erg/s/cm2/A)", "err (1e-17 ergs/s/cm2/A)")
    table = pd.DataFrame(dict(zip(names, (T, MICROJANSKY, MICROJANSKY * SHARE * 100), strict=True)))
    assert_is_the_curve(ingest(table, zero_point=23.9).read(0, 1)[0])
    for unit in ("mJy", "10**99999999999 erg/s/cm2/A"):
        with refused("which cannot be converted"):
            ingest(table.rename(columns={names[2]: f"err ({unit})"}))


def test_files_that_share_objects_must_share_a_unit_of_flux(ingest, write):
    for power in (15, 17):
        table = survey().rename(columns={"mag": f"flux (1e-{power} erg/s/cm2)", "mag_err": "err"})
        path = write(f"in/{power}.csv", table.to_csv(index=False))
    with refused("flux in different units"):
        ingest(path.parent)


@pytest.mark.parametrize(
    "head",
    [
        "time mag err\nh mag mmag",
        "time mag err(mmag)\nh AB 1sigma",
        "time mag err\n(hours) [mag] [mmag]",
        "| time | mag | err |\n| double | double | double |\n| h | mag | mmag |\n| | | |",
    ],
)
def test_a_row_of_units(ingest, write, head):
    rows = ONE.assign(mjd=T * 24, mag_err=ERR * 1000).to_csv(sep=" ", index=False, header=False)
    assert_curves(ingest(write("one.txt", f"{head}\n{rows}")), expected(ONE), 1e-9)


@pytest.mark.parametrize(("comment", "scale"), [("d mag mmag", 1000), ("a few mmag", 1)])
def test_a_comment_may_hold_the_units(ingest, write, comment, scale):
    rows = ONE.assign(mag_err=ERR * scale).to_csv(sep=" ", index=False, header=False)
    path = write("one.txt", f"# mjd mag err\n# {comment}\n{rows}")
    assert_curves(ingest(path), expected(ONE), 1e-9)


def test_the_unit_option_overrules_a_wrong_label(ingest):
    table = QTable({"mjd": T, "flux": MICROJANSKY * u.mag, "err": MICROJANSKY * SHARE * u.mag})
    assert_is_the_curve(ingest(table, unit="flux", zero_point=23.9).read(0, 1)[0])


def test_an_assumed_error_is_in_mag(ingest):
    store = ingest(QTable({"mjd": T, "flux": MICROJANSKY * u.uJy}), assume_error=0.03)
    assert store.read(0, 1)[0].mag_err.tolist() == [0.03] * 12


def test_durations_in_a_table(ingest):
    table = ONE.assign(mjd=pd.to_timedelta(T, "D")).rename(columns={"mjd": "time"})
    assert_curves(ingest(table), expected(ONE, "table"), 1e-9)


class TestLogFlux:
    table = pd.DataFrame({"mjd": T, "log_flux": -0.4 * MAG, "log_flux_err": 0.4 * ERR})

    @pytest.mark.parametrize("name", ["log_flux", "log10(flux)", "log.flux", "logF"])
    def test_is_never_taken_for_flux_or_magnitude(self, ingest, name):
        table = self.table.set_axis(["mjd", name, "err"], axis=1)
        for option in ("flux_column", "mag_column"):
            with refused("--unit log-flux"):
                ingest(table, **{option: name})
            assert_is_the_curve(ingest(table, unit="log-flux", **{option: name}).read(0, 1)[0])

    def test_with_and_without_a_header(self, ingest, write):
        with refused("--unit log-flux"):
            ingest(self.table)
        assert_is_the_curve(ingest(self.table, unit="log-flux").read(0, 1)[0])
        rows = self.table.assign(log_flux=-0.4 * (MAG - 5)).to_csv(index=False, header=False)
        path = write("one.dat", rows + "53000,-99,0.01\n")
        with refused("--unit log-flux"):
            ingest(path, unit="flux")
        store = ingest(path, unit="log-flux", zero_point=5)
        assert_curves(store, expected(ONE), 1e-9)
        assert dropped(store) == {"missing value": 1}


@pytest.mark.parametrize("form", ["ascii.ecsv", "fits", "parquet", "votable", "ascii.ipac"])
def test_files_keep_their_units_and_masks(ingest, tmp_path, form):
    flux = MaskedColumn(MAG, mask=FIRST, unit="mag")
    table = Table({"time": T * 24 * u.h, "flux": flux, "flux_err": ERR * 1000 * u.mmag})
    table.write(tmp_path / "one", format=form)
    assert_curves(ingest(tmp_path / "one"), expected(ONE[1:]), 1e-9)
    assert_curves(ingest(tmp_path / "one", columns="t,m,dm"), expected(ONE[1:]), 1e-9)


def test_units_in_the_votable_of_a_parquet_file(ingest):
    fields = '<FIELD name="mjd"/><FIELD name="mag" unit="mag"/><FIELD name="mag_err" unit="mmag"/>'
    about = f'<VOTABLE xmlns="urn:any"><RESOURCE><TABLE>{fields}</TABLE></RESOURCE></VOTABLE>'
    table = pa.table(ONE.assign(mag_err=ERR * 1000))
    table = table.replace_schema_metadata({"IVOA.VOTable-Parquet.content": about})
    assert_is_the_curve(ingest(table).read(0, 1)[0])


def test_units_of_arrow_fields(ingest):
    fields = [pa.field(n, pa.float64(), metadata={"unit": "mmag"}) for n in ("mag", "mag_err")]
    table = pa.table([T, MAG * 1000, ERR * 1000], pa.schema([("mjd", pa.float64()), *fields]))
    assert_is_the_curve(ingest(table).read(0, 1)[0])


@pytest.mark.parametrize("suffix", ["ecsv", "fits", "parquet"])
class TestFilesThatAstropyWrote:
    @pytest.fixture(autouse=True)
    def small_batches(self, monkeypatch):
        monkeypatch.setattr("qso_dask.curves.tables.table.BATCH_VALUES", 30)

    @pytest.mark.parametrize("masked", [MaskedColumn, Masked])
    def test_masks_saved_as_columns(self, ingest, tmp_path, monkeypatch, suffix, masked):
        monkeypatch.setattr(text, "BLOCK_CHARACTERS", 1500)
        rows = survey(epochs=30)
        table, hidden = QTable.from_pandas(rows), np.arange(90) % 7 == 0
        table["mag"] = masked(rows["mag"].to_numpy(), mask=hidden)
        table["mag"].info.serialize_method[suffix] = "data_mask"
        table.write(tmp_path / f"a.{suffix}")
        store = ingest(tmp_path / f"a.{suffix}", keep_flagged=True)
        assert_curves(store, expected(rows[~hidden]))
        assert dropped(store) == {"missing value": 13}

    @pytest.mark.parametrize("form", ["mjd", "jd", "isot", "unix", "jyear", "datetime64"])
    def test_times(self, ingest, tmp_path, suffix, form):
        time = Time(np.ma.array(T, mask=FIRST), format="mjd", scale="tdb").replicate(format=form)
        series = TimeSeries(time=time, data={"mag": MAG * u.mag, "mag_err": ERR * u.mag})
        series["position"] = SkyCoord([10.5] * 12, [-3] * 12, unit="deg")
        series.write(tmp_path / f"one.{suffix}")
        store = ingest(tmp_path / f"one.{suffix}")
        assert_curves(store, expected(ONE[1:]), 1e-7)
        assert store.attrs["time_system"] == "MJD (TDB)"
        assert store.objects["ra"].tolist() == [10.5]

    def test_durations(self, ingest, tmp_path, suffix):
        table = Table({"time": TimeDelta(T * 86400, format="sec"), "mag": MAG, "mag_err": ERR})
        table.write(tmp_path / f"one.{suffix}")
        assert_curves(ingest(tmp_path / f"one.{suffix}"), expected(ONE), 1e-9)


def test_astropys_parquet_by_way_of_arrow_or_pandas(ingest, tmp_path):
    path, mag = tmp_path / "a.parquet", MaskedColumn(MAG, mask=FIRST)
    Table({"time": Time(T, format="mjd"), "mag": mag, "mag_err": ERR}).write(path)
    assert_curves(ingest(pq.read_table(path)), expected(ONE[1:], "table"), 1e-9)
    frame = pd.read_parquet(path)
    for options in ({}, {"time_column": "time.jd1"}):
        with refused("in two parts.*save their sum"):
            ingest(frame, **options)
    frame["jd"] = frame["time.jd1"] + frame["time.jd2"]
    assert_curves(ingest(frame), expected(ONE[1:], "table"), 1e-9)


@pytest.mark.parametrize(
    ("name", "days"),
    [
        ("time (ksec)", 1 / 86.4),
        ("time [msec]", 1 / 86.4e6),
        ("t (weeks)", 7),
        ("time (months)", 30.4375),
        ("time_s", 1 / 86400),
        ("Hours", 1 / 24),
        ("elapsed_seconds", 1 / 86400),
    ],
)
def test_a_unit_of_time_in_words_or_in_the_name_is_converted(ingest, name, days):
    table = ONE.assign(mjd=T / days).rename(columns={"mjd": name})
    assert_is_the_curve(ingest(table, time_column=name).read(0, 1)[0])


@pytest.mark.parametrize(
    ("unit", "error_unit", "error"),
    [
        ("W", "erg/s", MICROJANSKY * SHARE * 1e7),
        ("K", "mK", MICROJANSKY * SHARE * 1e3),
        ("uJy", "ppm", SHARE * 1e6),
        ("uJy", "1 sigma", MICROJANSKY * SHARE),
    ],
)
def test_errors_in_any_convertible_unit(ingest, unit, error_unit, error):
    columns = {"mjd": T, f"flux ({unit})": MICROJANSKY, f"flux_err ({error_unit})": error}
    assert_is_the_curve(ingest(pd.DataFrame(columns), zero_point=23.9).read(0, 1)[0])


def test_errors_with_a_prefix_to_an_unknown_unit_are_refused(ingest):
    with refused("errors are in mCrab.*Give both in one unit"):
        ingest(pd.DataFrame({"mjd": T, "flux (Crab)": MICROJANSKY, "flux_err (mCrab)": ERR}))


def test_a_logarithm_is_told_from_the_end_of_a_name_too(ingest):
    table = ONE.set_axis(["mjd", "flux_log10", "flux_log10_err"], axis=1)
    with refused("--unit log-flux"):
        ingest(table, flux_column="flux_log10")
