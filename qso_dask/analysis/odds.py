"""For each curve: Bayes factors, the best model and the models' probabilities."""

from typing import Annotated, Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from qso_dask.analysis.blocks import Evidences
from qso_dask.errors import InputError
from qso_dask.options import (
    Models,
    OneModel,
    Results,
    keyword,
    public,
)


@public
def bayes_factor(
    results: Results,
    model: OneModel,
    against: Annotated[str, keyword("The model in the denominator.")],
) -> xr.Dataset:
    """Each curve's Bayes factor between two models (the paper's Eq. 8).

    Returns
    -------
    Dataset
        `log10_bayes_factor` and its `error`, over `curve`.

    Examples
    --------
    >>> found = bayes_factor(run.results, "ou", "wiener")
    """
    evidences = Evidences(results, [model, against])
    if len(evidences.names) != 2:
        raise InputError(f"A Bayes factor is of two models, not of {', '.join(evidences.names)}")
    factor, error = np.full((2, results.sizes["curve"]), np.nan)
    for block in evidences:
        factor[block.rows] = block.evidence[:, 0] - block.evidence[:, 1]
        error[block.rows] = np.hypot(*block.error.T)
    return _over_curves(
        evidences,
        log10_bayes_factor=(
            factor,
            "log10 evidence of {} less that of {}".format(*evidences.names),
        ),
        error=(error, "standard error of the integration"),
    )


@public
def best_model(results: Results, models: Models = None) -> xr.Dataset:
    """Each curve's best model. An exact tie goes to the earlier one.

    Returns
    -------
    Dataset
        `best_model`, `runner_up`, and the `margin` between them with its `margin_error`. A
        curve that lacks any of the evidences has empty names.

    Examples
    --------
    >>> clear = best_model(run.results).margin > 1
    """
    evidences = Evidences(results, models)
    places = np.full((2, results.sizes["curve"]), -1)
    margin, error = np.full(places.shape, np.nan)
    for block in evidences:
        best, second, lead = ranked(block.evidence)
        places[0, block.rows] = best
        if len(evidences.names) > 1:
            each = np.arange(len(best))
            places[1, block.rows], margin[block.rows] = second, lead
            error[block.rows] = np.hypot(block.error[each, best], block.error[each, second])
    names = np.array([*evidences.names, ""], dtype=object)[places]
    return _over_curves(
        evidences,
        best_model=(names[0], "model of the highest evidence"),
        runner_up=(names[1], "model of the second highest evidence"),
        margin=(margin, "log10 Bayes factor of best_model over runner_up"),
        margin_error=(error, "standard error of the integration in margin"),
    )


@public
def model_probabilities(results: Results, models: Models = None) -> xr.DataArray:
    """The models' posterior probabilities, from equal ones beforehand.

    Returns
    -------
    DataArray
        Over ``(curve, model)``; NaN if any evidence is missing.

    Examples
    --------
    >>> shares = model_probabilities(run.results).mean("curve")
    """
    evidences = Evidences(results, models)
    values = np.full((results.sizes["curve"], len(evidences.names)), np.nan)
    for block in evidences:
        values[block.rows] = probabilities(block.evidence)
    attributes = {"long_name": "posterior probability of the model", **_account(evidences)}
    like = evidences.results["log10_evidence"]
    return xr.DataArray(values, like.coords, ("curve", "model"), "probability", attributes)


def ranked(evidence: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
    """Each row's best column, its second best, and the lead, which is infinite without a rival."""
    each, best = np.arange(len(evidence)), evidence.argmax(axis=1)
    rest = evidence.astype(float)
    rest[each, best] = -np.inf
    second = rest.argmax(axis=1)
    return best, second, evidence[each, best] - rest[each, second]


def probabilities(evidence: NDArray[Any]) -> NDArray[Any]:
    odds = 10.0 ** (evidence - evidence.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)


def _over_curves(evidences: Evidences, **columns: tuple[NDArray[Any], str]) -> xr.Dataset:
    variables = {}
    for name, (values, meaning) in columns.items():
        units = {"units": "dex"} if values.dtype.kind == "f" else {}
        variables[name] = xr.Variable("curve", values, {"long_name": meaning, **units})
    return xr.Dataset(variables, evidences.results["curve"].coords, _account(evidences))


def _account(evidences: Evidences) -> dict[str, Any]:
    return {"models": evidences.names, **evidences.totals, "missing": evidences.missing()}
