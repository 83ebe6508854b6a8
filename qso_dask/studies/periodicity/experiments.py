"""The three things that are done to a survey's curves to judge its Bayes factors.

An experiment takes a curve and the record of one trial on it, and returns the numbers named in
`outputs`. They depend on nothing else.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, ClassVar

import numpy as np

from qso_dask.curves.curve import LightCurve
from qso_dask.inference import cost
from qso_dask.inference.integral import Stream
from qso_dask.inference.plan import USUAL_EPOCHS
from qso_dask.inference.posterior import Posterior, find_posterior
from qso_dask.inference.settings import EstimatorSettings, rough_settings
from qso_dask.kernels.jit import Floats
from qso_dask.models.families import HeavyLogNormal, LogUniform
from qso_dask.models.parts import Jitter
from qso_dask.models.priors import Priors, load_priors
from qso_dask.models.registry import MODELS
from qso_dask.models.simulation import simulate_mags
from qso_dask.studies.periodicity.design import (
    FAMILIES,
    NOISE,
    NOISES,
    PERIODIC,
    RINGING,
    log10_mean,
    sinusoid,
)
from qso_dask.studies.periodicity.tilt import Tilt

_EFFORT = 0.5
"""The share of the usual samples and frequencies."""

_MODELS = {name: MODELS[name] for name in (PERIODIC, *FAMILIES)}
# Noise may well be unlike OU and have wrong error bars too. Fitted with the errors as stated, a
# family would then be spent on those, and miss the shape of the noise.
_MODELS |= {name: replace(_MODELS[name], errors=Jitter()) for name in ("dho", "power_law")}
_MODELS[RINGING] = _MODELS["dho"]


def trial_priors(priors: Mapping[str, Priors]) -> dict[str, Priors]:
    """For each of the experiments' models, from the priors of the built-in one of its name."""
    own = {name: chosen.for_model(MODELS[name]) for name, chosen in priors.items()}
    own[PERIODIC].pop("phase")
    errors = {parameter.stem: own[NOISE][parameter.stem] for parameter in Jitter().parameters}
    wide = priors["dho"].adjusted(width=2).for_model(MODELS["dho"])
    rings = {"damping": LogUniform(low=0.1, high=1.5), "sigma_ratio": LogUniform(low=0.03, high=2)}
    if isinstance(wide["tau"], HeavyLogNormal):  # a learned core is far too slow to ring
        wide["tau"] = load_priors("broad").parameters["tau"]
    own[RINGING] = wide | rings
    return {name: Priors(parameters=errors | stems) for name, stems in own.items()}


@dataclass(frozen=True, eq=False)
class _Experiment:
    priors: Mapping[str, Priors]
    """As `trial_priors` gives them."""
    seed: int

    label: ClassVar[str]
    version: ClassVar[int] = 1
    each_curve: ClassVar[tuple[str, ...]] = ()
    each_trial: ClassVar[tuple[str, ...]] = ()
    """The evidences that it computes."""

    def describe(self) -> Any:
        """All that the results depend on, besides the curves and the trials."""
        models = {n: [_MODELS[n].version, p.describe(_MODELS[n])] for n, p in self.priors.items()}
        return [self.label, self.version, self.seed, models]

    def seconds(self, n_epochs: Floats, baseline: Floats) -> tuple[Floats, Floats]:
        """The time that each curve takes once, and the time of each of its trials."""

        def total(names: tuple[str, ...]) -> Floats:
            usual, settings = np.minimum(n_epochs, USUAL_EPOCHS), EstimatorSettings()
            each = (
                cost.seconds(_MODELS[n], usual, baseline, settings, self.priors[n]) for n in names
            )
            return _EFFORT * n_epochs / usual * sum(each, np.zeros(len(n_epochs)))

        return total(self.each_curve), total(self.each_trial)

    def posterior(self, curve: LightCurve, name: str, thorough: bool = False) -> Posterior:
        model, settings = _MODELS[name], rough_settings(self.seed)
        return find_posterior(curve, model, self.priors[name], settings, _EFFORT, not thorough)

    def bayes_factor(self, cadence: LightCurve, mag: Floats) -> tuple[float, Posterior]:
        """Its log10 for these magnitudes, and the posterior of the periodic model."""
        curve = LightCurve(cadence.time, mag, cadence.mag_err)
        periodic, noise = self.posterior(curve, PERIODIC), self.posterior(curve, NOISE)
        return periodic.log10_evidence - noise.log10_evidence, periodic

    def rng(self, curve: LightCurve, trial: np.void) -> np.random.Generator:
        stream = Stream(self.seed, f"{self.label} {trial['number']}", curve.digest)
        return np.random.default_rng(stream.key())


class Rivals(_Experiment):
    """The log10 evidences of the other families of noise."""

    label, outputs, each_trial = "rivals", NOISES[1:], NOISES[1:]

    def __call__(self, curve: LightCurve, trial: np.void) -> list[float]:
        return [self.posterior(curve, name, True).log10_evidence for name in NOISES[1:]]


class Nulls(_Experiment):
    """A weight, the curve's log10 odds of ringing, and the Bayes factor of each fitted noise."""

    label, outputs = "nulls", ("weight", "log10_odds", *NOISES)
    each_curve, each_trial = NOISES, (PERIODIC, NOISE) * len(NOISES)

    def __call__(self, curve: LightCurve, trial: np.void) -> list[float]:
        search = self.priors[PERIODIC].for_model(_MODELS[PERIODIC], curve.baseline)
        rng = self.rng(curve, trial)
        fits = self._fitted(curve, bool(trial["suspect"]), trial["removed"].tolist())
        values = {name: _draw(fit, rng) for name, fit in fits.items()}
        tilt = Tilt(curve, _MODELS[NOISE], values[NOISE], search)
        normals, weight = tilt.draw(rng, trial["place"], trial["plain"], trial["reach"])
        mags = (
            simulate_mags(_MODELS[name], values[name], curve.time, curve.mag_err, rng, normals)
            for name in NOISES
        )
        others = np.array([[fits[name].log10_evidence for name in FAMILIES]])
        odds = fits[RINGING].log10_evidence - float(log10_mean(others)[0])
        return [weight, odds, *(self.bayes_factor(curve, mag)[0] for mag in mags)]

    def _fitted(self, curve: LightCurve, thorough: bool, wave: list[float]) -> dict[str, Posterior]:
        """Each noise, on the curve less the `wave`."""
        fits = _recent_fits(repr([self.describe(), curve.digest, thorough, wave]))
        if not fits:
            mag = curve.mag - sinusoid(curve.time, *wave)
            rest = LightCurve(curve.time, mag, curve.mag_err)
            fits.update({name: self.posterior(rest, name, thorough) for name in NOISES})
        return fits


@lru_cache(maxsize=2)
def _recent_fits(key: str) -> dict[str, Posterior]:
    """Room that outlasts a partition: a long curve's nulls come one at a time, and its fits take
    several times as long as one of them."""
    return {}


def _draw(fit: Posterior, rng: np.random.Generator) -> dict[str, float]:
    """The noise parameters from their posterior. No Bayes factor depends on the mean."""
    chosen = rng.choice(len(fit.weight), p=fit.weight)
    return {name: float(values[chosen]) for name, values in fit.samples.items()} | {"mean": 0.0}


class Injections(_Experiment):
    """The Bayes factor and the frequency that are found once a sinusoid is added to the curve."""

    label, outputs = "injections", ("log10_bayes_factor", "frequency")
    each_trial = (PERIODIC, NOISE)

    def __call__(self, curve: LightCurve, trial: np.void) -> list[float]:
        change = sinusoid(curve.time, *trial["added"]) - sinusoid(curve.time, *trial["removed"])
        factor, found = self.bayes_factor(curve, curve.mag + change)
        period = np.quantile(found["period"], 0.5, weights=found.weight, method="inverted_cdf")
        return [factor, 1 / float(period)]
