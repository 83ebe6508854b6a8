"""Where to look for modes that a climb from the centre of the prior would not reach."""

import math
import statistics

import numpy as np

from qso_dask.inference.axes import coordinate, stretched
from qso_dask.inference.integrand import Integrand
from qso_dask.inference.plan import is_unfamiliar
from qso_dask.kernels.cells import local_maxima
from qso_dask.kernels.codes import BOUNDED, HEAVY_TAILED
from qso_dask.kernels.jit import Floats
from qso_dask.models.parts import Jitter

_USUAL_REACH = 3.0
"""In standard deviations. A stretched coordinate gets as far in one unit less."""
_RUNGS, _SHARES = 15, np.array([1.0, 0.5])
_WORTH_A_SCOUT = 8.0
"""A trial that is this far below the mode, in ln density, may still lead to one that matters."""


def is_remote(integrand: Integrand, found: Floats) -> bool:
    """Whether the mode at `found` lies far out in the prior, not counting a heavy tail."""
    n = len(integrand.model.noise)
    return bool((np.abs(found[:n]) > _USUAL_REACH - stretched(integrand.axes[:n])).any())


def is_split(integrand: Integrand) -> bool:
    """Whether it is a sum under heavy tails, where any number of the processes may be fast."""
    return integrand.model.process.exchangeable is not None and bool(
        stretched(integrand.axes).any()
    )


def white_starts(integrand: Integrand, found: Floats) -> list[Floats]:
    """Where something close to white noise explains the scatter about as well as `found` does.

    That is a very fast process, or much larger errors. A heavy-tailed prior allows either.
    """
    curve, model = integrand.likelihood.curve, integrand.model
    if (model.periodic and not model.linear) or len(model.noise) < 2 or not curve.baseline:
        return []
    variance = integrand.excess_variance(found)
    fast, errors = fast_processes(integrand, found, variance), larger_errors(integrand, variance)
    z = np.column_stack((fast.reshape(len(found), -1), errors, found))
    if model.periodic:
        z[len(model.noise)] = found[len(model.noise)]
    height = np.fmax(integrand(z).log_density, -np.inf)
    enough, n_fast = height[-1] - _WORTH_A_SCOUT, fast[0].size
    chosen = list(range(n_fast, len(height) - 1))
    if n_fast:
        ladders = height[:n_fast].reshape(-1, _RUNGS)
        rungs = [k for k in local_maxima(ladders.max(axis=0)) if k < _RUNGS - 1]
        chosen += [ladders[:, k].argmax() * _RUNGS + k for k in rungs]
    return [z[:, k] for k in chosen if height[k] > enough]


def fast_processes(integrand: Integrand, base: Floats, variance: float) -> Floats:
    """Coordinates over (axis, ladder, rung) of OU processes of about this `variance`.

    The rungs lead from the shortest gap to a tenth of the baseline. The other coordinates are those
    of `base`, or the centres of their priors. Without an OU process there is no ladder.
    """
    curve, model, axes = integrand.likelihood.curve, integrand.model, integrand.axes
    if model.process.names[:2] != ("sigma", "tau"):
        return np.empty((len(base), 0, _RUNGS))
    gaps = np.diff(curve.time)
    shortest = max(gaps[gaps > 0].min(), 1e-6 * curve.baseline) / 2
    tau = shortest * (curve.baseline / 10 / shortest) ** (np.arange(_RUNGS) / (_RUNGS - 1))
    variances = _felt(integrand, variance) * _SHARES[:, None]
    z = np.zeros((len(base), 1 + (len(base) > 2), len(_SHARES), _RUNGS))
    z[:, 0] = base[:, None, None]
    z[0], z[1] = coordinate(axes[0], np.sqrt(2 * variances / tau)), coordinate(axes[1], tau)
    return z.reshape(len(base), -1, _RUNGS)


def larger_errors(integrand: Integrand, variance: float) -> Floats:
    """A column for each parameter of the errors that can add this `variance` by itself."""
    variance, stated = _felt(integrand, variance), integrand.likelihood.data[2].mean()
    values = {"jitter": variance**0.5, "error_scale": (1 + variance / stated) ** 0.5}
    noise, of_errors = integrand.model.noise, integrand.model.errors.parameters
    places = {p.stem: k for k, p in enumerate(noise) if p in of_errors and p.stem in values}
    z = np.zeros((len(integrand.axes), len(places)))
    for column, (stem, k) in enumerate(places.items()):
        z[k, column] = coordinate(integrand.axes[k], np.array(values[stem]))
    return z


def traded_errors(integrand: Integrand, found: Floats) -> list[Floats]:
    """Where the jitter alone, or the scaled error bars alone, give the errors of `found`."""
    stems = [parameter.stem for parameter in integrand.model.noise]
    if not isinstance(integrand.model.errors, Jitter):
        return []
    rows = slice(stems.index("error_scale"), stems.index("jitter") + 1)
    scale, jitter = integrand.constrain(found[:, None].copy())[0][rows, 0]
    error = float(np.median(integrand.likelihood.curve.mag_err))
    values = math.hypot(scale * error, jitter) * np.array([[0.3 / error, 1 / error], [0.95, 0.1]])
    z = found[:, None].repeat(2, axis=1)
    z[rows] = integrand.coordinates(values, rows)
    return list(z.T)


def component_centres(integrand: Integrand, found: Floats) -> list[Floats]:
    """The process at the centre of each component of its heavy-tailed priors, if it has those."""
    stems = [parameter.stem for parameter in integrand.model.process.resolved]
    heavy = {
        k: integrand.priors[s] for k, s in enumerate(stems) if integrand.axes[k, 0] == HEAVY_TAILED
    }
    z = np.zeros((len(found), max([0, *(len(prior.components) for prior in heavy.values())])))
    z[len(stems) :] = found[len(stems) :, None]
    for k, prior in heavy.items():
        centres = 10 ** np.array([bell.log10_mean for bell in prior.components])
        z[k] = coordinate(integrand.axes[k], centres)
    return list(z.T)


def _felt(integrand: Integrand, variance: float) -> float:
    return max(variance, 0.1 * integrand.likelihood.data[2].mean())


def short_time_scales(integrand: Integrand, count: int) -> dict[int, Floats]:
    """For each time scale, coordinates that step from the cadence to a tenth of the baseline.

    However unlikely the prior finds them, there a process can turn into white noise.
    """
    curve, found = integrand.likelihood.curve, {}
    if curve.baseline:
        gaps = np.diff(curve.time)
        cadence = statistics.median(gaps[gaps > 0].tolist())
        ladder = cadence * (curve.baseline / 10 / cadence) ** (np.arange(count) / (count - 1))
        for k, parameter in enumerate(integrand.model.noise):
            if parameter.is_time_scale and parameter.number < 2:
                row = integrand.axes[k]
                bounded = row[0] == BOUNDED
                found[k] = np.linspace(-3, 0, count) if bounded else coordinate(row, ladder)
    return found


def other_starts(integrand: Integrand, found: Floats, uniform: Floats) -> list[Floats]:
    """Where else to climb from, given the mode `found` and a point for each random start."""
    n, taus = len(integrand.model.noise), integrand.model.process.exchangeable
    reach = np.maximum(_USUAL_REACH, np.abs(found[:n]).max(initial=0)) + 1
    reach = np.where(stretched(integrand.axes[:n]), min(reach - 1, _USUAL_REACH + 0.5), reach)
    starts = [np.concatenate((reach * (2 * point[:n] - 1), found[n:])) for point in uniform.T]
    if integrand.model.errors.parameters or is_unfamiliar(integrand.model):
        starts += traded_errors(integrand, found) + component_centres(integrand, found)
    for k, ladder in short_time_scales(integrand, 3).items():
        starts += [np.concatenate((found[:k], [z], found[k + 1 :])) for z in ladder]
        if taus is not None:  # any number of the components may be fast
            for fast in range(1, taus.stop - k + 1):
                start = found.copy()
                start[taus] = 0.0
                start[k : k + fast] = found[k] if found[k] < -3 else ladder[0]
                starts.append(start)
    return starts
