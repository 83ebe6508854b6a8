"""The integrand of an evidence: likelihood times prior, in unbounded coordinates."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from qso_dask.inference.axes import Axis, coordinate, noise_axes, normal_axis, stretched, table
from qso_dask.inference.integral import Batch, Integral, Stream
from qso_dask.inference.level import Level
from qso_dask.inference.plan import USUAL_EPOCHS
from qso_dask.inference.proposal import Proposal
from qso_dask.kernels.codes import HEAVY_TAILED
from qso_dask.kernels.coordinates import constrain, in_order
from qso_dask.kernels.jit import Floats
from qso_dask.kernels.linear import solve_linear
from qso_dask.models.likelihood import NO_ROWS, Likelihood, Points
from qso_dask.models.parts import StableWalk

_CORE_AND_TAILS, _TAILS_WIDTH = np.array([0.75, 0.25]), 2.0
"""An object in the tails is far out along several axes at once, so some first points are too."""


class Integrand:
    """The coordinates are the noise parameters, then the mean unless it has a closed form.

    The prior is close to a standard normal in each but the mean's, where the posterior is.
    """

    unseen = 0.0
    """What this curve adds to `Plan.unseen`, once its modes have been looked for."""
    doubt = 0.0
    """The least error to state, in dex: above 0 where the search for modes had to be cut short."""
    tilt: Callable[[Floats], Floats] | None = None
    """The ln of a factor on the priors, at each column of `Model.noise`. It can correlate them."""

    def __init__(self, likelihood: Likelihood, priors: dict[str, Any]) -> None:
        self.likelihood, self.priors, self.model = likelihood, priors, likelihood.model
        waves = (
            [priors["amplitude"].scale] * 2 * self.model.mean.count if self.model.periodic else []
        )
        # The level of a band without epochs is left out, as any proper prior does.
        counts = likelihood.curve.counts.tolist()
        self.linear_sd = np.array([*(priors["mean"].sd if own else 1.0 for own in counts), *waves])
        """Of the priors of the mean, infinite if it is flat, and of the waves' coefficients."""
        self.axes = table(noise_axes(self.model, priors) + self._other_axes())

    @cached_property
    def level(self) -> Level:
        return Level(self.likelihood, self.linear_sd)

    @property
    def emphasis(self) -> Floats:
        """How much each coordinate counts in telling modes apart."""
        return np.ones(len(self.axes))

    def _other_axes(self) -> list[Axis]:
        return [] if self.model.linear else [normal_axis(sd) for sd in (1, *self.linear_sd[1:])]

    def constrain(self, z: Floats) -> tuple[Floats, Floats]:
        """The values of the first `len(z)` coordinates, and their ln prior density in `z`."""
        taus = self.model.process.exchangeable
        if taus is None:
            return constrain(z, self.axes[: len(z)])
        ordered, log_jacobian = in_order(z, taus.start, taus.stop)
        values, log_prior = constrain(ordered, self.axes[: len(z)])
        return values, log_prior + log_jacobian

    def coordinates(self, values: Floats, rows: slice) -> Floats:
        """About the reverse of `constrain`, for some rows; a value beyond a bound goes to it."""
        return np.array([coordinate(*pair) for pair in zip(self.axes[rows], values, strict=True)])

    @property
    def guide(self) -> Integrand:
        """A quicker stand-in to fit proposals to, if there is one. A long curve would feel it."""
        model, curve = self.model, self.likelihood.curve
        if not isinstance(model.process, StableWalk) or len(curve) > USUAL_EPOCHS:
            return self
        return Integrand(Likelihood(model, curve, self.likelihood.level, rough=True), self.priors)

    def __call__(self, z: Floats) -> Batch:
        values, log_prior = self.constrain(z)
        n = len(self.model.noise)
        return self.complete(values[:n], values[:0], values[n:], log_prior)

    def complete(self, noise: Floats, frequency: Floats, rest: Floats, log_prior: Floats) -> Batch:
        """`evaluate`, where the first row of `rest`, if it has any, is the mean's coordinate."""
        if len(rest):
            rest[0], log_ratio = self.level(rest[0], noise)
            log_prior += log_ratio
        return self.evaluate(noise, frequency, rest, log_prior)

    def explore(self, uniform: Floats) -> tuple[Floats, Floats]:
        """The points of the first round, and their ln density."""
        heavy = self.axes[:, 0] == HEAVY_TAILED
        if not heavy.any():
            return Proposal.prior(len(self.axes)).draw(uniform, 1)
        wide = np.where(heavy, _TAILS_WIDTH ** np.where(stretched(self.axes), 1, 2), 1.0)
        factors = np.array([np.eye(len(heavy)), np.diag(wide)])
        return Proposal(_CORE_AND_TAILS, np.zeros((2, len(heavy))), factors).draw(uniform, 1)

    def excess_variance(self, found: Floats) -> float:
        """Of the magnitudes about the mean at `found`, beyond that of their error bars."""
        _, mag, variance = self.likelihood.data
        return float(mag.var() - variance.mean())

    def revise(self, z: Floats, integral: Integral) -> bool:
        """Change the coordinates, and say so, if the `integral` at `z` shows them to be poor."""
        return False

    def hidden_modes(self, found: Floats, stream: Stream) -> list[Proposal]:
        """Proposals from which to climb to modes that only a search can find."""
        return []

    def aliases(self, best: Proposal, stream: Stream) -> list[Proposal]:
        """Likewise, for copies of the best mode at other frequencies."""
        return []

    def evaluate(
        self,
        noise: Floats,
        frequency: Floats,
        linear: Floats,
        log_prior: Floats | float = 0.0,
    ) -> Batch:
        """The batch at these values. A `linear` without rows is integrated out."""
        if self.tilt:
            log_prior = log_prior + self.tilt(noise)
        if len(linear):
            points = Points(linear, frequency, noise)
            log_likelihood = self.likelihood(points)
            return Batch(log_likelihood + log_prior, log_likelihood, points)
        filtered = self.likelihood.products(noise, frequency)
        solved = solve_linear(filtered, self.linear_sd, NO_ROWS)
        return Batch(
            solved[0] + log_prior, solved[1], Points(solved[2:], frequency, noise), filtered
        )
