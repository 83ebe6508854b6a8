"""The candidates of a search for periods, folded, and the search's completeness."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from qso_dask.analysis.figures import style
from qso_dask.analysis.figures.one_object import draw_epochs
from qso_dask.analysis.figures.style import VERMILION, Captioned, literal
from qso_dask.analysis.report import Section
from qso_dask.analysis.run import Run
from qso_dask.curves.curve import LightCurve
from qso_dask.errors import InputError
from qso_dask.options import OpenRun, public
from qso_dask.studies.periodicity.aliases import alias_names
from qso_dask.studies.periodicity.design import Floats, sinusoid
from qso_dask.studies.periodicity.results import (
    FALSE_DISCOVERY_RATE,
    Files,
    Search,
    open_search,
    periodicity_tables,
)

_PAGE_ROWS = 6
_LEVEL_CYCLES, _LEVEL_EPOCHS = 2, 4
"""A level is the mean over at least this many periods, and epochs, on either side."""
_DRAWN_CYCLES = 40
"""With more, the sinusoid would only black out the light curve."""
_MARKERS = "osD^vP"


@public
def periodicity_figures(run: OpenRun) -> dict[str, Captioned]:
    """The figures of the run's search for periods.

    Returns
    -------
    dict
        A figure and its caption for `completeness`, then for `folded-1` and on, with six of the
        leading curves each.

    Examples
    --------
    >>> figure, caption = periodicity_figures(run)["folded-1"]  # doctest: +SKIP
    """
    return _figures(run, open_search(run))


def section(run: Run) -> Section:
    search = open_search(run)
    if len(run) < run.n_stored:
        raise InputError("Its false-discovery rates are those of the whole run; see that report.")
    return Section(search.cautions, periodicity_tables(run), _figures(run, search))


def _figures(run: Run, search: Search) -> dict[str, Captioned]:
    with style.style():
        figures = {"completeness": _completeness(search)}
        for page, first in enumerate(range(0, len(search.leaders), _PAGE_ROWS), 1):
            figures[f"folded-{page}"] = _folded(run, search.leaders[first : first + _PAGE_ROWS])
    return figures


def save_search_figures(run: Run, search: Search) -> None:
    for name, (figure, _) in _figures(run, search).items():
        style.save_figure(figure, Files.of(run.folder).results / f"{name}.png", dpi=150)


def _completeness(search: Search) -> Captioned:
    cells, figure = pd.DataFrame(search.completeness), style.new_figure(1.3 * style.COLUMN, 2.8)
    axes = figure.subplots()
    axes.set_prop_cycle(color=["#BBBBBB", "#E69F00", VERMILION, style.GREEN, style.BLUE, "black"])
    for marker, (amplitude, own) in zip(_MARKERS, cells.groupby("amplitude"), strict=True):
        period = np.sqrt(own["period_low"] * own["period_high"])
        share = own["detected"] / own["injected"]
        error = np.sqrt(share * (1 - share) / own["injected"])
        look: dict[str, Any] = {"marker": marker, "ms": 3, "elinewidth": 0.5}
        axes.errorbar(period, 100 * share, 100 * error, label=f"{amplitude:g}", **look)
    limits = cells["period_low"].min(), cells["period_high"].max()
    axes.set(xscale="log", xlim=limits, ylim=(-4, 104), xlabel="period (days)", ylabel="found (%)")
    figure.legend(loc="outside right upper", title="amplitude\n(mag)", reverse=True)
    return Captioned(
        figure,
        "The share of sinusoids that would be candidates, when added to the survey's own curves. "
        f"Each point has {cells['injected'].max()} of them.",
    )


def _folded(run: Run, leaders: list[dict[str, Any]]) -> Captioned:
    figure = style.new_figure(style.PAGE, 0.4 + 1.45 * len(leaders))
    rows = figure.subplots(len(leaders), 2, squeeze=False, width_ratios=(1.3, 1))
    for (left, right), leader in zip(rows, leaders, strict=True):
        _draw_leader(left, right, run.curve(leader["curve"]), leader)
        left.set_ylabel(style.mag_label(run))
    left.set_xlabel(style.time_label(run))
    right.set_xlabel("phase")
    return Captioned(
        figure,
        "The curves with the smallest p-values. On the right each is folded at the period of its "
        "best fit, which for a weak signal can differ from the table's median. The slow level of "
        "its neighbouring epochs is taken out, and time runs from purple to yellow. "
        "The line is the best sinusoid. Red noise, too, looks periodic when folded like this.",
    )


def _draw_leader(left: Axes, right: Axes, curve: LightCurve, leader: dict[str, Any]) -> None:
    amplitude, period, phase = leader["wave"]
    rest = curve.mag - sinusoid(curve.time, *leader["wave"])
    draw_epochs(left, curve)
    left.locator_params(axis="x", nbins=5)
    if leader["cycles"] <= _DRAWN_CYCLES:
        time = np.linspace(curve.time[0], curve.time[-1], 25 * _DRAWN_CYCLES)
        wave = rest.mean() + sinusoid(time, *leader["wave"])
        left.plot(time, wave, color=VERMILION, linewidth=0.6, zorder=0)
    verdict = "candidate" if leader["q_value"] < FALSE_DISCOVERY_RATE else "not a candidate"
    left.set_title(
        f"{literal(leader['curve'], 24)}: {verdict}, q = {leader['q_value']:.2g}",
        loc="left",
        size=8,
    )

    turns = ((curve.time - curve.time[0]) / period + phase / (2 * np.pi)) % 1
    mag, size = curve.mag - _level(curve.time, rest, period), np.clip(700 / len(curve), 0.5, 7)
    for shift in (0, 1):
        right.scatter(turns + shift, mag, size, curve.time, linewidths=0, rasterized=True)
    smooth = np.linspace(0, 2, 101)
    right.plot(smooth, amplitude * np.cos(2 * np.pi * smooth), color=VERMILION, linewidth=0.8)
    right.set(xlim=(0, 2), xticks=np.arange(5) / 2)
    right.yaxis.set_inverted(True)
    near = alias_names(np.array([period]), np.array([curve.baseline]))[0]
    alias = f" (alias: {near})" if near else ""
    factor = f"log$_{{10}}$ B = {leader['log10_bayes_factor']:.1f}"
    right.set_title(f"best fit {period:.5g} days{alias}, {factor}", loc="left", size=8)


def _level(time: Floats, rest: Floats, period: float) -> Floats:
    """Each epoch is left out of its own level, or any wave would seem to fit."""
    index, reach = np.arange(len(time)), _LEVEL_CYCLES * period
    first = np.minimum(np.searchsorted(time, time - reach), index - _LEVEL_EPOCHS).clip(0)
    end = np.maximum(np.searchsorted(time, time + reach, "right"), index + _LEVEL_EPOCHS + 1)
    end, sums = end.clip(max=len(time)), np.append(0, np.cumsum(rest))
    return (sums[end] - sums[first] - rest) / (end - first - 1)
