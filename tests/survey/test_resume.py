"""Continuing a run: what is refused, and what is computed."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import qso_dask as qd
from qso_dask.engine.evidences import RETRY_EFFORT
from qso_dask.inference import estimate as estimate_module
from qso_dask.inference.result import Status
from qso_dask.models import registry
from qso_dask.models.priors import load_priors
from qso_dask.runs import schema
from qso_dask.runs.progress import read_progress
from tests.survey.harness import (
    MODELS,
    Spy,
    assert_same_bits,
    contents,
    curve_of,
    stored,
    write_csv,
)


@pytest.fixture
def spy(monkeypatch):
    monkeypatch.setattr(estimate_module, "estimate", spy := Spy(estimate_module.estimate))
    return spy


@pytest.fixture
def out(tmp_path):
    return tmp_path / "run"


@pytest.fixture
def run(source, out, client):
    def run(source=source, models=MODELS, **options):
        return qd.run(source, out, models=models, client=client, progress=False, **options)

    return run


@pytest.fixture
def finished(undisturbed, out):
    shutil.copytree(undisturbed, out)
    return contents(out)


@pytest.fixture
def table(source):
    return pd.read_csv(source, dtype={"id": str})


def test_a_finished_run_computes_nothing(run, finished, spy, out, undisturbed):
    run()
    assert not spy.take()
    assert_same_bits(out, undisturbed)


def test_a_pilot_grows_by_curves_and_models(run, spy, out, with_fixed_priors, monkeypatch):
    monkeypatch.setattr(schema, "CHUNK", 32)
    run(models="ou", ids=["070", "007", "033", "002"], priors="stripe82")
    assert spy.take() == {"ou": 4}
    run(models="ou,wiener", ids=["070", "007", "033", "002"])
    assert spy.take() == {"wiener": 4}
    partly = run(models="wiener,constant_noise")
    assert spy.take() == {"wiener": 76, "constant_noise": 80}
    assert (partly["status"].sel(model="ou") == Status.PENDING).sum() == 76
    run()
    assert spy.take() == {"ou": 76}
    assert_same_bits(out, with_fixed_priors)


@pytest.mark.parametrize("renames", range(1, 6))
def test_a_crash_while_a_pilot_grows_loses_nothing(run, spy, out, with_fixed_priors, renames):
    run(limit=60, priors="stripe82")
    spy.take()
    real, left = Path.rename, [renames]

    def rename(path, target):
        if ".committed" in f"{path}{target}" or left[0] < renames:
            left[0] -= 1
        result = real(path, target)
        if not left[0]:
            raise KeyboardInterrupt
        return result

    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "rename", rename)
        run()
    run()
    assert spy.take() == dict.fromkeys(MODELS, 20)
    assert_same_bits(out, with_fixed_priors)


def test_a_crash_while_a_model_is_added_leaves_the_old_run(run, out, undisturbed, monkeypatch):
    run(models="ou")
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(schema, "publish", lambda path: 1 / 0)
        run(models="car2,constant,wiener")
    assert list(stored(out)) == ["", "ou"]
    run()
    assert_same_bits(out, undisturbed)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"seed": 1}, r"seed was 0 and is now 1 \(`seed`\)"),
        ({"estimator": "prior"}, "estimator was 'adaptive' and is now 'prior'"),
        ({"target_error": 0.005}, "target_error was .* and is now 0.005"),
        ({"max_error": 0.5}, "cuts.max_error was 1.0 and is now 0.5"),
        ({"prior_width": 2}, r"ou.priors.sigma.log10_sd was .* \(`priors`"),
        ({"fit": "wiener"}, r"wiener.best_fit was 'best sample' .* \(`fit`\)"),
        ({"limit": 70}, "lacks 10 of the run's 80 curves, such as '070'"),
    ],
)
def test_other_settings_are_refused_by_name(run, finished, out, options, message):
    with pytest.raises(qd.InputError, match=message):
        run(**options)
    assert contents(out) == finished


def test_other_data_are_refused(run, finished, out, table, tmp_path):
    table.loc[table.index[table["id"] == "012"][3], "mag"] += 0.001
    with pytest.raises(qd.InputError, match="differ for 1 of the run's 80 curves, such as '012'"):
        run(write_csv(table, tmp_path / "changed.csv"))
    assert contents(out) == finished


def test_another_algorithm_version_is_refused(run, finished, monkeypatch):
    ou = registry.MODELS["ou"]
    monkeypatch.setitem(registry.EVERY_MODEL, "ou", replace(ou, version=ou.version + 1))
    with pytest.raises(qd.InputError, match=f"ou.algorithm_version was {ou.version} and is now"):
        run()


def test_object_columns_can_be_corrected_but_not_lost(run, finished, spy, table, tmp_path):
    objects = pd.DataFrame({"id": table["id"].unique(), "redshift": 1.0})
    run(objects=write_csv(objects, tmp_path / "objects.csv"))
    corrected = run(objects=write_csv(objects.assign(redshift=2.0), tmp_path / "objects.csv"))
    assert (corrected["redshift"] == 2).all()
    assert not spy.take()
    with pytest.raises(qd.InputError, match="lacks the run's per-object columns redshift"):
        run()


def test_retry_redoes_failed_tasks_alone(run, spy, out, table, with_fixed_priors, caplog):
    bad = curve_of(table, "011").digest
    spy.change = lambda curve, model, result: 1 / 0 if curve.digest == bad else result
    first = run(limit=40, priors="stripe82")
    assert (first["status"] == Status.FAILED).sum() == 3
    assert np.isnan(first["log10_evidence"].sel(curve="011")).all()
    assert "3 of 120 tasks failed" in caplog.text
    spy.take()

    run()
    assert spy.take() == dict.fromkeys(MODELS, 40)
    causes = qd.open_results(out, "ou")["failure"]
    assert causes.sel(curve="011") == "ZeroDivisionError: division by zero"
    assert [(f.first_curve, f.count) for f in read_progress(out).failures] == [("011", 1)] * 3

    spy.change = lambda curve, model, result: result
    run(retry=True)
    assert spy.efforts and sorted(spy.efforts) == sorted((model, 1) for model in MODELS)
    assert_same_bits(out, with_fixed_priors)


def test_retry_works_harder_on_what_did_not_converge(run, spy):
    spy.change = lambda curve, model, result: replace(result, status=Status.NOT_CONVERGED)
    run(models="ou", limit=3)
    spy.take()
    spy.change = lambda curve, model, result: result
    assert (run(models="ou", limit=3)["status"] == Status.NOT_CONVERGED).all()
    assert (run(models="ou", limit=3, retry=True)["status"] == Status.OK).all()
    assert spy.efforts == [("ou", RETRY_EFFORT)] * 3


def test_calibrated_priors_serve_a_growing_run(run, out, monkeypatch):
    seen = []

    def calibrate_store(store, *_):
        seen.append(len(store))
        return load_priors().adjusted(width=1 + len(store) / 70)

    monkeypatch.setattr("qso_dask.studies.calibration.calibrate.calibrate_store", calibrate_store)
    run(models="wiener", priors="calibrate", prior_width=2, limit=25)
    run(models="wiener", priors="calibrate", prior_width=2, limit=30)
    assert seen == [25]
    used = load_priors(out / "calibrated_priors.yaml", 2).describe(registry.MODELS["wiener"])
    assert qd.open_results(out, "wiener").attrs["priors"] == used
    with pytest.raises(qd.InputError, match=r"wiener\.priors"):
        run(models="wiener", priors="calibrate", prior_width=3, limit=30)
    run(models="wiener")
    assert (seen, qd.open_results(out, "wiener").attrs["priors"]) == ([25], used)


def test_priors_that_do_not_suit_are_pointed_out(run, table, tmp_path, caplog):
    run(models="wiener", priors="stripe82", limit=10)
    assert not [record for record in caplog.records if record.name == "qso_dask"]
    table["mag"] = 20 + 10 * (table["mag"] - 20)
    shutil.rmtree(tmp_path / "run")
    run(write_csv(table, tmp_path / "wild.csv"), models="wiener", priors="stripe82", limit=10)
    assert '`priors="learn"`' in caplog.text
