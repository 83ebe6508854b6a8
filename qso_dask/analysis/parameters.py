"""Quantities derived from fitted parameters, and their summaries over a population."""

import re
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from qso_dask.analysis.blocks import rivals
from qso_dask.analysis.odds import best_model
from qso_dask.analysis.run import Run
from qso_dask.analysis.table import Table
from qso_dask.curves.cleaning import MAD_TO_SIGMA
from qso_dask.errors import InputError
from qso_dask.inference.result import Flag
from qso_dask.models.parameters import SF_INF
from qso_dask.options import (
    Fits,
    Results,
    public,
)
from qso_dask.runs.method import MAXIMUM_LIKELIHOOD
from qso_dask.text import counted

FEW_CYCLES = 3


def numbers(results: xr.Dataset, name: str) -> xr.DataArray | None:
    """A per-object column, with NaN for infinities; None unless it holds some number."""
    if name not in results or results[name].dtype.kind not in "fiu":
        return None
    column = results[name].astype(float)
    column = column.where(np.isfinite(column))
    return column if column.notnull().any() else None


def redshifts(results: xr.Dataset) -> xr.DataArray | None:
    """A negative redshift is a catalogue's code for none."""
    column = numbers(results, "redshift")
    return column.where(column >= 0) if column is not None and (column >= 0).any() else None


@public
def ou_parameters(fits: Fits, results: Results) -> xr.Dataset:
    """The OU process's parameters in both frames, for the curves of `fits` that `results` has.

    Of a model's group, `mu` is that of the best fit, since percentiles of two parameters do not
    give those of their product. So are `rms` and `sf_inf`, except for `ou_robust`, which stores
    their percentiles.

    Returns
    -------
    Dataset
        `sigma`, `tau`, `rms`, `sf_inf` and `mu`; with redshifts, `sigma_rest` and `tau_rest`.

    Examples
    --------
    >>> tau = ou_parameters(run.fits("ou"), run.results).tau_rest
    """
    if fits.attrs.get("parts", [None])[0] != "OrnsteinUhlenbeck":
        raise InputError("These are not the parameters of a model with one OU process, such as ou")
    fits, results = _matched(fits, results)
    joint = _joint(fits)
    sf_inf = fits["sf_inf"] if "sf_inf" in fits else joint["sigma"] * joint["tau"] ** 0.5
    rms = sf_inf / 2**0.5
    found = {
        "sigma": _about(fits["sigma"], "driving amplitude, observer's frame", "mag day-0.5"),
        "tau": _about(fits["tau"], "relaxation time, observer's frame", "day"),
        "rms": _about(rms, "stationary standard deviation, sigma sqrt(tau / 2)", "mag"),
        "sf_inf": _about(sf_inf, SF_INF.description, SF_INF.units),
        "mu": _about(joint["mean"] / joint["tau"], "mean / tau, observer's frame", "mag day-1"),
    }
    if (z := redshifts(results)) is not None:
        sigma, tau = fits["sigma"] * (1 + z) ** 0.5, fits["tau"] / (1 + z)
        found["sigma_rest"] = _about(sigma, "driving amplitude, rest frame", "mag day-0.5")
        found["tau_rest"] = _about(tau, "relaxation time, rest frame", "day")
    return xr.Dataset(found)


@public
def period_parameters(fits: Fits, results: Results) -> xr.Dataset:
    """Each period of a model in both frames, and the cycles that the curve's baseline spans.

    Returns
    -------
    Dataset
        `period`, `period_rest` and `cycles`. Of a model's group, `cycles` is that of the best
        fit.

    Examples
    --------
    >>> cycles = period_parameters(run.fits("sinusoid_ou"), run.results).cycles
    """
    names = [str(name) for name in fits.data_vars if is_period(name)]
    if not names:
        raise InputError("These are not the parameters of a periodic model, such as sinusoid_ou")
    fits, results = _matched(fits, results)
    found, z = {}, redshifts(results)
    for name in names:
        found[name] = _about(fits[name], "period, observer's frame", "day")
        if z is not None:
            found[f"{name}_rest"] = _about(fits[name] / (1 + z), "period, rest frame", "day")
        cycles = results["baseline"] / _joint(fits)[name]
        found[name.replace("period", "cycles")] = _about(cycles, "baseline / period", "1")
    return xr.Dataset(found)


def is_period(name: Any) -> bool:
    return bool(re.fullmatch(r"period(_\d+)?", str(name)))


def _matched(fits: xr.Dataset, results: xr.Dataset) -> tuple[xr.Dataset, xr.Dataset]:
    results = results[[name for name in ("redshift", "baseline") if name in results]]
    if "curve" not in fits.dims:
        return fits, results.sel(curve=fits["curve"].item()) if "curve" in results.dims else results
    return xr.align(fits, results, join="inner", copy=False)


def _joint(fits: xr.Dataset) -> xr.Dataset:
    """Values that belong together."""
    if "statistic" in fits.dims:
        return fits.sel(statistic="best_fit", drop=True)
    if "statistic" in fits.coords and fits["statistic"].item() != "best_fit":
        raise InputError("Pass all the statistics, or best_fit: percentiles cannot be combined")
    return fits


def _about(values: xr.DataArray, meaning: str, units: str) -> xr.DataArray:
    return values.drop_attrs(deep=False).assign_attrs(long_name=meaning, units=units)


def best_fits(derive: Any, fits: xr.Dataset, results: xr.Dataset) -> xr.Dataset:
    """What `derive` makes of the best fits, for every curve of `results` in its order."""
    best = _joint(fits.drop_vars("failure", errors="ignore"))
    best = xr.align(results["curve"], best, join="left", copy=False, fill_value={"flags": 0})[1]
    return derive(best, results).assign(flags=best["flags"])


def wins(of: Run | xr.Dataset, model: str, among: str) -> tuple[NDArray[np.bool_], str]:
    """On which curves `model` is best among the run's models of a set, and a sentence on that."""
    names = list(dict.fromkeys([*rivals(of.results if isinstance(of, Run) else of, among), model]))
    best = of.best_model(names) if isinstance(of, Run) else best_model(of, names)
    sentence = f"Best is among {counted(len(names), 'model')}. {best.attrs['missing']}"
    return best["best_model"].values == model, sentence


def centre_and_spread(values: NDArray[Any]) -> tuple[int, float, float]:
    """The number of finite values, their median, and 1.48 times their median absolute deviation.

    >>> centre_and_spread(np.array([1, 2, 3, 100, np.nan]))
    (4, 2.5, 1.4826)
    """
    values = values[np.isfinite(values)]
    if not values.size:
        return 0, np.nan, np.nan
    centre = float(np.median(values))
    return values.size, centre, MAD_TO_SIGMA * float(np.median(np.abs(values - centre)))


def log10(values: Any) -> NDArray[Any]:
    """NaN where `values` are not positive."""
    values = np.asarray(values, float)
    return np.log10(np.where(values > 0, values, np.nan))


@public
def ou_summary(fits: Fits, results: Results) -> Table:
    """The paper's Eqs. 12 to 14, from the fits of `ou`.

    Returns
    -------
    Table
        For all curves, and for those where `ou` is best.

    Examples
    --------
    >>> table = ou_summary(run.fits("ou"), run.results)
    """
    values, (won, rule) = best_fits(ou_parameters, fits, results), wins(results, "ou", "table1")
    rows = {
        f"log10 {name}": [
            *centre_and_spread(log10(values[name])),
            *centre_and_spread(log10(values[name])[won]),
        ]
        for name in ("mu", "sigma_rest", "tau_rest", "sigma", "tau", "rms", "sf_inf")
        if name in values
    }
    columns = [
        f"{group}{name}" for group in ("", "best_") for name in ("curves", "median", "spread")
    ]
    frame = pd.DataFrame.from_dict(rows, "index", columns=columns).rename_axis("quantity")
    meaning = (
        "spread is 1.48 times the median absolute deviation. The best_ columns are for the curves "
        f"on which ou is best. {rule}"
    )
    units = (
        "sigma is in mag / sqrt(day), tau in days, and mu = mean / tau in mag / day. "
        "rms = sigma sqrt(tau / 2) and sf_inf = sigma sqrt(tau) are in mag, in any frame."
    )
    notes = [*_fit_notes(values, "tau", fits), meaning, units]
    formats = dict.fromkeys(columns, ".2f")
    return Table("Parameters of the OU process", frame, notes, formats=formats)


@public
def period_summary(fits: Fits, results: Results) -> Table:
    """The periods of `sinusoid_ou` (the paper's section 4.6), from that model's fits.

    Returns
    -------
    Table
        For all curves, and for those where it is best.

    Examples
    --------
    >>> table = period_summary(run.fits("sinusoid_ou"), run.results)
    """
    values = best_fits(period_parameters, fits, results)
    won, rule = wins(results, "sinusoid_ou", "paper")
    rows = {}
    for curves, chosen in (("all", slice(None)), ("sinusoid_ou best", won)):
        for name in (name for name in ("period_rest", "period", "cycles") if name in values):
            known = pd.Series(values[name].values[chosen]).dropna()
            rows[curves, name] = [len(known), *known.quantile([0.05, 0.5, 0.95])]
    columns = ["curves", "5%", "median", "95%"]
    index = pd.MultiIndex.from_tuples(rows, names=["sample", "quantity"])
    cycles = values["cycles"].values[won]
    reach = (
        f"Of the {counted(int(won.sum()), 'curve')} on which sinusoid_ou is best, "
        f"{(cycles < 1).sum():,} span under one cycle and {(cycles >= FEW_CYCLES).sum():,} span "
        f"{FEW_CYCLES} or more. Under one cycle, a sinusoid is only a trend."
    )
    notes = [*_fit_notes(values, "period", fits), f"Periods are in days. {rule}", reach]
    frame = pd.DataFrame(list(rows.values()), index, columns)
    return Table("Periods of sinusoid + OU", frame, notes, formats=dict.fromkeys(columns, ",.2f"))


def _fit_notes(values: xr.Dataset, name: str, fits: xr.Dataset) -> list[str]:
    fitted = values[name].notnull().values
    at_bound = np.count_nonzero(values["flags"].values[fitted] & int(Flag.FIT_AT_BOUND))
    kind = (
        f"The values are maximum-likelihood fits, of which {at_bound:,} at a bound stay in."
        if fits.attrs["best_fit"] == MAXIMUM_LIKELIHOOD
        else "The values are best samples, not maximum-likelihood fits: --fit left this model out."
    )
    frames = "There are no redshifts, so there is no rest frame."
    if (rest := f"{name}_rest") in values:
        frames = f"Fitted, but without a redshift: {values[rest].isnull().values[fitted].sum():,}."
    return [
        f"Without a fit: {(~fitted).sum():,} of {counted(fitted.size, 'curve')}. {frames} {kind}"
    ]


def by_number(fits: xr.Dataset) -> xr.Dataset:
    """With `mean` and `gain` numbered by band, as a model has them. A missing band's are 1."""
    for stem in (name for name in fits if "band" in fits[name].dims):
        for k in range(fits.sizes["band"]):
            fits = fits.assign({f"{stem}_{k + 1}": fits[stem].isel(band=k, drop=True).fillna(1)})
    return fits
