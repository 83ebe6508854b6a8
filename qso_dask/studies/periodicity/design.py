"""Which trials to make: the pools of similar curves, and the nulls and injections drawn from them.

The number of trials grows as the square root of a survey's size, up to a limit.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from qso_dask.curves.rows import Floats

PERIODIC, NOISE = "sinusoid_ou_jitter", "ou_jitter"
FAMILIES = (NOISE, "dho", "power_law", "ou_outliers")
RINGING = "ringing"
"""`dho` under priors that let it ring. One curve seldom says enough to pull the usual priors that
far, so the share of such noise is learned from the whole survey, and then counts as `dho`."""
NOISES = (*FAMILIES, RINGING)

Rows = NDArray[np.intp]
Trials = NDArray[np.void]

_EPOCH_FACTOR, _BASELINE_FACTOR = 2.5, 10.0
"""The curves of a pool are alike to within these."""
_NULLS_PER_ROOT, _FEWEST_NULLS, _USUAL_NULLS, _MOST_NULLS = 20, 80, 160, 10_000
_SECONDS_PER_POOL = 20.0
"""A small pool has under `_USUAL_NULLS` if they would take longer, or no curve is favoured."""
_DEEPEST_P, _DEEPEST_TIMES_CURVES = 1e-5, 0.005
_LOOK_ELSEWHERE = 10.0
"""The ln of the number of frequencies at which noise gets its chance, with a margin."""
_SUSPECT = 1.0
"""Above this log10 Bayes factor, a curve's noise may be of a rare kind that mimics periods."""
_FOR_SUSPECTS = 0.3
_PLAIN, _PLAIN_FOR_SUSPECTS = 0.3, 0.6
_ITERATIONS = 300
_GOLDEN = (math.sqrt(5) - 1) / 2

_PERIOD_BINS = 6
_AMPLITUDES = np.array([0.01, 0.02, 0.05, 0.1, 0.2, 0.4])
_FEWEST_INJECTIONS, _MOST_INJECTIONS = 4, 200

_WAVE = ("f8", 3)
"""Amplitude, period and phase."""
_TRIAL = [("row", "i8"), ("number", "i8"), ("removed", *_WAVE)]
_NULL = [*_TRIAL, *((n, "f8") for n in ("place", "plain", "reach", "mass")), ("suspect", "?")]
_INJECTION = [*_TRIAL, ("added", *_WAVE)]


@dataclass(frozen=True, eq=False)
class Observed:
    """Each curve of the survey. One without a Bayes factor takes no part."""

    log10_bayes_factor: Floats
    wave: Floats
    """The amplitude, period and phase of its best sinusoid, in a row."""
    n_epochs: NDArray[Any]
    baseline: Floats

    @property
    def searched(self) -> Rows:
        return np.flatnonzero(np.isfinite(self.log10_bayes_factor))

    @property
    def favoured(self) -> Rows:
        """The curves that may be periodic, and whose noise must then be fitted without the wave."""
        return np.flatnonzero(self.log10_bayes_factor > 0)


def sinusoid(time: Floats, amplitude: float, period: float, phase: float) -> Floats:
    """As the models define it, from the first time on. Without an amplitude it needs no period."""
    if not amplitude:
        return np.zeros(len(time))
    return amplitude * np.cos(2 * np.pi * (time - time[0]) / period + phase)


def pools(observed: Observed) -> list[Rows]:
    """The searched curves, in groups that share their nulls; the largest first."""
    rows = observed.searched
    sizes = (observed.n_epochs[rows], _EPOCH_FACTOR), (observed.baseline[rows], _BASELINE_FACTOR)
    epochs, days = (np.rint(np.log(x / np.median(x)) / math.log(factor)) for x, factor in sizes)
    key = 1000 * epochs + days
    return sorted((rows[key == value] for value in np.unique(key)), key=len, reverse=True)


def membership(log10_odds: Floats, counts: Floats | float, n_curves: float) -> Floats:
    """The probability that each curve is of some kind, given its Bayes factor for that kind.

    The prior is the kind's share among the `n_curves`, which is estimated alongside. Each factor
    stands for `counts` curves, and the curves that none stands for are not of the kind.

    >>> membership(np.array([0.5, 2.0, 9.0]), 1, 2000).round(2)
    array([0.  , 0.09, 1.  ])
    """
    chance = np.zeros(len(log10_odds))
    for _ in range(_ITERATIONS):
        share = ((chance * counts).sum() + 1) / (n_curves + 10)
        chance = expit(math.log(10) * log10_odds + math.log(share / (1 - share)))
    return chance


def log10_mean(log10_evidences: Floats) -> Floats:
    """Of each row: the evidence of its models together."""
    ln_10, columns = math.log(10), log10_evidences.shape[1]
    return (np.logaddexp.reduce(ln_10 * log10_evidences, axis=1) - math.log(columns)) / ln_10


def deepest_p(n_curves: int) -> float:
    """A tenth of the p-value that a lone candidate needs among so many curves, or less."""
    return min(_DEEPEST_P, _DEEPEST_TIMES_CURVES / n_curves)


def null_count(observed: Observed, pool: Rows, seconds_each: float, effort: float) -> int:
    worthwhile = _SECONDS_PER_POOL / seconds_each * (observed.log10_bayes_factor[pool].max() > 0)
    fewest = np.clip(worthwhile, _FEWEST_NULLS, _USUAL_NULLS)
    return round(effort * np.clip(_NULLS_PER_ROOT * len(pool) ** 0.5, fewest, _MOST_NULLS))


def null_trials(
    observed: Observed, pool: Rows, chance: Floats, count: int, deepest: float, rng: Any
) -> Trials:
    """`count` nulls, whose `mass` makes them stand for the whole pool.

    A curve lends its noise as it is or, with its `chance` of being periodic, less its sinusoid.
    Suspects are drawn more often than their share, so that no rare noise goes unsimulated.
    """
    height = np.concatenate((observed.log10_bayes_factor[pool], np.zeros(len(pool))))
    mass = np.concatenate((1 - chance[pool], chance[pool]))
    doubt = (height > _SUSPECT) * mass**0.25
    extra = doubt * np.minimum(height, 4.0) ** 2
    spent = _FOR_SUSPECTS * min(1.0, doubt.sum())
    share = (1 - spent) * mass / len(pool) + spent * extra / max(extra.sum(), 1e-300)
    marks = (np.arange(count) + rng.random()) / count
    chosen = np.searchsorted(share.cumsum(), marks * share.sum()).clip(max=share.nonzero()[0][-1])

    trials = _trials(_NULL, pool[chosen % len(pool)])
    trials["removed"] = observed.wave[trials["row"]] * (chosen >= len(pool))[:, None]
    trials["place"] = (rng.random() + _GOLDEN * np.arange(count)) % 1
    trials["suspect"] = doubt[chosen] > 0
    trials["plain"] = np.where(trials["suspect"], _PLAIN_FOR_SUSPECTS, _PLAIN)
    trials["reach"] = _LOOK_ELSEWHERE - math.log(deepest)
    trials["mass"] = mass[chosen] / share[chosen] / len(pool)
    return trials


def injection_grid(
    shortest: float, longest: float, amplitude_scale: float
) -> tuple[Floats, Floats]:
    """The edges of the bins of period, and amplitudes to suit a prior of this scale."""
    decade = 10.0 ** round(math.log10(amplitude_scale / _AMPLITUDES[-2]))
    return np.geomspace(shortest, longest, _PERIOD_BINS + 1), _AMPLITUDES * decade


def injection_trials(
    observed: Observed, edges: Floats, amplitudes: Floats, effort: float, rng: Any
) -> Trials:
    """Equally many for each bin of period and each amplitude, in curves drawn at random."""
    rows = observed.searched
    each = math.ceil(effort * np.clip(len(rows) ** 0.5 / 2, _FEWEST_INJECTIONS, _MOST_INJECTIONS))
    bins, levels, _ = np.indices((len(edges) - 1, len(amplitudes), each)).reshape(3, -1)
    trials = _trials(_INJECTION, rng.choice(rows, bins.size))
    favoured = observed.log10_bayes_factor[trials["row"]] > 0
    trials["removed"] = observed.wave[trials["row"]] * favoured[:, None]
    period = edges[bins] * (edges[bins + 1] / edges[bins]) ** rng.random(bins.size)
    phase = rng.uniform(0, 2 * math.pi, bins.size)
    trials["added"] = np.column_stack((amplitudes[levels], period, phase))
    return trials


def rival_trials(observed: Observed) -> Trials:
    return _trials(_TRIAL, observed.favoured)


def _trials(fields: list[Any], rows: Rows) -> Trials:
    trials = np.zeros(len(rows), fields)
    trials["row"], trials["number"] = rows, np.arange(len(rows))
    return trials
