"""What, besides the curve, the model and its priors, decides an evidence."""

from typing import Literal

from pydantic import Field

from qso_dask.yaml_file import Strict

MIN_ERROR = 1e-4
"""No evidence is stated to better than this, in dex."""

DEFAULT_FIT = ("ou", "sinusoid_ou")


class EstimatorSettings(Strict):
    estimator: Literal["adaptive", "prior"] = "adaptive"
    target_error: float = Field(0.02, ge=MIN_ERROR)
    seed: int = Field(0, ge=0, lt=2**63)
