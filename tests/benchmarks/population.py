"""Checks of `population`: `python -m tests.benchmarks.population [NAME]`.

coverage  the bias and the coverage of each term over 50 simulated surveys, or so many
shares    mixtures and pure surveys at real cadences
nuts      beside NUTS in numpyro on tinygp, which must be installed
speed     all of Stripe 82
scale     a million curves, or so many
"""

import os
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import qso_dask as qd
from qso_dask import analysis
from qso_dask.curves.store import CurveStore
from tests.benchmarks.meter import measure
from tests.benchmarks.survey import main, write_random_walks
from tests.conftest import SHARED
from tests.populations import PIVOTS, draw_parameters, ou_survey, truths
from tests.survey.harness import thread_client

QUIET = {"progress": False, "report": False}


def stripe82(scratch):
    folder = SHARED / "data/stripe82"
    return qd.ingest("stripe82", scratch / "s82.zarr", data_dir=folder, progress=False).path


def real_cadences(path, count, rng):
    store = CurveStore.open(path)
    objects = pd.DataFrame({name: store.objects[name] for name in (*PIVOTS, "redshift")})
    usable = objects[store.objects["n_epochs"] >= 10].dropna().index
    rows = np.sort(rng.choice(usable, count, replace=False))
    return [(curve.time, curve.mag_err) for curve in store.pick(rows)], objects.loc[rows]


def one_survey(path, seed):
    rng = np.random.default_rng(seed)
    cadences, objects = real_cadences(path, 2000, rng)
    table = ou_survey(cadences, objects, draw_parameters(objects, rng), rng, outliers=0.01)
    with TemporaryDirectory() as folder, thread_client(1) as client:
        results = qd.run(
            table, f"{folder}/run", models="ou", priors="broad", client=client, **QUIET
        )
        fitted = qd.population(f"{folder}/run", PIVOTS, shares=False, client=client, **QUIET)
        best = qd.open_results(f"{folder}/run", "ou").sel(statistic="best_fit")
        stretch = 1 + results.redshift
        logs = np.log10([best.sigma * stretch**0.5, best.tau / stretch]).T
        terms = np.transpose([stretch**0, *(results[name] - at for name, at in PIVOTS.items())])
    frame = fitted.relations.set_index(["parameter", "term"])
    slopes = np.linalg.lstsq(terms, logs)[0]
    regression = np.vstack((slopes, (logs - terms @ slopes).std(axis=0))).T.ravel()
    return frame.assign(regression=pd.Series(regression, frame.index[: regression.size]))


def coverage(scratch, count=50):
    with ProcessPoolExecutor(os.process_cpu_count()) as pool:
        frames = list(pool.map(partial(one_survey, stripe82(scratch)), range(int(count))))
    table = pd.concat(frames, axis=1, keys=range(len(frames))).swaplevel(axis=1)
    truth, error = truths()[table.index], table["error"].mean(axis=1)
    misses = table["value"].sub(truth, axis=0)
    columns = {
        "truth": truth,
        "regression on best fits": table["regression"].mean(axis=1),
        "population": table["value"].mean(axis=1),
        "error": error,
        "bias / error": misses.mean(axis=1) / error,
        "covered": (misses.abs() < table["error"]).mean(axis=1),
    }
    print(pd.DataFrame(columns).round(3).to_string())


MIXTURES = {
    "a mixture": {"constant_noise": 0.1, "ou": 0.5, "ou_garch": 0.2, "stable_symmetric": 0.1}
    | {"sinusoid_ou_jitter": 0.1},
    "few of each": {"constant": 0.03, "ou_outliers": 0.82, "ou_garch": 0.05}
    | {"stable_symmetric": 0.05, "sinusoid_ou_jitter": 0.05},
}


def shares(scratch):
    path, rng, sources = stripe82(scratch), np.random.default_rng(0), {}
    for name, (sigma, tau, outliers) in {
        "fast OU": (-1.6, 2, 0),
        "OU, outliers": (-2, 3, 0.01),
    }.items():
        cadences, objects = real_cadences(path, 2000, rng)
        logs = rng.normal([sigma, tau], [0.2, 0.4], (2000, 2))
        sources[name] = ou_survey(cadences, objects, logs, rng, outliers)
    for seed, (name, weights) in enumerate(MIXTURES.items()):
        models = ",".join(f"{model}:{weight}" for model, weight in weights.items())
        store = scratch / f"{seed}.zarr"
        qd.simulate(store, models, count=2000, cadence=path, seed=seed, progress=False)
        sources[f"{name}: {models}"] = store
    for number, (name, source) in enumerate(sources.items()):
        qd.run(source, scratch / str(number), models="constant", priors="stripe82", **QUIET)
        found = qd.population(scratch / str(number), model="ou", **QUIET)
        print(name, found.shares.round(3).to_string(index=False), sep="\n", flush=True)


def nuts(scratch):
    import jax
    import numpyro
    from numpyro.distributions import ImproperUniform, Normal, constraints
    from tinygp import GaussianProcess
    from tinygp.kernels.quasisep import Exp

    jax.config.update("jax_enable_x64", True)
    xp, rng, count = jax.numpy, np.random.default_rng(0), 200
    cadences, objects = real_cadences(stripe82(scratch), count, rng)
    table = ou_survey(cadences, objects, draw_parameters(objects, rng), rng)
    mass = objects["log_M_BH"].to_numpy()
    # The curves are padded to one length with epochs that say nothing.
    times, mags, errors = np.zeros((3, count, max(len(time) for time, _ in cadences)))
    times[:], errors[:] = 60_000 + np.arange(times.shape[1]), 1e4
    for k, own in table.groupby("id"):
        times[k, : len(own)], errors[k, : len(own)] = own["mjd"], own["mag_err"]
        mags[k, : len(own)] = own["mag"] - own["mag"].median()
    shift = np.log10(1 + objects[["redshift"]].to_numpy()) * [-0.5, 1]

    def one(time, mag, error, sigma, tau, level):
        process = Exp(scale=tau, sigma=sigma * xp.sqrt(tau / 2))
        return GaussianProcess(process, time, diag=error**2, assume_sorted=True).log_probability(
            mag - level
        )

    def model():
        centre = numpyro.sample("centre", Normal(xp.array([-2.0, 2.0]), 2))
        slope = numpyro.sample("slope", Normal(xp.zeros(2), 2 / mass.std()))
        width = xp.exp(numpyro.sample("log_width", Normal(xp.full(2, np.log(0.3)), 1)))
        tie = xp.tanh(numpyro.sample("tie", Normal(0, 1)))
        x, y = numpyro.sample("white", Normal(xp.zeros((2, count)), 1))
        level = numpyro.sample("level", ImproperUniform(constraints.real, (), (count,)))
        scatter = width * xp.stack([x, tie * x + xp.sqrt(1 - tie**2) * y], 1)
        sigma, tau = 10 ** (centre + slope * (mass - mass.mean())[:, None] + scatter + shift).T
        numpyro.factor("curves", jax.vmap(one)(times, mags, errors, sigma, tau, level).sum())
        rows = xp.stack([centre + slope * (9 - mass.mean()), slope, width], 1)
        numpyro.deterministic("relations", rows.ravel())

    start = time.process_time()
    sampler = numpyro.infer.NUTS(model, init_strategy=numpyro.infer.init_to_feasible)
    chain = numpyro.infer.MCMC(sampler, num_warmup=500, num_samples=1000, progress_bar=False)
    chain.run(jax.random.key(0))
    draws = np.asarray(chain.get_samples()["relations"])
    theirs = time.process_time() - start
    with thread_client(1) as client:
        for name in ("warm", "timed"):
            qd.run(table, scratch / name, models="constant", priors="broad", client=client, **QUIET)
            start = time.process_time()
            found = qd.population(
                scratch / name, "log_M_BH:9", "ou", shares=False, client=client, **QUIET
            )
            ours = time.process_time() - start
    effective = numpyro.diagnostics.effective_sample_size(draws[None])
    frame = found.relations[:6].assign(
        nuts=np.median(draws, 0), sd=draws.std(0), effective=effective
    )
    print(frame.round(3).to_string())
    print(f"NUTS took {theirs:.0f} s of CPU and population {ours:.1f} s: {theirs / ours:.0f} times")


def speed(scratch):
    run = scratch / "run"
    qd.run(stripe82(scratch), run, models="constant", **QUIET)
    quiet = "--no-shares", "--no-report"
    for model in ("ou", "ou_robust"):
        print(model, measure("population", run, "--model", model, *quiet), flush=True)
    print("and then the shares", measure("population", run, "--no-report"))
    print(*analysis.population_tables(qd.Run(run)), sep="\n")


def scale(scratch, count=1_000_000):
    source = write_random_walks(scratch / "curves.parquet", int(count), n_epochs=20)
    qd.run(source, scratch / "run", models="constant", priors="broad", **QUIET)
    print(measure("population", scratch / "run", "--model", "ou", "--no-shares", "--no-report"))


if __name__ == "__main__":
    main(__doc__, coverage, shares, nuts, speed, scale)
