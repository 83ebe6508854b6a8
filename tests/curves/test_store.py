"""The store: its format, its safety, and subsets of it."""

import json
import subprocess
import sys

import numpy as np
import pytest
import zarr

import qso_dask as qd
from qso_dask.curves import store_writer
from qso_dask.curves.curve import LightCurve
from qso_dask.curves.ingest.summary import describe
from qso_dask.curves.store import CurveStore
from tests.curves.helpers import assert_curves, expected, refused, survey

TABLE = survey(["100", "20", "3", "a", "03"]).assign(redshift=np.repeat([1, 2, 3, 4, 5.0], 12))
ORDER = ["3", "a", "03", "20", "100"]


def test_plain_zarr_reads_it(ingest):
    root = zarr.open_group(ingest(TABLE).path, mode="r")
    assert root["id"][:].tolist() == ORDER
    start, stop = root["epochs/offsets"][3:5]
    assert root["epochs/mag"][start:stop].tolist() == TABLE["mag"][12:24].tolist()
    assert root["objects/redshift"][:].tolist() == [3, 4, 5, 2, 1]
    assert root.attrs["format_version"] == 2


def test_slices_cross_chunks_and_shards(ingest, monkeypatch):
    monkeypatch.setattr(store_writer, "CHUNK", 4)
    monkeypatch.setattr(store_writer, "SHARD", 8)
    monkeypatch.setattr("qso_dask.curves.rows.BLOCK_ROWS", 30)
    table = survey(list(range(20)), epochs=5)
    store = ingest(table)
    assert_curves(store, expected(table))
    truth = [LightCurve(*expected(table)[name].T).digest for name in store.ids]
    assert store.digests.tolist() == truth
    assert [curve.digest for curve in store.read(7, 18)] == truth[7:18]
    assert (len(store.read(18, 99)), store.read(4, 4), store.read(20, 21)) == (2, [], [])


def test_the_digest_follows_ids_and_data_alone(ingest, write):
    digest = ingest(TABLE).attrs["digest"]
    assert ingest(write("a.csv", TABLE[::-1].to_csv(index=False))).attrs["digest"] == digest
    assert ingest(TABLE.replace({"id": {"a": "b"}})).attrs["digest"] != digest
    assert ingest(TABLE[1:]).attrs["digest"] != digest


def test_opening_is_light():
    check = "import qso_dask.curves.store, sys; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", check], text=True).split()
    assert not {"pandas", "astropy", "pyarrow", "xarray"} & set(loaded)


def test_a_csv_needs_neither_astropy_nor_scipy(write, tmp_path):
    check = "import qso_dask, sys; qso_dask.ingest(*sys.argv[1:]); print(*sys.modules)"
    arguments = [write("a.csv", TABLE.to_csv(index=False)), tmp_path / "out"]
    loaded = subprocess.check_output([sys.executable, "-c", check, *arguments], text=True).split()
    assert not {"astropy", "scipy", "pooch"} & set(loaded)


@pytest.mark.parametrize("from_store", [False, True])
def test_subsets(ingest, write, from_store):
    source = ingest(TABLE).path if from_store else TABLE
    assert ingest(source).attrs["digest"] == ingest(TABLE).attrs["digest"]
    assert ingest(source, limit=2).ids.tolist() == ORDER[:2]
    listed = write("ids.csv", "\ufeff# mine\r\nID,z\r\n100,1\r\n\r\n03 # faint\r\n20\r\nghost\r\n")
    store = ingest(source, ids=listed, limit=2)
    assert_curves(store, expected(TABLE[TABLE["id"].isin(["03", "20"])]))
    assert store.objects["redshift"].tolist() == [5, 2]
    assert store.attrs["summary"]["left_out"] == {"not in --ids": 2, "beyond --limit": 1}
    assert "lacks 1 id asked for: ghost" in describe(store.attrs)
    assert ingest(source, ids=[3]).ids.tolist() == ["3"]
    with refused("None of the 1 id asked for"):
        ingest(source, ids=["003"])


def test_a_store_cannot_be_cleaned_again(ingest):
    path = ingest(TABLE, band="g", error_floor=0.05).path
    assert len(ingest(path, band="g", error_floor=0.05)) == 5
    with refused("--bin 1.0 --band r cannot apply"):
        ingest(path, band="r", bin=1)


def test_nothing_is_overwritten_or_left_behind(write, tmp_path):
    kept = write("out/notes.txt", "mine")
    for out in (kept, kept.parent):
        with refused("already exists"):
            qd.ingest(TABLE, out)
    with refused("Cannot write"):
        qd.ingest(TABLE, kept / "store")
    with refused("No row"):
        qd.ingest(TABLE.assign(mag=np.nan), tmp_path / "out" / "store")
    assert list(kept.parent.iterdir()) == [kept]
    assert kept.read_text() == "mine"


def test_a_store_inside_the_source_folder_is_not_read_as_curves(write):
    folder = write("in/a.csv", TABLE.to_csv(index=False)).parent
    for name in ("first.zarr", "second.zarr"):
        assert qd.ingest(folder, folder / name).attrs["skipped_files"] == []


def test_damage_is_noticed(ingest):
    path = ingest(TABLE).path
    (path / "epochs/mag/c/0").unlink()
    with refused("damaged"):
        CurveStore.open(path).read(0, 1)
    with refused("damaged"):
        ingest(path)


def test_other_folders_and_versions_are_refused(ingest, tmp_path):
    with refused("not a curve store"):
        CurveStore.open(tmp_path)
    metadata = ingest(TABLE).path / "zarr.json"
    content = json.loads(metadata.read_text())
    content["attributes"]["format_version"] = 99
    metadata.write_text(json.dumps(content))
    with refused("format version 99"):
        CurveStore.open(metadata.parent)


def test_progress_reaches_the_end_of_each_stage(write, tmp_path):
    seen = {}
    source = write("a.csv", TABLE.to_csv(index=False))
    qd.ingest(source, tmp_path / "out", progress=lambda stage, *state: seen.update({stage: state}))
    assert seen == {"Reading": (source.stat().st_size,) * 2, "Grouping": (1, 1), "Cleaning": (5, 5)}
