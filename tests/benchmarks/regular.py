"""Every periodic and oscillating model against brute force, on regular cadences.

python -m tests.benchmarks.regular [MODELS]
"""

import sys

import numpy as np

from qso_dask.inference.estimate import estimate
from qso_dask.inference.result import Status
from qso_dask.inference.settings import EstimatorSettings
from qso_dask.models.priors import load_priors
from qso_dask.models.registry import select_models
from tests.regular_cadences import SEARCHING, patterned_curve, regular_curve
from tests.tempering import tempered_evidence

CURVES = [(regular_curve, n) for n in range(400, 600)] + [
    (patterned_curve, n) for n in range(200, 260)
]
PRIORS = ("stripe82", "broad", "demo")


def compared(model, make, number):
    """Our evidence less the true one, what is allowed, and whether ours converged."""
    (curve, spacing), name = make(number), PRIORS[number % len(PRIORS)]
    priors, size = load_priors(name), 12_000 if name == "broad" else 6000
    ours = estimate(curve, model, priors, EstimatorSettings())
    for factor in (1, 4):  # brute force can miss a mode too
        truth, error = tempered_evidence(model, curve, priors, spacing, size=factor * size)
        miss = ours.log10_evidence - truth
        allowed = 3 * np.hypot(error, ours.log10_evidence_error) + 0.02
        if miss < allowed and error < 0.02:
            break
    return miss, allowed, ours.status == Status.OK


if __name__ == "__main__":
    print("| Model | Off by, rms | Worst | Beyond 3 sigma + 0.02 dex | Unconverged |")
    print("|---|--:|--:|--:|--:|")
    for model in select_models(sys.argv[1:] or SEARCHING):
        miss, allowed, ok = np.array([compared(model, *curve) for curve in CURVES]).T
        miss, allowed, unconverged = np.abs(miss[ok > 0]), allowed[ok > 0], (ok == 0).sum()
        cells = f"{np.sqrt(np.mean(miss**2)):.3f} | {miss.max():.2f} | {(miss > allowed).sum()}"
        print(f"| `{model.name}` | {cells} | {unconverged} |", flush=True)
