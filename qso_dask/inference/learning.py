"""A whole set of priors, learned from a sample of a survey's own curves."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from qso_dask.curves.curve import LightCurve
from qso_dask.errors import InputError
from qso_dask.inference import cost
from qso_dask.inference.hierarchy import Bell, Sample, bells_of
from qso_dask.inference.posterior import Posterior, find_posterior
from qso_dask.inference.settings import EstimatorSettings, rough_settings
from qso_dask.inference.tailed import fit_priors, widened
from qso_dask.kernels.jit import Floats
from qso_dask.models.families import HeavyLogNormal, LogNormal, Prior, Rayleigh
from qso_dask.models.model import Model
from qso_dask.models.priors import PAPER_PERIODS, Priors, load_priors, survey_priors
from qso_dask.models.registry import MODELS

FIRST_CURVES = 100
"""Every model learns from so many curves. Only `ou_robust` goes on to the whole sample."""

LEARNED = {
    "ou_robust": ("sigma", "tau", "error_scale", "jitter"),
    "constant_noise": ("scatter",),
    "cauchy": ("gamma",),
    "wiener": ("sigma",),
    "stable_symmetric": ("gamma",),
    "car2_fixed": ("scatter",),
    "car2_equal": ("sigma", "tau"),
    "constant_arch": ("scatter",),
    "sinusoid_noise": ("scatter",),
    "sinusoid_arch": ("scatter",),
}
"""The priors that are learned under each model."""
LEARNED_OF_BANDS = ("sigma", "tau", "own", "gain", "error_scale", "jitter")
_GENERAL = ("ou_robust", "constant_noise", "cauchy")
"""Theirs also serve the models that have none of their own."""
_SIMPLER = {"sinusoid_wiener": "wiener", "stable": "stable_symmetric"}
"""These take the priors of the model that they extend, as the extensions of `ou` do."""

_DRAWS = 256
_FEWEST_CURVES = 10
_DECISIVE_DEX = 4.0
_SHORT_BASELINE = 300.0
"""Up to this many days, short periods cost no more to scan than the paper's do on Stripe 82."""


@dataclass(frozen=True, eq=False)
class PosteriorDraws:
    """An experiment: a curve's log10 evidence, its median frequency, and then its draws."""

    model: Model
    priors: Priors
    seed: int
    stems: tuple[str, ...]
    """The parameters to draw, in the order of the model's."""
    label: str = "priors"

    @property
    def outputs(self) -> Sequence[str]:
        return ["log10_evidence", "frequency", *np.repeat(self.stems, _DRAWS).tolist()]

    def describe(self) -> Any:
        return [
            self.label,
            self.model.name,
            self.stems,
            self.seed,
            self.priors.describe(self.model),
        ]

    def seconds(self, n_epochs: Floats, baseline: Floats) -> tuple[Floats, Floats]:
        each = cost.seconds(self.model, n_epochs, baseline, EstimatorSettings(), self.priors)
        return np.zeros(len(each)), each

    def posterior(self, curve: LightCurve) -> Posterior:
        if curve.bands and len(curve.bands.names) > (most := self.model.process.most_bands):
            curve = curve.only(*range(most))
        return find_posterior(curve, self.model, self.priors, rough_settings(self.seed))

    def __call__(self, curve: LightCurve, trial: np.void) -> list[float]:
        found = self.posterior(refuse_artefact(curve))
        if not self.stems:
            return [found.log10_evidence, 0.0]
        chosen = found.integral.resample(_DRAWS, np.random.default_rng([self.seed, curve.digest]))
        frequency = np.median(1 / found["period"][chosen]) if self.model.periodic else 0.0
        # Of the gains of several bands, each curve gives one.
        names = ([p.name for p in found.model.noise if p.stem == stem] for stem in self.stems)
        draws = np.concatenate([found[own[curve.digest % len(own)]][chosen] for own in names])
        return [found.log10_evidence, frequency, *draws.tolist()]

    def population(self, outputs: Floats, minority: bool = False) -> dict[str, HeavyLogNormal]:
        """From the outputs of each curve, NaN where it failed. Empty if too few are left."""
        usable = outputs[~np.isnan(outputs).any(axis=1)]
        if len(usable) < _FEWEST_CURVES:
            return {}
        return fit_priors(
            self.sample(usable), self.groups, load_priors("broad").for_model(self.model), minority
        )

    @property
    def groups(self) -> list[list[str]]:
        """`stems`, in the groups that are in a tail together."""
        parts = self.model.noise_by_part
        return [own for part in parts if (own := [p.stem for p in part if p.stem in self.stems])]

    def mixtures(self, priors: Priors) -> list[list[Bell]]:
        chosen = priors.for_model(self.model)
        return [bells_of([chosen[stem] for stem in group]) for group in self.groups]

    def sample(self, outputs: Floats) -> Sample:
        draws = outputs[:, 2:].reshape(len(outputs), len(self.stems), _DRAWS)
        return Sample.under(self.mixtures(self.priors), np.log10(draws))


def refuse_artefact(curve: LightCurve) -> LightCurve:
    if not curve.can_be_fitted:
        raise InputError("the curve has too few epochs, or lacks the reference or a second band")
    if not curve.baseline or (curve.mag == curve.median).sum() > len(curve) / 2:
        raise InputError("the curve is an artefact: all at one time, or mostly of one magnitude")
    return curve


def first_draws(priors: Priors, seed: int) -> dict[str, PosteriorDraws]:
    """An experiment for each model of `LEARNED`."""
    return {name: PosteriorDraws(MODELS[name], priors, seed, own) for name, own in LEARNED.items()}


Draw = Callable[[Sequence[PosteriorDraws], int | None], list[Floats]]
"""Does the experiments on so many of the sample's curves, or on all; gives each one's outputs."""


def learn_priors(
    draw: Draw,
    seed: int,
    error: float,
    baseline: float,
    period_range: tuple[float, float] | None = None,
) -> Priors:
    """`error` and `baseline` are those of the sample's typical curve, in mag and days."""
    broad = load_priors("broad", period_range=period_range)
    first = first_draws(broad, seed)
    outputs = dict(zip(first, draw(list(first.values()), FIRST_CURVES), strict=True))
    learned = {name: first[name].population(outputs[name]) for name in LEARNED}

    learned["ou_robust"] = _closer(first["ou_robust"], learned["ou_robust"], draw)
    fast = baseline < _SHORT_BASELINE or _has_short_periods(outputs)
    return _assembled(broad if fast else survey_priors(period_range), learned, error)


def learn_band_priors(draw: Draw, seed: int, model: Model) -> Priors:
    """Those of the models of several bands, under one of them. A lag's are not learned."""
    broad = survey_priors()
    first = PosteriorDraws(model, broad, seed, LEARNED_OF_BANDS)
    learned = _closer(first, first.population(draw([first], FIRST_CURVES)[0]), draw)
    return Priors(parameters=broad.parameters | learned, models=broad.models)


def _closer(
    first: PosteriorDraws, learned: dict[str, HeavyLogNormal], draw: Draw
) -> dict[str, HeavyLogNormal]:
    """Few draws under broad priors fall within a narrow population, so draw again near it."""
    interim = {stem: widened(prior) for stem, prior in learned.items()}
    again = replace(first, priors=Priors(parameters=first.priors.parameters | interim))
    return again.population(draw([again], None)[0], minority=True)


def _has_short_periods(outputs: dict[str, Floats]) -> bool:
    """Whether any curve is clearly a sinusoid of under the paper's shortest period."""
    (evidence, frequency), red_noise = outputs["sinusoid_noise"].T[:2], outputs["ou_robust"][:, 0]
    clear = (evidence > red_noise + _DECISIVE_DEX) & (frequency > 1 / PAPER_PERIODS[0])
    return bool(clear.any())


def ample_amplitude(scatter: HeavyLogNormal, error: float) -> float:
    """The scale of sinusoids that would stand out among curves of this scatter and error."""
    return float(max(10 ** (scatter.log10_mean + scatter.log10_sd), error))


def _assembled(
    start: Priors, learned: dict[str, dict[str, HeavyLogNormal]], error: float
) -> Priors:
    """`start`, with the `learned` priors of each model.

    Learned in the same way, a sinusoid or an oscillation on top of red noise would shrink to
    nothing in a survey that has few. So their amplitudes follow the scatter of the curves instead.
    """
    general: dict[str, Prior] = dict(start.parameters)
    for name in _GENERAL:
        general |= learned.pop(name)
    if isinstance(scatter := general["scatter"], HeavyLogNormal):
        ample = ample_amplitude(scatter, error)
        general["amplitude"] = Rayleigh(scale=float(f"{ample:.2g}"))
        general["rms"] = LogNormal(log10_mean=round(np.log10(ample / 2), 2), log10_sd=0.7)
    learned |= {name: learned[simpler] for name, simpler in _SIMPLER.items()}
    own = {name: start.models.get(name, {}) | learned.get(name, {}) for name in MODELS}
    return Priors(parameters=general, models={name: mine for name, mine in own.items() if mine})
