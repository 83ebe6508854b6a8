"""Independent truth for the tests: dense matrices and plain loops, written from the definitions."""

import csv
import math
from collections import defaultdict
from itertools import product

import numpy as np
from scipy.linalg import expm, matrix_balance, solve_continuous_lyapunov
from scipy.special import logsumexp, ndtri
from scipy.stats import multivariate_normal, norm, qmc

from qso_dask.curves.cadences import stripe82_like_times
from qso_dask.curves.curve import LightCurve
from qso_dask.inference.integrand import Integrand
from qso_dask.models.likelihood import Likelihood
from qso_dask.models.priors import Priors, load_priors, survey_priors
from qso_dask.models.registry import MODELS, select_model
from qso_dask.models.simulation import simulate_mags

PRIORS = Priors(
    parameters={
        **survey_priors().model_dump()["parameters"],
        "mean": {"family": "normal_about_median", "sd": 0.4},
        "amplitude": {"family": "rayleigh", "scale": 0.2},
        "scatter": {"family": "lognormal", "log10_mean": -1.1, "log10_sd": 0.3},
        "sigma": {"family": "lognormal", "log10_mean": -2.0, "log10_sd": 0.25},
        "tau": {"family": "lognormal", "log10_mean": 2.5, "log10_sd": 0.4},
        "gamma": {"family": "lognormal", "log10_mean": -1.2, "log10_sd": 0.3},
    },
    models=survey_priors().models,
)

# The default of version 0.1.0.
_DEMO = load_priors("demo")
NORMAL_LEVEL = Priors(
    parameters=_DEMO.parameters | {"mean": {"family": "normal_about_median", "sd": 0.235}},
    models=_DEMO.models,
)


def simulated(name, seed, error=0.025, time=None, **values):
    rng = np.random.default_rng(seed)
    time = stripe82_like_times(rng) if time is None else time
    mag_err = error * rng.lognormal(0, 0.3, len(time))
    mag = simulate_mags(MODELS[name], {"mean": 19.5, **values}, time, mag_err, rng)
    return LightCurve(time, mag, mag_err)


def arrays(curve):
    return curve.time, curve.mag, curve.mag_err


def reference_curves(shared):
    rows = defaultdict(list)
    for row in reference_table(shared, "curves"):
        rows[row["id"]].append([float(row[key]) for key in ("mjd", "mag", "mag_err")])
    return {name: LightCurve(*np.array(values).T) for name, values in rows.items()}


def reference_table(shared, name):
    with (shared / "reference" / f"{name}.csv").open() as file:
        return list(csv.DictReader(file))


def mean_function(time, values):
    mean = np.full(len(time), float(values["mean"]))
    for suffix in ("", "_1", "_2"):
        if "amplitude" + suffix in values:
            angle = 2 * np.pi * (time - time[0]) / values["period" + suffix]
            mean += values["amplitude" + suffix] * np.cos(angle + values["phase" + suffix])
    return mean


def covariance(name, time, values, g=1.0):
    """Of the process alone. `g` scales the variance of each innovation."""
    n, gap = len(time), np.diff(time, prepend=-np.inf)
    if name.startswith("ou_x"):
        taus = [value for key, value in values.items() if key.startswith("tau_")]
        lag = np.abs(time[:, None] - time)
        return sum(values["sigma"] ** 2 * tau / 2 * np.exp(-lag / tau) for tau in taus) / len(taus)
    if name == "matern32":
        x = 3**0.5 * np.abs(time[:, None] - time) / values["rho"]
        return values["std"] ** 2 * (1 + x) * np.exp(-x)
    if name.startswith("carma_"):
        return _carma_covariance(
            np.abs(time[:, None] - time), *map(int, name.split("_")[1:]), values
        )
    if values.keys() & {"damping", "coherence", "slope"}:
        return _modern_covariance(np.abs(time[:, None] - time), **values)
    a, c, q = np.zeros(n), np.zeros(n), np.full(n, values.get("scatter", 0.0) ** 2)
    if "tau" in values:
        a = np.exp(-gap / values["tau"])
        q = values["sigma"] ** 2 * values["tau"] / 2 * (1 - a**2)
    elif "sigma" in values:
        a, q = np.ones(n), values["sigma"] ** 2 * np.diff(time, prepend=time[0])
    if name == "car2_fixed":
        a = c = np.full(n, 0.1)
    elif name.startswith("car2"):
        c[2:] = np.exp(-(time[2:] - time[:-2]) / values.get("tau_lag2", values["tau"]))
    recursion = np.eye(n) - np.diag(a[1:], -1) - np.diag(c[2:], -2)[:n, :n]
    response = np.linalg.solve(recursion, np.eye(n) + values.get("theta", 0) * np.eye(n, k=-1))
    return response * (g * q) @ response.T


def _carma_covariance(lag, p, q, values):
    """From the polynomials' coefficients, by the differential equation in units of `unit` days."""
    unit, s = 30.0, np.polynomial.Polynomial([0, 1 / 30.0])

    def pairs(side, order):
        numbers = range(1, order // 2 + 1)
        own = [(values[f"{side}_time_{k}"], values[f"{side}_damping_{k}"]) for k in numbers]
        return math.prod(
            (1 + 2 * damping * time * s + (time * s) ** 2 for time, damping in own), start=s**0
        )

    poles = (
        1 + values["tau"] * s + (0 if p % 2 else (values["tau"] * s / (2 * values["damping"])) ** 2)
    )
    poles, zeros = (
        (poles * pairs("ar", p - 1)).coef,
        (pairs("ma", q) * (1 + values.get("ma_time", 0) * s)).coef,
    )
    drift, seen = np.eye(p, k=1), np.append(zeros, np.zeros(p))[:p]
    drift[-1] = -poles[:-1] / poles[-1]
    drift, scale = matrix_balance(drift, permute=False)
    stationary, seen = solve_continuous_lyapunov(drift, -np.diag(np.eye(p)[-1])), seen @ scale
    shape = expm(drift * lag[..., None, None] / unit) @ stationary @ seen @ seen
    return values["sigma"] ** 2 * values["tau"] / 2 * shape / shape[0, 0]


def _modern_covariance(lag, sigma, tau, **values):
    if "coherence" in values:
        wave = np.exp(-lag / values["coherence"]) * np.cos(2 * np.pi * lag / values["period"])
        return sigma**2 * tau / 2 * np.exp(-lag / tau) + values["rms"] ** 2 * wave
    if "slope" in values:
        speeds = 5.0 ** np.arange(7)
        weights = np.diff(speeds ** (2 - values["slope"]), prepend=0) / speeds
        return sigma**2 * tau / 2 * np.exp(-lag[..., None] * speeds / tau) @ weights / weights.sum()
    # The oscillator's differential equation, solved by matrices, with time in units of tau.
    rise = 1 / (4 * values["damping"] ** 2)
    drift = np.array([[0, 1], [-1 / rise, -1 / rise]])
    seen = np.array([1, values["sigma_ratio"] * rise])
    stationary = solve_continuous_lyapunov(drift, -np.diag([0, rise**-2]))
    shape = expm(drift * lag[..., None, None] / tau) @ stationary @ seen @ seen
    return sigma**2 * tau / 2 * shape / shape[0, 0]


def measurement_variance(curve, values):
    return (values.get("error_scale", 1) * curve.mag_err) ** 2 + values.get("jitter", 0) ** 2


def dense_log_likelihood(name, curve, values):
    """A volatility conditions each epoch on all the earlier ones, by dense algebra."""
    time, residual = curve.time, curve.mag - mean_function(curve.time, values)
    g = np.ones(len(time))
    for i in range(len(time) - 1 if "arch" in values else 0):
        total = covariance(name, time, values, g) + np.diag(measurement_variance(curve, values))
        factor = np.linalg.cholesky(total[: i + 1, : i + 1])
        surprise = np.linalg.solve(factor, residual[: i + 1])[-1] ** 2
        arch, carry = values["arch"], values.get("garch", 0) * (1 - values["arch"])
        g[i + 1] = 1 - arch - carry + g[i] * (arch * surprise + carry)
    total = covariance(name, time, values, g) + np.diag(measurement_variance(curve, values))
    return multivariate_normal(cov=total).logpdf(residual)


def dense_marginal(curve, process, frequency=None):
    """ln likelihood with the mean, and a sinusoid at each frequency, integrated under PRIORS."""
    total = process + np.diag(curve.mag_err**2) + PRIORS.parameters["mean"].sd ** 2
    whiten = np.linalg.inv(np.linalg.cholesky(total))
    y = whiten @ (curve.mag - np.median(curve.mag))
    alone = -0.5 * (y @ y + len(y) * np.log(2 * np.pi)) + np.log(np.diag(whiten)).sum()
    if frequency is None:
        return alone
    angle = 2 * np.pi * np.outer(curve.time - curve.time[0], frequency)
    scale = PRIORS.parameters["amplitude"].scale
    cos, sin = whiten @ np.cos(angle) * scale, whiten @ np.sin(angle) * scale
    cc, ss, cs = 1 + (cos * cos).sum(0), 1 + (sin * sin).sum(0), (cos * sin).sum(0)
    det, yc, ys = cc * ss - cs * cs, y @ cos, y @ sin
    return alone + 0.5 * ((ss * yc**2 + cc * ys**2 - 2 * cs * yc * ys) / det - np.log(det))


def noise_grid(model, step, reach=(-7, 6)):
    """Pairs of parameter values and ln prior mass, over log-normal PRIORS."""
    z = np.arange(*reach, step)
    grid = [({}, 0.0)]
    for parameter in model.noise:
        prior = PRIORS.parameters[parameter.stem]
        nodes = 10 ** (prior.log10_mean + prior.log10_sd * z)
        masses = np.log(step / np.sqrt(2 * np.pi)) - z * z / 2
        grid = [
            ({**values, parameter.name: node}, total + mass)
            for values, total in grid
            for node, mass in zip(nodes, masses, strict=True)
        ]
    return grid


def grid_evidence(name, curve, step=0.25):
    """log10 evidence of a model without a sinusoid or a volatility."""
    terms = [
        mass + dense_marginal(curve, covariance(name, curve.time, values))
        for values, mass in noise_grid(MODELS[name], step)
    ]
    return logsumexp(terms) / np.log(10)


def periodic_grid_evidence(name, curve, priors=PRIORS):
    """log10 evidence of one sinusoid: every frequency roughly, then the leading ones finely."""
    from scipy.signal import lombscargle

    prior = priors.for_model(MODELS[name])["period"]
    low, high = 1 / prior.high, 1 / prior.low
    even = np.linspace(low, high, int(10 * (high - low) * curve.baseline))
    edges = np.union1d(even, np.geomspace(low, min(100 * low, high), 300))
    centre, width = (edges[1:] + edges[:-1]) / 2, np.diff(edges)

    def density(f):
        if prior.family == "periodogram":
            return lombscargle(curve.time, curve.mag - curve.mag.mean(), 2 * np.pi * f)
        return 1 / f if prior.family == "loguniform" else 1 / f**2

    total = (density(centre) * width).sum()

    def masses(f, widths, grid):
        terms = [m + dense_marginal(curve, covariance(name, curve.time, v), f) for v, m in grid]
        return logsumexp(terms, axis=0) + np.log(density(f) * widths / total)

    def leading(grid, cells, depth):
        tops = [masses(centre[cells], width[cells], [node]).max() for node in grid]
        return [node for node, top in zip(grid, tops, strict=True) if top > max(tops) - depth]

    model = MODELS[name]
    coarse, step = (2.0, 0.3) if len(model.noise) > 1 else (0.5, 0.1)
    rough = masses(centre, width, leading(noise_grid(model, coarse), slice(None, None, 5), 25.0))
    order = np.argsort(-rough)
    peaks, near, far = order[:25], order[25:500], order[500:]
    parts = np.linspace(-0.5, 0.5, 61)[:-1] + 1 / 120
    f = np.append(centre[peaks, None] + width[peaks, None] * parts, centre[near])
    widths = np.append(np.repeat(width[peaks] / len(parts), len(parts)), width[near])
    fine = masses(f, widths, leading(noise_grid(model, step), order[:100], 10.0))
    correction = np.median(fine[-100:] - rough[near[-100:]])
    return np.logaddexp(logsumexp(fine), logsumexp(rough[far]) + correction) / np.log(10)


WIDE_LEVEL = 0.8


def bells(prior):
    return [(own.log10_mean, own.log10_sd) for own in (prior, *getattr(prior, "tails", ()))]


def log_normal_density(priors, logs):
    """The ln density in log10 of parameters that are in the same tail, if they have tails."""
    each = [[norm.logpdf(x, *bell) for bell in bells(p)] for p, x in zip(priors, logs, strict=True)]
    shares = np.array(getattr(priors[0], "shares", [1.0]))[:, None]
    return logsumexp(np.sum(each, axis=0), axis=0, b=shares)


def heavy_groups(model, priors):
    """The places in `model.noise` of each part's heavy-tailed parameters."""
    places = {parameter: k for k, parameter in enumerate(model.noise)}
    parts = (model.process.parameters, model.errors.parameters)
    groups = [[places[p] for p in part if hasattr(priors[p.stem], "tails")] for part in parts]
    return list(filter(None, groups))


def prior_quantiles(priors, stems, cube):
    """A row of values for each stem, from a row of numbers between 0 and 1.

    A normal of width `WIDE_LEVEL` stands in for a flat mean, and tails are taken as independent.
    """
    rows = []
    for prior, row in zip((priors[stem] for stem in stems), cube, strict=True):
        if prior.family in ("normal_about_median", "flat"):
            rows.append(min(prior.sd, WIDE_LEVEL) * ndtri(row))
        elif prior.family == "lognormal":
            rows.append(10 ** (prior.log10_mean + prior.log10_sd * ndtri(row)))
        elif prior.family == "heavy_lognormal":
            x = prior.log10_mean + np.sinh(np.linspace(-6, 6, 20_001)) / 20
            below = prior.shares @ np.array([norm.cdf(x, *bell) for bell in bells(prior)])
            rows.append(10 ** np.interp(row, below, x))
        else:
            rows.append(prior.quantile(row))
    return np.array(rows)


def brute_force_evidence(model, curve, priors, size):
    """log10 evidence and its error, on eight of scipy's Sobol grids over the whole prior."""
    model = select_model(model)
    chosen, n = priors.for_model(model, curve.baseline), len(model.noise)
    stems = [parameter.stem for parameter in model.noise] + ["period"] * model.mean.count
    stems += [] if model.linear else ["mean"]
    posterior, totals = Integrand(Likelihood(model, curve), chosen), []
    for seed in range(8):
        grid, terms = qmc.Sobol(len(stems), seed=seed), []
        for _ in range(size // 8 // 2**14):
            values = prior_quantiles(chosen, stems, grid.random(2**14).T.clip(1e-12).copy())
            noise, period, mean = np.split(values, [n, n + model.mean.count])
            height = posterior.evaluate(noise, 1 / period, mean).log_density
            for group in heavy_groups(model, chosen):
                own, logs = [chosen[stems[k]] for k in group], np.log10(noise[group])
                height += log_normal_density(own, logs)
                height -= sum(log_normal_density([p], [x]) for p, x in zip(own, logs, strict=True))
            if len(mean) and chosen["mean"].family == "flat":
                height -= norm.logpdf(mean[0], scale=WIDE_LEVEL)
            terms.append(logsumexp(height[~np.isnan(height)]))
        totals.append(logsumexp(terms) - np.log(size / 8))
    mean = logsumexp(totals) - np.log(8)
    return mean / np.log(10), np.exp(totals - mean).std(ddof=1) / np.sqrt(8) / np.log(10)


def exact_with_outliers(name, curve, values):
    """The sum over every choice of the outlying epochs."""
    share, process = values["outlier_fraction"], covariance(name, curve.time, values)
    miss, terms = curve.mag - mean_function(curve.time, values), []
    for bad in map(np.array, product((0, 1), repeat=len(curve))):
        total = process + np.diag(
            measurement_variance(curve, values) + bad * values["outlier_scatter"] ** 2
        )
        chance = np.log(np.where(bad, share, 1 - share)).sum()
        terms.append(chance + multivariate_normal(cov=total).logpdf(miss))
    return logsumexp(terms)
