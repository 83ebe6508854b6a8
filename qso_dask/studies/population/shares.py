"""The share of a survey that shows each kind of variability.

A flexible model absorbs any mismatch of the priors, or of the error bars, and would claim a share
that it does not have. So the kinds have their own models, which allow for wrong error bars; and
their priors are learned together with the shares, each from the curves that follow it.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from qso_dask.curves.curve import LightCurve
from qso_dask.curves.rows import Floats, Indices
from qso_dask.inference.hierarchy import Sample
from qso_dask.inference.learning import FIRST_CURVES, PosteriorDraws, ample_amplitude
from qso_dask.inference.posterior import Posterior, find_posterior
from qso_dask.inference.settings import rough_settings
from qso_dask.inference.tailed import fit_priors, widened
from qso_dask.models.families import HeavyLogNormal, LogUniform, LogUniformInBaseline, Rayleigh
from qso_dask.models.model import Model
from qso_dask.models.parts import Garch, Jitter, OrnsteinUhlenbeck
from qso_dask.models.priors import Priors, load_priors
from qso_dask.models.registry import MODELS
from qso_dask.studies.population.columns import check_enough
from qso_dask.studies.population.draws import Compute
from qso_dask.studies.population.mixture import Mixture

CURVES = 2000
"""The size of the sample, at the usual effort."""
MIN_CYCLES = 3

_PERIODIC = MODELS["sinusoid_ou_jitter"]
_TREND = replace(_PERIODIC, name="trend")
_GARCH = Model("ou_garch_jitter", process=OrnsteinUhlenbeck(), errors=Jitter(), volatility=Garch())
KINDS = {
    "steady": (MODELS["constant_robust"], MODELS["constant_noise"]),
    "red noise": (MODELS["ou_robust"], MODELS["ou_jitter"], _TREND),
    "changing variance": (_GARCH,),
    "heavy-tailed steps": (MODELS["stable_symmetric"],),
    "periodic": (_PERIODIC,),
}
PANEL = [model for models in KINDS.values() for model in models]

_LEARNED = {
    "ou_robust": ("sigma", "tau", "error_scale", "jitter"),
    "constant_noise": ("scatter",),
    "stable_symmetric": ("gamma",),
}
"""Every model that has just these parameters of the learned ones helps to learn them."""
_LEARNING_CURVES, _STEPS = 500, 4
_FLOOR = 0.02
"""Each curve counts this much more, so that a kind that is absent has the priors of the rest."""
_CONFUSED = 0.2
"""Two kinds cannot be told apart if this share of the survey can move between them."""


@dataclass(frozen=True, eq=False)
class _KindDraws(PosteriorDraws):
    def posterior(self, curve: LightCurve) -> Posterior:
        priors, general, curve = self.priors, self.priors.parameters, curve.only(0)
        if self.model == _TREND:
            slow = LogUniform(low=curve.baseline / MIN_CYCLES, high=MIN_CYCLES * curve.baseline)
            priors = priors.model_copy(update={"parameters": general | {"period": slow}})
        elif not self.model.process.gaussian:  # it takes the survey's usual error bars
            usual: Any = {stem: general[stem] for stem in ("error_scale", "jitter")}
            usual = {stem: 10**own.log10_mean for stem, own in usual.items()}
            errors = np.sqrt(Jitter().variance(usual, curve.mag_err**2))
            curve = LightCurve.unchecked(curve.time, curve.mag, errors)
        # Noise in the evidence of the commonest kind would raise the others' shares.
        brief = self.model not in KINDS["red noise"][:2]
        return find_posterior(curve, self.model, priors, rough_settings(self.seed), brief=brief)


class Shares(NamedTuple):
    rows: list[dict[str, Any]]
    n_curves: int
    cautions: list[str]


def fit_shares(
    compute: Compute, shuffled: Indices, period: Any, error: float, seed: int, effort: float
) -> Shares:
    """From the first of the `shuffled` rows. `period` gives the range of periods, and `error` is
    the usual error bar."""
    cycles = LogUniformInBaseline(low=period.low, high=period.high, min_cycles=MIN_CYCLES)
    general = load_priors("broad").parameters | {"period": cycles}
    stems = {stem for own in _LEARNED.values() for stem in own}

    def outputs(priors: Any, models: Any, count: int, stage: str, drawn: Any = stems) -> Any:
        trials, experiments = shuffled[:count].astype([("row", np.intp)]), []
        for model in models:
            own = tuple(name for name in model.names if name in drawn)
            experiments.append(_KindDraws(model, Priors(parameters=priors), seed, own, model.name))
        found = compute([(own, trials) for own in experiments], stage)
        good = ~np.any([np.isnan(own.values[:, 0]) for own in found], axis=0)
        causes = [cause for own in found for cause in own.causes]
        failed = {f"that failed, as with: {causes[0]}": int((~good).sum())} if causes else {}
        check_enough(int(good.sum()), 0, failed)
        return {e: own.values[good] for e, own in zip(experiments, found, strict=True)}, failed

    first = [MODELS[name] for name in ("constant_robust", *_LEARNED)]
    drawn = outputs(general, first, FIRST_CURVES, "Learning the priors of the kinds, step 1 of 2")[
        0
    ]
    scatter = next(e.population(own) for e, own in drawn.items() if e.stems == ("scatter",))
    general["amplitude"] = Rayleigh(
        scale=float(f"{ample_amplitude(scatter['scatter'], error):.2g}")
    )
    interim = general | {stem: widened(own) for stem, own in _learn(drawn, False).items()}
    second = [model for model in PANEL if model.name not in ("ou_jitter", "trend")]
    stage = "Learning the priors of the kinds, step 2 of 2"
    general |= _learn(outputs(interim, second, _LEARNING_CURVES, stage)[0], True)
    found, failed = outputs(general, PANEL, round(CURVES * effort), "Weighing the kinds", ())
    cautions = [f"The shares leave out {n:,} of their curves {why}." for why, n in failed.items()]
    rows, confused = describe(math.log(10) * np.transpose([own[:, 0] for own in found.values()]))
    return Shares(rows, len(next(iter(found.values()))), cautions + confused)


def describe(log_evidence: Floats) -> tuple[list[dict[str, Any]], list[str]]:
    """From the evidences of the `PANEL`: a row for each kind, and which cannot be told apart."""
    mixture, cautions = Mixture(log_evidence), []
    rows: dict[str, Any] = {}
    masks = {kind: np.array([model in own for model in PANEL]) for kind, own in KINDS.items()}
    for kind, mask in masks.items():
        numbers = np.round([mixture.weights @ mask, *mixture.interval(mask)], 4).tolist()
        rows[kind] = dict(zip(("kind", "share", "low", "high"), (kind, *numbers), strict=True))
    vague = [kind for kind, row in rows.items() if row["high"] - row["low"] > _CONFUSED]
    for pair in combinations(vague, 2):
        low, high = mixture.interval(masks[pair[0]], [masks[k] for k in masks if k not in pair])
        if high - low > _CONFUSED:
            cautions.append(
                f"At this cadence, {len(log_evidence):,} curves cannot tell {pair[0]} from "
                f"{pair[1]}: {high - low:.0%} of the survey could be either. Quote their sum."
            )
    return list(rows.values()), cautions


def _learn(drawn: Mapping[PosteriorDraws, Floats], minority: bool) -> dict[str, HeavyLogNormal]:
    """In turn, each model's chance on each curve, and the priors of the curves that follow it."""
    samples = {experiment: experiment.sample(own) for experiment, own in drawn.items()}
    interim = math.log(10) * np.transpose([own[:, 0] for own in drawn.values()])
    chances, broad = Mixture(interim).chances(), load_priors("broad").parameters
    for step in range(1, _STEPS + 1):
        learned: dict[str, Any] = {}
        for name, stems in _LEARNED.items():
            leader = next(own for own in samples if own.model.name == name)
            parts = [
                (sample.draws, sample.log_interim, chance + _FLOOR * (own is leader))
                for (own, sample), chance in zip(samples.items(), chances.T, strict=True)
                if own.stems == stems
            ]
            draws, log_interim, counts = map(np.concatenate, zip(*parts, strict=True))
            kept = counts >= _FLOOR
            pooled = Sample(draws[kept], log_interim[kept], counts=counts[kept])
            few = minority and step == _STEPS and name == "ou_robust"
            learned |= fit_priors(pooled, leader.groups, broad, few)
        priors = Priors(parameters=leader.priors.parameters | learned)
        changes = [
            sample.weigh(own.mixtures(priors)).log_evidence for own, sample in samples.items()
        ]
        chances = Mixture(interim + np.transpose(changes)).chances()
    return learned
