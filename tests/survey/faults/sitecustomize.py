"""Loaded, through PYTHONPATH, by the drivers and workers of a `harness.Survey`.

It makes partitions and chunks small, logs every task, and obeys the survey's `faults.json`.
"""

import json
import os
import signal
import sys
import time
from pathlib import Path


def shrink():
    import numpy as np

    from qso_dask.engine import job
    from qso_dask.inference import cost
    from qso_dask.runs import schema

    cost.seconds = lambda model, n_epochs, *_: np.full(np.shape(n_epochs), 0.5)
    schema.CHUNK = 32
    job._MOST_WAVES = 1


def watch(control):
    from qso_dask.inference import estimate as module

    real = module.estimate

    def faults():
        return json.loads((control / "faults.json").read_text())

    def estimate(curve, model, *args, **options):
        if "effort" in options:  # Not a warm-up.
            task = f"{model.name} {curve.digest}"
            while len((control / "calls").read_bytes().splitlines()) >= faults()["allowed"]:
                time.sleep(0.05)
            with (control / "calls").open("a") as calls:
                calls.write(f"{task} {os.getpid()}\n")
            if task in faults()["crash"]:
                os.kill(os.getpid(), signal.SIGKILL)
            if task in faults()["raise"]:
                raise FloatingPointError("<b>overflow</b> [red]")
        return real(curve, model, *args, **options)

    module.estimate = estimate


if folder := os.environ.get("QSO_DASK_TEST_CONTROL"):
    if "qso_dask.cli" in sys.orig_argv:
        shrink()
    elif "qso_dask.engine.clusters.launcher" in sys.orig_argv:
        watch(Path(folder))
