"""Likelihoods and evidences beside their peers, in CPU time on one core.

python -m tests.benchmarks.evidence
"""

from time import process_time

import numpy as np

import qso_dask as qd
from qso_dask.curves.curve import LightCurve
from qso_dask.inference.estimate import estimate, warm_up
from qso_dask.inference.settings import DEFAULT_FIT, EstimatorSettings
from qso_dask.models.priors import load_priors
from qso_dask.models.registry import MODELS, SETS, select_models
from qso_dask.models.simulation import simulate_mags
from tests.benchmarks.peers import celerite_likelihood, dynesty_evidence
from tests.benchmarks.sample import REFERENCE_PRIORS, stripe82_curves


def timed(function, *arguments, **keywords):
    start = process_time()
    result = function(*arguments, **keywords)
    return process_time() - start, result


def task(curve, name, priors, fit=None):
    fit = name in DEFAULT_FIT if fit is None else fit
    return timed(estimate, curve, MODELS[name], priors, EstimatorSettings(), fit)


def likelihoods(curves):
    rng = np.random.default_rng(0)
    sigma, tau = 10 ** rng.normal(-2, 0.2, 20_000), 10 ** rng.normal(2.6, 0.5, 20_000)
    ours = theirs = 0.0
    for curve in curves:
        data, peer = (curve.time, curve.mag, curve.mag_err), celerite_likelihood(curve)
        ours += timed(qd.log_likelihood, "ou", *data, mean=20, sigma=sigma, tau=tau)[0] / len(tau)
        points = [(20, *pair) for pair in zip(sigma[:500], tau[:500], strict=True)]
        theirs += timed(list, map(peer, points))[0] / len(points)
    ours, theirs = ours / len(curves) * 1e9, theirs / len(curves) * 1e9
    print(f"OU likelihood: {ours:.0f} ns; celerite2 {theirs:,.0f} ns; ratio {theirs / ours:.0f}")


def evidences(curves):
    priors, reference = load_priors(), load_priors(REFERENCE_PRIORS)
    peer, offsets, rows = [], [], []
    for index, curve in enumerate(curves):
        if index % 10 == 0:  # interleaved, so that both meet the same load
            seconds, value = timed(dynesty_evidence, curve, reference, index)
            peer.append(seconds)
            offsets.append(value - task(curve, "ou", reference)[1].log10_evidence)
        row = {name: task(curve, name, priors)[0] for name in MODELS}
        rows.append({**row, "unfitted": task(curve, "ou", priors, fit=False)[0]})
    print(f"dynesty on celerite2, ou: {np.mean(peer):.2f} s; off by {np.std(offsets):.3f} dex rms")
    groups = {"ou, without its fit": ["unfitted"], "ou, with its fit": ["ou"], **SETS}
    for label, names in groups.items():
        seconds = np.array([sum(row[name] for name in names) for row in rows])
        print(
            f"{label}: median {np.median(seconds) * 1e3:.2f} ms, mean {seconds.mean() * 1e3:.2f} ms"
            f"; ratios {np.median(peer) / np.median(seconds):.1f} and "
            f"{np.mean(peer) / seconds.mean():.1f}"
        )
    print({name: round(1e3 * sum(row[name] for row in rows) / len(rows), 1) for name in MODELS})


def public_call(curves):
    arrays = [(curve.time, curve.mag, curve.mag_err) for curve in curves]
    seconds = [timed(qd.evidence, *own, "ou")[0] for own in arrays * 5]
    print(f"qd.evidence for ou, Dataset included: median {np.median(seconds) * 1e3:.2f} ms")


def lengths():
    rng, values = np.random.default_rng(0), {"mean": 19, "sigma": 0.01, "tau": 300}
    for size in (15, 60, 250, 1000, 4000):
        time, error = np.sort(rng.uniform(0, 3000, size)), np.full(size, 0.02)
        curve = LightCurve.unchecked(
            time, simulate_mags(MODELS["ou"], values, time, error, rng), error
        )
        seconds = sum(task(curve, name, load_priors())[0] for name in SETS["paper"])
        print(f"paper, {size} epochs: {seconds:.2f} s, {seconds / size * 1e3:.2f} ms an epoch")


if __name__ == "__main__":
    warm_up(select_models("all"))
    typical = stripe82_curves(100, seed=2, epochs=(55, 65))
    likelihoods(typical[:20])
    evidences(typical)
    public_call(typical)
    lengths()
