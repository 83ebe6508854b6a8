"""How one model's column of the results is computed."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from qso_dask.inference.settings import EstimatorSettings
from qso_dask.models.model import Model
from qso_dask.models.priors import Priors
from qso_dask.models.registry import EVERY_MODEL

MAXIMUM_LIKELIHOOD = "maximum likelihood"


@dataclass(frozen=True, eq=False)
class Method:
    """All that a task's result depends on, besides its curve."""

    model: Model
    priors: Priors
    settings: EstimatorSettings
    fit: bool

    def describe(self) -> dict[str, Any]:
        """The attributes of the model's group in the results, which a resumed run must match."""
        model, own = self.model, {}
        if not model.process.is_built_in:
            from qso_dask.models.simulation import fingerprint  # it loads the compiler

            own["trial_likelihoods"] = fingerprint(model, self.priors)
        return {
            "algorithm_version": model.version,
            "parts": model.part_names,
            "parameters": [parameter.name for parameter in model.parameters],
            "priors": self.priors.describe(model),
            "best_fit": MAXIMUM_LIKELIHOOD if self.fit else "best sample",
            **own,
        }


@dataclass(frozen=True)
class PriorsOrigin:
    """Where a run's priors came from."""

    name: str
    """What `--priors` was, or what `auto` chose; "own" for a file."""
    summary: str
    """Which they are and why, as a phrase."""
    width: float

    @property
    def attributes(self) -> dict[str, Any]:
        """Those of the results' root."""
        return {"priors": self.name, "priors_summary": self.summary, "prior_width": self.width}

    @classmethod
    def from_attributes(cls, attributes: Mapping[str, Any]) -> Self | None:
        if "priors" not in attributes:
            return None
        return cls(attributes["priors"], attributes["priors_summary"], attributes["prior_width"])


def stored_model(name: str, attributes: Mapping[str, Any]) -> Model:
    """The model whose group in the results has these attributes."""
    return EVERY_MODEL.get(name) or Model.from_description(name, attributes["definition"])


def stored_priors(name: str, attributes: Mapping[str, Any]) -> Priors:
    """Likewise its priors."""
    return Priors.only(stored_model(name, attributes), attributes["priors"])


def stored_method(name: str, attributes: Mapping[str, Any], settings: EstimatorSettings) -> Method:
    """How the run computed the model whose group in the results has these attributes."""
    fit = attributes["best_fit"] == MAXIMUM_LIKELIHOOD
    return Method(stored_model(name, attributes), stored_priors(name, attributes), settings, fit)
