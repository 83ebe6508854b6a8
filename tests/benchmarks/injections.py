"""The frequency searches against brute force, on real cadences and errors.

python -m tests.benchmarks.injections
"""

from collections import defaultdict
from unittest.mock import patch

import numpy as np

from qso_dask.curves.curve import LightCurve
from qso_dask.inference.estimate import estimate
from qso_dask.inference.searches import pair_search
from qso_dask.inference.settings import EstimatorSettings
from qso_dask.models.registry import MODELS, select_models
from qso_dask.models.simulation import draw_parameters, simulate_mags
from tests.benchmarks.sample import stripe82_curves
from tests.truth import PRIORS, periodic_grid_evidence

ON_A_GRID = [
    model.name for model in select_models("paper") if model.mean.count == 1 and model.linear
]


def evidence(curve, name):
    return estimate(curve, MODELS[name], PRIORS, EstimatorSettings()).log10_evidence


def inject(name, cadence, rng):
    """Periods from 1 to 10,000 days, and amplitudes from 0.02 to 0.5 mag."""
    values = draw_parameters(MODELS[name], PRIORS, rng)
    for key in values:
        if key.startswith(("period", "amplitude")):
            values[key] = 10 ** (rng.uniform(0, 4) if "period" in key else rng.uniform(-1.7, -0.3))
    mag = simulate_mags(MODELS[name], values, cadence.time, cadence.mag_err, rng)
    return LightCurve(cadence.time, mag, cadence.mag_err)


def exhaustive(curve):
    """two_sinusoids with every pair of cells scanned."""
    with patch.multiple(pair_search, _FIRST_CELLS=10**9, _MAX_BOXES=30_000):
        return evidence(curve, "two_sinusoids")


if __name__ == "__main__":
    rng, offsets, curves = np.random.default_rng(4), defaultdict(list), stripe82_curves(100, seed=4)
    for cadence in curves[:20]:
        for name in ON_A_GRID:
            curve = inject(name, cadence, rng)
            offsets[name].append(evidence(curve, name) - periodic_grid_evidence(name, curve))
        curve = inject("two_sinusoids", cadence, rng)
        offsets["two_sinusoids"].append(evidence(curve, "two_sinusoids") - exhaustive(curve))
    offsets["two_sinusoids, real"] = [evidence(c, "two_sinusoids") - exhaustive(c) for c in curves]
    for name, values in offsets.items():
        worst = np.round(sorted(values, key=abs)[-3:], 3)
        print(f"{name}: {len(values)} curves, {np.std(values):.3f} dex rms, the worst {worst}")
