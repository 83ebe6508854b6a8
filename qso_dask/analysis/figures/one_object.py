"""One object: its data, a model's prediction and residuals, the ranking, the goodness of fit."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from qso_dask.analysis.figures import style
from qso_dask.analysis.figures.checks import draw_goodness
from qso_dask.analysis.figures.style import BLUE, GREY, SHADES, VERMILION, literal
from qso_dask.analysis.parameters import by_number, is_period
from qso_dask.analysis.run import Run
from qso_dask.analysis.time_scales import time_scale_lines
from qso_dask.curves.bands import Bands
from qso_dask.curves.curve import LightCurve
from qso_dask.errors import InputError
from qso_dask.inference.prediction import predict
from qso_dask.inference.result import Status
from qso_dask.models.forecasts import can_forecast, prediction_bands, standardised_residuals
from qso_dask.models.model import Model
from qso_dask.models.parameters import Parameter
from qso_dask.models.registry import MODELS
from qso_dask.options import (
    CurveId,
    OpenRun,
    ShownModel,
    TimeRange,
    public,
)

Window = tuple[float, float]

_FARTHEST = 6.0
"""The ranking's axis ends this many dex behind the best model."""
_GOODNESS_HEIGHT = 1.7
_NO_FORECAST = "The run holds no formula from which this model could predict"


@public
def plot_object(
    run: OpenRun, id: CurveId, model: ShownModel = None, time_range: TimeRange = None
) -> Figure:
    """One object's data under a model, its residuals, and the ranking of the models.

    Below are its time scale and amplitude, and the tests of the fit of `ou`. A curve without any
    evidence is shown by itself.

    Returns
    -------
    Figure

    Examples
    --------
    >>> figure = plot_object(run, "sim002", "wiener")
    """
    curve, ranking = run.curve(id), _ranking(run, id)
    if not len(curve):
        raise InputError(f"Cleaning left {id!r} no epoch; `qso-dask dropped` says why")
    if time_range and not ((curve.time >= time_range[0]) & (curve.time <= time_range[1])).sum() > 1:
        raise InputError(
            f"The time range holds under two epochs; this curve's run from {curve.time[0]:.1f} "
            f"to {curve.time[-1]:.1f}"
        )
    model = model or next(iter(ranking.index), None)
    title = literal(id) + " (simulated)" * run.results.attrs["simulated"]
    with style.style():
        if model is None:
            axes = style.new_figure(style.PAGE, 3).subplots()
            draw_epochs(axes, curve.only(int(curve.counts.argmax())), time_range)
            axes.set(xlabel=style.time_label(run), ylabel=style.mag_label(run))
            axes.set_title(f"{title}: no fit", loc="left")
            return axes.figure  # type: ignore[return-value]
        chosen, values = run.definition(model).for_bands(curve.bands), best_fit(run, id, model)
        if curve.bands:
            return _plot_bands(run, title, curve, chosen, values, ranking, time_range)
        heights = [
            max(4.0, 0.125 * len(ranking) + 0.8) + 0.3,
            *[_GOODNESS_HEIGHT] * ("ou" in ranking.index),
        ]
        figure = style.new_figure(style.PAGE, sum(heights))
        upper, *lower = figure.subfigures(len(heights), 1, False, height_ratios=heights)[:, 0]
        left, right = upper.subfigures(1, 2, squeeze=False, width_ratios=(2.1, 1))[0]
        top, bottom = left.subplots(2, sharex=True, height_ratios=(3, 1))
        draw_prediction(top, chosen, values, curve, time_range)
        top.set_ylabel(style.mag_label(run))
        left.legend(loc="outside lower center", ncols=5, handlelength=1.6)
        fit = run.attributes(model)["best_fit"]
        left.suptitle(f"{title}: {literal(chosen.label, 60)}", fontsize=9)
        top.set_title(f"{fit}\n{_spelled(chosen.parameters, values)}", fontsize=6.5, wrap=True)
        if can_forecast(chosen):
            _draw_residuals(bottom, curve, standardised_residuals(chosen, values, curve))
        else:
            bottom.set_yticks([])
            bottom.text(
                0.5, 0.5, _NO_FORECAST, ha="center", va="center", transform=bottom.transAxes
            )
        bottom.set_xlabel(style.time_label(run))
        _draw_ranking(right.subplots(), ranking, chosen.name, len(run.models))
        if measured := time_scale_lines(run, id):
            upper.supxlabel(measured, fontsize=7, linespacing=1.4)
        if lower:
            residuals = standardised_residuals(MODELS["ou"], best_fit(run, id, "ou"), curve)
            alone = run.part([run.place(id)])
            draw_goodness(lower[0], alone, curve, residuals)
    return figure


def _plot_bands(
    run: Run,
    title: str,
    curve: LightCurve,
    model: Model,
    values: dict[str, float],
    ranking: pd.DataFrame,
    window: Window | None,
) -> Figure:
    """Each band under the best fit, given all the epochs of all the bands."""
    assert curve.bands
    present, (first, last) = np.flatnonzero(curve.counts).tolist(), window or curve.time[[0, -1]]
    time = np.linspace(first, last, 1500)
    smooth = predict(model, curve, {name: np.array([x]) for name, x in values.items()}, time)
    figure = style.new_figure(style.PAGE, 1.2 + 1.4 * len(present))
    left, right = figure.subfigures(1, 2, squeeze=False, width_ratios=(2.6, 1))[0]
    for axes, k in zip(
        panels := left.subplots(len(present), sharex=True, squeeze=False)[:, 0],
        present,
        strict=True,
    ):
        draw_epochs(axes, curve.only(k), window)
        mag, spread = smooth["mag"].values[k], smooth["mag_sd"].values[k]
        axes.plot(time, mag, color=BLUE, linewidth=0.6, label="given all bands")
        look: dict[str, Any] = {"color": SHADES[1], "linewidth": 0, "zorder": 0}
        axes.fill_between(time, mag - spread, mag + spread, label=r"1$\sigma$", **look)
        axes.set_ylabel(f"{literal(curve.bands.names[k], 12)} (mag)")
    axes.set_xlabel(style.time_label(run))
    left.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=3)
    left.suptitle(f"{title}: {literal(model.label, 60)}", fontsize=9)
    shared = [own for own in model.noise if own.stem != "gain"]
    panels[0].set_title(
        f"{run.attributes(model.name)['best_fit']}\n{_spelled(shared, values)}", size=6.5
    )
    _draw_ranking(right.subplots(), ranking, model.name, len(run.models))
    return figure


def best_fit(run: Run, name: Any, model: str | Model) -> dict[str, float]:
    place, fits = run.place(name), run.fits(model)
    fit = by_number(fits.isel(curve=place).sel(statistic="best_fit"))
    names = run.definition(model).for_bands(Bands.in_attributes(run.results.attrs)).names
    values = {parameter: float(fit[parameter]) for parameter in names}
    if np.isnan(list(values.values())).any():
        status = Status(int(run.results["status"].sel(model=run.name_of(model))[place]))
        raise InputError(
            f"The run has no fit of {run.name_of(model)} to {name!r}: "
            f"its status is {status.name.lower()}"
        )
    return values


def draw_epochs(axes: Axes, curve: LightCurve, window: Window | None = None) -> None:
    """The data, with brighter upwards."""
    start, stop = window or (-np.inf, np.inf)
    shown = (curve.time >= start) & (curve.time <= stop)
    time, mag, error = curve.time[shown], curve.mag[shown], curve.mag_err[shown]
    bars = error if len(time) <= style.DENSE_EPOCHS else None
    axes.errorbar(time, mag, bars, fmt="ko", elinewidth=0.5, label="data", **style.dots(len(time)))
    axes.yaxis.set_inverted(True)


def draw_prediction(
    axes: Axes,
    model: Model,
    values: dict[str, float],
    curve: LightCurve,
    window: Window | None = None,
) -> None:
    """The data over the bands. Heavy tails may run off the axes rather than flatten the data."""
    draw_epochs(axes, curve, window)
    if not can_forecast(model):
        return
    faint, bright = axes.get_ylim()
    cycles = max([0, *(curve.baseline / v for n, v in values.items() if is_period(n) and v)])
    time, bands = prediction_bands(
        model, values, curve, window, int(np.clip(12 * cycles, 400, 4000))
    )
    axes.plot(time, bands[3], color=BLUE, linestyle="--", linewidth=0.8, label="prediction")
    for k in sorted(SHADES):
        look: dict[str, Any] = {"color": SHADES[k], "linewidth": 0, "zorder": -k}
        axes.fill_between(time, bands[3 - k], bands[3 + k], label=rf"{k}$\sigma$", **look)
    room = 0.5 * (faint - bright)
    faint = np.clip(np.nanmax(bands), faint, faint + room)
    bright = np.clip(np.nanmin(bands), bright - room, bright)
    axes.set_ylim(faint + 0.04 * room, bright - 0.1 * room)
    if window:
        axes.set_xlim(window)


def _spelled(parameters: Sequence[Parameter], values: dict[str, float]) -> str:
    words = []
    for parameter in parameters:
        digits = ".2f" if parameter.name == "mean" else ".4g"
        units = {"1": "", "day": " d", "mag day-0.5": " mag/√d"}.get(parameter.units)
        units = literal(f" {parameter.units}".rstrip()) if units is None else units
        words.append(f"{parameter.name} {values[parameter.name]:{digits}}{units}")
    return ",\n".join(", ".join(words[k : k + 4]) for k in range(0, len(words), 4))


def _draw_residuals(axes: Axes, curve: LightCurve, residuals: Any) -> None:
    for k, shade in SHADES.items():
        axes.axhspan(-k, k, color=shade, linewidth=0, zorder=-k)
    axes.plot(curve.time, residuals, "ko", **style.dots(len(curve)))
    reach = max(3.5, 1.15 * np.abs(residuals[np.isfinite(residuals)]).max(initial=0))
    axes.locator_params(axis="y", integer=True, nbins=4)
    axes.set(ylim=(reach, -reach), ylabel=r"residual ($\sigma$)")


def _ranking(run: Run, name: Any) -> pd.DataFrame:
    """The models that have an evidence for this curve, best first."""
    own = run.results.isel(curve=run.place(name))
    columns = {
        "evidence": own["log10_evidence"].values,
        "error": own["log10_evidence_error"].values,
    }
    frame = pd.DataFrame(columns, run.models).dropna()
    return frame.sort_values("evidence", ascending=False, kind="stable")


def _draw_ranking(axes: Axes, ranking: pd.DataFrame, shown: str, n_models: int) -> None:
    behind = ranking["evidence"] - ranking["evidence"].max()
    for row, (model, dex) in enumerate(behind.items()):
        colour = VERMILION if model == shown else "black"
        if dex >= -_FARTHEST:
            marker = "D" if model == shown else "o"
            axes.errorbar(dex, row, xerr=ranking["error"][model], fmt=marker, ms=3, color=colour)
        else:
            axes.plot(-_FARTHEST, row, "<", ms=3, color=colour)
            number = f"\N{MINUS SIGN}{-dex:,.{int(dex > -100)}f}"
            axes.text(0.3 - _FARTHEST, row, number, va="center", fontsize=6, color=colour)
    axes.axvline(-2, color=GREY, linestyle=":", linewidth=0.8)
    axes.set_yticks(range(len(ranking)), ranking.index, fontsize=6.5)
    axes.set(xlim=(-_FARTHEST - 0.4, 0.5), ylim=(len(ranking) - 0.4, -0.6))
    axes.set(xlabel=r"$\log_{10}$ Bayes factor", xticks=np.arange(-_FARTHEST, 1, 2))
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="y", linewidth=0.3, color="#E5E5E5")
    lacking = n_models - len(ranking)
    axes.set_title("Against the best" + f"\n({lacking} lack an evidence)" * bool(lacking), size=8)
