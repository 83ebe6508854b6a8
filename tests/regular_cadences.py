"""Sinusoids at regular times, where each frequency has many aliases that fit as well."""

import numpy as np

from qso_dask.curves.curve import LightCurve
from qso_dask.models.registry import MODELS
from qso_dask.models.simulation import simulate_mags

CADENCES = ("grid", "whole days", "near a grid", "near whole days")
SEARCHING = [name for name, m in MODELS.items() if m.periodic or m.rings]
MINUTE = 1 / 1440


def regular_curve(number):
    """A curve on a grid or on whole days, or within minutes of either; and the days of its grid."""
    rng, cadence = np.random.default_rng([number, 7]), CADENCES[number % len(CADENCES)]
    size, spacing = rng.integers(30, 101), 1.0
    if "grid" in cadence:
        places = np.sort(rng.permutation(round(size / rng.choice([1, 1, 0.7])))[:size])
        time = places * (spacing := rng.choice([1, 2, 3, 5, 7, 10, 10, 14, 20, 30.4375]))
    else:
        time = np.sort(rng.permutation(rng.choice([300, 1000, 2500]))[:size]).astype(float)
    if "near" in cadence:
        time = time + rng.normal(0, rng.choice([1, 5, 15]) * MINUTE, size)
    return _sinusoid(time, 0.1, rng), spacing


def patterned_curve(number):
    """Likewise on a fine grid, in short bursts, on sidereal days, or with two epochs at a time."""
    rng = np.random.default_rng([number, 8])
    spacing = rng.choice([[0.25, 0.5, 1.5], [30, 91, 182.5], [1, 2, 3], [4, 15, 60]][number % 4])
    match number % 4:
        case 0:
            time = np.arange(rng.integers(50, 101)) * spacing
        case 1:
            time = (np.arange(rng.integers(10, 18))[:, None] * spacing + np.arange(4) / 8).ravel()
        case 2:
            time = np.sort(rng.permutation(600)[:50]) * (spacing := spacing * 0.99727)
        case _:
            time = np.arange(rng.integers(20, 35)).repeat(2) * spacing
    return _sinusoid(time, -0.3, rng), spacing


def _sinusoid(time, log10_shortest, rng):
    """Alone or on white or red noise, from barely seen to 40 times the errors."""
    size = len(time)
    error = np.full(size, rng.choice([0.01, 0.02, 0.02, 0.05]))
    values = {"mean": 19.0, "scatter": 0.03, "sigma": 10 ** rng.uniform(-2.7, -2), "tau": 200.0}
    values |= {"amplitude": 10 ** rng.uniform(-1.5, -0.4), "phase": rng.uniform(0, 2 * np.pi)}
    values["period"] = 10 ** rng.uniform(log10_shortest, np.log10(np.ptp(time) / 2))
    model = MODELS[rng.choice(["sinusoid", "sinusoid", "sinusoid_noise", "sinusoid_ou"])]
    mag = simulate_mags(model, values, time, error, rng)
    return LightCurve(55000 + time, mag, error)
