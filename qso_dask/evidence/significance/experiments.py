"""The three things that are done to a survey's curves to judge its Bayes factors.

An experiment is called with a curve and gives a function, which takes the record of one trial on
that curve and returns the numbers named in `outputs`. They depend on nothing else.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar

import numpy as np

from qso_dask.curves.curve import LightCurve
from qso_dask.evidence import cost
from qso_dask.evidence.adaptive import integrate
from qso_dask.evidence.estimate import adaptive_posterior
from qso_dask.evidence.integral import Integral, Stream
from qso_dask.evidence.settings import EstimatorSettings
from qso_dask.evidence.significance.design import FAMILIES, NOISE, PERIODIC, RIVALS, sinusoid
from qso_dask.evidence.significance.tilt import Tilt
from qso_dask.kernels.jit import Floats
from qso_dask.models.likelihood import Likelihood
from qso_dask.models.priors import Priors
from qso_dask.models.registry import MODELS
from qso_dask.models.simulation import simulate_mags

_ROUGH = 0.1
"""The target error in dex. So small a scatter in the nulls raises a p-value by under 1%."""

Trial = Callable[[np.void], list[float]]


@dataclass(frozen=True, eq=False)
class _Experiment:
    priors: Mapping[str, Priors]
    """Of the periodic model and of each family of noise."""
    seed: int

    label: ClassVar[str]
    version: ClassVar[int] = 1
    each_curve: ClassVar[tuple[str, ...]] = ()
    each_trial: ClassVar[tuple[str, ...]] = ()
    """The evidences that it computes."""

    def describe(self) -> Any:
        """All that the results depend on, besides the curves and the trials."""
        models = {n: [MODELS[n].version, p.describe(MODELS[n])] for n, p in self.priors.items()}
        return [self.label, self.version, self.seed, models]

    def seconds(self, n_epochs: Floats, baseline: Floats) -> tuple[Floats, Floats]:
        """The time that each curve takes once, and the time of each of its trials."""
        once, each = (
            sum(
                (cost.seconds(MODELS[name], n_epochs, baseline, EstimatorSettings()) for name in n),
                np.zeros(len(n_epochs)),
            )
            for n in (self.each_curve, self.each_trial)
        )
        return once, each

    def integral(self, curve: LightCurve, name: str) -> Integral:
        model, stream = MODELS[name], Stream(self.seed, name, curve.digest)
        priors = self.priors[name].for_model(model, curve.baseline)
        posterior = adaptive_posterior(Likelihood(model, curve), priors, stream, 1.0)
        return integrate(posterior, stream, _ROUGH, 1.0)

    def bayes_factor(self, cadence: LightCurve, mag: Floats) -> tuple[float, float]:
        """Its log10 for these magnitudes, and their median frequency."""
        curve = LightCurve.from_arrays(cadence.time, mag, cadence.mag_err)
        periodic, noise = self.integral(curve, PERIODIC), self.integral(curve, NOISE)
        frequency = periodic.batch.points.frequency[0]
        median = np.quantile(frequency, 0.5, weights=periodic.weight, method="inverted_cdf")
        return periodic.log10_evidence - noise.log10_evidence, float(median)

    def rng(self, curve: LightCurve, trial: np.void) -> np.random.Generator:
        stream = Stream(self.seed, f"{self.label} {trial['number']}", curve.digest)
        return np.random.default_rng(stream.key())


class Rivals(_Experiment):
    """The log10 evidences of the other families of noise."""

    label, outputs, each_trial = "rivals", RIVALS, RIVALS

    def __call__(self, curve: LightCurve) -> Trial:
        return lambda _: [self.integral(curve, name).log10_evidence for name in RIVALS]


class Nulls(_Experiment):
    """A weight, and the Bayes factor of noise from each family's posterior on the curve."""

    label, outputs = "nulls", ("weight", *FAMILIES)
    each_curve, each_trial = FAMILIES, (PERIODIC, NOISE) * len(FAMILIES)

    def __call__(self, curve: LightCurve) -> Trial:
        search = self.priors[PERIODIC].for_model(MODELS[PERIODIC], curve.baseline)

        @cache
        def fits(*wave: float) -> dict[str, tuple[Floats, Floats]]:
            mag = curve.mag - sinusoid(curve.time, *wave)
            rest = LightCurve.from_arrays(curve.time, mag, curve.mag_err)
            return {name: self._posterior(rest, name) for name in FAMILIES}

        def null(trial: np.void) -> list[float]:
            rng, values = self.rng(curve, trial), {}
            for name, (samples, shares) in fits(*trial["removed"].tolist()).items():
                drawn = samples[:, rng.choice(len(shares), p=shares)].tolist()
                names = [parameter.name for parameter in MODELS[name].parameters]
                values[name] = dict(zip(names, drawn, strict=True))
            tilt = Tilt(curve, MODELS[NOISE], values[NOISE], search)
            normals, weight = tilt.draw(rng, trial["place"], trial["plain"], trial["reach"])
            mags = (
                simulate_mags(MODELS[name], values[name], curve.time, curve.mag_err, rng, normals)
                for name in FAMILIES
            )
            return [weight, *(self.bayes_factor(curve, mag)[0] for mag in mags)]

        return null

    def _posterior(self, curve: LightCurve, name: str) -> tuple[Floats, Floats]:
        integral = self.integral(curve, name)
        return Likelihood(MODELS[name], curve).to_values(integral.batch.points), integral.weight


class Injections(_Experiment):
    """The Bayes factor and the frequency that are found once a sinusoid is added to the curve."""

    label, outputs = "injections", ("log10_bayes_factor", "frequency")
    each_trial = (PERIODIC, NOISE)

    def __call__(self, curve: LightCurve) -> Trial:
        def inject(trial: np.void) -> list[float]:
            change = sinusoid(curve.time, *trial["added"]) - sinusoid(curve.time, *trial["removed"])
            return list(self.bayes_factor(curve, curve.mag + change))

        return inject
