"""From the fitted population to the rows that are reported."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from qso_dask.curves.rows import Floats
from qso_dask.inference.prediction import LEVELS
from qso_dask.studies.population.draws import TO_REST_FRAME
from qso_dask.studies.population.relations import QUANTITIES, Fit
from qso_dask.text import some

_MOST_BINS, _CURVES_A_BIN = 8, 30
_MOSTLY_PRIOR = 0.6
"""An error of over this share of the prior's owes a third or more to that prior."""


def relations(fit: Fit, baseline: Floats) -> dict[str, Any]:
    """Those fields of `Findings` that describe the fit. `baseline` is of each of its curves."""
    design, found = fit.draws.design, fit.estimates()
    error = np.sqrt(found.covariance.diagonal())
    names = "parameter", "term", "value", "error", "monte_carlo_error"
    numbers = np.transpose([found.value, error, found.noise]).tolist()
    rows = [(*label, *own) for label, own in zip(found.labels, numbers, strict=True)]
    vague = error > _MOSTLY_PRIOR * found.prior_error
    cautions = design.cautions()
    if labels := [" ".join(label) for label, own in zip(found.labels, vague, strict=True) if own]:
        cautions.append(
            f"These curves hardly measure {some(labels)}, which are partly their priors."
        )
    if (ratio := np.nanmedian(10**fit.log_tau * design.stretch / baseline)) > 1:
        cautions.append(
            f"The usual tau is {ratio:.2g} times its curve's baseline. It and sf_inf then rest on "
            "the model's shape beyond the data; sigma does not."
        )
    sizes = () if design.errors is None else np.sqrt(np.square(design.errors).mean(axis=0))
    return {
        "model": fit.draws.model.name,
        "rest_frame": design.rest_frame,
        "n_curves": fit.draws.count,
        "left_out": fit.draws.left_out,
        "pivots": dict(zip(design.names, design.pivots.tolist(), strict=True)),
        "errors": {name: size for name, size in zip(design.names, sizes, strict=False) if size},
        "photometry": {
            name: 10**own.log10_mean
            for group in fit.others()
            for name, own in group.items()
            if not name.startswith("gain")
        },
        "relations": [dict(zip(names, row, strict=True)) for row in rows],
        "covariance": found.covariance.tolist(),
        "offsets": list(_offsets(fit)),
        "cautions": cautions,
    }


def _offsets(fit: Fit) -> Iterator[dict[str, Any]]:
    """One Newton step, from the relations, towards the level of the curves of each bin alone."""
    design, good = fit.draws.design, np.flatnonzero(~np.isnan(fit.effective))
    count = np.clip(len(good) // _CURVES_A_BIN, 1, _MOST_BINS)
    for name, values in zip(design.names, design.expected_values()[good].T, strict=True):
        ends = np.quantile(values, np.linspace(0, 1, count + 1))
        group = np.searchsorted(ends[1:-1], values)
        for k, (low, high) in enumerate(pairwise(ends.tolist())):
            if len(pulls := fit.pulls[good[group == k]]) < _CURVES_A_BIN / 3:
                continue
            covariance = np.linalg.pinv(pulls.T @ pulls)
            about = {"column": name, "from": low, "to": high, "value": values[group == k].mean()}
            for parameter, powers in fit.reported.items():
                offset = powers @ covariance @ pulls.sum(axis=0)
                error = np.sqrt(powers @ covariance @ powers)
                yield about | {"parameter": parameter, "offset": offset, "error": error}


def objects(fit: Fit, n_stored: int) -> dict[str, Any]:
    """The columns of objects.parquet, over all the run's curves."""
    design, logs, columns = fit.draws.design, fit.objects(), {}
    for k, (name, powers) in enumerate(QUANTITIES.items()):
        frames = {name: design.stretch ** -(TO_REST_FRAME @ powers)}
        if design.rest_frame and name != "sf_inf":
            frames[f"{name}_rest"] = 1.0
        for stem, factor in frames.items():
            for j, level in enumerate(LEVELS):
                columns[f"{stem}_{level}"] = column = np.full(n_stored, np.nan, np.float32)
                column[design.rows] = 10 ** logs[:, k, j] * factor
    return columns
