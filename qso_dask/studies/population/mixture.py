"""The weights of a mixture of models, from each curve's evidences; and their intervals."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.optimize import minimize

from qso_dask.curves.rows import Floats

_DROP = 1.92
"""Of the ln likelihood, at the ends of a 95% interval."""
_LEAST = 1e-9


class Mixture:
    """Its likelihood is the product, over the curves, of the weighted sum of their evidences.

    That is concave in the weights, so each search here has a single answer.
    """

    def __init__(self, log_evidence: Floats) -> None:
        """`log_evidence` is natural, and over (curve, model)."""
        self._odds = np.exp(log_evidence - log_evidence.max(axis=1, keepdims=True))
        n, size = self._odds.shape
        self.weights = np.full(size, 1 / size)
        for _ in range(50):  # these steps never fail, but slow down near the end
            self.weights = self.chances().mean(axis=0)
        self.weights = self._least(lambda w: tuple(-x / n for x in self._log_likelihood(w)), [])
        self._top = self._log_likelihood(self.weights)[0]

    def chances(self) -> Floats:
        """Of each model on each curve."""
        joint = self._odds * self.weights
        return np.asarray(joint / joint.sum(axis=1, keepdims=True))

    def interval(self, members: Any, held: Sequence[Any] = ()) -> tuple[float, float]:
        """The 95% profile-likelihood interval of the summed weight of a mask of models.

        The sums over the masks `held` keep their best values.
        """
        scale = len(self._odds) ** -0.5
        near = {
            "type": "ineq",
            "fun": lambda w: scale * (self._log_likelihood(w)[0] - self._top + _DROP),
            "jac": lambda w: scale * self._log_likelihood(w)[1],
        }
        rules = [near, *(_total(1.0 * own, self.weights @ own) for own in held)]
        low, high = (
            float(self._least(lambda w, s=sign: (s * w @ members, s * members), rules) @ members)
            for sign in (1.0, -1.0)
        )
        return low, high

    def _log_likelihood(self, weights: Floats) -> tuple[float, Floats]:
        each = self._odds @ weights.clip(_LEAST)
        return float(np.log(each).sum()), (1 / each) @ self._odds

    def _least(self, cost: Any, rules: list[Any]) -> Floats:
        size, options = len(self.weights), {"ftol": 1e-11, "maxiter": 500}
        about = {
            "bounds": [(_LEAST, 1)] * size,
            "constraints": [_total(np.ones(size), 1.0), *rules],
        }
        found = minimize(cost, self.weights, jac=True, method="SLSQP", options=options, **about)
        return np.asarray(found.x / found.x.sum())


def _total(members: Floats, value: float) -> dict[str, Any]:
    return {"type": "eq", "fun": lambda w: w @ members - value, "jac": lambda w: members}
