"""The paper's figures of the whole sample: 2 and 6 to 10."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes

from qso_dask.analysis import parameters
from qso_dask.analysis.figures import style
from qso_dask.analysis.figures.style import BLUE, VERMILION, Captioned
from qso_dask.analysis.odds import bayes_factor
from qso_dask.analysis.parameters import best_fits, centre_and_spread, log10, redshifts, wins
from qso_dask.analysis.run import Run
from qso_dask.analysis.trends import fit_trend
from qso_dask.errors import InputError
from qso_dask.text import counted

_MOST_POINTS = 20_000
_TAIL = 0.005
"""The share of values at each end that may lie beyond an axis, so that the rest can be seen."""


def sample(run: Run) -> Captioned:
    z, epochs = redshifts(run.results), run.results["n_epochs"].values
    if not epochs.size:
        raise InputError("No curve is selected")
    figure = style.new_figure(style.COLUMN, 1.9 if z is None else 3.6)
    panels = figure.subplots(1 if z is None else 2, squeeze=False)[:, 0]
    width = max(1, int(np.ptp(epochs)) // 40)
    _histogram(
        panels[-1], epochs, "epochs", np.arange(epochs.min(), epochs.max() + width + 1, width) - 0.5
    )
    caption = f"The numbers of epochs of {counted(len(run), 'curve')}"
    if z is None:
        return Captioned(figure, f"{caption}. There are no redshifts.")
    _histogram(panels[0], z.dropna("curve").values, "redshift", 40)
    return Captioned(figure, f"{caption}, and their {int(z.count()):,} known redshifts.")


def ou_plane(run: Run) -> Captioned:
    values, won, rule = _ou(run)
    (x, x_label), (y, y_label) = _tau(values), _variance(values)
    known = np.isfinite(x + y)
    _require(known, "No curve has a fit of ou yet")
    figure = style.new_figure(style.COLUMN, 3.2)
    axes, shown = figure.subplots(), _thinned(known)
    for group, marker, colour, label in (
        (shown & ~won, "^", VERMILION, "another model, or unknown"),
        (shown & won, "o", "black", "ou is best"),
    ):
        axes.plot(x[group], y[group], marker, color=colour, label=label, **_dots(shown))
    (left, right), (low, high) = _limits(x[known]), _limits(y[known])
    beyond = int((known & ((x < left) | (x > right) | (y < low) | (y > high))).sum())
    axes.set(xlabel=x_label, ylabel=y_label, xlim=(left, right), ylim=(low, high))
    figure.legend(loc="outside upper center", ncols=2, markerscale=2)
    fits = f"The fits of ou ({run.fits('ou').attrs['best_fit']})"
    outside = f"Beyond the axes: {counted(beyond, 'fit')}."
    return Captioned(figure, f"{fits} to {_drawn(known, shown)}. {outside} {rule}")


def ou_distributions(run: Run) -> Captioned:
    values, won, rule = _ou(run)
    mu = log10(values["mu"]), r"$\log_{10}\,\mu$ (mag day$^{-1}$), observer's frame"
    figure, grid = style.panels(style.COLUMN, 4.8, (3, 1), style.Margins(0.7, 0.42, 0.62, top=0.2))
    beyond = 0
    for axes, (x, label) in zip(grid[:, 0], (mu, _variance(values), _tau(values)), strict=True):
        x = x[won & np.isfinite(x)]
        _require(np.isfinite(x), f"ou is best on no curve with these values. {rule}")
        low, high = _limits(x)
        beyond += int(((x < low) | (x > high)).sum())
        _histogram(axes, x, label, np.linspace(low, high, 40))
        axes.set_title("{1:.2f} ± {2:.2f} ({0:,} curves)".format(*centre_and_spread(x)), size=7)
    caption = (
        "The fits of ou where it is best, each with its median and 1.48 median absolute "
        f"deviations; mu is mean / tau. Beyond the axes: {counted(beyond, 'value')}. {rule}"
    )
    return Captioned(figure, caption)


def periods(run: Run) -> Captioned:
    values = best_fits(parameters.period_parameters, run.fits("sinusoid_ou"), run.results)
    won, rule = wins(run, "sinusoid_ou", "paper")
    name, frame = _frame(values, "period")
    x = log10(values[name])
    won &= np.isfinite(x)
    _require(won, f"sinusoid_ou is best on no curve with a known period. {rule}")
    whole = values["cycles"].values >= 1
    figure = style.new_figure(style.COLUMN, 2.6)
    axes, labels = figure.subplots(), ["a cycle or more observed", "under one cycle"]
    groups = [x[won & whole], x[won & ~whole]]
    axes.hist(groups, 40, stacked=True, color=[BLUE, "#F0C9A8"], label=labels)
    axes.set(xlabel=rf"$\log_{{10}}$ period (days), {frame}", ylabel="curves")
    axes.locator_params(axis="y", integer=True)
    figure.legend(loc="outside upper center", ncols=2)
    extent = counted(int(won.sum()), "curve")
    return Captioned(figure, f"Best-fit periods of {extent} on which sinusoid_ou is best. {rule}")


def preference(run: Run, against: str) -> Captioned:
    factor = bayes_factor(run.results, "sinusoid_ou", "ou")
    column = redshifts(run.results) if against == "redshift" else run.results["n_epochs"]
    if column is None:
        raise InputError("The run has no redshifts; --objects supplies them")
    x, y = column.values, factor["log10_bayes_factor"].values
    known = np.isfinite(x + y)
    _require(known, f"No curve has both evidences. {factor.attrs['missing']}")
    figure = style.new_figure(style.COLUMN, 2.9)
    axes, shown, trend = figure.subplots(), _thinned(known), fit_trend(x, y)
    axes.plot(x[shown], y[shown], "o", color="#555555", **_dots(shown))
    points = pd.DataFrame({"x": x[known], "y": y[known]})
    tenths = points.groupby(np.ceil(10 * points["x"].rank(pct=True))).median()
    axes.plot(tenths["x"], tenths["y"], "s", color=BLUE, ms=3, label="median of each tenth")
    if np.isfinite(trend.slope):
        ends = points["x"].agg(["min", "max"])
        line = points["y"].mean() + trend.slope * (ends - points["x"].mean())
        axes.plot(ends, line, color=VERMILION, label=f"slope {trend.slope:.2g} ± {trend.error:.2g}")
    low, high = _limits(y[known])
    axes.set(xlabel=against, ylim=(low, high))
    axes.set_ylabel(r"$\log_{10}$ Bayes factor, sinusoid_ou / ou")
    figure.legend(loc="outside upper center", ncols=2)
    caption = (
        f"The preference for an added sinusoid against {against}, for {_drawn(known, shown)}. "
        f"The line is fitted to all, including {((y < low) | (y > high))[known].sum():,} beyond "
        f"the axes. {factor.attrs['missing']}"
    )
    return Captioned(figure, caption)


def _ou(run: Run) -> tuple[xr.Dataset, Any, str]:
    values = best_fits(parameters.ou_parameters, run.fits("ou"), run.results)
    return values, *wins(run, "ou", "table1")


def _frame(values: xr.Dataset, name: str) -> tuple[str, str]:
    rest = f"{name}_rest"
    return (rest, "rest frame") if rest in values else (name, "observer's frame")


def _tau(values: xr.Dataset) -> tuple[Any, str]:
    name, frame = _frame(values, "tau")
    return log10(values[name]), rf"$\log_{{10}}\,\tau$ (days), {frame}"


def _variance(values: xr.Dataset) -> tuple[Any, str]:
    name, frame = _frame(values, "sigma")
    return 2 * log10(values[name]), rf"$\log_{{10}}\,\sigma^2$ (mag$^2$ day$^{{-1}}$), {frame}"


def _require(mask: Any, reason: str) -> None:
    if not mask.any():
        raise InputError(reason)


def _histogram(axes: Axes, values: Any, label: str, bins: Any) -> None:
    axes.stairs(*np.histogram(values, bins), fill=True, color=BLUE)
    axes.set(xlabel=label, ylabel="curves")
    axes.locator_params(axis="y", integer=True)


def _limits(values: Any) -> tuple[float, float]:
    low, high = np.quantile(values, [_TAIL, 1 - _TAIL])
    margin = 0.1 * (high - low) or 0.5
    return low - margin, high + margin


def _thinned(mask: Any) -> Any:
    kept = np.random.default_rng(0).permutation(np.flatnonzero(mask))[:_MOST_POINTS]
    return np.bincount(kept, minlength=mask.size) > 0


def _dots(shown: Any) -> dict[str, Any]:
    many = shown.sum() > 1000
    return {"ms": 1.5 if many else 3, "mew": 0, "alpha": 0.5 if many else 0.8, "rasterized": many}


def _drawn(known: Any, shown: Any) -> str:
    thinned = f" (a random {shown.sum():,} are drawn)" if shown.sum() < known.sum() else ""
    return f"{known.sum():,} of {counted(known.size, 'curve')}{thinned}"
