"""Every shape of table in every container."""

import gzip
import io
import json
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from astropy import units
from astropy.io import fits
from astropy.table import MaskedColumn, QTable, Table
from astropy.time import Time

from qso_dask.curves.ingest import reader
from qso_dask.curves.ingest.summary import describe
from qso_dask.curves.tables import containers, text
from tests.curves.helpers import (
    as_magnitudes,
    assert_curves,
    dropped,
    expected,
    one_curve,
    refused,
    survey,
    tar_of,
)

TABLE = survey()
TRUTH = expected(TABLE)
NESTED = TABLE.groupby("id").agg(list).reset_index()
ASTROPY_FORMATS = {"ecsv": "ascii.ecsv", "fits": "fits", "vot": "votable", "tbl": "ascii.ipac"}


def save(table, path):
    suffix = path.suffix[1:]
    if suffix == "parquet":
        table.to_parquet(path)
    elif suffix == "csv":
        table.to_csv(path, index=False)
    else:
        columns = {name: np.array(table[name].tolist()) for name in table}
        Table(columns).write(path, format=ASTROPY_FORMATS[suffix])
    return path


def files_of(table=TABLE):
    rows = table.groupby("id")
    return {f"{k}.csv": part.drop(columns="id").to_csv(index=False).encode() for k, part in rows}


def zip_of(files):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return stream.getvalue()


@pytest.mark.parametrize("gzipped", [False, True])
@pytest.mark.parametrize("suffix", ["csv", "parquet", *ASTROPY_FORMATS])
def test_long_table(ingest, write, tmp_path, monkeypatch, suffix, gzipped):
    monkeypatch.setattr("qso_dask.curves.tables.table.BATCH_VALUES", 30)
    path = save(TABLE.sample(frac=1, random_state=0), tmp_path / f"a.{suffix}")
    assert_curves(
        ingest(write("a.gz", gzip.compress(path.read_bytes())) if gzipped else path), TRUTH
    )


@pytest.mark.parametrize("suffix", ["csv", "parquet", "ecsv", "fits", "vot"])
def test_one_row_an_object(ingest, tmp_path, suffix):
    store = ingest(save(NESTED.assign(z=[0.5, 1.5, 2.5]), tmp_path / f"a.{suffix}"))
    assert_curves(store, TRUTH)
    assert store.objects["redshift"].tolist() == [0.5, 1.5, 2.5]


@pytest.mark.parametrize("suffix", ["ecsv", "fits", "vot"])
def test_arrays_of_varying_length(ingest, tmp_path, suffix):
    table = TABLE[3:]
    nested = table.groupby("id").agg(list)
    columns = {name: np.array([np.array(x) for x in nested[name]], object) for name in nested}
    path = tmp_path / f"a.{suffix}"
    if suffix == "fits":
        arrays = [fits.Column(name, "PD()", array=values) for name, values in columns.items()]
        ids = fits.Column("id", "20A", array=nested.index.tolist())
        fits.BinTableHDU.from_columns([ids, *arrays]).writeto(path)
    else:
        if suffix == "vot":
            columns = {n: np.array(list(map(np.ma.array, x)), object) for n, x in columns.items()}
        Table({"id": nested.index.tolist()} | columns).write(path, format=ASTROPY_FORMATS[suffix])
    assert_curves(ingest(path), expected(table))


def test_nested_structs(ingest):
    epochs = NESTED.drop(columns="id")
    of_lists = pa.array(epochs.to_dict("records"))
    of_structs = pa.array(
        [pd.DataFrame(row).to_dict("records") for row in epochs.to_dict("records")]
    )
    for nested in (of_lists, of_structs):
        assert_curves(ingest(pa.table({"id": NESTED["id"], "lc": nested})), TRUTH)
    both = pa.table({"id": NESTED["id"], "lc": of_lists, "other": of_structs.take([1, 2, 0])})
    with refused("lc.mjd, other.mjd are alike. Choose with --time-column"):
        ingest(both)
    assert_curves(ingest(both, time_column="lc.mjd"), TRUTH)


def test_lists_of_unequal_length_spoil_only_their_object(ingest):
    nested = NESTED.copy()
    nested.at[0, "mag"] = nested.at[0, "mag"][:-1]
    store = ingest(nested)
    assert_curves(store, TRUTH | {"007": np.zeros((0, 3))})
    assert dropped(store) == {"missing value": 12}


def test_from_python(ingest):
    assert_curves(ingest(TABLE), TRUTH)
    assert_curves(ingest(TABLE.set_index("id")), TRUTH)
    assert_curves(ingest(TABLE.astype({"id": "category", "mag": "Float64"})), TRUTH)
    assert_curves(ingest(Table.from_pandas(TABLE)), TRUTH)
    with refused("not a list"):
        ingest([1, 2, 3])


def test_astropy_times_units_and_masks(ingest):
    table = one_curve()
    flux, error = table["mag"].to_numpy(), table["mag_err"].to_numpy()
    time = Time(table["mjd"], format="mjd", scale="tdb")
    store = ingest(QTable({"time": time, "flux": flux * units.mJy, "flux_err": error * units.mJy}))
    assert_curves(store, expected(table.assign(**as_magnitudes(flux, error, 16.4)), "table"), 1e-9)
    assert store.attrs["time_system"] == "MJD (TDB)"
    masked = Table.from_pandas(table)
    masked["mag"] = MaskedColumn(masked["mag"], mask=np.arange(12) == 0)
    assert_curves(ingest(masked), expected(table[1:], "table"))


def test_integer_ids_keep_every_digit_and_rounded_ones_are_refused(ingest, tmp_path):
    table = survey([1234567890123456789, 1234567890123456788])
    for source in (table, save(table, tmp_path / "a.fits"), save(table, tmp_path / "a.parquet")):
        assert_curves(ingest(source), expected(table))
    with refused("digits are lost"):
        ingest(table.astype({"id": float}))
    assert ingest(survey([7.0, 12.0])).ids.tolist() == ["7", "12"]


def test_several_tables_in_a_file(ingest, tmp_path):
    hdus = [fits.table_to_hdu(Table.from_pandas(t)) for t in (one_curve(seed=1), one_curve())]
    hdus[1].name = "LATE"
    other = fits.table_to_hdu(Table({"start": [1.0], "stop": [2.0]}))
    fits.HDUList([fits.PrimaryHDU(), *hdus]).writeto(tmp_path / "one.fits")
    fits.HDUList([fits.PrimaryHDU(), other, hdus[1]]).writeto(tmp_path / "one.fit")
    with refused("--table"):
        ingest(tmp_path / "one.fits")
    assert_curves(ingest(tmp_path / "one.fits", table="late"), expected(one_curve()))
    assert_curves(ingest(tmp_path / "one.fit"), expected(one_curve()))


def test_votable_limits(ingest, write, tmp_path, monkeypatch):
    linked = '<VOTABLE><RESOURCE><TABLE><DATA><BINARY><STREAM href="file:rows.bin"/>'
    with refused("another address"):
        ingest(write("linked.vot", linked))
    monkeypatch.setattr(containers, "MAX_VOTABLE_BYTES", 100)
    with refused("at most 100 bytes"):
        ingest(save(TABLE, tmp_path / "a.vot"))


@pytest.mark.parametrize("pack", [None, tar_of, lambda files: tar_of(files, "w"), zip_of])
def test_one_file_an_object(ingest, write, tmp_path, pack):
    files = {f"lc/{name}": content for name, content in files_of().items()}
    files["lc/007.csv.gz"] = gzip.compress(files.pop("lc/007.csv"))
    parquet = files.pop("lc/1.4418.1930.csv")
    files["lc/1.4418.1930.parquet"] = pd.read_csv(io.BytesIO(parquet)).to_parquet()
    files |= {"README.md": b"Hello", "__MACOSX/lc/._007.csv": b"\0\5", "lc/.DS_Store": b"\0"}
    files |= {"lc/broken.csv.gz": files["lc/007.csv.gz"][:40], "lc/empty.csv": b"mjd,mag,mag_err\n"}
    if pack is None:
        for name, content in files.items():
            write(f"in/{name}", content)
    store = ingest(write("in.pack", pack(files)) if pack else tmp_path / "in")
    assert_curves(store, TRUTH)
    assert sorted(store.attrs["skipped_files"]) == ["lc/broken.csv.gz", "lc/empty.csv"]
    assert "lc/broken.csv.gz: It cannot be read" in describe(store.attrs)


@pytest.mark.parametrize("suffix", ["parquet", "fits", "vot"])
def test_a_truncated_file_is_named(ingest, write, tmp_path, suffix):
    content = save(survey(epochs=400), tmp_path / f"whole.{suffix}").read_bytes()
    cut = write(f"in/cut.{suffix}", content[: len(content) * 2 // 3])
    with refused(f"cut.{suffix}: It cannot be read"):
        ingest(cut)
    write("in/one.csv", one_curve().to_csv(index=False))
    assert ingest(cut.parent).attrs["skipped_files"] == [cut.name]


def test_files_read_together_are_judged_one_by_one(ingest, write):
    table = survey([f"q{i:02}" for i in range(20)])
    files = files_of(table) | {"q07x.csv": b"mjd,mag,mag_err\n1.5,20,0.1\n2,a,0.1\n3,b,0.1\n"}
    full_jd = table[table["id"] == "q11"].eval("mjd = mjd + 2400000.5")
    store = ingest(write("a.tar", tar_of(files | files_of(full_jd))))
    assert_curves(store, expected(table), 1e-9)
    assert store.attrs["skipped_files"] == ["q07x.csv"]


def test_part_of_a_file_never_passes_for_all_of_it(ingest, write, monkeypatch):
    monkeypatch.setattr(text, "BLOCK_CHARACTERS", 1000)
    content = gzip.compress(survey(epochs=9000).to_csv(index=False).encode())
    write("in/one.csv", one_curve().to_csv(index=False))
    with refused(r"long\.csv\.gz in .* cannot be read"):
        ingest(write("in/long.csv.gz", content[:-5000]).parent)


@pytest.mark.parametrize(("mode", "size"), [("w:gz", -30), ("w", 2048), ("w", 1700)])
def test_a_truncated_archive_is_refused(ingest, write, mode, size):
    files = files_of(survey(list("abc"), epochs=3000 if mode == "w:gz" else 12))
    with refused("damaged or cut short"):
        ingest(write("a.tar", tar_of(files, mode)[:size]))


@pytest.mark.parametrize("pack", [tar_of, zip_of])
def test_archives_are_never_unpacked(ingest, write, tmp_path, pack):
    content = one_curve().to_csv(index=False).encode()
    files = {"../up.csv": content, f"{tmp_path}/absolute.csv": content}
    links = {"link.csv": str(write("private.csv", content))} if pack is tar_of else {}
    store = ingest(write("in/a.pack", pack(files | links)))
    assert store.ids.tolist() == ["up", "absolute"]
    assert store.attrs["skipped_files"] == list(links)
    assert {p.name for p in tmp_path.rglob("*.csv")} <= {"private.csv"}
    assert [p.name for p in store.path.parent.iterdir()] == [store.path.name]


def test_a_zip_of_an_unknown_version_is_named(ingest, write):
    content = bytearray(zip_of(files_of()))
    content[content.index(b"PK\1\2") + 6] = 162
    with refused("a damaged archive"):
        ingest(write("a.zip", bytes(content)))


def test_a_spreadsheet_is_named_as_one(ingest, write):
    with refused("Save a spreadsheet as CSV"):
        ingest(write("a.xlsx", zip_of({"[Content_Types].xml": b"<Types/>"})))


def test_two_files_of_one_name_are_not_merged(ingest, write):
    content = one_curve().to_csv(index=False)
    write("in/g/one.csv", content)
    with refused(r"g/one\.csv and r/one\.csv"):
        ingest(write("in/r/one.csv", content).parents[1])


def test_two_archives_of_the_same_names_are_not_merged(ingest, write):
    write("in/1.zip", zip_of(files_of()))
    with refused(r"1\.zip/007\.csv and 2\.tar/007\.csv"):
        ingest(write("in/2.tar", tar_of(files_of(survey(seed=1)))).parent)


def test_a_folder_that_needs_an_option_is_refused_early(ingest, write, monkeypatch):
    monkeypatch.setattr(reader, "GIVE_UP_AFTER_FILES", 3)
    files = {f"{i}.dat": b"1.5 20.1 0.1\n2.5 20.2 0.1\n" for i in range(9)}
    with refused(r"--unit mag.*\(2 other files"):
        ingest(write("a.zip", zip_of(files)))


def test_partitions_in_folder_names(ingest, tmp_path):
    bands = pd.concat([TABLE.assign(band="g"), survey(seed=1).assign(band="r")], ignore_index=True)
    pq.write_to_dataset(pa.table(bands), tmp_path / "in", partition_cols=["band", "id"])
    (tmp_path / "in" / "hats.properties").write_text(json.dumps({}))
    with refused("bands g, r"):
        ingest(tmp_path / "in")
    store = ingest(tmp_path / "in", band="g")
    assert_curves(store, TRUTH)
    assert store.attrs["skipped_files"] == []
