"""Small files in each survey's format, with its flags, codes, bands and time system."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from astropy.table import Table

from tests.curves.helpers import assert_curves, dropped, refused

GAIA = """# %ECSV 1.0
# ---
# delimiter: ','
# datatype:
# - {name: source_id, datatype: int64}
source_id,g_transit_time,g_transit_flux,g_transit_flux_error,variability_flag_g_reject
7,"[100.5,200.5,NaN]","[100.0,90.0,NaN]","[1.0,1.0,NaN]","[false,true,false]"
"""
ZTF_FORCED = """# Order of columns below:
 index, filter, zpdiff, jd, forcediffimflux, forcediffimfluxunc, dnearestrefsrc, nearestrefmag, \
procstatus
#
 0 ZTF_g 25 2458300.5 -900 1 {0} 17.5 0
 1 ZTF_g 25 2458301.5 10 1 {0} 17.5 56,57
 2 ZTF_g 25 2458302.5 null null {0} 17.5 0
 3 ZTF_r 25 2458303.5 10 1 {0} 17.5 0
"""
ERROR = 0.01 * 2.5 / np.log(10)
S82_ROW = "{0} 21.5 0.2 {0} {1} 0.1" + " 52000.2 19.5 0.05" * 3 + " -10.5 0.5\n"

# content, options, the one good row, what is dropped, time system
CASES = {
    "asassn": (
        "HJD,UT Date,Camera,FWHM,Limit,mag,mag_err,flux(mJy),flux_err,Filter\n"
        "2458000.5,2017-09-04.0,ba,1.5,17.0,15.1,0.02,3.5,0.07,V\n"
        "2458001.5,2017-09-05.0,ba,1.5,14.5,>14.5,99.990,3.5,2.0,V\n"
        "2458002.5,2017-09-06.0,ba,1.5,99.990,99.990,99.990,99.990,99.990,V\n"
        "2458003.5,2017-09-07.0,bq,1.5,17.0,15.5,0.02,3.5,0.07,g\n",
        {"band": "V"},
        (58000, 15.1, 0.02),
        {"upper limit": 1, "missing value": 1},
        "HMJD",
    ),
    "asassn_v2": (
        "# A source\n\nJD,Flux,Flux Error,Mag,Mag Error,Limit,FWHM,Filter,Quality\n"
        "2458000.5,3.5,0.1,15.1,0.02,17.0,1.5,g,G\n2458001.5,3.5,0.1,15.2,0.02,17.0,1.5,g,B\n",
        {},
        (58000, 15.1, 0.02),
        {"quality flag": 1},
        "HMJD",
    ),
    "atlas": (
        "###MJD m dm uJy duJy F err chi/N\n58000.5 18.9 0.01 100 1 o 0 1.1\n"
        "58001.5 -18.9 0.01 -100 1 o 0 1.1\n58002.5 18.9 0.01 100 1 o 1 1.1\n",
        {},
        (58000.5, 18.9, ERROR),
        {"negative flux": 1, "quality flag": 1},
        "MJD",
    ),
    "crts": (
        "MasterID,Mag,Magerr,RA,Dec,MJD,Blend\n"
        "7,15.1,0.06,10.5,5.5,54000.5,0\n7,14.1,0.06,10.5,5.5,54001.5,1\n",
        {},
        (54000.5, 15.1, 0.06),
        {"quality flag": 1},
        "MJD",
    ),
    "gaia": (
        GAIA,
        {"band": "g"},
        (55297.5, 20.6873668671, ERROR),
        {"quality flag": 1, "missing value": 1},
        "BMJD (TCB)",
    ),
    "gaia_by_band": (
        "source_id,band,time,mag,flux,flux_error,rejected_by_photometry,rejected_by_variability\n"
        "7,BP,100.5,20.3,100,1,false,false\n7,BP,101.5,20.3,100,1,true,false\n"
        "7,G,100.5,20.7,100,1,false,false\n",
        {"band": "BP"},
        (55297.5, 20.3385422158, ERROR),
        {"quality flag": 1},
        "BMJD (TCB)",
    ),
    "macho": (
        "7\nTime(days)  V  Verr  R  Rerr\n 200.5 19.5 0.1 19.1 0.2\n 201.5 19.5 0.1 -99.0 -99.0\n",
        {"band": "R"},
        (48823.5, 19.1, 0.2),
        {"missing value": 1},
        "MJD",
    ),
    "ogle": ("2167.5 17.6 0.02\n", {"format": "ogle"}, (52167, 17.6, 0.02), {}, "HMJD"),
    "agn_watch": ("47509.5 10 0.1\n", {"format": "agn_watch"}, (47509, -2.5, ERROR), {}, "MJD"),
    "s82_macleod": (
        S82_ROW.format(52000.1, 20.5) + S82_ROW.format(52001.1, -99.99) + S82_ROW.format(0.003, 20),
        {"band": "g"},
        (52000.1, 20.5, 0.1),
        {"missing value": 1, "outside time range": 1},
        "MJD",
    ),
    "ztf_forced": (
        ZTF_FORCED.format(0.2),
        {"band": "g"},
        (58300, 20, ERROR),
        {"quality flag": 1, "missing value": 1},
        "MJD",
    ),
    "ztf_irsa": (
        "oid,hjd,mjd,mag,magerr,catflags,filtercode\n7,2458300.6,58300.1,18.5,0.02,0,zr\n"
        "7,2458301.6,58301.1,18.5,0.02,32768,zr\n8,2458301.6,58301.1,18.9,0.02,0,zg\n",
        {"band": "zr"},
        (58300.1, 18.5, 0.02),
        {"quality flag": 1},
        "MJD",
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_text_formats(ingest, write, name):
    content, options, row, reasons, system = CASES[name]
    store = ingest(write("7.txt", content), **options)
    assert_curves(store, {"7": [row]}, 1e-9)
    assert (dropped(store), store.attrs["time_system"]) == (reasons, system)


def test_ztf_forced_needs_a_reference_if_no_source_is_near(ingest, write):
    path = write("7.txt", ZTF_FORCED.format(3.5))
    with refused("difference flux.*--reference-mag"):
        ingest(path, band="g")
    assert_curves(ingest(path, band="g", reference_mag=17.5), {"7": [(58300, 20, ERROR)]}, 1e-9)


def test_ztf_data_release(ingest):
    lists = {"hmjd": [58300.25, 58301.5], "mag": [18.5, 18.75], "magerr": [0.125, 0.125]}
    table = {name: pa.array([x, x], pa.list_(pa.float32())) for name, x in lists.items()}
    table |= {"objectid": [7, 8], "filterid": [1, 2], "catflags": [[0, 32768], [0, 0]]}
    store = ingest(pa.table(table), band="g")
    assert_curves(store, {"7": [(58300.25, 18.5, 0.125)]})
    assert store.attrs["summary"]["left_out"] == {"with rows in other bands only": 1}


def test_rubin_alerts_give_one_row_a_visit(ingest):
    def forced(time, flux=100.0):
        fluxes = {"psfFlux": -5.0, "psfFluxErr": 1.0, "scienceFlux": flux, "scienceFluxErr": 1.0}
        return {"midpointMjdTai": time, "band": "r"} | fluxes

    alerts = {
        "diaObject": [{"diaObjectId": 7, "ra": 1.5, "dec": 2.5}] * 2 + [None] * 3,
        "prvDiaSources": [[forced(61000.1, 90.0)]] * 2 + [None] * 3,
        "prvDiaForcedSources": [[forced(61000.1)], [forced(61000.1, 99.0), forced(61001.1)]]
        + [None] * 3,
    }
    store = ingest(pa.table(alerts))
    assert_curves(store, {"7": [(61000.1, 26.4, ERROR), (61001.1, 26.4, ERROR)]}, 1e-9)
    assert dropped(store) == {"repeated row": 1}
    with refused("difference flux"):
        ingest(pa.table(alerts), flux_column="psfFlux")


@pytest.mark.parametrize(
    ("flag", "time", "mag"), [("SAP_QUALITY", 55432.5, 20.1), ("QUALITY", 57599.5, 15.44)]
)
def test_kepler_and_tess_need_a_choice_of_flux(ingest, tmp_path, flag, time, mag):
    table = pd.DataFrame({"TIME": [600.0, 600.1, np.nan], flag: [0, 128, 0]})
    table = table.assign(SAP_FLUX=90.0, SAP_FLUX_ERR=2.0, PDCSAP_FLUX=100.0, PDCSAP_FLUX_ERR=1.0)
    Table.from_pandas(table).write(tmp_path / "7.fits")
    with refused("--flux-column SAP_FLUX"):
        ingest(tmp_path / "7.fits")
    store = ingest(tmp_path / "7.fits", flux_column="PDCSAP_FLUX")
    assert_curves(store, {"7": [(time, mag, ERROR)]}, 1e-9)
