"""A store and a result of format version 1 stay usable.

format1.zip was written by version 0.1.0, at commit 9198051, and must never be made again. It holds
five simulated curves as `curves.csv`, their `run`, and in `values.json` all that `open_results`
then gave. The results of `wiener` are still in the journal, as a killed driver leaves them.

released1.zip holds two runs that version 0.1.0 made of `demo --limit 3`: `default`, with `--models
ou,wiener`, and `broad`, with `--models ou,sinusoid --priors broad --prior-width 2`.
"""

import json
import shutil
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
import zarr

import qso_dask as qd
from qso_dask import analysis
from qso_dask.analysis.advice import advice
from qso_dask.curves.store import CurveStore
from qso_dask.runs.progress import read_progress
from tests.regular_cadences import regular_curve
from tests.survey.harm import curve_readers, files_in, harm, harmed, outcome, results_readers
from tests.survey.harness import invoke, thread_client

IDS = ["007", "sim000", "sim003", "sim004", "J0123+45 é"]
STORED = ["ou", "sinusoid_ou", "constant", "wiener"]


@pytest.fixture
def old(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("format1.zip"), tmp_path)
    return tmp_path


def assert_holds_the_old_values(old, exactly):
    for model, variables in json.loads((old / "values.json").read_text()).items():
        found = qd.open_results(old / "run", model or None)
        if not exactly:
            found = found.sel(curve=IDS, **({} if model else {"model": STORED}))
        assert set(found.variables) == set(variables)
        for name, values in variables.items():
            np.testing.assert_equal(found[name].values.tolist(), values, f"{model} {name}")


def test_the_store_holds_the_rows_of_its_source(old, capsys):
    store, rows = CurveStore.open(old / "run/curves.zarr"), pd.read_csv(old / "curves.csv")
    kept = rows[(rows["mag_err"] > 0) & (rows["mag"] < 99)]
    assert store.ids.tolist() == IDS
    for name, curve, redshift in zip(IDS, store.read(0, 5), store.objects["redshift"], strict=True):
        own = kept[kept["id"] == name]
        np.testing.assert_allclose(
            [curve.time, curve.mag, curve.mag_err], own[["mjd", "mag", "mag_err"]].T, rtol=1e-15
        )
        assert redshift == own["redshift"].iloc[0]
    status, dropped, _ = invoke(capsys, "dropped", old / "run")
    assert (status, len(dropped.splitlines())) == (0, 1 + len(rows) - len(kept))


def test_the_results_open_whole(old):
    assert_holds_the_old_values(old, exactly=True)
    plain = xr.open_zarr(old / "run/results.zarr", chunks=None)
    xr.testing.assert_identical(
        plain["log10_evidence"][:, :3], qd.open_results(old / "run")["log10_evidence"][:, :3]
    )


def test_the_results_can_be_analysed(old, capsys):
    saved = pd.read_csv(old / "run/tables/confidence.csv")
    assert invoke(capsys, "tables", old / "run")[0] == 0
    made = pd.read_csv(old / "run/tables/confidence.csv")
    pd.testing.assert_frame_equal(made[saved.columns], saved)
    run = analysis.Run(old / "run")
    assert analysis.object_catalogue(run).index.tolist() == IDS
    assert run.draws("007", "ou", size=50).sizes["draw"] == 50


def test_the_run_can_be_resumed_with_more_curves_and_models(old):
    rows = pd.read_csv(old / "curves.csv")
    more = pd.concat([rows, rows[rows["id"] == "sim000"].assign(id="new")])
    models = [*STORED, "constant_noise"]
    with thread_client() as client:
        results = qd.run(more, old / "run", models=models, client=client, progress=False)
    assert (results["status"].sel(curve=["new", "sim000"], model=models) == 1).all()
    assert_holds_the_old_values(old, exactly=False)


@pytest.fixture
def released(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("released1.zip"), tmp_path)
    with thread_client() as client:
        yield partial(qd.run, "demo", client=client, progress=False)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("default", {}),
        ("default", {"priors": "default"}),
        ("broad", {"priors": "broad", "prior_width": 2}),
    ],
)
def test_a_released_run_resumes_under_its_own_priors(released, tmp_path, name, options):
    before = qd.open_results(tmp_path / name)
    priors = qd.open_results(tmp_path / name, "ou").attrs["priors"]
    models = [*before.model.values, "ou_robust"]
    after = released(tmp_path / name, limit=25, models=models, **options)
    assert (after.status == 1).all()
    kept = after.log10_evidence.sel(curve=before.curve, model=before.model)
    np.testing.assert_array_equal(kept, before.log10_evidence)
    added = qd.open_results(tmp_path / name, "ou_robust").attrs["priors"]
    assert priors["mean"]["family"] == "normal_about_median"
    assert {stem: added[stem] for stem in priors} == priors
    released(tmp_path / name, limit=25, models=models, **options)


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("default", {"priors": "stripe82", "models": "constant"}, "cannot be compared"),
        ("default", {"priors": "broad"}, "cannot be compared"),
        ("default", {"prior_width": 2}, r"ou\.priors\.sigma"),
        ("broad", {"priors": "broad", "prior_width": 3}, r"ou\.priors\.sigma"),
        ("broad", {"priors": "learn"}, "keeps the priors"),
    ],
)
def test_a_released_run_refuses_other_priors(released, tmp_path, name, options, message):
    with pytest.raises(qd.InputError, match=message):
        released(tmp_path / name, limit=3, **{"models": "ou"} | options)


def test_a_released_run_is_searched_for_periods(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("released1.zip"), tmp_path)
    with thread_client() as client:
        found = qd.periodicity(tmp_path / "default", effort=0.1, client=client, progress=False)
    assert np.isfinite(found["log10_bayes_factor"]).sum() == 3


def test_searches_of_the_released_version_on_regular_cadences_get_a_note(
    released, tmp_path, monkeypatch
):
    released(tmp_path / "broad", limit=3, models="sinusoid,dho")
    run = analysis.Run(tmp_path / "broad")
    assert not advice(run)
    monkeypatch.setattr(analysis.Run, "curve", lambda *_: regular_curve(2)[0])
    assert advice(run)[0].startswith("Version 0.1.0 computed sinusoid, and could miss")


def test_the_released_default_can_be_restored_and_is_not_compared_with_a_flat_one(
    released, tmp_path
):
    """As the changelog says."""
    text = (Path(qd.__file__).parent / "models/priors_demo.yaml").read_text()
    old = tmp_path / "old.yaml"
    old.write_text(text.replace("family: flat", "family: normal_about_median, sd: 0.235"))
    for priors, change in ((old, "log10 evidence"), ("demo", "Bayes factor")):
        released(new := tmp_path / change, limit=3, models="ou,wiener", priors=priors)
        tables = analysis.compare_runs(analysis.Run(tmp_path / "default"), analysis.Run(new))
        assert change in tables["evidences"].title
    restored, then = (qd.open_results(tmp_path / n) for n in ("log10 evidence", "default"))
    np.testing.assert_allclose(restored.log10_evidence, then.log10_evidence, atol=0.02)
    released(tmp_path / "default", limit=3, models="ou,wiener,dho", priors=old)


@pytest.mark.parametrize("way", ["remove", "cut"])
def test_no_lost_or_cut_file_of_a_released_run_reads_as_a_value(tmp_path, way):
    shutil.unpack_archive(Path(__file__).with_name("released1.zip"), tmp_path)
    run = tmp_path / "default"
    assert read_progress(run).state == "finished"
    for store, readers in (("results", results_readers(run)), ("curves", curve_readers(run))):
        truth = [repr(reader()) for reader in readers]
        for path in files_in(run / f"{store}.zarr"):
            with harmed(path, way):
                for reader, right in zip(readers, truth, strict=True):
                    found = outcome(reader)
                    assert found == right or isinstance(found, qd.InputError), path
                assert isinstance(outcome(lambda: read_progress(run)), qd.InputError), path


def test_a_missing_chunk_is_noticed_though_a_model_is_in_the_journal(old):
    run = old / "run"
    for path in files_in(run / "results.zarr"):
        with harmed(path, "remove"):
            assert isinstance(outcome(lambda: read_progress(run)), qd.InputError), path
    harm(next((run / "journal").iterdir()), "cut")
    assert read_progress(run).total("pending") == 5


@pytest.mark.parametrize(
    ("name", "before", "after", "message"),
    [
        ("results.zarr/zarr.json", b'"log10_sd": 0.', b'"log10_sd": 1.', "disagrees with zarr"),
        ("results.zarr/zarr.json", b'"seed"', b'"sead"', "lacks some of its entries"),
        ("results.zarr/curve/c.0", b"sim003", b"sim002", "curve does not match the digest"),
        ("curves.zarr/id/c/0", b"sim003", b"sim002", "id does not match the digest"),
    ],
)
def test_changes_that_something_else_belies_are_noticed(old, name, before, after, message):
    path = old / "run" / name
    if path.name == "zarr.json":
        path.write_bytes(path.read_bytes().replace(before, after, 1))
    else:
        array = zarr.open_array(str(path).rpartition("/c")[0], mode="r+")
        array[IDS.index(before.decode())] = after.decode()
    with pytest.raises(qd.InputError, match=message):
        analysis.Run(old / "run").store.ids.tolist()


def test_a_damaged_released_run_is_repaired_and_gains_checksums(released, tmp_path):
    run = tmp_path / "default"
    before = [qd.open_results(run, model) for model in (None, "ou", "wiener")]
    for name in ("model/c.0", "model_class/c.0", "redshift/c.0", "status/c.0.1"):
        harm(run / "results.zarr" / name, "remove")
    harm(run / "curves.zarr/epochs/mag/c/0", "cut")
    after = released(run, limit=3, models="ou,wiener")
    assert (read_progress(run).state, after.attrs["format_version"]) == ("finished", 2)
    xr.testing.assert_identical(qd.open_results(run, "ou"), before[1])
    xr.testing.assert_equal(after.sel(model="ou"), before[0].sel(model="ou"))
    np.testing.assert_allclose(after.log10_evidence, before[0].log10_evidence, atol=0.02)
    assert qd.open_results(run, "wiener").attrs == before[2].attrs
    harm(run / "results.zarr/models/ou/tau/c.0.0", "flip")
    with pytest.raises(qd.InputError, match="damaged"):
        qd.open_results(run, "ou")
