"""Small surveys for tests, and real `qso-dask` processes that can be held and disturbed."""

import json
import os
import re
import subprocess
import sys
import time
from collections import Counter
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
import xarray as xr
from distributed import Client, LocalCluster
from zarr.storage import LocalStore

import qso_dask as qd
from qso_dask.cli import main
from qso_dask.curves.curve import LightCurve

MODELS = ["ou", "wiener", "constant_noise"]
PARTITION = 4
"""Tasks in a partition of a `Survey`."""
PATIENCE = 180
COMMAND = [sys.executable, "-m", "qso_dask.cli"]


def random_walks(n_curves, short=()):
    """A table of curves named 000, 001, ...; each is the same whatever `n_curves`."""
    tables = []
    for index in range(n_curves):
        random = np.random.default_rng(index)
        n = 5 if index in short else random.integers(20, 50)
        mjd = 52000.0 + np.sort(random.choice(3000, n, replace=False))
        walk = np.cumsum(random.normal(0, 0.008 * np.sqrt(np.diff(mjd, prepend=mjd[0]))))
        mag = np.round(20 + walk + random.normal(0, 0.03, n), 3)
        tables.append(pd.DataFrame({"id": f"{index:03}", "mjd": mjd, "mag": mag, "mag_err": 0.03}))
    return pd.concat(tables, ignore_index=True)


def curve_of(table, name):
    rows = table[table["id"] == name]
    return LightCurve(rows["mjd"], rows["mag"], rows["mag_err"])


def write_csv(table, path):
    table.to_csv(path, index=False)
    return path


@contextmanager
def thread_client(threads=2):
    """A cluster inside this process, where a test's patches reach the workers."""
    options = {"protocol": "tcp://", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(
            n_workers=1, threads_per_worker=threads, processes=False, memory_limit=0, **options
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def stored(run):
    """Every group of a run's results, as plain xarray reads it."""
    store = LocalStore(run / "results.zarr", read_only=True)  # as a path, it could hold no `;`
    root = xr.open_zarr(store, chunks=None).load()
    groups = {
        model: xr.open_zarr(store, group=f"models/{model}", chunks=None).load()
        for model in root["model"].values
    }
    return {"": root, **groups}


def assert_same_bits(run, reference):
    ours, theirs = stored(run), stored(reference)
    assert list(ours) == list(theirs)
    for name, group in theirs.items():
        xr.testing.assert_identical(ours[name], group)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def invoke(capsys, *arguments):
    """Run a command in this process: its exit status, output and error output."""
    capsys.readouterr()
    with pytest.raises(SystemExit) as exit:
        main([str(argument) for argument in arguments])
    return exit.value.code, *capsys.readouterr()


def until(condition, what="the condition"):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, f"Waited in vain for {what}"
        time.sleep(0.05)
    return result


def is_alive(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False


class Spy:
    """Counts the tasks by model, and lets a test change their outcome."""

    def __init__(self, real):
        self.real, self.efforts, self.change = real, [], lambda curve, model, result: result

    def __call__(self, curve, model, *args, **options):
        result = self.real(curve, model, *args, **options)
        if "effort" not in options:  # A warm-up.
            return result
        self.efforts.append((model.name, options["effort"]))
        return self.change(curve, model, result)

    def take(self):
        counts, self.efforts = Counter(model for model, _ in self.efforts), []
        return counts


class Survey:
    """`qso-dask run` on `source`, under faults/sitecustomize.py."""

    def __init__(self, folder, source, name="run"):
        self.folder, self.source, self.out = folder, source, folder / name
        self._faults = {"allowed": 10**9, "crash": [], "raise": []}
        self._drivers = []
        (folder / "calls").touch()
        self.allow()

    def allow(self, calls=10**9):
        """Workers wait, inside a task, once this many tasks have been begun."""
        self._set("allowed", calls)

    def spoil(self, fault, *tasks):
        """Make these (model, curve id) tasks "raise", or "crash" their worker."""
        table = pd.read_csv(self.source, dtype={"id": str})
        self._set(fault, [f"{model} {curve_of(table, name).digest}" for model, name in tasks])

    def _set(self, fault, value):
        self._faults[fault] = value
        (self.folder / "faults.new").write_text(json.dumps(self._faults))
        (self.folder / "faults.new").replace(self.folder / "faults.json")

    @property
    def environment(self):
        faults = str(Path(__file__).with_name("faults"))
        ours = {"PYTHONPATH": faults, "QSO_DASK_TEST_CONTROL": str(self.folder)}
        return os.environ | ours | {"OPENBLAS_NUM_THREADS": "1", "TMPDIR": str(self.folder)}

    @property
    def arguments(self):
        return [str(self.source), "--out", str(self.out), "--models", ",".join(MODELS)]

    def start(self, *options):
        self._log = self.folder / f"driver-{len(self._drivers)}.log"
        with self._log.open("w") as log:
            self.driver = subprocess.Popen(
                [*COMMAND, "run", *self.arguments, *map(str, options)],
                env=self.environment,
                stdout=log,
                stderr=log,
            )
        self._drivers.append(self.driver)

    @property
    def output(self):
        return self._log.read_text()

    @property
    def calls(self):
        """(task, worker's pid) for each task that was begun."""
        lines = (self.folder / "calls").read_text().split("\n")[:-1]
        return [(task, int(pid)) for task, pid in (line.rsplit(" ", 1) for line in lines)]

    @property
    def workers(self):
        return sorted(pid for pid in {pid for _, pid in self.calls} if is_alive(pid))

    @property
    def dashboard(self):
        return self.until(lambda: re.search(r"Dashboard: +(\S+)/status", self.output))[1]

    def until(self, condition):
        """Wait for something that the driver should live to see."""

        def check():
            alive = self.driver.poll() is None
            result = condition()
            assert result or alive, self.output
            return result

        return until(check)

    def hold_at(self, calls):
        self.allow(calls)
        self.until(lambda: len(self.calls) >= calls)

    def n_done(self):
        return int((qd.open_results(self.out)["status"] != 0).sum())

    def finish(self, status=0):
        self.allow()
        return self.wait(status)

    def wait(self, status):
        assert self.driver.wait(PATIENCE) == status, self.output
        assert "Traceback" not in self.output
        return self.output

    def close(self):
        self.allow()
        for driver in self._drivers:
            driver.terminate()
            driver.wait(PATIENCE)
