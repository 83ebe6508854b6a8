"""How sigma and tau go with the columns: the fit, its errors, and each curve's place in it."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import approx_fprime

from qso_dask.curves.rows import Floats, Indices
from qso_dask.errors import InputError
from qso_dask.inference.hierarchy import Bell, Population
from qso_dask.inference.prediction import LEVELS
from qso_dask.inference.tailed import expected_priors
from qso_dask.studies.population.columns import check_enough
from qso_dask.studies.population.draws import Draws, Others, has_lag
from qso_dask.studies.population.family import broad_others, family, unknown
from qso_dask.text import counted

QUANTITIES = {"sigma": (1.0, 0.0), "tau": (0.0, 1.0), "sf_inf": (1.0, 0.5)}
"""The powers of sigma and tau in each."""
LARGEST_NOISE = 0.3
"""The Monte Carlo error may be this share of a stated error, which it then raises by 4%."""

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
        size, model = len(self.draws.design.rows), self.draws.model
        places = [
            own.astype(int) for (own,) in self.population.split(np.arange(0.0, len(self.point)))
        ]
        parts = [group.fitted[0] for group in self.population.groups]
        self._related = list(zip(parts, places, strict=True))[: 1 + has_lag(model)]
        """The components that depend on the columns, and the places of their hyperparameters."""
        self._others = list(zip(broad_others(model), places[len(self._related) :], strict=True))
        self.reported = {f"log10_{name}": (*own, 0.0) for name, own in QUANTITIES.items()}
        """The multiples of log10 sigma, log10 tau and the lag that make each."""
        self.reported |= {"lag": (0.0, 0.0, 1.0)} if has_lag(model) else {}
        self.effective, self.log_tau = np.full((2, size), np.nan)
        """Each curve's number of effective draws, and its posterior mean of log10 tau."""
        self.pulls = np.zeros((size, 3))
        """The slopes of each curve's ln evidence in the centres of those three."""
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
                moved = population.scores(point + step, block.sample)[1].sum(axis=0)
                row += (total - moved) / step.sum()
            one, other = (population.scores(point, half)[1] for half in block.halves())
            noise += (one - other).T @ (one - other) / 4
            bias += (one + other).sum(axis=0) / 2 - total
            self.effective[block.places] = 1 / np.square(weighed.weight).sum(axis=1)
            self.log_tau[block.places] = np.vecdot(block.sample.draws[:, 1], weighed.weight)
            centres = [0, block.sample.terms.shape[1], *(own[0] for _, own in self._related[1:])]
            self.pulls[block.places, : len(centres)] = scores[:, centres]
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

    def expected(self, places: Any) -> list[Bell]:
        """Sigma and tau, and any lag, at these curves' columns; widened by the doubt of the fit."""
        terms, doubt = self.draws.design.terms(places)
        bells, size = [], terms.shape[1]
        for component, own in self._related:
            bell, count = component.bell(self.point[own], terms, doubt), len(component.log_widths)
            blocks = self.covariance[own][:, own][: count * size, : count * size]
            blocks = blocks.reshape(count, size, count, size)
            of_centre = np.einsum("ns,isjt,nt->nij", terms, blocks, terms, optimize=True)
            centre = np.broadcast_to(bell.centre, (len(terms), count))
            bells.append(Bell(1.0, centre, bell.covariance + of_centre))
        return bells

    def interim(self, places: Indices) -> list[Bell]:
        """Priors under which to draw these curves, wide enough to cover the true population."""
        (pair, *lags), doubt = (
            self.expected(places),
            np.sqrt(self.covariance.diagonal()).clip(max=0.5),
        )
        *widths, tie = doubt[self._related[0][1][-3:]]
        wider, looser = _WIDER * np.exp(widths), np.where(np.eye(2, dtype=bool), 1, 1 - 1.6 * tie)
        factors = [np.outer(wider, wider) * looser]
        factors += [(_WIDER * np.exp(doubt[own[-1]])) ** 2 for _, own in self._related[1:]]
        pairs = zip((pair, *lags), factors, strict=True)
        return [bell._replace(covariance=bell.covariance * own) for bell, own in pairs]

    def others(self) -> Others:
        """The fitted population of the parameters that depend on no column."""
        mixtures = self.population.mixtures(self.point, next(self.draws.samples()))
        return [
            expected_priors(list(priors), bells, [self.covariance.diagonal()[own]])
            for (priors, own), bells in zip(
                self._others, mixtures[len(self._related) :], strict=True
            )
        ]

    def estimates(self) -> Estimates:
        design, powers = self.draws.design, np.array([*self.reported.values()])
        terms, amplitudes = ["intercept", *design.names, "scatter"], self._amplitudes()
        labels = [(name, term) for name in self.reported for term in terms]

        def reported(point: Floats) -> Floats:
            rows, spread = np.zeros((3, len(terms) - 1)), np.zeros((3, 3))
            for (component, own), part in zip(self._related, (slice(2), slice(2, 3)), strict=False):
                rows[part], spread[part, part] = component.unpack(point[own])
            scatter = np.sqrt((powers @ spread @ powers.T).diagonal())
            table = np.column_stack((powers @ design.at_pivots(rows), scatter))
            tie = math.tanh(point[self._related[0][1][-1]])
            return np.array([*table.ravel(), tie, *(own @ point for own in amplitudes.values())])

        value, slopes = reported(self.point), approx_fprime(self.point, reported)
        covariance = slopes @ self.covariance @ slopes.T
        if design.errors is not None:
            table = np.arange(len(labels)).reshape(len(powers), -1)
            own = np.ix_(table[:, :-1].ravel(), table[:, :-1].ravel())
            covariance[own] += design.correction_covariance(value[table[:, 1:-1]])
        return Estimates(
            [*labels, ("log10_tau", "correlation"), *amplitudes],
            value,
            covariance,
            np.sqrt((slopes @ self.noise @ slopes.T).diagonal()),
            np.sqrt(slopes**2 @ self.population.doubt**2),
        )

    def _amplitudes(self) -> dict[tuple[str, str], Floats]:
        """Each band's gain, and their slope with wavelength, as multiples of the hyperparameters.

        An object's bands share its redshift, so that slope holds in the rest frame too.
        """
        if not (bands := self.draws.design.bands):
            return {}
        gains = np.eye(len(self.point))[self._others[0][1][1 : len(bands.names)]]
        found = {
            (f"log10_gain_{n}", "intercept"): own
            for n, own in zip(bands.names[1:], gains, strict=True)
        }
        if all(bands.wavelengths) and len(set(bands.wavelengths)) > 1:
            redder = np.log10(bands.wavelengths[1:]) - math.log10(bands.wavelengths[0])
            found["log10_amplitude", "log10_rest_wavelength"] = redder @ gains / (redder @ redder)
        return found

    def objects(self) -> Any:
        """Log10 of each curve's percentiles in the rest frame, over (curve, quantity, level)."""
        found = np.full((len(self.pulls), len(QUANTITIES), len(LEVELS)), np.nan, np.float32)
        for places, sample, _ in self.draws:
            others = self.population.mixtures(self.point, sample)[len(self._related) :]
            weight = sample.weigh([*([own] for own in self.expected(places)), *others]).weight
            for k, powers in enumerate(QUANTITIES.values()):
                found[places, k] = _percentiles(np.vecmat(powers, sample.draws[:, :2]), weight)
        return found


def _percentiles(values: Floats, weight: Floats) -> Floats:
    order = np.argsort(values, axis=1)
    running = np.take_along_axis(weight, order, 1).cumsum(axis=1)
    ranks = np.transpose([(running < level).sum(axis=1) for level in LEVELS.values()])
    return np.take_along_axis(values, np.take_along_axis(order, ranks, 1), 1)


def fit_relations(draws: Draws, shuffled: Indices, effort: int) -> Fit:
    """A few of the `shuffled` places show where to draw them all; then until the error is small."""
    design, model = draws.design, draws.model
    population, everything = family(model, len(design.names)), np.arange(len(design.rows))

    def fitted(start: Floats) -> Fit:
        check_enough(draws.count, len(design.names), draws.left_out)
        return Fit(draws, population, population.best(start, draws.samples)[0])

    def drawn_again(places: Indices, interim: list[Bell], effort: int, stage: str) -> Fit:
        draws.draw(places, interim, fit.others(), effort, stage)
        return fitted(fit.point)

    few, more = _PILOTS
    draws.draw(
        np.sort(shuffled[:few]), unknown(model), broad_others(model), 1, "Finding the population"
    )
    fit = fitted(population.expected)
    places = np.sort(shuffled[: np.clip(len(shuffled) // 6, more, 8 * more)])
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
