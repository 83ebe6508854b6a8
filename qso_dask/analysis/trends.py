"""How the preference for a model goes with the properties of the curves and of their quasars."""

from collections.abc import Mapping
from typing import Annotated, Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike, NDArray

from qso_dask.analysis.blocks import estimator_notes, model_names
from qso_dask.analysis.odds import bayes_factor
from qso_dask.analysis.parameters import best_fits, log10, numbers, ou_parameters, redshifts
from qso_dask.analysis.table import Table
from qso_dask.errors import InputError
from qso_dask.options import (
    Colour,
    Fits,
    Magnitude,
    OneModel,
    Results,
    keyword,
    public,
)

SLICE_WIDTH, SLICED_REDSHIFTS = 0.025, (0.3, 3.3)

_COLOUR_COLUMNS = ("colour", "color", "gr", "g_r")
_MEANING = (
    "slope is by least squares. error allows for uneven scatter (the sandwich estimate, HC1), and "
    "plain_error is the usual one, which does not. A few large Bayes factors can set a slope but "
    "not Spearman's rank_correlation, which is rank_sigma standard errors from 0. curves counts "
    "those that have both values."
)
_SLICES = (
    f"A sliced trend has one slope, and an offset for each redshift slice of {SLICE_WIDTH} "
    "from {} to {}.".format(*SLICED_REDSHIFTS)
)


class Trend(NamedTuple):
    curves: int
    slope: float = np.nan
    error: float = np.nan
    plain_error: float = np.nan
    rank_correlation: float = np.nan
    rank_sigma: float = np.nan


def fit_trend(x: ArrayLike, y: ArrayLike, groups: ArrayLike = 0) -> Trend:
    """A line through `y` against `x`, with an offset for each group. NaN leaves a point out.

    >>> round(fit_trend([0, 1, 2, 0, 1], [0, 2, 4, 9, 11], groups=[0, 0, 0, 1, 1]).slope, 9)
    2.0
    """
    points = pd.DataFrame({"x": np.asarray(x), "y": np.asarray(y), "group": groups}, dtype=float)
    points = points[np.isfinite(points).all(axis=1)]
    group = points.pop("group")
    freedom = len(points) - group.nunique() - 1
    if freedom < 1 or points["x"].groupby(group).nunique().max() < 2:
        return Trend(len(points))
    dx, dy = (points - points.groupby(group).transform("mean")).to_numpy().T
    leverage = dx @ dx
    slope = dx @ dy / leverage
    residual = dy - slope * dx
    error = np.linalg.norm(dx * residual) / leverage * np.sqrt(len(dx) / freedom)
    plain_error = np.sqrt(residual @ residual / freedom / leverage)
    ranks = points.rank()
    rx, ry = (ranks - ranks.groupby(group).transform("mean")).to_numpy().T
    rho = rx @ ry / np.sqrt((rx @ rx) * (ry @ ry)) if ry.any() else np.nan
    return Trend(len(dx), *map(float, (slope, error, plain_error, rho, rho * np.sqrt(freedom + 1))))


def redshift_slices(redshift: ArrayLike) -> NDArray[Any]:
    """The number of each redshift's slice; NaN outside the range, both ends of which are in it.

    >>> redshift_slices([0.29, 0.3, 0.325, 3.3])
    array([ nan,   0.,   1., 119.])
    """
    z, (low, high) = np.asarray(redshift, float), SLICED_REDSHIFTS
    # Rounding keeps a redshift that is written on an edge from falling into the slice below.
    number = np.floor(np.round((z - low) / SLICE_WIDTH, 5))
    last = round((high - low) / SLICE_WIDTH) - 1
    return np.where((number >= 0) & (z.round(6) <= high), number.clip(max=last), np.nan)


@public
def preference_trends(
    results: Results,
    photometry: Annotated[
        xr.Dataset | None, keyword("`Run.photometry`, which has each curve's median magnitude.")
    ] = None,
    *,
    model: OneModel = "sinusoid_ou",
    against: Annotated[str, keyword("The model in the denominator.")] = "ou",
    magnitude: Magnitude = None,
    colour: Colour = None,
) -> Table:
    """The paper's section 4.6: a Bayes factor against redshift, epochs, magnitude and colour.

    Returns
    -------
    Table
        The slope and the rank correlation of each trend.

    Examples
    --------
    >>> table = preference_trends(run.results, run.photometry)
    """
    results, factor = _joined(results, photometry), bayes_factor(results, model, against)
    preference, z = factor["log10_bayes_factor"], redshifts(results)
    plain = {"redshift": z, "n_epochs": results["n_epochs"]}
    sliced = dict([_magnitude(results, magnitude), _colour(results, colour)])
    subject = f"{model} / {against}"
    rows = _trends(subject, preference, plain) | _trends(subject, preference, sliced, z)
    notes = [f"The subject is a log10 Bayes factor. {factor.attrs['missing']}"]
    return _table(f"Trends of the preference for {model}", rows, plain | sliced, notes, results)


@public
def side_checks(
    results: Results,
    photometry: Annotated[
        xr.Dataset | None, keyword("`Run.photometry`, which has each curve's median magnitude.")
    ] = None,
    fits: Fits = None,
    *,
    magnitude: Magnitude = None,
) -> Table:
    """The paper's checks in sections 4.2 and 4.5, as far as the run has their models.

    They are the preference for `wiener` and `cauchy` against outliers, epochs and redshift, and,
    given the `fits` of `ou`, its tau against brightness.

    Returns
    -------
    Table
        The slope and the rank correlation of each trend.

    Examples
    --------
    >>> table = side_checks(run.results, run.photometry, run.fits("ou"))
    """
    results, own = _joined(results, photometry), model_names(results)
    z, notes = redshifts(results), []
    rows: dict[tuple[str, str], Trend] = {}
    causes = {name: numbers(results, name) for name in ("max_error", "max_deviation", "n_epochs")}
    causes["redshift"] = z
    for model in ("wiener", "cauchy"):
        if model in own and "ou" in own:
            factor = bayes_factor(results, model, "ou")
            rows |= _trends(f"{model} / ou", factor["log10_bayes_factor"], causes)
            notes.append(f"{model} / ou is a log10 Bayes factor. {factor.attrs['missing']}")
    brightness = dict([_magnitude(results, magnitude)])
    if fits is not None:
        name = "tau" if z is None else "tau_rest"
        tau = log10(best_fits(ou_parameters, fits, results)[name])
        rows |= _trends(f"log10 {name}", tau, brightness, z)
    if not rows:
        raise InputError("The side checks need the model ou, with its light curves or with wiener")
    notes.append(
        "max_error is a curve's largest error bar, and max_deviation its largest distance from "
        "the median, in error bars."
    )
    return _table("Side checks", rows, causes | brightness, notes, results)


def _joined(results: xr.Dataset, photometry: xr.Dataset | None) -> xr.Dataset:
    return results if photometry is None else results.assign(photometry.data_vars)


def _magnitude(results: xr.Dataset, name: str | None) -> tuple[str, xr.DataArray | None]:
    return (
        (name, named_column(results, name))
        if name
        else ("median_mag", numbers(results, "median_mag"))
    )


def _colour(results: xr.Dataset, name: str | None) -> tuple[str, xr.DataArray | None]:
    known = [
        column for column in (*_COLOUR_COLUMNS, "g", "r") if numbers(results, column) is not None
    ]
    usual = [column for column in known if column in _COLOUR_COLUMNS]
    name = name or (usual[0] if usual else "g-r" if len(known) == 2 else None)
    return (name, named_column(results, name)) if name else ("colour", None)


def named_column(results: xr.Dataset, expression: str) -> xr.DataArray:
    """A per-object column of numbers, or a difference of two such as "g-r"."""
    own = [str(name) for name, column in results.items() if column.dims == ("curve",)]
    names = [name.strip() for name in expression.split("-", 1)]
    terms = [term for n in names if n in own and (term := numbers(results, n)) is not None]
    if len(terms) < len(names):
        raise InputError(
            f"{expression!r} is neither a column of numbers nor a difference of two; "
            f"the run's columns are {', '.join(own)}"
        )
    return terms[0] - terms[1] if len(terms) == 2 else terms[0]


def _trends(
    subject: str, y: Any, causes: Mapping[str, Any], redshift: Any = None
) -> dict[tuple[str, str], Trend]:
    """`y` against each cause that is known; in slices, given a `redshift`."""
    groups, mark = (0, "") if redshift is None else (redshift_slices(redshift), ", sliced")
    known = {name: x for name, x in causes.items() if x is not None}
    return {(subject, name + mark): fit_trend(x, y, groups) for name, x in known.items()}


def _table(
    title: str,
    rows: Mapping[tuple[str, str], Trend],
    causes: Mapping[str, Any],
    notes: list[str],
    results: xr.Dataset,
) -> Table:
    if unknown := [name for name, values in causes.items() if values is None]:
        notes.append(f"Not known for these curves: {', '.join(unknown)}.")
    slices = [_SLICES] if any(cause.endswith(", sliced") for _, cause in rows) else []
    index = pd.MultiIndex.from_tuples(rows, names=["subject", "against"])
    return Table(
        title,
        pd.DataFrame(list(rows.values()), index),
        [*notes, *estimator_notes(results), *slices, _MEANING],
        formats={"rank_correlation": ".3f", "rank_sigma": ".1f"},
    )
