"""The integrand of an evidence: likelihood times prior, in unbounded coordinates."""

import math
import statistics
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import log_ndtr, ndtri, ndtri_exp

from qso_dask.evidence.plan import USUAL_EPOCHS
from qso_dask.evidence.proposal import Proposal
from qso_dask.kernels.coordinates import constrain
from qso_dask.kernels.jit import Floats
from qso_dask.kernels.linear import solve_linear
from qso_dask.models.families import LogNormal, LogUniform, Uniform
from qso_dask.models.likelihood import NO_ROWS, Likelihood, Points
from qso_dask.models.parts import StableWalk, Wiener

if TYPE_CHECKING:
    from qso_dask.evidence.integral import Stream

Axis = tuple[float, float, float, float]
"""A row of the table that `constrain` takes."""

UNIT_INTERVAL: Axis = (1.0, 0.0, 1.0, 0.0)


def axis(prior: LogNormal | LogUniform | Uniform) -> Axis:
    if isinstance(prior, LogNormal):
        return (0.0, prior.log10_mean * math.log(10), prior.log10_sd * math.log(10), 1.0)
    if isinstance(prior, LogUniform):
        return (1.0, math.log(prior.low), math.log(prior.high / prior.low), 1.0)
    return (1.0, prior.low, prior.high - prior.low, 0.0)


@dataclass(frozen=True, eq=False)
class Batch:
    """The integrand at some points.

    Where the linear coefficients were integrated out, `points.linear` is their most probable
    value and `filtered` holds what is needed to draw them.
    """

    log_density: Floats
    log_likelihood: Floats
    points: Points
    filtered: Floats | None = None


class Posterior:
    """The coordinates are the noise parameters, then the mean unless it has a closed form.

    In each of them the prior is close to a standard normal.
    """

    def __init__(self, likelihood: Likelihood, priors: dict[str, Any]) -> None:
        self.likelihood, self.priors, self.model = likelihood, priors, likelihood.model
        waves = (
            [priors["amplitude"].scale] * 2 * self.model.mean.count if self.model.periodic else []
        )
        self.linear_sd = np.array([priors["mean"].sd, *waves])
        noise_axes = [axis(priors[parameter.stem]) for parameter in self.model.noise]
        self.axes = np.array(noise_axes + self._other_axes()).reshape(-1, 4)

    @property
    def emphasis(self) -> Floats:
        """How much each coordinate counts in telling modes apart."""
        return np.ones(len(self.axes))

    def _other_axes(self) -> list[Axis]:
        return [] if self.model.linear else [(0.0, 0.0, sd, 0.0) for sd in self.linear_sd]

    def constrain(self, z: Floats) -> tuple[Floats, Floats]:
        """The values of the first `len(z)` coordinates, and their ln prior density in `z`."""
        taus = self.model.exchangeable
        if taus is None:
            return constrain(z, self.axes[: len(z)])
        ordered = z.copy()
        ordered[taus] = _order_statistics(z[taus])
        values, log_prior = constrain(ordered, self.axes[: len(z)])
        return values, log_prior + 0.5 * (ordered[taus] ** 2 - z[taus] ** 2).sum(axis=0)

    def coordinates(self, values: Floats, rows: slice) -> Floats:
        """About the reverse of `constrain`, for some rows; a value beyond a bound goes to it."""
        bounded, offset, scale, logarithmic = self.axes[rows].T[:, :, None]
        x = (np.log(values, out=values.copy(), where=logarithmic > 0) - offset) / scale
        return np.where(bounded > 0, ndtri(x.clip(1e-4, 1 - 1e-4)), x)

    @property
    def guide(self) -> "Posterior":
        """A quicker stand-in to fit proposals to, if there is one. A long curve would feel it."""
        model, curve = self.model, self.likelihood.curve
        if not isinstance(model.process, StableWalk) or len(curve) > USUAL_EPOCHS:
            return self
        return Posterior(Likelihood(model, curve, self.likelihood.level, rough=True), self.priors)

    def __call__(self, z: Floats) -> Batch:
        values, log_prior = self.constrain(z)
        n = len(self.model.noise)
        return self.evaluate(values[:n], values[:0], values[n:], log_prior)

    def explore(self, uniform: Floats) -> tuple[Floats, Floats]:
        """The points of the first round, and their ln density."""
        start = Proposal.prior(len(self.axes))
        if not self.model.linear:  # the data confine the mean far more than its prior does
            _, mag, variance = self.likelihood.data
            if isinstance(self.model.process, StableWalk | Wiener):
                centre, spread = mag[0], 1.5 * variance[0] ** 0.5
            else:
                centre, spread = 0.0, 1.5 * mag.std() + variance.min() ** 0.5
            start.centres[0, -1] = centre / self.linear_sd[0]
            start.factors[0, -1, -1] = min(1.0, spread / self.linear_sd[0])
        return start.draw(uniform, 1)

    def short_time_scales(self, count: int) -> dict[int, Floats]:
        """For each time scale, coordinates that step from the cadence to a tenth of the baseline.

        However unlikely the prior finds them, there a process can turn into white noise.
        """
        curve, found = self.likelihood.curve, {}
        if curve.baseline:
            gaps = np.diff(curve.time)
            cadence = statistics.median(gaps[gaps > 0].tolist())
            ladder = np.linspace(math.log(cadence), math.log(curve.baseline / 10), count)
            for k, parameter in enumerate(self.model.noise):
                bounded, offset, scale, _ = self.axes[k]
                if parameter.is_time_scale and parameter.number < 2:
                    found[k] = (
                        np.linspace(-3, 0, count)
                        if bounded
                        else ((ladder - offset) / scale).clip(-30, 30)
                    )
        return found

    def other_starts(self, found: Floats, uniform: Floats) -> list[Floats]:
        """Where else to climb from, given the mode `found` and a point for each random start."""
        n, taus = len(self.model.noise), self.model.exchangeable
        reach = 1 + max(3.0, np.abs(found[:n]).max())
        starts = [np.concatenate((reach * (2 * point[:n] - 1), found[n:])) for point in uniform.T]
        for k, ladder in self.short_time_scales(3).items():
            starts += [np.concatenate((found[:k], [z], found[k + 1 :])) for z in ladder]
            if taus is not None:  # any number of the components may be fast
                for fast in range(1, taus.stop - k + 1):
                    start = found.copy()
                    start[taus] = 0.0
                    start[k : k + fast] = found[k] if found[k] < -3 else ladder[0]
                    starts.append(start)
        return starts

    def hidden_modes(self, found: Floats, stream: "Stream") -> list[Proposal]:
        """Proposals from which to climb to modes that only a search can find."""
        return []

    def evaluate(
        self,
        noise: Floats,
        frequency: Floats,
        linear: Floats,
        log_prior: Floats | float = 0.0,
    ) -> Batch:
        """The batch at these values. A `linear` without rows is integrated out."""
        if len(linear):
            points = Points(linear, frequency, noise)
            log_likelihood = self.likelihood(points)
            return Batch(log_likelihood + log_prior, log_likelihood, points)
        filtered = self.likelihood.products(noise, frequency)
        solved = solve_linear(filtered, self.linear_sd, NO_ROWS)
        return Batch(
            solved[0] + log_prior, solved[1], Points(solved[2:], frequency, noise), filtered
        )


def _order_statistics(z: Floats) -> Floats:
    """Map independent standard normals smoothly to sorted ones (Renyi 1953).

    Sampling only one order of exchangeable parameters leaves no mirror images of a mode to miss.
    """
    remaining = np.arange(len(z), 0, -1)[:, None]
    log_above = np.cumsum(log_ndtr(-z.clip(-35, 35)) / remaining, axis=0)
    return -ndtri_exp(log_above)
