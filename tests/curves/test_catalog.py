"""Catalogue entries, downloads from a loopback server, and users' own formats."""

import gzip
import hashlib
import socket
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import yaml

import qso_dask as qd
from qso_dask.curves.ingest import download
from qso_dask.curves.ingest.catalog import load_catalog
from qso_dask.curves.ingest.summary import describe
from tests.curves.helpers import assert_curves, dropped, expected, refused, survey, tar_of

TABLE = survey()
CONTENT = gzip.compress(TABLE.to_csv(index=False).encode())
SHA256 = hashlib.sha256(CONTENT).hexdigest()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests += 1
        kind = self.path.split("/")[1]
        body = {"page": b"<html>Log in</html>", "good": CONTENT}.get(kind, CONTENT[:-20])
        self.send_response(404 if kind == "gone" else 200)
        if kind != "unsized":
            self.send_header("Content-Length", len(CONTENT if kind == "short" else body))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests = 0
        server.url = lambda kind: f"http://127.0.0.1:{server.server_port}/{kind}/lc.csv.gz"
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        yield server
        server.shutdown()
        thread.join()


@pytest.fixture
def catalog(write):
    """A catalogue file with the one entry `mine`."""
    return lambda **entry: write("catalog.yaml", yaml.safe_dump({"sources": {"mine": entry}}))


def test_a_download_is_shown_checked_and_cached(server, catalog, ingest, tmp_path, monkeypatch):
    monkeypatch.setattr(download.platformdirs, "user_cache_path", lambda name: tmp_path / name)
    path, stages = catalog(curves={"url": server.url("good"), "sha256": SHA256}, count=3), {}
    store = ingest("mine", catalog=path, progress=lambda stage, *n: stages.update({stage: n}))
    assert_curves(store, expected(TABLE))
    assert stages["Downloading lc.csv.gz"] == (len(CONTENT), len(CONTENT))
    assert [p.name for p in (tmp_path / "qso-dask/mine").iterdir()] == ["lc.csv.gz"]
    assert len(ingest("mine", catalog=path)) == 3
    assert server.requests == 1


@pytest.mark.parametrize(
    ("kind", "sha256", "cause"),
    [
        ("gone", None, "404"),
        ("short", None, "broke off"),
        ("unsized", None, "broke off"),
        ("page", None, "web page"),
        ("good", "a" * 64, f"SHA-256 is {SHA256}"),
    ],
)
def test_a_broken_download_leaves_nothing(server, catalog, ingest, tmp_path, kind, sha256, cause):
    path = catalog(curves={"url": server.url(kind), "sha256": sha256})
    with refused(cause):
        ingest("mine", catalog=path, data_dir=tmp_path / "data")
    assert not list((tmp_path / "data").iterdir())


def test_offline_says_which_files_to_put_where(catalog, ingest, write, tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        base = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        path = catalog(curves=f"{base}/lc.csv.gz", objects=f"{base}/z.csv")
        with refused(f"cannot be reached.*{base}/lc.csv.gz and {base}/z.csv .*folder .*data"):
            ingest("mine", catalog=path, data_dir=tmp_path / "data")
        write("data/lc.csv.gz", CONTENT)
        write("data/z.csv", "id,z\n007,1.5\n")
        assert (
            ingest("mine", catalog=path, data_dir=tmp_path / "data").objects["redshift"][0] == 1.5
        )


def test_a_wrong_file_is_neither_used_nor_replaced(server, catalog, ingest, write):
    own = write("data/lc.csv.gz", "something else")
    path = catalog(curves={"url": server.url("good"), "sha256": SHA256})
    with refused("not the file that mine needs"):
        ingest("mine", catalog=path, data_dir=own.parent)
    assert (own.read_text(), server.requests) == ("something else", 0)


def test_the_count_is_checked_even_for_a_subset(catalog, ingest, write):
    write("lc.csv.gz", CONTENT)
    with refused("should have 4 objects, but its files hold 3"):
        ingest("mine", catalog=catalog(curves="lc.csv.gz", count=4), limit=1)
    store = ingest("mine", catalog=catalog(curves="lc.csv.gz", count=4, count_tolerance=1))
    assert "3 objects were found, where 4 are expected" in describe(store.attrs)


def test_an_entry_gives_defaults_that_options_override(catalog, ingest, write):
    write("lc.csv", TABLE.assign(band=["g", "r", "r"] * 12).to_csv(index=False))
    path = catalog(curves="lc.csv", options={"band": "g"})
    assert_curves(ingest("mine", catalog=path), expected(TABLE[::3]))
    assert ingest("mine", catalog=path, band="r").objects["n_epochs"].tolist() == [8, 8, 8]


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"curvs": "a.csv"}, "unknown key 'sources.mine.curvs'"),
        ({"curves": "a.csv", "options": {"bnad": "g"}}, "options.bnad"),
        ({"curves": "a.csv"}, r"a\.csv, which does not exist"),
        ({}, "lacks the key 'curves'"),
    ],
)
def test_a_faulty_entry_is_named(catalog, ingest, entry, message):
    with refused(message):
        ingest("mine", catalog=catalog(**entry))


def test_unknown_sources_formats_and_options(ingest):
    with refused("Did you mean 'stripe82'"):
        ingest("stripe28")
    with refused("Did you mean 'ogle'"):
        ingest(TABLE, format="ogel")
    with refused("unknown key 'bnad'"):
        ingest(TABLE, bnad="g")
    with refused("--merge or --split, not both"):
        ingest(TABLE, merge=True, split=True)


def test_a_new_survey_is_a_few_lines_of_yaml(ingest, write):
    formats = """
    formats:
      my_telescope:
        recognise: [star, clock, bright]
        id: star
        time: clock
        time_zero: 2450000.5
        mag: bright
        error: spread
        missing: [22.222]
        flags: [{column: cloud, max: 0.5}]
    """
    table = TABLE.assign(mjd=TABLE["mjd"] - 50000, cloud=[0.9] + [0.1] * 35)
    table.loc[1, "mag"] = 22.222
    table.columns = ["star", "clock", "bright", "spread", "cloud"]
    store = ingest(write("a.csv", table.to_csv(index=False)), catalog=write("c.yaml", formats))
    assert_curves(store, expected(TABLE[2:]), 1e-9)
    assert dropped(store) == {"quality flag": 1, "missing value": 1}
    assert "my_telescope: id = star" in describe(store.attrs)


def test_the_papers_sample_is_cut_on_redshift(ingest, write):
    entry = load_catalog().sources["ivezic2007"]
    redshifts = [0.079, -9.9, 0.08] + [1.5] * (entry.count - 1)
    curve = b"52000.100000 g 20.100 0.020\n52000.200000 r 19.100 0.020\n#52001.1 g -99.000 0.1\n"
    files = {f"LC_{i}.dat": curve for i in range(len(redshifts))} | {"LC_sort.tcl.dat": b"exit\n"}
    header = "# Variable sources\n#  ID ra dec r zQSO\n"
    objects = header + "".join(f"{i} 1.5 0.5 19.5 {z}\n" for i, z in enumerate(redshifts))
    write("stripe82candidateVar_v1.1.dat.gz", gzip.compress(objects.encode()))
    store = ingest("ivezic2007", data_dir=write("AllLCs.tar.gz", tar_of(files)).parent)
    assert (len(store), store.ids[0], store.objects["redshift"][0]) == (6304, "2", 0.08)
    assert store.read(0, 1)[0].mag.tolist() == [20.1]


def test_the_demo_is_labelled_as_simulated(tmp_path):
    store = qd.ingest("demo", tmp_path / "demo")
    assert (len(store), store.attrs["simulated"]) == (200, True)
    assert "simulated" in describe(store.attrs).splitlines()[0]
    assert "ou" in store.objects["true_model"]
