"""The figures of a fit of the population."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullLocator

from qso_dask.analysis.figures import style
from qso_dask.analysis.figures.style import BLUE, GREEN, SHADES, VERMILION, Captioned, literal
from qso_dask.analysis.report import Section
from qso_dask.analysis.run import Run
from qso_dask.errors import InputError
from qso_dask.options import OpenRun, public
from qso_dask.studies.population.results import Findings, open_findings
from qso_dask.studies.population.tables import frame_name, tables

_LABELS = {
    "log10_tau": r"log$_{10}$ $\tau$ (days)",
    "log10_sf_inf": r"log$_{10}$ SF$_\infty$ (mag)",
    "lag": "lag (days)",
}
_MARGINS = style.Margins(left=0.65, bottom=0.45, gap=0.1, top=0.1)
_POINTS: dict[str, Any] = {"fmt": "o", "ms": 3, "elinewidth": 0.7}


@public
def population_figures(run: OpenRun) -> dict[str, Captioned]:
    """The figures of the run's fit of its population.

    Returns
    -------
    dict
        A figure and its caption for each of `relations`, `shares`, `structure-function` and
        `power-spectrum` that it has.

    Examples
    --------
    >>> figure, caption = population_figures(run)["relations"]  # doctest: +SKIP
    """
    return figures(open_findings(run))


def section(run: Run) -> Section:
    found = open_findings(run)
    if len(run) < run.n_stored:
        raise InputError("Its fit is that of the whole run; see that report.")
    return Section(found.cautions, tables(found), figures(found))


def figures(found: Findings) -> dict[str, Captioned]:
    makers = {
        "relations": (_relations, found.offsets),
        "shares": (_shares, found.shares),
        "structure-function": (_structure_function, found.structure_function),
        "power-spectrum": (_power_spectrum, found.power_spectrum),
    }
    with style.style():
        return {name: make(found) for name, (make, present) in makers.items() if present}


def _width(columns: int) -> float:
    return min(max(style.PAGE, 1.6 * columns), 0.8 + 2.9 * columns)


def _relations(found: Findings) -> Captioned:
    offsets = pd.DataFrame(found.offsets)
    labels = {name: own for name, own in _LABELS.items() if name in offsets["parameter"].values}
    shape = len(labels), len(found.pivots)
    figure, grid = style.panels(
        _width(shape[1]), 2.1 * shape[0], shape, _MARGINS, sharex="col", sharey="row"
    )
    values = found.frame("relations").set_index(["parameter", "term"])["value"]
    for row, (parameter, label) in zip(grid, labels.items(), strict=True):
        row[0].set_ylabel(label)
        for axes, (name, pivot) in zip(row, found.pivots.items(), strict=True):
            own = offsets[(offsets["parameter"] == parameter) & (offsets["column"] == name)]
            line = values[parameter][["intercept", name]].to_numpy()
            x = np.linspace(own["from"].min(), own["to"].max(), 40)
            basis, keys = (
                np.array([x**0, x - pivot]),
                [f"{parameter}:intercept", f"{parameter}:{name}"],
            )
            error = np.sqrt(
                (basis * (found.covariance_frame.loc[keys, keys].values @ basis)).sum(0)
            )
            y, scatter = line @ basis, values[parameter, "scatter"]
            for half, shade in ((scatter, SHADES[3]), (error, SHADES[1])):
                axes.fill_between(x, y - half, y + half, color=shade, linewidth=0)
            axes.plot(x, y, color=BLUE)
            level = line[0] + line[1] * (own["value"] - pivot) + own["offset"]
            axes.errorbar(own["value"], level, own["error"], color="black", **_POINTS)
            axes.locator_params(nbins=5)
    for axes, name in zip(grid[-1], found.pivots, strict=True):
        axes.set_xlabel(literal(name, 30))
    return Captioned(
        figure,
        f"The fitted relations in {frame_name(found)}, with other columns at their pivots. The "
        "dark band is the error of the line, and the light one the intrinsic scatter. Each point "
        "is the level that the curves of one bin would have by themselves; a run of them off the "
        "line means that it is not straight.",
    )


def _shares(found: Findings) -> Captioned:
    figure, frame = style.new_figure(1.2 * style.COLUMN, 1.9), found.frame("shares")
    axes, (share, low, high) = figure.subplots(), 100 * frame[["share", "low", "high"]].to_numpy().T
    axes.barh(frame["kind"], share, 0.6, color=SHADES[1])
    axes.errorbar(
        share, frame["kind"], xerr=np.abs([low, high] - share), fmt="none", color="black", capsize=2
    )
    axes.set(xlim=(0, 100), xlabel="share of the survey (%)", yinverted=True)
    return Captioned(figure, "The share of each kind of variability, with its 95% interval.")


def _structure_function(found: Findings) -> Captioned:
    frame = found.frame("structure_function")
    names = [name for name in frame["column"].unique() if name] or [""]
    figure, (row,) = style.panels(_width(len(names)), 2.9, (1, len(names)), _MARGINS, sharey=True)
    for axes, name in zip(row, names, strict=True):
        groups = frame[frame["column"] == name].groupby(["from", "to"], dropna=False)
        for colour, ((low, high), own) in zip((BLUE, GREEN, VERMILION), groups, strict=False):
            _draw_group(axes, own, colour, f"{low:.4g} to {high:.4g}")
        if name:
            axes.legend(title=literal(name, 30), loc="upper left")
        axes.set(xscale="log", yscale="log", xlabel="lag (days)")
    top = frame[["sf", "predicted"]].max().max() or 1.0
    least = max(frame[["sf", "predicted"]].min().min(), top / 50)
    row[0].set(ylabel="structure function (mag)", ylim=(least / 1.5, top * 1.8))
    row[0].yaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), minor_locator=NullLocator())
    row[0].yaxis.set_major_formatter("{x:g}")
    return Captioned(
        figure,
        f"The rms difference of magnitudes against lag in {frame_name(found)}, less that of the "
        f"error bars, for {found.n_structured:,} curves. Points are the data. Bands are the 68% "
        "range that the fitted population predicts at the same cadences. Lone spikes are clipped "
        "from both.",
    )


def _draw_group(axes: Axes, own: pd.DataFrame, colour: str, label: str) -> None:
    band = own["lag"], own["predicted_low"], own["predicted_high"]
    axes.fill_between(*band, color=colour, alpha=0.25, linewidth=0)
    errors = own["sf"] - own["sf_low"], own["sf_high"] - own["sf"]
    axes.errorbar(own["lag"], own["sf"], errors, color=colour, label=label, **_POINTS)


def _power_spectrum(found: Findings) -> Captioned:
    figure, ((axes,),) = style.panels(_width(1), 2.9, (1, 1), _MARGINS)
    frequency, power, error, predicted, spread = found.frame("power_spectrum").to_numpy().T
    band = (predicted - spread).clip(1e-300), predicted + spread
    axes.fill_between(frequency, *band, color=SHADES[1], linewidth=0, label="fitted population")
    seen = power > error
    label = "data, slope {slope:.2f} $\\pm$ {slope_error:.2f}".format(**found.slopes)
    axes.errorbar(frequency[seen], power[seen], error[seen], color="black", label=label, **_POINTS)
    limits = power.clip(0) + 2 * error
    axes.plot(frequency[~seen], limits[~seen], "v", color="black", ms=4, mfc="none")
    axes.set(ylim=(limits.min() / 30, 5 * limits.max()), xscale="log", yscale="log")
    axes.set(xlabel="frequency (1 / day)", ylabel="power (mag$^2$ day)")
    axes.legend()
    return Captioned(
        figure,
        f"The ensemble power spectrum in {frame_name(found)}, from the structure function. Open "
        "triangles are upper limits at two standard errors.",
    )
