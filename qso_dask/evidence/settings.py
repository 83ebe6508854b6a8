"""What, besides the curve, the model and its priors, decides an evidence."""

from typing import Literal

from pydantic import Field

from qso_dask.yaml_file import Strict

MIN_ERROR = 1e-4
"""No evidence is stated to better than this, in dex."""

PRIOR_DRAWS = 20_000
DEFAULT_TARGET_ERROR = 0.02
DEFAULT_FIT = ("ou", "sinusoid_ou")


class EstimatorSettings(Strict):
    estimator: Literal["adaptive", "prior"] = "adaptive"
    target_error: float = Field(default=DEFAULT_TARGET_ERROR, ge=MIN_ERROR)
    seed: int = Field(default=0, ge=0, lt=2**63)

    @property
    def effort(self) -> float:
        """A tighter target also searches harder: up to ten times the samples and frequencies."""
        return min(10.0, max(1.0, DEFAULT_TARGET_ERROR / self.target_error))
