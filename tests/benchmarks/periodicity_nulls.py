"""The importance-sampled nulls of the search for periods, against direct simulation.

python -m tests.benchmarks.periodicity_nulls [deep] [whole] [--keep FOLDER] [--workers N]
"""

from dataclasses import replace

import numpy as np

from qso_dask.curves.store import CurveStore
from qso_dask.engine.session import Session
from qso_dask.engine.trials import run_trials
from qso_dask.models.priors import load_priors
from qso_dask.runs.folder import RunFolder
from qso_dask.runs.store import ResultStore
from qso_dask.studies.periodicity import design
from qso_dask.studies.periodicity.evidences import read_observed
from qso_dask.studies.periodicity.experiments import Nulls, trial_priors
from qso_dask.studies.periodicity.p_values import pool_tails
from qso_dask.studies.periodicity.search import periodicity
from tests.benchmarks.periodicity import main, searched
from tests.benchmarks.sample import stripe82_curves
from tests.conftest import SHARED
from tests.inference.peaks import Peaks

DIRECT_PEAKS, DIRECT_NULLS = 10_000_000, 3000


def deep(folder, workers):
    """The highest peak of a periodogram is cheap enough to simulate to one in a million."""
    peaks, rng = Peaks(stripe82_curves(1, seed=0, epochs=(55, 65))[0]), np.random.default_rng(0)
    direct = np.hstack([peaks.direct(rng, 2000) for _ in range(DIRECT_PEAKS // 2000)])
    tails = peaks.sampled(rng, 1900, reach=24)
    for name, heights, tail in zip(peaks.noises, direct, tails, strict=True):
        for p in (1e-2, 1e-3, 1e-4, 1e-5, 5e-6):
            share, error = tail.share(np.quantile(heights, 1 - p))
            print(f"{name}: direct {p:g}, sampled / direct {share / p:.2f} +- {error / p:.2f}")


def whole(folder, workers):
    """Stripe 82's largest pool, with every step as in the search, but no curve or draw favoured."""
    run = RunFolder.at(folder / "stripe82")
    if (run.path / "periodicity.csv").exists():
        found = periodicity(run.path, workers=workers, report=False, progress=False)
    else:
        found = searched("stripe82", run.path, workers, data_dir=SHARED / "data/stripe82")
    store, session = ResultStore(run), Session("local", workers, None, progress=False)
    observed = read_observed(store)[0]
    pool, zeros = design.pools(observed)[0], np.zeros(store.n_curves)
    level = replace(observed, log10_bayes_factor=zeros)
    trials = design.null_trials(level, pool, zeros, DIRECT_NULLS, 1, np.random.default_rng(1))
    trials["plain"], trials["number"] = 1, -1 - trials["number"]
    priors = trial_priors(dict.fromkeys((design.PERIODIC, *design.FAMILIES), load_priors()))
    with session.holding(run, []):
        plans, curves = [(Nulls(priors, 0), trials)], CurveStore.open(store.folder.curves)
        (nulls,) = run_trials(session, curves, folder / "direct", plans, "Nulls")
    (tails,) = pool_tails([len(pool)], [trials], [nulls.values])
    own = found.isel(curve=pool).sortby("log10_bayes_factor")
    for height in (-0.5, 0, 0.5, 1, 1.5, 2):
        share, error = max(tail.share(height) for tail in tails.families)
        p = np.interp(height, own.log10_bayes_factor, own.p_value)
        print(f"log10 B {height}: direct {share:.2g} +- {error:.1g}, p_value {p:.2g}")


if __name__ == "__main__":
    main({"deep": deep, "whole": whole})
