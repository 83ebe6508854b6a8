"""Surveys drawn from a known population, by code that shares nothing with the package's."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter

TRUTH = {
    "log10_sigma": {"intercept": -1.85, "M_i": 0.05, "log_M_BH": 0.03, "scatter": 0.13},
    "log10_tau": {"intercept": 2.75, "M_i": 0.0, "log_M_BH": 0.38, "scatter": 0.25},
}
CORRELATION = -0.3
PIVOTS = {"M_i": -25, "log_M_BH": 9}


def draw_parameters(objects, rng, truth=TRUTH):
    """Log10 of sigma and tau in the observer's frame, over (curve, parameter)."""
    offsets = objects[list(PIVOTS)].to_numpy() - list(PIVOTS.values())
    table = pd.DataFrame(truth)
    widths = table.loc["scatter"].to_numpy()
    covariance = np.outer(widths, widths) * [[1, CORRELATION], [CORRELATION, 1]]
    rest = table.loc["intercept"].to_numpy() + offsets @ table.loc[list(PIVOTS)].to_numpy()
    rest += rng.multivariate_normal([0, 0], covariance, len(objects))
    return rest + np.log10(1 + objects[["redshift"]].to_numpy()) * [-0.5, 1]


def ou_survey(cadences, objects, logs, rng, outliers=0.0):
    """A table of curves at the (time, error) of `cadences`; `outliers` is their share of epochs."""
    mags = []
    for (time, error), (sigma, tau) in zip(cadences, 10**logs, strict=True):
        kept, level, true = np.exp(-np.diff(time, prepend=-np.inf) / tau), 0.0, []
        steps = rng.normal(0, sigma * np.sqrt(tau / 2 * (1 - kept**2)))
        for decay, step in zip(kept.tolist(), steps.tolist(), strict=True):
            true.append(level := decay * level + step)
        wild = (rng.random(len(time)) < outliers) * rng.normal(0, 0.3, len(time))
        mags.append(20 + rng.normal(true, error) + wild)
    time, error = map(np.concatenate, zip(*cadences, strict=True))
    rows = objects.reset_index(drop=True).rename_axis("id").reset_index()
    rows = rows.loc[rows.index.repeat([len(mag) for mag in mags])]
    return rows.assign(mjd=time, mag=np.concatenate(mags), mag_err=error).reset_index(drop=True)


def made_up(count, rng, n_epochs=50, baseline=3000):
    """Cadences and objects that need no survey."""
    times = 52_000 + np.sort(rng.uniform(0, baseline, (count, n_epochs)))
    brightness = rng.normal(-25, 1.2, count)
    mass = 9 - 0.2 * (brightness + 25) + rng.normal(0, 0.5, count)
    objects = {"M_i": brightness, "log_M_BH": mass, "redshift": rng.uniform(0.3, 2.5, count)}
    return [(time, np.full(n_epochs, 0.02)) for time in times], pd.DataFrame(objects)


def truths(truth=TRUTH):
    """By (parameter, term), as in relations.csv."""
    table = pd.DataFrame(truth)
    sigma, tau = table.loc["scatter"]
    table["log10_sf_inf"] = table["log10_sigma"] + table["log10_tau"] / 2
    table.loc["scatter", "log10_sf_inf"] = (
        sigma**2 + tau**2 / 4 + CORRELATION * sigma * tau
    ) ** 0.5
    values = table.unstack()
    values["log10_tau", "correlation"] = CORRELATION
    return values


def two_bands(like, rng, lag, outliers=0.0):
    """A table at the epochs of a curve of two bands, by sums on a fine grid of time.

    The second responds with the centroid `lag`, over a width of a third of it. Each band also has
    some variability of its own.
    """
    sigma, tau, own, gain = 10 ** rng.normal([-1.95, 2.6, -0.8, -0.1], [0.15, 0.3, 0.2, 0.05])
    step, width = 0.05, lag / 3
    grid = np.arange(like.time[0] - 5 * lag - 1, like.time[-1] + 1, step)
    kicks = rng.normal(0, sigma * step**0.5, (3, len(grid)))
    kicks[:, 0] = rng.normal(0, sigma * (tau / 2) ** 0.5, 3)
    shared, *apart = lfilter([1], [1, -np.exp(-step / tau)], kicks)
    kept = np.exp(-step / width) if lag else 0
    echo = shared[0] + lfilter([1 - kept], [1, -kept], shared - shared[0])
    first = np.interp(like.time, grid, shared + own * apart[0])
    second = np.interp(like.time - lag + width, grid, echo) + own * np.interp(
        like.time, grid, apart[1]
    )
    wild = (rng.random(len(like)) < outliers) * rng.normal(0, 0.3, len(like))
    mag = 20 + np.where(like.band, gain * second, first) + rng.normal(wild, like.mag_err)
    band = np.array(like.bands.names)[like.band]
    return pd.DataFrame({"band": band, "mjd": like.time, "mag": mag, "mag_err": like.mag_err})
