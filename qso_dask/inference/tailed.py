"""Heavy-tailed priors, as the population of a sample of curves without any columns.

The population of each group of parameters is a log-normal core, and a few objects that follow broad
priors. The first group may also have a minority, such as dwarf AGN among quasars.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from qso_dask.inference.hierarchy import (
    Bell,
    Component,
    Group,
    Hyperprior,
    Population,
    Sample,
    bells_of,
)
from qso_dask.kernels.jit import Floats
from qso_dask.models.families import HeavyLogNormal

BROAD_SHARE = 0.03

_USUAL_WIDTH, _WIDTH_DOUBT = 1 / 3, 0.25
"""The prior on a component's width: its median over that of the broad prior, and the standard
deviation of its ln. It is firm, since a width that is too small does far more harm than one too
large, and a few hundred curves hardly measure that of time scales beyond their baselines."""
_CORE_WIDTHS, _MINORITY_WIDTHS = (0.05, 1.5), (0.2, 1.5)
_LOG_SHARE = Hyperprior(math.log(0.03), doubt=1.5, low=math.log(0.005), high=math.log(0.48))
_CANDIDATES = 12
_INTERIM_WIDTH, _INTERIM_TAIL = 1.5, 0.3

Stems = Sequence[Sequence[str]]
"""The parameters, in the groups that are in a tail together."""


def tailed(stems: Stems, broad: Mapping[str, Any], minority: bool) -> Population:
    """The log-normal `broad` priors are also those on the centres."""

    def component(priors: list[Any], limits: Any, share: Hyperprior | None = None) -> Component:
        centres = [[Hyperprior(own.log10_mean, own.log10_sd, -10, 10)] for own in priors]
        usual = np.log([_USUAL_WIDTH * own.log10_sd for own in priors])
        widths = [Hyperprior(own, _WIDTH_DOUBT, *np.log(limits)) for own in usual]
        return Component(centres, widths, log_share=share)

    groups = []
    for k, priors in enumerate([broad[stem] for stem in group] for group in stems):
        few = [component(priors, _MINORITY_WIDTHS, _LOG_SHARE)] * (minority and not k)
        tail = bells_of(priors)[0]._replace(share=BROAD_SHARE)
        groups.append(Group([component(priors, _CORE_WIDTHS), *few], [tail]))
    return Population(groups)


def fit_priors(
    sample: Sample, stems: Stems, broad: Mapping[str, Any], minority: bool = False
) -> dict[str, HeavyLogNormal]:
    """For each parameter, the distribution to expect of one more curve of this population.

    The widths include the doubt about the fit, so that what these curves cannot measure stays wide.
    A `minority` is looked for if that is true.
    """
    plain, size = tailed(stems, broad, minority=False), len(stems[0])
    counts = np.broadcast_to(sample.counts, len(sample.draws))
    middles = np.median(sample.draws, axis=2)
    medians = iter(np.quantile(middles, 0.5, axis=0, weights=counts, method="inverted_cdf"))
    start = [
        [*np.fromiter(medians, float, len(group)), *own[0][len(group) :]]
        for group, own in zip(stems, plain.split(plain.expected), strict=True)
    ]
    point, cost = plain.best(np.concatenate(start), lambda: [sample])
    if not minority:
        return _priors(plain, point, sample, stems)
    # It starts at one of the curves that the core explains least.
    richer, moments = tailed(stems, broad, minority=True), plain.scores(point, sample)[0].moments
    outside = moments[:, 1, ..., 0, :].reshape(len(moments), -1, moments.shape[-1]).sum(axis=1)
    odd = outside[np.argsort(-outside[:, 0] * counts)[:_CANDIDATES]]
    centres = plain.groups[0].fixed[0].centre + odd[:, 1 : 1 + size] / odd[:, :1]
    usual = richer.split(richer.expected)[0][1][size:]
    starts = [np.insert(point, 2 * size, [*own, *usual]) for own in centres]
    likeliest = min(starts, key=lambda own: richer.sums(own, lambda: [sample])[0])
    other, lower = richer.best(likeliest, lambda: [sample])
    return _priors(*((richer, other) if lower < cost else (plain, point)), sample, stems)


def _priors(
    population: Population, point: Floats, sample: Sample, stems: Stems
) -> dict[str, HeavyLogNormal]:
    variances = np.linalg.inv(population.sums(point, lambda: [sample])[2]).diagonal()
    mixtures, priors = population.mixtures(point, sample), dict[str, HeavyLogNormal]()
    for own in zip(stems, mixtures, population.split(variances), strict=True):
        priors |= expected_priors(*own)
    return priors


def expected_priors(
    stems: Sequence[str], bells: Sequence[Bell], variances: Sequence[Floats]
) -> dict[str, HeavyLogNormal]:
    """Of one group, widened by the `variances` of each fitted component's hyperparameters."""
    priors = {}
    for k, stem in enumerate(stems):
        rows = []
        for bell, doubt in zip(bells, [*variances, np.zeros(2 * len(stems))], strict=True):
            variance = bell.covariance[k, k] * math.exp(doubt[len(stems) + k]) + doubt[k]
            numbers = bell.centre.ravel()[k], np.sqrt(variance).clip(*_CORE_WIDTHS)
            centre, width = (round(float(own), 2) for own in numbers)
            rows.append({"log10_mean": centre, "log10_sd": width, "share": round(bell.share, 3)})
        del rows[0]["share"]
        priors[stem] = HeavyLogNormal.model_validate(rows[0] | {"tails": rows[:0:-1]})
    return priors


def widened(prior: HeavyLogNormal) -> HeavyLogNormal:
    """An interim prior, whose draws cover any population near `prior`."""
    tails = [tail.model_copy(update={"share": _INTERIM_TAIL}) for tail in prior.tails]
    return prior.model_copy(update={"log10_sd": _INTERIM_WIDTH * prior.log10_sd, "tails": tails})
