"""Simulation-based calibration: do the 68% intervals hold the truth 68% of the time?

python -m tests.benchmarks.intervals [--curves 800] [--models all]
"""

import argparse
import time

import numpy as np
import pandas as pd

import qso_dask as qd
from qso_dask.curves.cadences import stripe82_like
from qso_dask.curves.curve import LightCurve
from qso_dask.inference import summary
from qso_dask.models.priors import load_priors
from qso_dask.models.registry import select_models
from qso_dask.models.simulated import Population

TOLERANCE = 0.05


def trials(model, count, seed=0):
    """A row for each curve drawn from the `stripe82` priors: which intervals hold the truth."""
    rng, priors = np.random.default_rng([seed, *model.name.encode()]), load_priors()
    population, cadences = Population.of(model, priors, {}), stripe82_like(rng)
    drawn = (population.draw(model, next(cadences), rng) for _ in range(count))
    return pd.DataFrame(_trial(model, priors, simulated) for simulated in drawn)


def _trial(model, priors, simulated):
    curve = LightCurve(*simulated[:3])
    posterior = qd.infer(curve, model, priors)
    stored = summary.summarise(posterior, fit=False)
    truth = np.array([[simulated.values[p.name]] for p in model.parameters])
    model.sort_components(truth)
    names = [parameter.name for parameter in model.parameters]
    low, high = stored.parameters[: len(names), 1:3].T
    row = dict(zip(names, (low <= truth[:, 0]) & (truth[:, 0] <= high), strict=True))
    if model.periodic:
        values, points = np.array([*posterior.samples.values()]), posterior.integral.batch.points
        ranks = ((values < truth) * posterior.weight).sum(axis=1)
        row |= {f"whole {n}": 0.16 <= rank <= 0.84 for n, rank in zip(names, ranks, strict=True)}
        inside = summary._strongest_mode(points.frequency, posterior.weight, curve.baseline) > 0
        periods = [k for k, p in enumerate(model.parameters) if p.stem == "period"]
        mode = values[periods][:, inside]
        within = (mode.min(axis=1) <= truth[periods, 0]) & (truth[periods, 0] <= mode.max(axis=1))
        row |= {"in_mode": within.all(), "mode_probability": stored.mode_probability}
    return row


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--curves", type=int, default=800)
    parser.add_argument("--models", default="all")
    parser.add_argument("--seed", type=int, default=1)
    given = parser.parse_args()
    waves, modes, misses = [], [], []
    print("| Model | Coverage (%) |\n|---|---|")
    for model in select_models(given.models):
        if (
            model.process.can_run_away
            or model.name == "sinusoid_periodogram"
            or model.name == "constant"
        ):
            continue
        found = trials(model, given.curves, given.seed)
        shares = {p.name: found[p.name].mean() for p in model.noise}
        cells = ", ".join(f"{name} {100 * share:.0f}" for name, share in shares.items())
        if cells:
            print(f"| `{model.name}` | {cells} |", flush=True)
        for name in (p.name for p in model.mean.parameters if p.stem in ("amplitude", "period")):
            shares[f"whole {name}"] = found[f"whole {name}"].mean()
            shares[f"in-mode {name}"] = found[name][found["in_mode"]].mean()
            each = (found[name].mean(), shares[f"in-mode {name}"], shares[f"whole {name}"])
            waves.append(f"| `{model.name}` | {name} | {_percentages(each)} |")
        if model.periodic:
            modes.append(found[["in_mode", "mode_probability"]].assign(model=model.name))
        misses += [
            f"{model.name} {name} {share:.1%}"
            for name, share in shares.items()
            if abs(share - 0.68) > TOLERANCE
        ]
    if modes:
        print("\n| Model | Parameter | As stored | Truth in the mode | Whole posterior |")
        print("|---|---|--:|--:|--:|", *waves, sep="\n")
        pooled = pd.concat(modes)
        bins = pd.cut(pooled["mode_probability"], [0, 0.3, 0.5, 0.7, 0.9, 0.99, 1])
        for grouping in ("model", bins):
            groups = pooled.groupby(grouping, observed=True)[["mode_probability", "in_mode"]]
            print(f"\n{groups.mean().round(3).assign(curves=groups.size())}")
    print(f"\nOutside 68 +- {100 * TOLERANCE:.0f}%: {', '.join(misses) or 'none'}")
    print(f"{time.process_time():.0f} s of CPU")


def _percentages(shares):
    return " | ".join(f"{100 * share:.0f}" for share in shares)


if __name__ == "__main__":
    main()
