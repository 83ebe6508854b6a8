"""What one (curve, model) task yields, and how its fields are described in a Dataset."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum, IntFlag
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

STATISTICS = ("median", "low", "high", "best_fit")


class Status(IntEnum):
    PENDING = 0
    OK = 1
    NOT_CONVERGED = 2
    TOO_FEW_EPOCHS = 3
    FAILED = 4


class Flag(IntFlag):
    FIT_AT_BOUND = 1
    POSTERIOR_OUTSIDE_PRIOR = 2
    TIME_SCALE_UNCONSTRAINED = 4


@dataclass(frozen=True, eq=False)
class Estimate:
    """`parameters` has a row for each of `Model.reported` and a column for each statistic."""

    status: Status
    parameters: NDArray[np.float64]
    log10_evidence: float = np.nan
    log10_evidence_error: float = np.nan
    max_log_likelihood: float = np.nan
    mode_probability: float = np.nan
    flags: int = 0
    by_band: Mapping[str, NDArray[np.float64]] = field(default_factory=dict)
    """Of several bands, `mean` and `gain` over (band, statistic), in place of their rows."""

    @classmethod
    def missing(cls, status: Status, n_parameters: int) -> Self:
        return cls(status, np.full((n_parameters, len(STATISTICS)), np.nan))


def by_band(estimates: Sequence[Estimate], stem: str, n_bands: int) -> NDArray[np.float64]:
    """Over (estimate, band, statistic)."""
    missing = np.full((n_bands, len(STATISTICS)), np.nan)
    return np.array([own.by_band.get(stem, missing) for own in estimates])


ATTRIBUTES: dict[str, dict[str, Any]] = {
    "log10_evidence": {
        "long_name": "log10 of the Bayesian evidence, a density in mag^-(n_epochs - 1) "
        "under a flat prior on mean, and else in mag^-n_epochs"
    },
    "log10_evidence_error": {"long_name": "standard error of the integration", "units": "dex"},
    "status": {
        "long_name": "outcome of the task",
        "flag_values": [int(status) for status in Status],
        "flag_meanings": " ".join(status.name.lower() for status in Status),
    },
    "max_log_likelihood": {"long_name": "natural logarithm of the likelihood at best_fit"},
    "mode_probability": {"long_name": "posterior probability of the strongest mode in period"},
    "flags": {
        "long_name": "cautions about the parameters",
        "flag_masks": [int(flag) for flag in Flag],
        "flag_meanings": " ".join(str(flag.name).lower() for flag in Flag),
    },
}
"""The attributes of the Dataset variable that holds each scalar field of `Estimate`."""
