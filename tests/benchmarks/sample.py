"""Random real curves for the benchmarks."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import qso_dask as qd
from tests.conftest import SHARED

REFERENCE_PRIORS = SHARED / "reference" / "priors.yaml"


def stripe82_curves(count, seed, epochs=(10, np.inf)):
    return _curves("stripe82", count, seed, epochs, data_dir=SHARED / "data/stripe82")


def ztf_curves(count, seed, epochs=(10, np.inf)):
    return _curves(SHARED / "data/ztf_agn/lightcurves.csv.gz", count, seed, epochs, band="r")


def _curves(source, count, seed, epochs, **options):
    with TemporaryDirectory() as folder:
        store = qd.ingest(source, Path(folder) / "s.zarr", progress=False, **options)
        curves = [c for c in store.read(0, len(store)) if epochs[0] <= len(c) <= epochs[1]]
    return [curves[k] for k in np.random.default_rng(seed).permutation(len(curves))[:count]]
