"""How one model's column of the results is computed."""

from dataclasses import dataclass
from typing import Any

from qso_dask.evidence.settings import EstimatorSettings
from qso_dask.models.model import Model
from qso_dask.models.priors import Priors


@dataclass(frozen=True, eq=False)
class Method:
    """All that a task's result depends on, besides its curve."""

    model: Model
    priors: Priors
    settings: EstimatorSettings
    fit: bool

    def describe(self) -> dict[str, Any]:
        """The attributes of the model's group in the results, which a resumed run must match."""
        model = self.model
        return {
            "algorithm_version": model.version,
            "parts": [type(part).__name__ for part in (model.process, model.volatility)],
            "parameters": [parameter.name for parameter in model.parameters],
            "priors": self.priors.describe(model),
            "best_fit": "maximum likelihood" if self.fit else "best sample",
        }
