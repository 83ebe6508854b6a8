"""What a run stores, and what readers see of it."""

import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import qso_dask as qd
from qso_dask.analysis import Run
from qso_dask.curves.store_writer import RESERVED_NAMES
from qso_dask.inference.estimate import estimate
from qso_dask.inference.result import Status
from qso_dask.inference.settings import EstimatorSettings
from qso_dask.models.priors import load_priors
from qso_dask.models.registry import MODELS as REGISTRY
from qso_dask.runs import results, schema
from qso_dask.runs.progress import read_progress
from qso_dask.runs.store import ResultStore
from tests.survey.harness import MODELS, assert_same_bits, curve_of, random_walks, stored, write_csv


def test_each_cell_holds_its_own_task(undisturbed, source):
    table, groups = pd.read_csv(source, dtype={"id": str}), stored(undisturbed)
    root, priors = groups[""], load_priors(undisturbed / "learned_priors.yaml")
    assert root["curve"].values.tolist() == [f"{index:03}" for index in range(80)]
    for name in ("000", "007", "041", "079"):
        curve = curve_of(table, name)
        assert root["n_epochs"].sel(curve=name) == len(curve)
        for model in MODELS:
            truth = estimate(curve, REGISTRY[model], priors, EstimatorSettings(), fit=model == "ou")
            cell = {**root.sel(curve=name, model=model), **groups[model].sel(curve=name)}
            for field in (*schema.TASK_VARIABLES, "max_log_likelihood", "flags"):
                np.testing.assert_array_equal(cell[field], getattr(truth, field))
            for parameter, row in zip(REGISTRY[model].parameters, truth.parameters, strict=True):
                np.testing.assert_array_equal(cell[parameter.name], row)
    assert (root["status"].sel(curve="007") == Status.TOO_FEW_EPOCHS).all()


def test_plain_xarray_reads_the_documented_layout(undisturbed):
    script = """
import json, sys, xarray as xr
root = xr.open_zarr(sys.argv[1])
assert root.log10_evidence.dims == root.status.dims == ("curve", "model")
assert root.status.dtype == "int8"
assert root.status.flag_meanings == "pending ok not_converged too_few_epochs failed"
assert root.status.flag_values == [0, 1, 2, 3, 4]
assert root.n_parameters.sel(model="ou") == 3
assert {"format_version", "package_version", "estimator", "target_error", "seed", "band",
        "time_system", "cuts", "input_digest"} <= set(root.attrs)
ou = xr.open_zarr(sys.argv[1], group="models/ou").load()
assert ou.tau.dims == ("curve", "statistic") and ou.tau.units == "day"
assert list(ou.statistic.values) == ["median", "low", "high", "best_fit"]
assert ou.tau.sel(curve="003", statistic="low") < ou.tau.sel(curve="003", statistic="high")
assert set(json.loads(ou.attrs["priors"])) == {"mean", "sigma", "tau"}
assert ou.attrs["algorithm_version"]
assert "qso_dask" not in sys.modules
"""
    command = [sys.executable, "-W", "error", "-c", script, undisturbed / "results.zarr"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


@pytest.mark.parametrize("load_bytes", [0, 10**8])
def test_everyday_xarray_works_on_text(undisturbed, monkeypatch, load_bytes):
    monkeypatch.setattr("qso_dask.runs.results.LOAD_BYTES", load_bytes)
    results, fits = qd.open_results(undisturbed), qd.open_results(undisturbed, "ou")
    assert fits["failure"].sel(curve="003").item() == ""
    long = results.where(results["n_epochs"] > 30, drop=True)
    best = long["log10_evidence"].idxmax("model").values.tolist()
    assert best == [MODELS[k] for k in long["log10_evidence"].values.argmax(axis=1)]
    assert results["log10_evidence"].idxmax("model").isnull().values.nonzero()[0].tolist() == [7]
    assert fits.where(results["n_epochs"] > 30, drop=True).sizes["curve"] == len(best)


def test_a_copied_run_opens_by_either_path(undisturbed, tmp_path):
    copy = shutil.copytree(undisturbed, tmp_path / "copy")
    awkward = shutil.copytree(undisturbed, tmp_path / "a; b?c#d|e")
    xr.testing.assert_identical(qd.open_results(awkward), qd.open_results(copy))
    xr.testing.assert_identical(qd.open_results(copy), stored(undisturbed)[""])
    xr.testing.assert_identical(qd.open_results(copy / "results.zarr", "ou"), stored(copy)["ou"])
    with pytest.raises(qd.InputError, match=r"no model 'weiner'\. Did you mean 'wiener'"):
        qd.open_results(copy, "weiner")
    with pytest.raises(qd.InputError, match="no such folder"):
        qd.open_results(tmp_path / "absent")
    (copy / "results.zarr" / "status" / "c.0.1").write_bytes(b"")
    for reader in (qd.open_results, read_progress):
        with pytest.raises(qd.InputError, match="is damaged"):
            reader(copy)


def test_changing_what_was_read_changes_no_later_reading(undisturbed):
    qd.open_results(undisturbed).attrs["cuts"].clear()
    qd.open_results(undisturbed, "ou").attrs["priors"]["tau"].clear()
    Run(undisturbed).attributes("ou")["priors"].clear()
    for group, model in (("", None), ("ou", "ou")):
        xr.testing.assert_identical(qd.open_results(undisturbed, model), stored(undisturbed)[group])


def test_tables_load_no_compiler(undisturbed):
    script = (
        "import sys; from qso_dask import analysis as a; "
        "a.study_table(a.Run(sys.argv[1]), 'ou'); assert 'numba' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script, undisturbed], check=True)


def test_other_curves_and_models_change_no_bit(undisturbed, source, client, tmp_path):
    ids = ["061", "005", "033"]
    options = {"priors": undisturbed / "learned_priors.yaml", "ids": ids, "client": client}
    few = qd.run(source, tmp_path / "few", models="ou_arch,wiener", **options)
    whole = qd.open_results(undisturbed).sel(curve=few["curve"])
    assert sorted(few["curve"].values) == sorted(ids)
    for name in schema.TASK_VARIABLES:
        xr.testing.assert_identical(few[name].sel(model="wiener"), whole[name].sel(model="wiener"))


def test_readers_see_the_journal(undisturbed, source, client, tmp_path, monkeypatch):
    """With a driver that never compacts, as if it had been killed at the very end."""
    out = tmp_path / "run"
    with monkeypatch.context() as patch:
        patch.setattr(schema, "CHUNK", 32)
        patch.setattr(ResultStore, "absorb", lambda *_: None)
        patch.setattr(ResultStore, "absorb_journal", lambda *_: None)
        qd.run(source, out, models=MODELS, client=client)
    assert (stored(out)[""]["status"] == Status.PENDING).all()

    monkeypatch.setattr(results, "LOAD_BYTES", 0)
    truth = stored(undisturbed)
    for rows in (5, slice(30, 70, 3), slice(None, None, -1), [64, 2, 33], slice(0, 0)):
        for model in (None, "ou"):
            seen = qd.open_results(out, model).isel(curve=rows)
            xr.testing.assert_identical(seen, truth[model or ""].isel(curve=rows))
    assert read_progress(out).models == read_progress(undisturbed).models

    torn, *_ = sorted((out / "journal").iterdir())
    torn.write_bytes(torn.read_bytes()[:-300])
    shutil.copy(torn, out / "journal" / "0123456789abcdef-0-31.crc.npy")
    assert read_progress(out).total("pending") == 32
    qd.run(source, out, models=MODELS, client=client)
    assert_same_bits(out, undisturbed)
    assert not any((out / "journal").iterdir())


def test_no_column_of_a_source_can_take_a_name_of_the_results():
    assert schema.RESERVED <= RESERVED_NAMES


def test_ids_and_columns_come_along(client, tmp_path):
    names = {"000": "007", "001": "J0012+34 <b>/é", "002": "1e5"}
    table = random_walks(3).replace({"id": names})
    objects = pd.DataFrame({"id": names.values(), "redshift": [0.5, 1.5, 2.5]})
    objects["model_label"] = ["a", "b", "c"]
    found = qd.run(
        write_csv(table, tmp_path / "curves.csv"),
        tmp_path / "run",
        models="wiener",
        objects=write_csv(objects, tmp_path / "objects.csv"),
        client=client,
    ).sel(curve=list(names.values()))
    assert found["redshift"].values.tolist() == [0.5, 1.5, 2.5]
    assert found["source_model_label"].values.tolist() == ["a", "b", "c"]
    assert found["model_label"].values.tolist() == [REGISTRY["wiener"].label]
