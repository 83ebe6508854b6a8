"""Real runs on this machine, disturbed."""

import random
import signal
import subprocess
import sys
from collections import Counter

import numpy as np
import psutil
import pytest
import xarray as xr
from distributed import Client, Security

import qso_dask as qd
from qso_dask.inference.result import Status
from qso_dask.runs.progress import read_progress
from tests.survey.harness import (
    MODELS,
    PARTITION,
    assert_same_bits,
    invoke,
    is_alive,
    stored,
    thread_client,
    until,
)


def test_killed_workers_and_drivers_change_no_bit(survey, undisturbed):
    moments = sorted(random.Random(1).sample(range(10, 220), 5))
    survey.allow(0)
    survey.start("--workers", 2)
    victims = ["worker", "driver", "launcher", "worker", "driver"]
    for moment, victim in zip(moments, victims, strict=True):
        survey.hold_at(max(moment, len(survey.calls) + 1))
        worker = psutil.Process(survey.calls[-1][1])
        doomed = {"worker": worker, "launcher": worker.parent(), "driver": survey.driver}[victim]
        doomed.kill()
        until(lambda worker=worker: not is_alive(worker.pid), "a worker to end with its parents")
        if victim == "driver":
            survey.driver.wait()
            assert read_progress(survey.out).state == "stopped"
            assert survey.n_done() >= len(set(dict(survey.calls))) - 5 * 2 * PARTITION
            survey.start("--workers", 2)
    survey.finish()

    assert_same_bits(survey.out, undisturbed)
    assert len(dict(survey.calls)) == 240
    # A worker has at most two partitions whose receipts have not reached the driver.
    assert len(survey.calls) - 240 <= (1 + 2 + 2 + 1 + 2) * 2 * PARTITION
    assert not survey.workers


def test_a_task_that_raises_or_kills_its_worker_fails_alone(survey, undisturbed, capsys):
    survey.spoil("crash", ("ou", "021"), ("ou", "022"))
    survey.spoil("raise", ("wiener", "050"))
    survey.start("--workers", 1)
    assert "3 of 240 tasks failed" in survey.finish()

    results, truth = qd.open_results(survey.out), qd.open_results(undisturbed)
    failed = results["status"] == Status.FAILED
    assert np.argwhere(failed.values).tolist() == [[21, 0], [22, 0], [50, 1]]
    xr.testing.assert_equal(results["log10_evidence"], truth["log10_evidence"].where(~failed))
    assert "worker died" in stored(survey.out)["ou"]["failure"].values[21]
    assert "A worker died: Killed" in (survey.out / "logs" / "local.log").read_text()
    _, output, _ = invoke(capsys, "status", survey.out)
    assert (
        "1 of wiener, first on the curve '050': FloatingPointError: <b>overflow</b> [red]" in output
    )


def test_a_live_run_is_guarded_and_stops_cleanly(survey, undisturbed, capsys):
    survey.allow(0)
    survey.start("--workers", 2)
    survey.hold_at(100)
    port = int(survey.dashboard.rpartition(":")[2])
    assert f"ssh -N -L {port}:127.0.0.1:{port} " in survey.output

    driver = psutil.Process(survey.driver.pid)
    listening = {
        process: [c.laddr for c in process.net_connections() if c.status == "LISTEN"]
        for process in (driver, *driver.children(recursive=True))
    }
    assert {address.ip for found in listening.values() for address in found} == {"127.0.0.1"}
    (scheduler,) = (address.port for address in listening[driver] if address.port != port)
    for protocol, security in (("tcp", None), ("tls", Security.temporary())):
        with pytest.raises(OSError):
            Client(f"{protocol}://127.0.0.1:{scheduler}", security=security, timeout=1)

    status, _, error = invoke(capsys, "run", *survey.arguments)
    assert status == 1
    assert f"Another qso-dask (process {survey.driver.pid} on" in error
    survey.until(lambda: "remaining" in invoke(capsys, "status", survey.out)[1])
    assert ": running" in invoke(capsys, "status", survey.out)[1]
    assert "not computed yet" in " ".join(invoke(capsys, "tables", survey.out)[1].split())
    survey.until(lambda: stored(survey.out)[""]["status"].any())

    survey.driver.send_signal(signal.SIGINT)
    assert f"To resume:\n  qso-dask run {survey.source} --out" in survey.wait(130)
    assert not survey.workers
    kept = int((stored(survey.out)[""]["status"] != Status.PENDING).sum())
    assert kept >= len(survey.calls) - 2 * PARTITION

    before = len(survey.calls)
    survey.start("--workers", 3)
    assert f"{kept} are done already" in survey.finish()
    assert len(survey.calls) - before == 240 - kept
    assert_same_bits(survey.out, undisturbed)


def test_a_script_needs_no_main_guard_and_may_define_models(source, tmp_path):
    (tmp_path / "script.py").write_text(f"""
import qso_dask as qd
from qso_dask.models.model import Model
from qso_dask.models.parts import Arch, Wiener

print("started")
mine = Model("wiener_arch", label="mine", process=Wiener(), volatility=Arch())
results = qd.run({str(source)!r}, "run", models=["wiener", mine], limit=3, progress=False)
print(results["status"].values.tolist())
""")
    done = subprocess.run(
        [sys.executable, "script.py"], cwd=tmp_path, capture_output=True, text=True
    )
    assert (done.stdout, done.returncode) == ("started\n[[1, 1], [1, 1], [1, 1]]\n", 0), done.stderr


def test_workers_that_cannot_start_end_the_run(source, tmp_path, monkeypatch):
    (tmp_path / "numba.py").write_text("raise ImportError('numba is broken')")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(qd.InputError, match=r"(?s)workers do not start.*numba is broken"):
        qd.run(source, tmp_path / "run", models="ou", progress=False)


def test_an_address_uses_the_scheduler_and_leaves_it_clean(source, undisturbed, tmp_path, capsys):
    with thread_client() as client:
        options = ["--models", ",".join(MODELS), "--cluster", client.scheduler.address]
        assert invoke(capsys, "run", source, "--out", tmp_path / "run", *options)[0] == 0
        scheduler = client.cluster.scheduler
        until(lambda: not scheduler.tasks)
        assert set(scheduler.task_prefixes) == {*MODELS, "priors"}
        assert Counter(client.nthreads().values()) == {2: 1}
    assert_same_bits(tmp_path / "run", undisturbed)


def test_an_interrupt_withdraws_the_work_from_a_client(source, client, tmp_path, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("qso_dask.engine.session.Session._report", interrupt)
    # As in a notebook, the traceback lives on, and with it the run's frames.
    with pytest.raises(KeyboardInterrupt) as kept:
        qd.run(source, tmp_path / "run", models="gaussian", priors="broad", client=client)
    until(lambda: not client.cluster.scheduler.tasks)
    assert kept.traceback
    assert read_progress(tmp_path / "run").state == "stopped"


def test_workers_that_cannot_save_end_the_run(source, client, tmp_path, monkeypatch):
    def full_disk(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr("qso_dask.runs.journal.write", full_disk)
    with pytest.raises(qd.InputError, match="No space left on device"):
        qd.run(source, tmp_path / "run", models="wiener", priors="broad", client=client)
    assert (qd.open_results(tmp_path / "run")["status"] == Status.PENDING).all()
