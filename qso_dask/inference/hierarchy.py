"""The distribution of parameters over a population, fitted to the curves themselves.

One curve's best fit is biased, and its posterior is partly its prior. So neither is used as a
measurement. The population's likelihood is instead the product, over the curves, of each one's
evidence under that population. Posterior draws under any wider, interim prior give those evidences
up to a constant, as the mean of the population's density over the interim one.

Everything here is in log10 of the parameters.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.optimize import LinearConstraint, minimize

from qso_dask.kernels.ensemble import weigh_draws
from qso_dask.kernels.jit import Floats

_SETTLED = 1e-4
"""The change in the ln likelihood at which a search ends."""


class Bell(NamedTuple):
    """A normal that this share of the curves follows. Its arrays may start with one for each."""

    share: float
    centre: Floats
    covariance: Floats


Mixtures = Sequence[Sequence[Bell]]
"""A mixture for each group of parameters. The groups are independent of one another."""


def bells_of(priors: Sequence[Any]) -> list[Bell]:
    """The joint distribution of priors that are all log-normal, or all heavy-tailed."""
    components = zip(*(getattr(prior, "components", [prior]) for prior in priors), strict=True)
    return [
        Bell(share, np.array([b.log10_mean for b in own]), np.diag([b.log10_sd**2 for b in own]))
        for share, own in zip(getattr(priors[0], "shares", [1.0]), components, strict=True)
    ]


class Weighed(NamedTuple):
    """Some curves under a population."""

    log_evidence: Floats
    """Over that under the interim prior."""
    weight: Floats
    """Over (curve, draw); a curve's add up to 1."""
    moments: Floats
    """Over (curve, a component of each group, ...): expected products of (1, value - centre)."""


@dataclass(frozen=True, eq=False)
class Sample:
    """Posterior draws of some curves."""

    draws: Floats
    """Over (curve, parameter, draw)."""
    log_interim: Floats
    """Over (curve, draw): the ln density of the prior under which they are equally weighted."""
    terms: Floats = field(default_factory=lambda: np.ones((1, 1)))
    """Over (curve, term): 1, and then any columns on which the population's centre depends."""
    doubt: Floats | None = None
    """Over (curve, term, term): the covariance of those, if they are uncertain."""
    counts: Floats | float = 1.0
    """How much each curve counts."""

    @classmethod
    def under(cls, interim: Mixtures, draws: Floats, **others: Any) -> Self:
        draws = np.ascontiguousarray(draws, float)
        flat = cls(draws, np.zeros((len(draws), draws.shape[2])), **others)
        found = flat.weigh(interim)
        scale = found.log_evidence[:, None] + math.log(draws.shape[2])
        return replace(flat, log_interim=np.log(found.weight) + scale)

    def weigh(self, population: Mixtures) -> Weighed:
        n, dimensions, _ = self.draws.shape
        choices = list(product(*population))
        heights, centres = np.zeros((n, len(choices))), np.empty((n, len(choices), dimensions))
        precisions = np.zeros((*centres.shape, dimensions))
        for k, bells in enumerate(choices):
            stop = 0
            for share, centre, covariance in bells:
                own = slice(stop, stop := stop + centre.shape[-1])
                heights[:, k] += math.log(share) - 0.5 * np.linalg.slogdet(covariance)[1]
                centres[:, k, own], precisions[:, k, own, own] = centre, np.linalg.inv(covariance)
        *found, moments = weigh_draws(self.draws, self.log_interim, heights, centres, precisions)
        shape = n, *map(len, population), *moments.shape[2:]
        return Weighed(found[0], found[1], moments.reshape(shape))


class Hyperprior(NamedTuple):
    """A normal prior on one hyperparameter, within limits."""

    expected: float
    doubt: float
    low: float = -math.inf
    high: float = math.inf


@dataclass(frozen=True, eq=False)
class Component:
    """A normal whose hyperparameters are fitted; they come in the order of these fields."""

    coefficients: Sequence[Sequence[Hyperprior]]
    """Over (parameter, term). The centre is their sum with a curve's terms, or else constant."""
    log_widths: Sequence[Hyperprior]
    correlation: Hyperprior | None = None
    """Its artanh, for two parameters that are not independent."""
    log_share: Hyperprior | None = None
    """A group's first component has none, and takes what the others leave."""

    @property
    def hyperpriors(self) -> list[Hyperprior]:
        last = [own for own in (self.correlation, self.log_share) if own]
        return [*(own for row in self.coefficients for own in row), *self.log_widths, *last]

    def unpack(self, point: Floats) -> tuple[Floats, Floats]:
        """The coefficients and the covariance, from its own hyperparameters."""
        size = len(self.log_widths)
        stop = size * len(self.coefficients[0])
        widths = np.exp(point[stop : stop + size])
        tie = np.tanh(point[stop + size]) if self.correlation else 0.0
        correlations = np.where(np.eye(size, dtype=bool), 1, tie)
        return point[:stop].reshape(size, -1), correlations * np.outer(widths, widths)

    def bell(self, point: Floats, terms: Floats, doubt: Floats | None = None) -> Bell:
        coefficients, covariance = self.unpack(point)
        if coefficients.shape[1] == 1:
            terms = terms[:1, :1]
        elif doubt is not None:
            covariance = covariance + coefficients @ doubt @ coefficients.T
        share = math.exp(point[-1]) if self.log_share else math.nan
        return Bell(share, terms @ coefficients.T, covariance)

    def scores(self, point: Floats, sample: Sample, bell: Bell, moments: Floats) -> list[Floats]:
        """The slopes of each curve's ln evidence, in all its hyperparameters but the share."""
        (coefficients, covariance), precision = self.unpack(point), np.linalg.inv(bell.covariance)
        in_centre = precision @ moments[:, 1:, :1]
        excess = moments[:, 1:, 1:] - moments[:, :1, :1] * bell.covariance
        in_covariance = precision @ excess @ precision
        slopes = in_centre * sample.terms[:, None, : coefficients.shape[1]]
        if sample.doubt is not None and coefficients.shape[1] > 1:
            slopes += in_covariance @ coefficients @ sample.doubt
        columns = [slopes.reshape(len(slopes), -1), (in_covariance * covariance).sum(axis=2)]
        if self.correlation:
            stiffness = np.linalg.det(covariance) / math.sqrt(covariance.diagonal().prod())
            columns.append(in_covariance[:, 0, 1:] * stiffness)
        return columns


class Group(NamedTuple):
    """The mixture of some parameters."""

    fitted: Sequence[Component]
    fixed: Sequence[Bell] = ()


Samples = Callable[[], Iterable[Sample]]
"""Gives a survey a block at a time, as often as it is called."""


class Population:
    """A family of populations, and the search for the one that best explains a survey."""

    def __init__(self, groups: Sequence[Group]) -> None:
        self.groups = groups
        rows = [own for group in groups for part in group.fitted for own in part.hyperpriors]
        self.expected, self.doubt, *self.limits = np.array(rows).T

    def split(self, point: Floats) -> list[list[Floats]]:
        """The hyperparameters of each fitted component of each group."""
        rest = iter(point)
        return [
            [np.fromiter(rest, float, len(part.hyperpriors)) for part in group.fitted]
            for group in self.groups
        ]

    def mixtures(self, point: Floats, sample: Sample) -> list[list[Bell]]:
        found = []
        for group, points in zip(self.groups, self.split(point), strict=True):
            pairs = zip(group.fitted, points, strict=True)
            core, *others = (part.bell(own, sample.terms, sample.doubt) for part, own in pairs)
            others += group.fixed
            found.append([core._replace(share=1 - sum(own.share for own in others)), *others])
        return found

    def scores(self, point: Floats, sample: Sample) -> tuple[Weighed, Floats]:
        """Also the slopes of each curve's ln evidence, over (curve, hyperparameter)."""
        mixtures, columns, stop = self.mixtures(point, sample), [], 1
        weighed = sample.weigh(mixtures)
        for k, (bells, points) in enumerate(zip(mixtures, self.split(point), strict=True)):
            rows = [0, *range(stop, stop := stop + bells[0].centre.shape[-1])]
            others = tuple(axis + 1 for axis in range(len(mixtures)) if axis != k)
            moments = weighed.moments.sum(axis=others)[..., rows, :][..., rows]
            for c, (part, own) in enumerate(zip(self.groups[k].fitted, points, strict=True)):
                columns += part.scores(own, sample, bells[c], moments[:, c])
                if part.log_share:
                    odds = bells[c].share / bells[0].share
                    columns.append(moments[:, c, 0, :1] - moments[:, 0, 0, :1] * odds)
        return weighed, np.hstack(columns)

    def sums(self, point: Floats, samples: Samples) -> tuple[float, Floats, Floats]:
        """Less the ln posterior density; its gradient; and the information, from the scores."""
        miss = (point - self.expected) / self.doubt
        cost, gradient, information = 0.5 * miss @ miss, miss / self.doubt, np.diag(self.doubt**-2)
        for sample in samples():
            weighed, scores = self.scores(point, sample)
            counted = scores.T * sample.counts
            cost -= np.sum(weighed.log_evidence * sample.counts)
            gradient -= counted.sum(axis=1)
            information += counted @ scores
        return float(cost), gradient, information

    def best(self, start: Floats, samples: Samples) -> tuple[Floats, float]:
        """The most probable hyperparameters, and their cost."""
        start = start.clip(*self.limits)
        first, _, information = self.sums(start, samples)
        factor = np.linalg.cholesky(np.linalg.inv(information))

        def cost(steps: Floats) -> tuple[float, Floats]:
            """A step of 1 in any direction is about one standard error."""
            value, gradient, _ = self.sums((start + factor @ steps).clip(*self.limits), samples)
            return value - first, gradient @ factor

        bounded = np.isfinite(self.limits[0])
        within = LinearConstraint(factor[bounded], *(self.limits - start)[:, bounded])
        options = {"ftol": _SETTLED, "maxiter": 200}
        found = minimize(
            cost, 0 * start, jac=True, method="SLSQP", constraints=within, options=options
        )
        return (start + factor @ found.x).clip(*self.limits), first + found.fun
