"""The distribution of parameters over a population, fitted to the curves themselves.

One curve's best fit is biased, and its posterior is partly its prior. So neither is used as a
measurement. The population's likelihood is instead the product, over the curves, of each one's
evidence under that population. Integrand draws under any wider, interim prior give those evidences
up to a constant, as the mean of the population's density over the interim one.

The population of each group of parameters is a log-normal core, and a few objects that follow broad
priors. The first group may also have a minority, such as dwarf AGN among quasars.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize

from qso_dask.kernels.jit import Floats
from qso_dask.models.families import HeavyLogNormal, Tail

BROAD_SHARE = 0.03

_USUAL_WIDTH, _WIDTH_DOUBT = 1 / 3, 0.25
"""The prior on a component's width: its median over that of the broad prior, and the standard
deviation of its ln. It is firm, since a width that is too small does far more harm than one too
large, and a few hundred curves hardly measure that of time scales beyond their baselines."""
_CORE_WIDTHS, _MINORITY_WIDTHS = (0.05, 1.5), (0.2, 1.5)
_USUAL_SHARE, _SHARE_DOUBT, _SHARES = 0.03, 1.5, (0.005, 0.48)
"""The median of the prior on a minority's share, the deviation of its ln, and its limits."""
_CANDIDATES = 12


class Mixture(NamedTuple):
    """Of normals in log10. `centres` and `widths` are over (component, parameter)."""

    shares: Floats
    centres: Floats
    widths: Floats

    @classmethod
    def of(cls, priors: Sequence[Any]) -> Mixture:
        """The joint distribution of priors that are all log-normal, or all heavy-tailed."""
        bells = [getattr(prior, "components", [prior]) for prior in priors]
        numbers = np.array([[(b.log10_mean, b.log10_sd) for b in own] for own in bells]).T
        return cls(np.array(getattr(priors[0], "shares", [1.0])), *numbers)

    def density(self, x: Floats) -> tuple[Floats, Floats]:
        """The ln density at the rows of `x`, less a constant; and each component's share of it."""
        heights = np.empty((len(self.shares), *x.shape[1:]))
        for height, share, centres, widths in zip(heights, *self, strict=True):
            height[:] = math.log(share / widths.prod())
            for row, centre, width in zip(x, centres, widths, strict=True):
                height -= np.square(row - centre) * (0.5 / width**2)
        top = heights.max(axis=0)
        heights = np.exp(heights - top)
        total = heights.sum(axis=0)
        return top + np.log(total), heights / total


@dataclass(frozen=True, eq=False)
class Sample:
    """Equally weighted posterior draws of many curves."""

    groups: Sequence[Sequence[str]]
    """The parameters, in the groups that are in a tail together."""
    logs: Sequence[Floats]
    """For each group, log10 values over (parameter, curve, draw)."""
    log_interim: Floats
    """Over (curve, draw): the ln density of the prior under which they were drawn."""

    @classmethod
    def under(
        cls,
        interim: Mapping[str, Any],
        values: Mapping[str, Floats],
        groups: Sequence[Sequence[str]],
    ) -> Sample:
        logs = [np.log10([values[stem] for stem in group]) for group in groups]
        mixtures = (Mixture.of([interim[stem] for stem in group]) for group in groups)
        densities = [mixture.density(x)[0] for mixture, x in zip(mixtures, logs, strict=True)]
        return cls(groups, logs, np.sum(densities, axis=0))

    def weigh(self, population: Sequence[Mixture]) -> tuple[float, list[Floats]]:
        """The ln likelihood of a mixture for each group; and for each group, the posterior
        probabilities over (component, curve, draw), which add up to 1 for a curve."""
        found = [mixture.density(x) for mixture, x in zip(population, self.logs, strict=True)]
        log_weight = sum((density for density, _ in found), -self.log_interim)
        top = log_weight.max(axis=1, keepdims=True)
        weight = np.exp(log_weight - top)
        total = weight.sum(axis=1, keepdims=True)
        return float((top + np.log(total)).sum()), [own * (weight / total) for _, own in found]


class _Fit:
    """The hyperparameters are the centres and ln widths of each group's core; and then, if there is
    a minority, its centres, its ln widths and its ln share."""

    def __init__(self, sample: Sample, broad: Mapping[str, Any], minority: bool) -> None:
        self.sample, self.minority = sample, minority
        self.broad = [Mixture.of([broad[stem] for stem in group]) for group in sample.groups]
        self.free = [(group, 0) for group in range(len(self.broad))] + [(0, 2)] * minority
        rows: list[tuple[float, ...]] = []
        for group, component in self.free:
            _, (centres,), (widths,) = self.broad[group]
            limits = np.log(_MINORITY_WIDTHS if component else _CORE_WIDTHS)
            rows += [(*pair, -10, 10) for pair in zip(centres, widths, strict=True)]
            rows += [(math.log(_USUAL_WIDTH * width), _WIDTH_DOUBT, *limits) for width in widths]
        rows += [(math.log(_USUAL_SHARE), _SHARE_DOUBT, *np.log(_SHARES))] * minority
        self.expected, self.doubt, *self.limits = np.array(rows).T

    def population(self, point: Floats, variance: Floats | None = None) -> list[Mixture]:
        """With the `variance` of the hyperparameters, what to expect of one more curve."""
        variance = np.zeros_like(point) if variance is None else variance
        shares = [[1 - BROAD_SHARE, BROAD_SHARE] for _ in self.broad]
        bells = [[np.array([own.centres[0], own.widths[0]])] for own in self.broad]
        start = 0
        for group, component in self.free:
            own = slice(start, start := start + 2 * len(self.sample.groups[group]))
            (centre, log_width), doubt = point[own].reshape(2, -1), variance[own].reshape(2, -1)
            width = np.sqrt(np.exp(2 * log_width + doubt[1]) + doubt[0])
            bells[group].insert(component, np.array([centre, width]))
        if self.minority:
            shares[0] = [shares[0][0] - math.exp(point[-1]), BROAD_SHARE, math.exp(point[-1])]
        pairs = zip(shares, bells, strict=True)
        return [Mixture(np.array(own), *np.swapaxes(rows, 0, 1)) for own, rows in pairs]

    def scores(self, point: Floats) -> tuple[float, Floats]:
        """The ln likelihood, and each curve's part of its gradient over (hyperparameter, curve)."""
        population, rows = self.population(point), []
        log_likelihood, chances = self.sample.weigh(population)
        for group, component in self.free:
            _, centres, widths = (own[component] for own in population[group])
            chance = chances[group][component]
            miss = (self.sample.logs[group] - centres[:, None, None]) / widths[:, None, None]
            rows += [*((chance * miss).sum(axis=2) / widths[:, None])]
            rows += [*(chance * (miss * miss - 1)).sum(axis=2)]
        if self.minority:
            (core, _, few), shares = chances[0].sum(axis=2), population[0].shares
            rows.append(few - core * shares[2] / shares[0])
        return log_likelihood, np.array(rows)

    def cost(self, point: Floats) -> tuple[float, Floats]:
        """Less the ln posterior density, and its gradient."""
        log_likelihood, scores = self.scores(point)
        miss = (point - self.expected) / self.doubt
        return 0.5 * float(miss @ miss) - log_likelihood, miss / self.doubt - scores.sum(axis=1)

    def best(self, start: Floats) -> tuple[Floats, float]:
        bounds = np.transpose(self.limits)
        found = minimize(self.cost, start, jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-7)
        return found.x, found.fun

    def priors(self, point: Floats) -> dict[str, HeavyLogNormal]:
        scores = self.scores(point)[1]
        variance = np.linalg.inv(scores @ scores.T + np.diag(self.doubt**-2)).diagonal()
        priors = {}
        for group, mixture in zip(
            self.sample.groups, self.population(point, variance), strict=True
        ):
            for stem, centres, widths in zip(
                group, mixture.centres.T, mixture.widths.T, strict=True
            ):
                pairs = zip(centres.tolist(), widths.clip(*_CORE_WIDTHS).tolist(), strict=True)
                core, *others = (
                    {"log10_mean": round(c, 2), "log10_sd": round(w, 2)} for c, w in pairs
                )
                shares = mixture.shares[1:].round(3).tolist()
                tails = [Tail(**own, share=s) for own, s in zip(others, shares, strict=True)]
                priors[stem] = HeavyLogNormal(**core, tails=tails)
        return priors


def fit_population(
    sample: Sample, broad: Mapping[str, Any], minority: bool = False
) -> dict[str, HeavyLogNormal]:
    """For each parameter, the distribution to expect of one more curve of this population.

    The log-normal `broad` priors are also those on the centres. The widths include the doubt about
    the fit, so that what these curves cannot measure stays wide. A `minority` is looked for if
    that is true.
    """
    plain = _Fit(sample, broad, minority=False)
    usual = [np.log(_USUAL_WIDTH * own.widths[0]) for own in plain.broad]
    start = [[*np.median(x, axis=(1, 2)), *own] for x, own in zip(sample.logs, usual, strict=True)]
    point, cost = plain.best(np.concatenate(start))
    if not minority:
        return plain.priors(point)
    # It starts at one of the curves that the core explains least.
    fit, x = _Fit(sample, broad, minority=True), sample.logs[0]
    outside = sample.weigh(plain.population(point))[1][0][1]
    odd = np.argsort(-outside.sum(axis=1))[:_CANDIDATES]
    centres = (x[:, odd] * outside[odd]).sum(axis=2) / outside[odd].sum(axis=1)
    starts = [np.array([*point, *own, *usual[0], math.log(_USUAL_SHARE)]) for own in centres.T]
    richer, lower = fit.best(max(starts, key=lambda own: sample.weigh(fit.population(own))[0]))
    return fit.priors(richer) if lower < cost else plain.priors(point)
