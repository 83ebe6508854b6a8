"""A damaged run gives the right values or names the damage, and repeating `run` repairs it."""

import json
import os
import shutil
from functools import partial

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import qso_dask as qd
from qso_dask.curves import store_writer
from qso_dask.curves.store import CurveStore
from qso_dask.inference import estimate as estimate_module
from qso_dask.runs import journal, results, schema
from qso_dask.runs.claim import claim
from qso_dask.runs.folder import RunFolder
from qso_dask.runs.progress import read_progress
from qso_dask.runs.store import ResultStore
from qso_dask.storage.chunks import Chunks
from tests.survey.harm import (
    WAYS,
    curve_readers,
    files_in,
    harm,
    harmed,
    outcome,
    plain,
    results_readers,
)
from tests.survey.harness import Spy, contents, curve_of, invoke, random_walks, write_csv

SEED = int(os.environ.get("QSO_DASK_DAMAGE_SEED", 0))
MODELS = ["ou", "wiener"]
CURVES, CHUNK = 24, 16
TABLE = random_walks(CURVES, short=[7]).assign(
    redshift=lambda rows: rows["id"].astype(int) / 10, field=lambda rows: "f" + rows["id"]
)
TABLE.loc[[3, 500], "mag_err"] = 0.0


@pytest.fixture(scope="module")
def spy():
    """Results have two chunks, epochs two shards, and `wiener` fails on one curve."""
    spy, bad = Spy(estimate_module.estimate), curve_of(TABLE, "020").digest

    def fail_once(curve, model, result):
        return 1 / 0 if (curve.digest, model.name) == (bad, "wiener") else result

    spy.change = fail_once
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(estimate_module, "estimate", spy)
        patch.setattr(schema, "CHUNK", CHUNK)
        patch.setattr(store_writer, "CHUNK", 256)
        patch.setattr(store_writer, "SHARD", 512)
        yield spy


@pytest.fixture(scope="module")
def csv(tmp_path_factory):
    return write_csv(TABLE, tmp_path_factory.mktemp("source") / "curves.csv")


@pytest.fixture(scope="module")
def run(csv, client, spy):
    """Gives the number of tasks of each model that it computed."""

    def run(out, source=csv, models=MODELS, **options):
        spy.take()
        qd.run(source, out, models=models, client=client, progress=False, **options)
        return spy.take()

    return run


@pytest.fixture(scope="module")
def sound(tmp_path_factory, run):
    """Its priors are learned from a pilot, so that learning them again would give others."""
    out = tmp_path_factory.mktemp("sound")
    run(out, limit=21)
    run(out)
    return out


@pytest.fixture
def out(sound, tmp_path):
    return shutil.copytree(sound, tmp_path / "run")


def stored_files(run):
    beside = [run / "metadata_copy.json", run / "learned_priors.yaml"]
    return [*files_in(run / "results.zarr", run / "curves.zarr"), *beside]


def assert_same_files(run, reference):
    ours, theirs = (
        {path.relative_to(folder): path.read_bytes() for path in stored_files(folder)}
        for folder in (run, reference)
    )
    assert [name for name in {*ours, *theirs} if ours.get(name) != theirs.get(name)] == []
    assert read_progress(run).state == "finished"


@pytest.mark.parametrize("way", WAYS)
def test_no_damage_to_any_file_reads_as_a_value(sound, way):
    readers = {"results.zarr": results_readers(sound), "curves.zarr": curve_readers(sound)}
    truth = {reader: repr(reader()) for own in readers.values() for reader in own}
    for path in stored_files(sound):
        store, *within = path.relative_to(sound).parts
        with harmed(path, way, SEED):
            for reader in readers.get(store, ()):
                found = outcome(reader)
                assert found == truth[reader] or "/".join(within) in str(found), path
                assert found == truth[reader] or isinstance(found, qd.InputError), path
            refusal = outcome(lambda: read_progress(sound))
            assert isinstance(refusal, qd.InputError), path
            assert ("/".join(within) or store) in str(refusal)


@pytest.mark.parametrize("way", WAYS)
def test_repeating_the_run_restores_every_file(run, out, sound, way):
    """The files are damaged in two random halves; the metadata and their copy are not in one."""
    apart = [out / "results.zarr/zarr.json", out / "metadata_copy.json"]
    others = [path for path in stored_files(out) if path not in apart]
    order = np.random.default_rng([SEED, WAYS.index(way)]).permutation(len(others))
    for first, half in zip(apart, np.array_split(order, 2), strict=True):
        for path in (first, *(others[k] for k in half)):
            harm(path, way, SEED)
        run(out)
        assert_same_files(out, sound)


@pytest.mark.parametrize(
    ("name", "tasks"),
    [
        ("status/c.0.1", {"wiener": CHUNK}),
        ("models/ou/flags/c.1", {"ou": CURVES - CHUNK}),
        ("curve/c.0", {}),
        ("zarr.json", {}),
    ],
)
def test_only_lost_tasks_are_computed_again(run, out, sound, name, tasks):
    harm(out / "results.zarr" / name, "remove")
    assert run(out) == tasks
    assert_same_files(out, sound)


def test_a_run_that_has_lost_all_its_results_keeps_its_priors(run, out, sound):
    shutil.rmtree(out / "results.zarr")
    (out / "qso-dask.lock").unlink()
    with pytest.raises(qd.InputError, match=r"zarr\.json is missing.* repeat the command"):
        qd.open_results(out)
    assert run(out) == dict.fromkeys(MODELS, CURVES)
    assert_same_files(out, sound)


def test_what_cannot_be_repaired_is_left_as_it_is(run, out):
    harm(out / "results.zarr/status/c.0.0", "cut")
    before = contents(out)
    with pytest.raises(qd.InputError, match=r"seed was 0.* damaged, where status/c\.0\.0"):
        run(out, seed=1)
    assert contents(out) == before
    for name in ("results.zarr/zarr.json", "metadata_copy.json"):
        harm(out / name, "flip")
    before = contents(out)
    with pytest.raises(qd.InputError, match=r"damaged: zarr\.json .* a new `out`"):
        run(out)
    assert contents(out) == before


def test_an_edited_file_of_priors_is_put_back_but_not_lost(run, out, sound):
    (out / "learned_priors.yaml").write_text("mine")
    assert not run(out)
    assert_same_files(out, sound)
    assert (out / "learned_priors.yaml.changed").read_text() == "mine"


def test_a_model_that_is_left_out_gets_back_what_it_lost_and_no_more(run, tmp_path):
    run(tmp_path, limit=3, priors="broad")
    run(tmp_path, models="ou")
    before = plain(qd.open_results(tmp_path, "wiener"))
    harm(tmp_path / "results.zarr/models/wiener/sigma/c.0.0", "flip")
    assert run(tmp_path, models="ou") == {"wiener": 3}
    assert repr(plain(qd.open_results(tmp_path, "wiener"))) == repr(before)

    # Pending chunks are rightly absent.
    assert not (tmp_path / "results.zarr/log10_evidence/c.1.1").exists()
    assert read_progress(tmp_path).total("pending") == CURVES - 3
    harm(tmp_path / "results.zarr/status/c.1.1", "remove")
    with pytest.raises(qd.InputError, match=r"status/c\.1\.1 is missing"):
        read_progress(tmp_path)


def test_files_that_an_earlier_copy_left_behind_are_damage(run, out, sound, tmp_path):
    priors, earlier = sound / "learned_priors.yaml", tmp_path / "earlier"
    run(earlier, limit=CHUNK + 1, priors=priors)
    name = "results.zarr/models/ou/tau/c.1.0"
    shutil.copy(earlier / name, out / name)
    with pytest.raises(qd.InputError, match=r"tau/c\.1\.0 lacks the values of finished tasks"):
        qd.open_results(out, "ou")
    shutil.copy(earlier / "results.zarr/zarr.json", out / "results.zarr")
    with pytest.raises(qd.InputError, match=r"zarr\.json is out of date"):
        read_progress(out)
    assert run(out) == {"ou": CURVES - CHUNK}
    assert_same_files(out, sound)


def test_a_task_is_not_saved_as_ok_without_its_values(run, spy, tmp_path, monkeypatch):
    def spoil(curve, model, result):
        result.parameters[-1] = np.nan
        return result

    monkeypatch.setattr(spy, "change", spoil)
    run(tmp_path, models="ou", limit=1)
    assert "gave NaN" in read_progress(tmp_path).failures[0].cause


@pytest.fixture
def killed(out, sound):
    """As a driver leaves a run when it is killed before it moves in the first chunk of `ou`."""
    store, rows = ResultStore(RunFolder(out)), slice(0, CHUNK)
    names = [name for name in store.variables("ou") if name != "failure"]
    entry = journal.Entry(np.arange(CHUNK), {n: store.read(n, "ou", rows) for n in names}, [])
    for name in names:
        store.chunks(name, "ou").path(0).unlink()
    store.chunks("status", "ou").write(0, np.zeros(CHUNK))
    return journal.write(out / "journal", store.fingerprint("ou"), entry)


def test_a_crash_between_any_two_writes_is_no_damage(run, out, sound, killed, monkeypatch):
    truth, real = [repr(reader()) for reader in results_readers(sound)], Chunks.write
    seen = []

    def write(chunks, number, values):
        real(chunks, number, values)
        seen.append([repr(reader()) for reader in results_readers(out)])
        assert read_progress(out).state == "finished"

    with monkeypatch.context() as patch:
        patch.setattr(Chunks, "write", write)
        ResultStore(RunFolder(out)).absorb_journal()
    assert seen == [truth] * 8
    assert_same_files(out, sound)


def test_a_crash_while_a_model_is_added_is_no_damage(run, out, sound, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(schema, "publish", lambda path: 1 / 0)
        run(out, models="constant")
    assert read_progress(out).state == "finished"
    assert not run(out)
    assert_same_files(out, sound)


def test_a_damaged_file_of_the_journal_is_work_not_yet_done(run, out, sound, killed):
    for way, seed in [(way, seed) for way in WAYS for seed in range(20)]:
        with harmed(killed, way, SEED + seed):
            assert qd.open_results(out, "ou")["tau"][:CHUNK].isnull().all()
    harm(killed, "flip")
    assert read_progress(out).state == "stopped"
    assert run(out) == {"ou": CHUNK}
    assert_same_files(out, sound)


def test_a_repair_keeps_what_is_in_the_journal(run, out, sound, killed):
    harm(out / "results.zarr/status/c.0.0", "cut")
    assert not run(out)
    assert_same_files(out, sound)


def test_a_driver_that_is_about_to_repair_is_running(out):
    harm(out / "results.zarr/status/c.0.0", "cut")
    with claim(RunFolder(out)):
        assert read_progress(out).state == "running"


def test_large_results_name_damage_when_it_is_read(out, sound, monkeypatch):
    monkeypatch.setattr(results, "LOAD_BYTES", 0)
    for name in ("redshift/c.1", "field/c.1", "log10_evidence/c.1.0"):
        harm(out / "results.zarr" / name, "remove")
    found = qd.open_results(out)
    for rows in (slice(CHUNK), [9, 2], 3):
        xr.testing.assert_identical(found.isel(curve=rows), qd.open_results(sound).isel(curve=rows))
    for name in ("redshift", "field", "log10_evidence"):
        with pytest.raises(qd.InputError, match=rf"{name}/c\.1\S* is missing"):
            found[name].load()


def test_plain_xarray_refuses_a_corrupt_chunk(out):
    harm(out / "results.zarr/redshift/c.0", "flip")
    with pytest.raises(ValueError, match="checksum"):
        xr.open_zarr(out / "results.zarr").load()


@pytest.mark.parametrize(
    ("name", "commands"),
    [
        ("results.zarr/redshift/c.0", ["tables RUN", "compare RUN RUN", "periodicity RUN"]),
        (
            "results.zarr/models/ou/tau/c.1.0",
            [
                "status RUN --json",
                "export RUN --out NEW.csv",
                "report RUN",
                "plot RUN 003 --out NEW.png",
                "simulate --fits RUN --out NEW",
            ],
        ),
        (
            "curves.zarr/epochs/mag/c/1",
            ["figures RUN --out NEW", "ingest RUN/curves.zarr --out NEW", "confusion RUN"],
        ),
        (
            "curves.zarr/zarr.json",
            [
                "dropped RUN",
                "run RUN/curves.zarr --out RUN --dry-run",
                "simulate --cadence RUN --out NEW",
            ],
        ),
    ],
)
def test_commands_name_the_damage(out, tmp_path, capsys, name, commands):
    harm(out / name, "remove")
    store, _, within = name.partition("/")
    for number, command in enumerate(commands):
        words = [word.replace("RUN", str(out)) for word in command.split()]
        words = [word.replace("NEW", str(tmp_path / str(number))) for word in words]
        status, _, said = invoke(capsys, *words)
        assert status == 1, command
        assert f"{store} is damaged: {within} is missing. Copy it again, or repeat" in said, command


def test_a_dry_run_counts_the_lost_tasks(out, csv, capsys):
    for name in ("zarr.json", "log10_evidence/c.1.1"):
        harm(out / "results.zarr" / name, "cut")
    before = contents(out)
    said = invoke(capsys, "run", csv, "--out", out, "--models", "ou,wiener", "--dry-run")[1]
    assert "Damaged: zarr.json is cut short" in said
    assert f"To do:   {CURVES - CHUNK} tasks" in said
    assert contents(out) == before


def test_results_that_were_copied_alone_are_not_damaged(sound, tmp_path):
    shutil.copytree(sound / "results.zarr", tmp_path / "results.zarr")
    assert read_progress(tmp_path).state == "finished"
    shutil.copy(sound / "metadata_copy.json", tmp_path)
    shutil.copy(sound / "learned_priors.yaml", tmp_path)
    with pytest.raises(qd.InputError, match=r"curves\.zarr is missing"):
        read_progress(tmp_path)


def test_a_simulated_store_is_checked_too(tmp_path):
    path = qd.simulate(tmp_path / "sim.zarr", count=3).path
    harm(path / "objects/true_tau/c/0", "remove")
    with pytest.raises(qd.InputError, match=r"true_tau/c/0 is missing.*`simulate`"):
        CurveStore.open(path).objects["true_tau"]


def test_repeating_confusion_repairs_its_run(out, client):
    make = partial(qd.confusion, out, per_model=2, client=client, progress=False)
    table, simulated = make(), out / "confusion"
    before = {path: path.read_bytes() for path in files_in(*simulated.glob("*.zarr"))}
    for name in ("curves.zarr/epochs/mag/c/0", "results.zarr/log10_evidence/c.0.1"):
        harm(simulated / name, "flip")
    pd.testing.assert_frame_equal(make().frame, table.frame)
    assert {path: path.read_bytes() for path in before} == before


def test_all_of_a_run_is_synced(run, tmp_path, monkeypatch):
    synced = set()

    def fsync(file):
        synced.add(os.fstat(file if isinstance(file, int) else file.fileno()).st_ino)

    monkeypatch.setattr(os, "fsync", fsync)
    for models in ("ou", "wiener"):
        run(tmp_path, models=models, limit=2)
        paths = [tmp_path, tmp_path / "metadata_copy.json", *tmp_path.glob("*.zarr/**/*")]
        assert [path for path in paths if path.stat().st_ino not in synced] == []


def test_a_later_format_is_refused(out):
    root = out / "results.zarr/zarr.json"
    content = json.loads(root.read_text())
    content["attributes"]["format_version"] = 3
    root.write_text(json.dumps(content))
    schema.publish(root.parent)
    with pytest.raises(qd.InputError, match="has format version 3; open it with"):
        qd.open_results(out)
