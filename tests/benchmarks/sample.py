"""Random Stripe 82 curves for the benchmarks."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import qso_dask as qd
from tests.conftest import SHARED

REFERENCE_PRIORS = SHARED / "reference" / "priors.yaml"


def stripe82_curves(count, seed, epochs=(10, np.inf)):
    with TemporaryDirectory() as folder:
        store = qd.ingest("stripe82", Path(folder) / "s.zarr", data_dir=SHARED / "data/stripe82")
        curves = [c for c in store.read(0, len(store)) if epochs[0] <= len(c) <= epochs[1]]
    return [curves[k] for k in np.random.default_rng(seed).permutation(len(curves))[:count]]
