"""The per-object columns that a population is set against, and the curves that have them."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import xarray as xr
from scipy.linalg import eigvalsh

from qso_dask.analysis.parameters import numbers, redshifts
from qso_dask.analysis.trends import named_column
from qso_dask.curves.bands import WAVELENGTHS, Bands
from qso_dask.curves.cleaning import MAD_TO_SIGMA
from qso_dask.curves.curve import MIN_EPOCHS
from qso_dask.curves.rows import Floats, Indices
from qso_dask.errors import InputError
from qso_dask.text import counted, some

FEWEST_CURVES, MOST_COLUMNS = 20, 8

_CURVES_A_TERM = 10
_RESERVED = ("intercept", "scatter", "correlation")
_OTHER_NAMES = {"log_mass": "log_M_BH"}
_CODES, _FAR = (99, 99.9, 99.99, 999, 9999, 99999), 10
"""Catalogues write these, of either sign, for no value; they count so if this many widths out."""
_LEAST_OWN = 1e-3
"""A column needs this share of its variance, and of that of its ranks, apart from the others."""
_LEAST_REAL = 0.1
"""And this share of its variance beyond that of its errors."""


def column(results: xr.Dataset, name: str) -> Floats:
    """A column, a difference of two, `rest_wavelength`, or `log10(...)` of one; NaN if missing."""
    name = name if name in results or _OTHER_NAMES.get(name) not in results else _OTHER_NAMES[name]
    if (own := numbers(results, name)) is not None and own.dims == ("curve",):
        values = own.values
    elif inner := re.fullmatch(r"log10\((.+)\)", name):
        values = column(results, inner[1].strip())
        return np.log10(np.where(values > 0, values, np.nan))
    elif name == "rest_wavelength":
        redshift, wavelength = redshifts(results), WAVELENGTHS.get(results.attrs["band"])
        wavelength = results.attrs.get("wavelengths", [wavelength])[0]
        if redshift is None or not wavelength:
            raise InputError("rest_wavelength needs a run with redshifts, in a band such as g or V")
        values = wavelength / (1 + redshift.values)
    else:
        values = named_column(results, name).values
    if (coded := np.isin(np.abs(values).round(3), _CODES)).any() and not coded.all():
        miss = np.abs(values - np.nanmedian(values[~coded]))
        values = np.where(
            coded & (miss > _FAR * MAD_TO_SIGMA * np.nanmedian(miss[~coded])), np.nan, values
        )
    return values


def _pairs(given: Any, mark: str) -> dict[str, Any]:
    """From a mapping, or from items such as "name" and "name:value" in a list or a text."""
    if isinstance(given, Mapping):
        return {str(name): value for name, value in given.items()}
    items = given.split(",") if isinstance(given, str) else given or ()
    parts = [str(item).partition(mark) for item in items if str(item).strip()]
    pairs = {name.strip(): value.strip() if marked else None for name, marked, value in parts}
    if len(pairs) < len(parts):
        raise InputError(f"A column is named twice in {given!r}")
    return pairs


def _number(text: Any) -> float | None:
    try:
        return float(text) if math.isfinite(float(text)) else None
    except TypeError, ValueError:
        return None


@dataclass(frozen=True, eq=False)
class Design:
    """Arrays are over the usable curves.

    The fit sees the columns as uncorrelated, with a mean of 0 and a variance of 1. Where they have
    errors, it sees each one's expected true value and the doubt about it, for true values that are
    jointly normal. Otherwise the slopes would come out too flat.
    """

    names: list[str]
    pivots: Floats
    rows: Indices
    values: Floats
    """Over (curve, column), as are the `errors`."""
    errors: Floats | None
    stretch: Floats
    """1 + redshift; or 1 for all, in the observer's frame."""
    rest_frame: bool
    left_out: dict[str, int]
    bands: Bands | None

    @classmethod
    def of(cls, results: xr.Dataset, against: Any, errors: Any) -> Self:
        pivots, doubts = _pairs(against, ":"), _pairs(errors, "=")
        _check_names(pivots, doubts)
        values = {name: column(results, name) for name in pivots}
        sizes = {name: _error(results, name, doubts.get(name, 0)) for name in pivots}
        lacks = {"with too few epochs": results["n_epochs"].values < MIN_EPOCHS}
        if (redshift := redshifts(results)) is not None:
            lacks["without a redshift"] = np.isnan(redshift.values)
        for name in pivots:
            lacks[f"without {name}"] = np.isnan(values[name])
            lacks[f"without an error of {name}"] = ~(sizes[name] >= 0)
        usable, left_out = np.ones(results.sizes["curve"], bool), {}
        for reason, lacking in lacks.items():
            if count := int((usable & lacking).sum()):
                left_out[reason], usable = count, usable & ~lacking
        check_enough(int(usable.sum()), len(pivots), left_out)

        def table(columns: Mapping[str, Floats]) -> Floats:
            return np.reshape([own[usable] for own in columns.values()], (-1, usable.sum())).T

        middles = (float(f"{own:.4g}") for own in np.median(table(values), axis=0))
        pairs = zip(pivots.values(), middles, strict=True)
        design = cls(
            names=list(pivots),
            pivots=np.array([middle if own is None else float(own) for own, middle in pairs]),
            rows=np.flatnonzero(usable),
            values=table(values),
            errors=table(sizes) if doubts else None,
            stretch=np.ones(usable.sum()) if redshift is None else 1 + redshift.values[usable],
            rest_frame=redshift is not None,
            left_out=left_out,
            bands=Bands.in_attributes(results.attrs),
        )
        design._check_distinct()
        return design

    def terms(self, places: Any) -> tuple[Floats, Floats | None]:
        """Those of a `Sample` of some of the curves, and their doubt."""
        white, size = (self.values[places] - self._mean) @ self._whitener.T, len(self.names)
        if self.errors is None:
            return np.insert(white, 0, 1.0, axis=1), None
        noise = (self._whitener * self.errors[places, None] ** 2) @ self._whitener.T
        gain = np.linalg.inv(np.eye(size) + noise)
        doubt = np.pad(np.eye(size) - gain, ((0, 0), (1, 0), (1, 0)))
        return np.insert(np.matvec(gain, white), 0, 1.0, axis=1), doubt

    def expected_values(self) -> Floats:
        """The columns, drawn in towards their means by as much as their errors call for."""
        return self._mean + self.terms(slice(None))[0][:, 1:] @ np.linalg.inv(self._whitener).T

    def at_pivots(self, coefficients: Floats) -> Floats:
        """From the coefficients of `terms` to the intercepts and the slopes per unit."""
        slopes = coefficients[:, 1:] @ self._whitener
        return np.column_stack((coefficients[:, 0] + slopes @ (self.pivots - self._mean), slopes))

    def correction_covariance(self, slopes: Floats) -> Floats:
        """Of `at_pivots`, flattened, from knowing the columns' own spread only from this sample."""
        offsets, inverse = self.values - self._mean, self._whitener.T @ self._whitener
        observed = self._true_covariance + self._noise
        gained = slopes @ self._noise @ np.linalg.inv(observed)
        lever = self._true_covariance @ np.linalg.inv(observed) @ self._noise @ inverse
        pulls = (offsets @ (slopes @ lever).T)[:, :, None] * (offsets @ inverse)[:, None]
        pulls -= pulls.mean(axis=0)
        level = offsets @ gained.T + pulls @ (self.pivots - self._mean)
        each = np.concatenate((level[:, :, None], pulls), axis=2).reshape(len(offsets), -1)
        return np.asarray(each.T @ each / len(offsets) ** 2)

    def cautions(self) -> list[str]:
        squares = np.sort(np.square(self.values - self._mean), axis=0)
        few = max(1, len(squares) // 200)
        return [
            f"Just {counted(few, 'curve')} gives most of the spread of {name}, and so sets its "
            f"slope. Check for a code that means no value, or try log10({name})."
            for name, own in zip(self.names, squares.T, strict=True)
            if own[-few:].sum() > own.sum() / 2
        ]

    @cached_property
    def _mean(self) -> Floats:
        return self.values.mean(axis=0)

    @cached_property
    def _noise(self) -> Floats:
        return np.diag(0 * self._mean if self.errors is None else np.square(self.errors).mean(0))

    @cached_property
    def _true_covariance(self) -> Floats:
        offsets = self.values - self._mean
        return offsets.T @ offsets / len(offsets) - self._noise

    @cached_property
    def _whitener(self) -> Floats:
        return np.linalg.inv(np.linalg.cholesky(self._true_covariance))

    def _check_distinct(self) -> None:
        for name, own in zip(self.names, self.values.T, strict=True):
            if own.min() == own.max():
                raise InputError(f"{name} is {own[0]:g} for every usable curve, so it has no slope")
        ranks = [np.searchsorted(np.sort(own), own) for own in self.values.T]
        for table in (self.values.T, ranks) if len(self.names) > 1 else ():
            sizes, directions = np.linalg.eigh(np.corrcoef(table))
            if sizes[0] < _LEAST_OWN:
                tied = (
                    n for n, own in zip(self.names, directions[:, 0], strict=True) if own**2 > 0.01
                )
                raise InputError(
                    f"The columns {some(tied)} are degenerate: one follows from the rest, as rest "
                    "wavelength does from redshift in one band, so their slopes cannot be told "
                    "apart. Leave one out of --against"
                )
        if self.errors is not None:
            real = eigvalsh(self._true_covariance, self._true_covariance + self._noise)[0]
            if real < _LEAST_REAL:
                doubted = (n for n, own in zip(self.names, self._noise, strict=True) if own.any())
                raise InputError(
                    f"The errors of {some(doubted)} make up {min(1 - real, 1):.0%} of the spread"
                    + " that the other columns leave" * (len(self.names) > 1)
                    + ", so no slope can be measured. Check --errors, or use fewer columns"
                )


def check_enough(count: int, n_columns: int, left_out: Mapping[str, int]) -> None:
    if count < (needed := FEWEST_CURVES + _CURVES_A_TERM * n_columns):
        raise InputError(
            f"This population needs {needed} usable curves, and the run has {count:,}. "
            + left_out_sentence(left_out)
        )


def left_out_sentence(left_out: Mapping[str, int]) -> str:
    return f"Left out: {', '.join(f'{n:,} {why}' for why, n in left_out.items()) or 'none'}."


def _check_names(pivots: Mapping[str, Any], errors: Mapping[str, Any]) -> None:
    if len(pivots) > MOST_COLUMNS:
        raise InputError(f"--against names {len(pivots)} columns, and the limit is {MOST_COLUMNS}")
    for name, pivot in pivots.items():
        if name in _RESERVED:
            raise InputError(f"A column cannot be named {name!r} here, as the results use that")
        if pivot is not None and _number(pivot) is None:
            raise InputError(f"The pivot of {name} must be a number, as in M_i:-25, not {pivot!r}")
    for name in errors.keys() - pivots.keys():
        raise InputError(f"--errors names {name!r}, which is not among the columns of --against")


def _error(results: xr.Dataset, name: str, given: Any) -> Floats:
    if isinstance(given, str) and given and _number(given) is None:
        return column(results, given)
    if (size := _number(given)) is None or size < 0:
        raise InputError(f"The error of {name} must be a column or a size, as in {name}=0.3")
    return np.full(results.sizes["curve"], size)
