"""False alarms and recoveries of the search for periods, in surveys whose truth is known.

python -m tests.benchmarks.periodicity [SURVEY ...] [--keep FOLDER] [--workers N]

Each survey has 2,000 curves at the times and errors of real Stripe 82 curves of 40 to 90 epochs.
"""

import argparse
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import qso_dask as qd
from tests.conftest import SHARED

TENTH_PERIODIC = {"ou": 9, "sinusoid_ou": 1}
SURVEYS = {
    "ou": ("ou", 0, {}),
    "dho": ("dho", 1, {}),
    "dho-ringing": ("dho", 3, {"values": {"damping": 0.3, "tau": 60, "sigma_ratio": 0.3}}),
    "outliers": ("ou_outliers", 4, {}),
    "many-outliers": (
        "ou_outliers",
        5,
        {"values": {"outlier_fraction": 0.1, "outlier_scatter": 0.5}},
    ),
    "errors-0.5": ("ou", 6, {"misstate_errors": 0.5}),
    "errors-4": ("ou", 7, {"misstate_errors": 4}),
    "injected": (TENTH_PERIODIC, 8, {"values": {"amplitude": 0.2, "period": (2, 100)}}),
}
"""The models, the seed and the other options of each simulation."""


def cadences(folder):
    if not (path := folder / "cadences.zarr").exists():
        whole = qd.ingest(
            "stripe82", folder / "all.zarr", data_dir=SHARED / "data/stripe82", progress=False
        )
        n_epochs = whole.objects["n_epochs"]
        qd.ingest(
            whole.path,
            path,
            ids=whole.ids[(n_epochs >= 40) & (n_epochs <= 90)].tolist(),
            progress=False,
        )
    return path


def searched(source, run, workers, min_cycles=None, **reading):
    """The results of the search, with the source's own columns."""
    quiet = {"workers": workers, "report": False, "progress": False}
    qd.run(source, run, models="ou_jitter", **quiet, **reading)
    found = qd.periodicity(run, min_cycles=min_cycles, **quiet)
    return found.merge(qd.open_results(run).drop_dims("model"))


def validate(name, folder, workers):
    (models, seed, options), store = SURVEYS[name], folder / f"{name}.zarr"
    if not store.exists():
        qd.simulate(
            store,
            models,
            count=2000,
            cadence=cadences(folder),
            seed=seed,
            progress=False,
            **options,
        )
    found = searched(store, folder / name, workers).to_dataframe().dropna(subset="p_value")
    noise = found[found.true_model != "sinusoid_ou"]
    print(
        f"{name}: of {len(noise):,} curves of noise, {(noise.p_value < 0.01).mean():.2%} have "
        f"p < 0.01 and {(noise.q_value < 0.05).sum()} have q < 0.05; the smallest p is "
        f"{noise.p_value.min():.1e}, and the largest log10 B {noise.log10_bayes_factor.max():.1f}",
        flush=True,
    )
    if len(waves := found.drop(noise.index)):
        chosen = waves[waves.q_value < 0.05]
        right = np.abs(1 / chosen.period - 1 / chosen.true_period) * chosen.baseline < 1
        print(f"  {len(chosen)} of {len(waves)} sinusoids found, {right.sum()} at the true period")


def main(checks):
    """Call those that the command line names, or else each, with a folder and the workers."""
    parser = argparse.ArgumentParser()
    parser.add_argument("names", nargs="*", help=f"of {', '.join(checks)}; by default all")
    parser.add_argument("--keep", type=Path, help="a folder for the runs, so as to resume")
    parser.add_argument("--workers", type=int)
    given = parser.parse_args()
    with TemporaryDirectory() as scratch:
        for name in given.names or checks:
            checks[name](given.keep or Path(scratch), given.workers)


if __name__ == "__main__":
    main({name: partial(validate, name) for name in SURVEYS})
