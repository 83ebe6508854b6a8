"""One object's shifted curves, the posteriors of its lags, and those against wavelength."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from qso_dask.analysis.figures import style
from qso_dask.analysis.figures.one_object import draw_epochs
from qso_dask.analysis.figures.style import BLUE, GREY, SHADES, VERMILION, Captioned, literal
from qso_dask.analysis.report import Section
from qso_dask.analysis.run import Run
from qso_dask.curves.bands import Bands
from qso_dask.curves.curve import LightCurve
from qso_dask.errors import InputError
from qso_dask.options import CurveId, OpenRun, public
from qso_dask.studies.lags.pairs import LEVELS
from qso_dask.studies.lags.results import Lags, open_lags, posteriors, tables

_ROW, _BINS = 1.45, 40
_CAPTION = (
    "Left: the reference in black, and each band moved back by its median lag and scaled to match. "
    "Right: the posterior of that lag, with its 68% interval. Any last panel shows the lags "
    "against wavelength, and the best fit of the thin disc's 4/3 law."
)


@public
def plot_lags(run: OpenRun, id: CurveId) -> Figure:
    """One object's lags, from the run's search for them.

    Returns
    -------
    Figure

    Examples
    --------
    >>> figure = plot_lags(qd.Run("runs/lags"), "NGC5548")  # doctest: +SKIP
    """
    open_lags(run)
    return _draw(run, str(id))


def section(run: Run) -> Section:
    found = open_lags(run)
    if len(run) < run.n_stored:
        raise InputError("Its counts are those of the whole run; see that report.")
    return Section(found.cautions, tables(found), figures(run, found))


def figures(run: Run, found: Lags) -> dict[str, Captioned]:
    numbered = enumerate(found.drawn, 1)
    return {f"object-{k}": Captioned(_draw(run, name), _CAPTION) for k, name in numbered}


def _draw(run: Run, name: str) -> Figure:
    curve, frame = run.curve(name), posteriors(run, name)
    if frame.empty or not (bands := curve.bands):
        raise InputError(f"{name!r} has no lag, as it lacks the reference or a second band")
    frame["wavelength"] = frame["band"].map(dict(zip(*bands, strict=True)))
    law = bool(bands.wavelengths[0] and (frame["wavelength"] > 0).sum() > 1)
    with style.style():
        figure = style.new_figure(style.PAGE, 0.5 + _ROW * (len(frame) + 1.3 * law))
        grid = figure.add_gridspec(len(frame) + law, 2, width_ratios=(2.2, 1))
        for k, row in enumerate(frame.itertuples()):
            left, right = figure.add_subplot(grid[k, 0]), figure.add_subplot(grid[k, 1])
            _draw_shifted(left, curve, bands, row)
            _draw_posterior(right, row.quantiles)
        left.set_xlabel(style.time_label(run))
        right.set_xlabel("lag (days)")
        if law:
            _draw_law(figure.add_subplot(grid[-1, :]), frame[frame["wavelength"] > 0], bands)
        figure.suptitle(literal(name) + " (simulated)" * run.results.attrs["simulated"], size=9)
    return figure


def _draw_shifted(axes: Axes, curve: LightCurve, bands: Bands, row: Any) -> None:
    reference, other = curve.only(0), curve.only(bands.names.index(row.band))
    draw_epochs(axes, reference)
    mag, look = reference.median + (other.mag - row.offset) / row.gain, style.dots(len(other))
    axes.plot(other.time - row.lag, mag, "o", color=VERMILION, alpha=0.7, mew=0, zorder=3, **look)
    axes.set_ylabel(f"{literal(bands.names[0], 12)} (mag)")
    axes.set_title(f"{literal(row.band, 20)}, moved back by {row.lag:.3g} days", loc="left", size=8)


def _draw_posterior(axes: Axes, quantiles: Any) -> None:
    low, median, high = np.interp([0.16, 0.5, 0.84], LEVELS, quantiles)
    # Far tails would flatten the peak, so beyond these the axis is logarithmic.
    scale = max(abs(low), abs(high), 1e-3)
    ends = np.arcsinh(quantiles[[0, -1]] / scale)
    edges = scale * np.sinh(np.linspace(ends[0], ends[1] + 1e-6, _BINS + 1))
    axes.stairs(np.diff(np.interp(edges, quantiles, LEVELS)), edges, fill=True, color=SHADES[1])
    axes.axvspan(low, high, color=SHADES[3], zorder=0)
    axes.axvline(median, color=BLUE)
    if np.abs(ends).max() > 2:
        axes.set_xscale("asinh", linear_width=scale, subs=None)
    axes.set(yticks=[])
    axes.set_title(f"{median:.3g} ({low:.3g} to {high:.3g})", loc="left", size=8)


def _draw_law(axes: Axes, frame: pd.DataFrame, bands: Bands) -> None:
    low, lag, high = np.transpose(
        [np.interp([0.16, 0.5, 0.84], LEVELS, q) for q in frame["quantiles"]]
    )
    lengths, first = frame["wavelength"].to_numpy(), bands.wavelengths[0]
    radius, weight = (lengths / first) ** (4 / 3) - 1, (high - low + 1e-9) ** -2
    size = (weight * radius * lag).sum() / ((weight * radius**2).sum() or 1)
    line = np.linspace(min(first, lengths.min()), max(first, lengths.max()), 50)
    label = rf"{size:.2g} days $\times\ [(\lambda / {first:.0f}\,\AA)^{{4/3}} - 1]$"
    axes.plot(line, size * ((line / first) ** (4 / 3) - 1), color=BLUE, label=label)
    axes.errorbar(lengths, lag, [lag - low, high - lag], fmt="ko", ms=3, elinewidth=0.7)
    axes.plot(first, 0, "o", color=GREY, ms=3)
    axes.set(xlabel=r"wavelength ($\AA$)", ylabel="lag (days)")
    axes.legend(loc="upper left")
