"""Each model's error on real curves, and whether the stated errors are honest.

python -m tests.benchmarks.accuracy [MODELS]

Two seeds are compared on 500 curves. Since both can miss the same mode, the first 100 are also
compared with ten times the samples and the resolution in frequency.
"""

import sys

import numpy as np

from qso_dask.inference.estimate import estimate, warm_up
from qso_dask.inference.result import Status
from qso_dask.inference.settings import DEFAULT_FIT, EstimatorSettings
from qso_dask.models.priors import load_priors
from qso_dask.models.registry import select_models
from tests.benchmarks.evidence import timed
from tests.benchmarks.sample import stripe82_curves


def measure(curves, model, seed, effort=1):
    """Seconds, evidence, error and convergence, each over the curves."""
    rows, settings = [], EstimatorSettings(seed=seed)
    for curve in curves:
        fit = model.name in DEFAULT_FIT
        seconds, found = timed(estimate, curve, model, load_priors(), settings, fit, effort)
        ok = found.status == Status.OK
        rows.append((seconds, found.log10_evidence, found.log10_evidence_error, ok))
    return np.array(rows).T


def beyond(one, other, allowance=0.0):
    return np.mean(np.abs(one[1] - other[1]) > 3 * np.hypot(one[2], other[2]) + allowance)


if __name__ == "__main__":
    models, curves = select_models(sys.argv[1:] or "all"), stripe82_curves(500, seed=3)
    warm_up(models)
    print("| Model | Error, median | Error, 95% | Seeds apart | Tenfold apart | Unconverged |")
    print("|---|--:|--:|--:|--:|--:|")
    for model in models:
        first, second = measure(curves, model, 0), measure(curves, model, 1)
        careful = measure(curves[:100], model, 2, effort=10)
        _, _, error, ok = np.hstack((first, second))
        print(
            f"| `{model.name}` | {np.median(error):.4f} "
            f"| {np.percentile(error, 95):.4f} | {beyond(first, second):.1%} "
            f"| {beyond(first[:, :100], careful, 0.01):.0%} | {1 - ok.mean():.1%} |",
            flush=True,
        )
