"""Reading several bands: each must come out as it does when it is read alone."""

import numpy as np
import pandas as pd
import pytest

import qso_dask as qd
from qso_dask.curves.dropped import dropped_rows


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"id": rng.choice(["a", "b", "c"], 300), "band": rng.choice([*"gri"], 300)})
    rows = rows.assign(
        mjd=rng.integers(55_000, 55_400, 300), mag=rng.normal(20, 0.02, 300).round(4)
    )
    rows.loc[rows["band"] == "r", "mag"] -= 7  # further than one band's cuts would allow
    rows.loc[rows.query("id == 'a' and band == 'r'").index[9], "mag"] += 1
    return rows.query("id != 'c' or band != 'g'").assign(mag_err=0.02, redshift=1.5)


def read(source, folder, **options):
    return qd.ingest(source, folder / f"{len([*folder.iterdir()])}.zarr", progress=False, **options)


def digests(store, *places):
    return [curve.only(*places).digest for curve in store.read(0, len(store))]


def test_each_band_is_cleaned_alone_and_a_store_serves_any_of_them(table, tmp_path):
    store = read(table, tmp_path, band="g,r,i")
    assert store.bands == (("g", "r", "i"), (4686, 6166, 7480))
    assert [curve.can_be_fitted for curve in store.read(0, 3)] == [True, True, False]
    assert [row[-2:] for row in dropped_rows(store)] == [("clipped", "r")]
    assert not store.objects["error_bars_fail"].any()
    store.verify()
    for k, name in enumerate("gri"):
        alone = read(table, tmp_path, band=name, clip=5)
        assert digests(store, k) == list(alone.digests)
        assert read(store.path, tmp_path, band=name).attrs["digest"] == alone.attrs["digest"]
    two = read(store.path, tmp_path, band=["i", "g"], limit=2)
    assert two.attrs["digest"] == read(table, tmp_path, band="i,g", limit=2).attrs["digest"]
    rows = table.query("id == 'b'")
    curve = qd.LightCurve(rows["mjd"], rows["mag"], 0.02, rows["band"])
    assert curve.digest == read(store.path, tmp_path, ids=["b"]).digests[0]


@pytest.mark.parametrize("name", ["{id}_{band}.csv", "{band}/{id}.csv", "{id}/{band}.csv"])
def test_a_folder_with_a_file_for_each_band(table, tmp_path, name):
    for (own, band), rows in table.groupby(["id", "band"]):
        (path := tmp_path / "files" / name.format(id=own, band=band)).parent.mkdir(
            exist_ok=True, parents=True
        )
        rows[["mjd", "mag", "mag_err"]].to_csv(path, index=False)
    stores = [read(source, tmp_path, band="g,r") for source in (tmp_path / "files", table)]
    assert stores[0].attrs["digest"] == stores[1].attrs["digest"]


def test_ztfs_ids_are_joined_by_position(table, tmp_path):
    number = table["id"].map({"a": 1, "b": 2, "c": 3})
    ztf = table.rename(columns={"mag_err": "magerr"}).assign(
        oid=(10 - number) * 100 + table["band"].map({"g": 1, "r": 2, "i": 3}),
        filtercode="z" + table["band"],
        ra=number + 1e-4 * (table["band"] == "r"),
        dec=5.0,
        catflags=0,
    )
    store = read(ztf.drop(columns=["id", "band"]), tmp_path, band="g,r")
    assert list(store.ids) == ["801", "901", "702"]
    assert store.bands.wavelengths == (4747, 6366)
    assert list(store.digests[[1, 0, 2]]) == list(read(table, tmp_path, band="g,r").digests)
    one = read(ztf.drop(columns=["id", "band"]), tmp_path, band="g,r", ids=["901"])
    assert list(one.digests) == [store.digests[1]]


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({}, {"band": "g,z"}, "has no band z"),
        ({}, {"band": "g,g"}, "Name each band once"),
        ({}, {"band": "g,r", "wavelengths": "g=blue"}, "must give Angstrom"),
        ({"band": None}, {"band": "g,r"}, "has no column of bands"),
        ({"id": lambda t: t["id"] + t["band"]}, {"band": "g,r"}, "No object has epochs in g and"),
    ],
)
def test_bands_that_cannot_be_joined_are_refused(table, tmp_path, change, options, message):
    table = table.assign(**change).dropna(axis=1)
    with pytest.raises(qd.InputError, match=message):
        read(table, tmp_path, **options)
    assert not [*tmp_path.iterdir()]
