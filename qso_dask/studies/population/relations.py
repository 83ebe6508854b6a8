"""How sigma and tau go with the columns: the fit, its errors, and each curve's place in it."""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import approx_fprime

from qso_dask.curves.rows import Floats, Indices
from qso_dask.errors import InputError
from qso_dask.inference.hierarchy import Bell, Component, Group, Hyperprior, Population, bells_of
from qso_dask.inference.prediction import LEVELS
from qso_dask.inference.tailed import expected_priors, tailed
from qso_dask.models.families import HeavyLogNormal, LogNormal
from qso_dask.models.model import Model
from qso_dask.models.priors import OU_STEMS, load_priors
from qso_dask.studies.population.columns import Design, check_enough
from qso_dask.studies.population.draws import Draws
from qso_dask.text import counted

QUANTITIES = {"sigma": (1.0, 0.0), "tau": (0.0, 1.0), "sf_inf": (1.0, 0.5)}
"""The powers of sigma and tau in each."""
LARGEST_NOISE = 0.3
"""The Monte Carlo error may be this share of a stated error, which it then raises by 4%."""

_SLOPE = Hyperprior(0.0, doubt=2.0)
"""In dex for a standard deviation of the column. The intercepts' priors are as wide."""
_LOG_WIDTH = Hyperprior(math.log(0.3), doubt=1.0, low=math.log(0.005), high=math.log(3.0))
_CORRELATION = Hyperprior(0.0, doubt=1.0, low=-3.0, high=3.0)
_OUTLIER_FRACTION = LogNormal(log10_mean=-2.2, log10_sd=0.8)
_LEAST_WIDTH = math.log(0.22)
"""Of the population of jitter and of outliers. A narrower one would only cost draws."""
_PILOTS = 150, 400
_WIDER = 1.1
"""An interim prior, next to the population that is expected."""
_FEWEST_EFFECTIVE = 16
_ROUNDS, _MOST_EFFORT = 6, 16
_STEP = 0.01
"""Of the differences that give the curvature, in errors."""


class Estimates(NamedTuple):
    """Of the relations as they are reported."""

    labels: list[tuple[str, str]]
    value: Floats
    covariance: Floats
    """Monte Carlo error included."""
    noise: Floats
    """That error alone."""
    prior_error: Floats
    """The error that there would be without any curve."""


@dataclass(eq=False)
class Fit:
    """One population that was fitted to `draws`. Arrays over curves are NaN where those failed."""

    draws: Draws
    population: Population
    point: Floats

    def __post_init__(self) -> None:
        size, self.component = len(self.draws.design.rows), self.population.groups[0].fitted[0]
        self._own = slice(len(self.component.hyperpriors))
        self.effective, self.log_tau = np.full((2, size), np.nan)
        """Each curve's number of effective draws, and its posterior mean of log10 tau."""
        self.pulls = np.full((size, 2), np.nan)
        """The slopes of each curve's ln evidence in the population's centre."""
        self._measure()

    def _measure(self) -> None:
        """The covariance is the sandwich, which holds even if the population is not normal."""
        population, point = self.population, self.point
        information = population.sums(point, self.draws.samples)[2]
        steps = np.diag(_STEP * information.diagonal() ** -0.5)
        curvature, noise, bias = np.diag(population.doubt**-2), 0 * information, 0 * point
        for block in self.draws:
            weighed, scores = population.scores(point, block.sample)
            total = scores.sum(axis=0)
            for row, step in zip(curvature, steps, strict=True):
                row += (
                    total - population.scores(point + step, block.sample)[1].sum(0)
                ) / step.sum()
            one, other = (population.scores(point, half)[1] for half in block.halves())
            noise += (one - other).T @ (one - other) / 4
            bias += (one + other).sum(axis=0) / 2 - total
            self.effective[block.places] = 1 / np.square(weighed.weight).sum(axis=1)
            self.log_tau[block.places] = np.vecdot(block.sample.draws[:, 1], weighed.weight)
            self.pulls[block.places] = scores[:, [0, block.sample.terms.shape[1]]]
        free = np.isclose(point, population.limits, atol=1e-3).sum(axis=0) == 0
        inverse, own = 0 * information, np.ix_(free, free)
        curvature = (curvature + curvature.T)[own] / 2
        self.is_peak = np.linalg.eigvalsh(curvature)[0] > 0
        inverse[own] = np.linalg.inv(curvature if self.is_peak else information[own])
        self.noise = inverse @ (noise + np.outer(bias, bias)) @ inverse
        self.covariance = inverse @ information @ inverse + self.noise

    @property
    def noise_share(self) -> float:
        """The largest Monte Carlo error, as a share of the stated one."""
        found = self.estimates()
        return float((found.noise / np.sqrt(found.covariance.diagonal() + 1e-30)).max())

    def expected(self, places: Any) -> Bell:
        """The population at these curves' columns, widened by the doubt about the fit."""
        terms, doubt = self.draws.design.terms(places)
        bell, size = self.component.bell(self.point[self._own], terms, doubt), terms.shape[1]
        blocks = self.covariance[: 2 * size, : 2 * size].reshape(2, size, 2, size)
        of_centre = np.einsum("ns,isjt,nt->nij", terms, blocks, terms, optimize=True)
        return Bell(1.0, bell.centre, bell.covariance + of_centre)

    def interim(self, places: Indices) -> Bell:
        """A prior under which to draw these curves, wide enough to cover the true population."""
        bell, doubt = (
            self.expected(places),
            np.sqrt(self.covariance.diagonal()[self._own][-3:]).clip(max=0.5),
        )
        wider = _WIDER * np.exp(doubt[:2])
        looser = np.where(np.eye(2, dtype=bool), 1, 1 - 1.6 * doubt[2])
        return bell._replace(covariance=bell.covariance * np.outer(wider, wider) * looser)

    def photometry(self) -> dict[str, HeavyLogNormal]:
        """The fitted population of the parameters of the model's errors, if it has any."""
        if not (stems := list(_broad_photometry(self.draws.model))):
            return {}
        bells = self.population.mixtures(self.point, next(self.draws.samples()))[1]
        return expected_priors(stems, bells, self.population.split(self.covariance.diagonal())[1])

    def estimates(self) -> Estimates:
        design, powers = self.draws.design, np.array([*QUANTITIES.values()])
        terms = ["intercept", *design.names, "scatter"]
        labels = [(f"log10_{name}", term) for name in QUANTITIES for term in terms]

        def reported(point: Floats) -> Floats:
            coefficients, covariance = self.component.unpack(point)
            scatter = np.sqrt((powers @ covariance @ powers.T).diagonal())
            table = np.column_stack((powers @ design.at_pivots(coefficients), scatter))
            return np.append(table, math.tanh(point[self._own][-1]))

        value, slopes = reported(self.point), approx_fprime(self.point, reported)
        covariance = slopes @ self.covariance @ slopes.T
        if design.errors is not None:
            table = np.arange(len(labels)).reshape(len(powers), -1)
            own = np.ix_(table[:, :-1].ravel(), table[:, :-1].ravel())
            covariance[own] += design.correction_covariance(value[table[:, 1:-1]])
        return Estimates(
            [*labels, ("log10_tau", "correlation")],
            value,
            covariance,
            np.sqrt((slopes @ self.noise @ slopes.T).diagonal()),
            np.sqrt(slopes**2 @ self.population.doubt**2),
        )

    def objects(self) -> Any:
        """Log10 of each curve's percentiles in the rest frame, over (curve, quantity, level)."""
        found = np.full((len(self.pulls), len(QUANTITIES), len(LEVELS)), np.nan, np.float32)
        for places, sample, _ in self.draws:
            others = self.population.mixtures(self.point, sample)[1:]
            weight = sample.weigh([[self.expected(places)], *others]).weight
            for k, powers in enumerate(QUANTITIES.values()):
                found[places, k] = _percentiles(np.vecmat(powers, sample.draws[:, :2]), weight)
        return found


def _percentiles(values: Floats, weight: Floats) -> Floats:
    order = np.argsort(values, axis=1)
    running = np.take_along_axis(weight, order, 1).cumsum(axis=1)
    ranks = np.transpose([(running < level).sum(axis=1) for level in LEVELS.values()])
    return np.take_along_axis(values, np.take_along_axis(order, ranks, 1), 1)


def _broad_photometry(model: Model) -> dict[str, Any]:
    broad = load_priors("broad").parameters | {"outlier_fraction": _OUTLIER_FRACTION}
    return {parameter.stem: broad[parameter.stem] for parameter in model.errors.parameters}


def _family(design: Design, photometry: dict[str, Any]) -> Population:
    """The photometry is fitted too: a prior on it that is off would bias sigma and the scatters."""
    broad: Any = load_priors("broad").parameters
    slopes = [_SLOPE] * len(design.names)
    rows = [[_SLOPE._replace(expected=broad[stem].log10_mean), *slopes] for stem in OU_STEMS]
    groups = [Group([Component(rows, [_LOG_WIDTH] * 2, _CORRELATION)])]
    if photometry:
        (([core], tail),) = tailed([list(photometry)], photometry, minority=False).groups
        pairs = zip(photometry, core.log_widths, strict=True)
        widths = [own if s == "error_scale" else own._replace(low=_LEAST_WIDTH) for s, own in pairs]
        groups.append(Group([replace(core, log_widths=widths)], tail))
    return Population(groups)


def fit_relations(draws: Draws, shuffled: Indices, effort: int) -> Fit:
    """A few of the `shuffled` places show where to draw them all; then until the error is small."""
    design, broad = draws.design, load_priors("broad").parameters
    photometry = _broad_photometry(draws.model)
    population, everything = _family(design, photometry), np.arange(len(design.rows))

    def fitted(start: Floats) -> Fit:
        check_enough(draws.count, len(design.names), draws.left_out)
        return Fit(draws, population, population.best(start, draws.samples)[0])

    def drawn_again(places: Indices, interim: Bell, effort: int, stage: str) -> Fit:
        draws.draw(places, interim, fit.photometry(), effort, stage)
        return fitted(fit.point)

    (unknown,), (few, more) = bells_of([broad[stem] for stem in OU_STEMS]), _PILOTS
    draws.draw(np.sort(shuffled[:few]), unknown, photometry, 1, "Finding the population")
    fit, places = (
        fitted(population.expected),
        np.sort(shuffled[: max(more, min(len(shuffled) // 6, 8 * more))]),
    )
    fit = drawn_again(places, fit.interim(places), 1, "Closing in on it")
    places = everything
    for number in range(_ROUNDS):
        stage = "Drawing again" if number else "Drawing from each curve's posterior"
        interim = fit.interim(places) if places is everything else fit.expected(places)
        fit = drawn_again(places, interim, effort, stage)
        places = np.flatnonzero(fit.effective < _FEWEST_EFFECTIVE)
        if fit.noise_share > LARGEST_NOISE or not fit.is_peak:
            places, effort = everything, min(2 * effort, max(effort, _MOST_EFFORT))
        elif not places.size:
            return fit
    thin = int((fit.effective < _FEWEST_EFFECTIVE).sum())
    raise InputError(
        f"The fit did not converge in {_ROUNDS} rounds of draws, so there is no result. Its Monte "
        f"Carlo error is {fit.noise_share:.0%} of a stated error, where {LARGEST_NOISE:.0%} is "
        f"allowed, and too few draws count for {counted(thin, 'curve')}"
        + "; it is not at a peak" * (not fit.is_peak)
        + ". Repeat with a higher --effort, or with fewer columns"
    )
