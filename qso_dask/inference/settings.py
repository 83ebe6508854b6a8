"""What, besides the curve, the model and its priors, decides an evidence."""

from collections.abc import Sequence
from typing import Any, Literal

from pydantic import Field

from qso_dask.errors import InputError
from qso_dask.models.model import Model
from qso_dask.models.registry import ModelSpec, select_models
from qso_dask.yaml_file import Strict, validate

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

    @classmethod
    def of(cls, **options: Any) -> EstimatorSettings:
        """From a user's options, of which None leaves one at its default."""
        given = {name: value for name, value in options.items() if value is not None}
        return validate(given, cls, "In the options")


def rough_settings(seed: int) -> EstimatorSettings:
    """To 0.1 dex, which is enough to learn priors from and to judge noise by."""
    return EstimatorSettings(target_error=0.1, seed=seed)


def fitted_names(fit: ModelSpec | None, models: Sequence[Model]) -> frozenset[str]:
    """Those of the models that the option `fit` asks to fit by maximum likelihood."""
    if fit is None:
        return frozenset(DEFAULT_FIT)
    if fit in ("none", "", (), []):
        return frozenset()
    own = {model.name: model for model in models}
    names = frozenset(model.name for model in select_models(fit, own))
    if not names & own.keys():
        raise InputError("--fit names none of the run's models; add them to --models")
    return names
