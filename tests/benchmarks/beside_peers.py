"""The OU likelihood beside tinygp, its evidence beside nautilus, and its fit beside EzTao.

    python -m tests.benchmarks.beside_peers [tinygp] [nautilus] [eztao]

CPU times on one core after compilation, on Stripe 82 curves. The peers are the `benchmark` extra.
"""

import os
import sys
from importlib.metadata import version
from importlib.util import find_spec

import numpy as np

import qso_dask as qd
from qso_dask.inference.estimate import warm_up
from qso_dask.inference.result import STATISTICS, Flag
from qso_dask.models.priors import load_priors
from qso_dask.models.registry import select_models
from tests.benchmarks import peers
from tests.benchmarks.evidence import task, timed
from tests.benchmarks.sample import REFERENCE_PRIORS, stripe82_curves


def tinygp(curves):
    """Each is given the batch size that suits it best. tinygp compiles for each length of curve."""
    peer, rng = peers.tinygp_likelihood(), np.random.default_rng(0)
    curves = [curve for curve in curves if len(curve) == 60][:5]
    ours, theirs, compiling, worst = {}, {}, [], 0.0
    for size in (128, 1024, 16_384):
        sigma, tau = 10 ** rng.normal(-2, 0.2, size), 10 ** rng.normal(2.6, 0.5, size)
        batches = [(c.time, c.mag, c.mag_err, c.median) for c in curves] * (32_768 // size)
        compiling.append(timed(peer, *batches[0], sigma, tau)[0])
        ours[size] = theirs[size] = 0.0
        for *data, mean in batches:
            own, found = timed(qd.log_likelihood, "ou", *data, mean=mean, sigma=sigma, tau=tau)
            other, expected = timed(peer, *data, mean, sigma, tau)
            ours[size] += own / size / len(batches) * 1e9
            theirs[size] += other / size / len(batches) * 1e9
            worst = max(worst, np.abs(found - expected).max())
    own, other = min(ours.values()), min(theirs.values())
    return (
        f"one likelihood {other:,.0f} ns against {own:.0f} ns, ratio {other / own:.1f}; they "
        f"agree to {worst:.0e} in ln L; it compiles for {min(compiling):.1f} s"
    )


def nautilus(curves):
    priors, rows = load_priors(REFERENCE_PRIORS), []
    for seed, curve in enumerate(curves[:3]):
        other, value = timed(peers.nautilus_evidence, curve, priors, seed)
        repeats = [task(curve, "ou", priors, fit=False) for _ in range(20)]
        rows.append((np.mean([r[0] for r in repeats]), other, value - repeats[0][1].log10_evidence))
    own, other, offsets = np.transpose(rows)
    return (
        f"one evidence {other.mean():.1f} s against {own.mean() * 1e3:.2f} ms, ratio "
        f"{other.mean() / own.mean():,.0f}; they differ by {np.abs(offsets).max():.3f} dex at most"
    )


def eztao(curves):
    """Our time is that of the whole task: the evidence and the percentiles too."""
    peers.eztao_fit(curves[0])
    rows = []
    for curve in curves:
        other, fit = timed(peers.eztao_fit, curve)
        own, result = task(curve, "ou", load_priors(), fit=True)
        height = peers.celerite_likelihood(curve)
        gain = height(result.parameters[:, STATISTICS.index("best_fit")]) - height(fit)
        rows.append((own, other, gain, bool(result.flags & Flag.FIT_AT_BOUND)))
    own, other, gain, at_bound = np.transpose(rows)
    return (
        f"one fit {other.mean() * 1e3:.0f} ms against {own.mean() * 1e3:.2f} ms, ratio "
        f"{other.mean() / own.mean():.0f}; our ln likelihood is higher by {np.median(gain):.3f} "
        f"(median), and lower by over 0.01 on {(gain < -0.01).sum()} of {len(curves)} curves, "
        f"{(at_bound[gain < -0.01] > 0).sum()} of them flagged as at a bound"
    )


PEERS = {tinygp: "tinygp", nautilus: "nautilus-sampler", eztao: "eztao"}

if __name__ == "__main__":
    if hasattr(os, "sched_setaffinity"):  # or JAX would spread over all cores
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    warm_up(select_models("ou"))
    typical = stripe82_curves(100, seed=2, epochs=(55, 65))
    for compare, distribution in PEERS.items():
        name = compare.__name__
        if name in (sys.argv[1:] or [name]):
            if find_spec(name) and find_spec("celerite2"):
                print(f"{name} {version(distribution)}: {compare(typical)}", flush=True)
            else:
                print(f"{name}: not measured, as it or celerite2 is not installed")
