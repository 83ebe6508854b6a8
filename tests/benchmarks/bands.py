"""Checks of the models of several bands: `python -m tests.benchmarks.bands [NAME]`.

accuracy  300 real objects, or so many, against another seed at ten times the effort
nulls     false lags among 1,000 simulated objects, and the coverage of injected ones
speed     two bands of 150 epochs, and longer ones; beside EzTaoX, given a Python that has it
"""

import os
import subprocess
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd

import qso_dask as qd
from qso_dask import analysis
from qso_dask.inference.posterior import find_posterior
from qso_dask.inference.settings import EstimatorSettings
from qso_dask.models.registry import BAND_MODELS
from tests.benchmarks.survey import main
from tests.conftest import SHARED
from tests.populations import two_bands

QUIET = {"progress": False, "report": False}


def real(scratch, survey, count):
    source, options = SHARED / "data/ztf_agn/lightcurves.csv.gz", {}
    if survey == "stripe82":
        source, options = survey, {"data_dir": SHARED / "data/stripe82", "limit": 3 * count}
    store = qd.ingest(source, scratch / survey, band="g,r", progress=False, **options)
    curves = [curve for curve in store.read(0, len(store)) if curve.can_be_fitted]
    return [curves[k] for k in np.random.default_rng(0).permutation(len(curves))[:count]]


def _twice(curve):
    rows, priors = [], qd.load_priors("broad")
    for model in BAND_MODELS.values():
        one, other = (
            find_posterior(curve, model, priors, EstimatorSettings(seed=seed), effort)
            for seed, effort in ((0, 1), (1, 10))
        )
        miss = one.log10_evidence - other.log10_evidence
        error = np.hypot(one.log10_evidence_error, other.log10_evidence_error)
        rows.append((model.name, miss, miss / error, one.converged))
    return rows


def accuracy(scratch, count=300):
    count = int(count)
    sets = {
        "stripe82": real(scratch, "stripe82", count - count // 20),
        "ztf": real(scratch, "ztf", count // 20),
    }
    sets["regular"] = [
        qd.LightCurve(5 * np.round(c.time / 5), c.mag, c.mag_err, np.array(["g", "r"])[c.band])
        for c in sets["stripe82"][: count // 10]
    ]
    with ProcessPoolExecutor(os.process_cpu_count()) as pool:
        for name, curves in sets.items():
            rows = [row for own in pool.map(_twice, curves) for row in own]
            frame = pd.DataFrame(rows, columns=["model", "miss", "pull", "converged"])
            largest = {"miss": lambda x: x.abs().max(), "pull": "std", "converged": "sum"}
            print(name, len(curves), frame.groupby("model").agg(largest).round(3), flush=True)


def nulls(scratch):
    rng = np.random.default_rng(0)
    cadences = real(scratch, "stripe82", 1000)
    table = pd.concat(
        two_bands(c, rng, 0, outliers=0.01).assign(id=k) for k, c in enumerate(cadences)
    )
    found = qd.lags(table, scratch / "nulls", band="g,r", **QUIET)
    print(f"Over 1 dex, of {len(found):,} without a lag: {(found['log10_bayes_factor'] > 1).sum()}")
    lags = np.geomspace(1, 300, 200)
    times = np.sort(rng.integers(6, size=(200, 300)) * 365 + rng.uniform(0, 220, (200, 300)))
    curves = (qd.LightCurve(t, 0 * t, 0.015, rng.choice(["g", "r"], 300)) for t in times)
    pairs = enumerate(zip(curves, lags, strict=True))
    table = pd.concat(two_bands(c, rng, lag, outliers=0.01).assign(id=k) for k, (c, lag) in pairs)
    found = qd.lags(table, scratch / "injected", band="g,r", **QUIET)
    covered = (found["lag_low"] < lags) & (lags < found["lag_high"])
    print(f"Covered: {covered.mean():.0%}", covered.groupby(np.digitize(lags, [5, 40])).mean())


def speed(scratch, python=None):
    rng, values = np.random.default_rng(0), {"sigma": 0.015, "tau": 200, "lag": 8, "gain": 0.8}
    values |= {"own": 1e-3, "error_scale": 1, "jitter": 1e-4}
    # The peer's model has none of these three.
    fixed = {
        name: qd.LogNormal(np.log10(values[name]), 1e-3)
        for name in ("own", "error_scale", "jitter")
    }
    same = qd.Priors(
        parameters=qd.load_priors("broad").parameters | fixed | {"lag": qd.Uniform(-30, 30)}
    )
    for size in (150, 1500, 15_000):
        times, band = rng.uniform(0, 1000, 2 * size), ["g", "r"] * size
        curve = analysis.simulate_curve("bands_lag", times, 0.02, band=band, **values)[0]
        for name, priors in (
            {"broad": "broad", "the peer's": same}.items() if size == 150 else [("broad",) * 2]
        ):
            qd.infer(curve, "bands_lag", priors) if size == 150 else None
            began = time.process_time()
            found = qd.infer(curve, "bands_lag", priors, seed=1)
            levels = np.quantile(
                found["lag"], [0.16, 0.5, 0.84], weights=found.weight, method="inverted_cdf"
            )
            seconds = time.process_time() - began
            print(f"2 x {size:,}, {name} priors: {seconds:.3f} s, lag {levels.round(2)}")
        if size == 150 and python:
            np.save(scratch / "curve.npy", [curve.time, curve.mag, curve.mag_err, curve.band])
            peer = Path(__file__).with_name("lag_peer.py")
            subprocess.run([python, "-P", peer, scratch / "curve.npy"], check=True)


if __name__ == "__main__":
    main(__doc__, accuracy, nulls, speed)
