"""One band of one object against the reference."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from qso_dask.curves.curve import LightCurve
from qso_dask.curves.rows import Floats
from qso_dask.inference import cost
from qso_dask.inference.posterior import find_posterior
from qso_dask.inference.result import Status
from qso_dask.inference.settings import EstimatorSettings
from qso_dask.models.priors import Priors
from qso_dask.models.registry import BAND_MODELS

WITHOUT, WITH = BAND_MODELS["bands_ou"], BAND_MODELS["bands_echo"]
LEVELS = np.arange(1, 200) / 200
"""The quantiles that stand for a whole posterior."""
NUMBERS = (
    *("lag", "lag_low", "lag_high", "log10_bayes_factor", "probability_positive", "status"),
    *("log10_bayes_factor_error", "share_in_gaps", "smoothing", "gain", "offset"),
)
TRIAL = np.dtype([("row", "i8"), ("band", "i8"), ("without", "f8", 2)])
"""`without` is the log10 evidence without a lag and its error, or NaN if they are not known yet."""

_NEAR_DAYS, _NEAR_GAPS = 15.0, 2.0
"""An epoch is in a gap if further than this from the other band's, in days and in usual gaps."""


@dataclass(frozen=True, eq=False)
class Pairs:
    """An experiment. Its outputs are the `NUMBERS`, and then the lag at the `LEVELS`."""

    priors: Priors
    settings: EstimatorSettings

    label: ClassVar[str] = "lags"

    @property
    def outputs(self) -> Sequence[str]:
        return [*NUMBERS, *["quantile"] * len(LEVELS)]

    def describe(self) -> Any:
        return [self.label, self.priors.describe(WITH), WITH.version, self.settings.model_dump()]

    def seconds(self, n_epochs: Floats, baseline: Floats) -> tuple[Floats, Floats]:
        each = cost.seconds(WITH, n_epochs, baseline, self.settings, self.priors)
        return np.zeros(len(each)), each

    def __call__(self, curve: LightCurve, trial: np.void) -> Any:
        pair, found = curve.only(0, int(trial["band"])), np.zeros(len(self.outputs), np.float32)
        if not pair.can_be_fitted:
            found[NUMBERS.index("status")] = Status.TOO_FEW_EPOCHS
            return found
        priors = self.priors.for_model(WITH, pair.baseline)
        without, doubt = trial["without"]
        if math.isnan(without):
            plain = {parameter.stem: priors[parameter.stem] for parameter in WITHOUT.parameters}
            null = find_posterior(pair, WITHOUT, plain, self.settings)
            without, doubt = null.log10_evidence, null.log10_evidence_error
        echo = find_posterior(pair, WITH, priors, self.settings)

        def at(values: Floats, levels: Any = 0.5) -> Any:
            return np.quantile(values, levels, weights=echo.weight, method="inverted_cdf")

        lag, low, high, *quantiles = at(echo["lag"], [0.5, 0.16, 0.84, *LEVELS])
        converged = echo.converged and doubt <= self.settings.target_error
        numbers = {
            "lag": lag,
            "lag_low": low,
            "lag_high": high,
            "log10_bayes_factor": echo.log10_evidence - without,
            "probability_positive": min(echo.weight[echo["lag"] > 0].sum(), 1),
            "status": Status.OK if converged else Status.NOT_CONVERGED,
            "log10_bayes_factor_error": math.hypot(echo.log10_evidence_error, doubt),
            "share_in_gaps": share_in_gaps(pair.only(0).time, pair.only(1).time - lag),
            "smoothing": at(echo["smoothing"]),
            "gain": at(echo["gain_2"]),
            "offset": at(echo["mean_2"] - echo["gain_2"] * (echo["mean_1"] - pair.only(0).median)),
        }
        found[:] = *(numbers[name] for name in NUMBERS), *quantiles
        return found


def share_in_gaps(one: Floats, other: Floats) -> float:
    """Of the rising times of one band, those far from all of the other's; the lesser of both ways.

    >>> season = np.arange(100.0)
    >>> share_in_gaps(season, season + 10), share_in_gaps(season, season + 95)
    (0.0, 0.8)
    """

    def share(times: Floats, among: Floats) -> float:
        gaps = np.diff(np.unique(np.floor(among)))
        near = max(_NEAR_DAYS, _NEAR_GAPS * np.median(gaps) if gaps.size else 0)
        nearest = among[np.searchsorted((among[1:] + among[:-1]) / 2, times)]
        return float((np.abs(times - nearest) > near).mean())

    return min(share(one, other), share(other, one))
