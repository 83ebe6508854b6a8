"""Figures of the goodness of fit of `ou`."""

import numpy as np
from matplotlib.figure import SubFigure
from scipy.special import ndtri

from qso_dask.analysis import goodness
from qso_dask.analysis.figures import style
from qso_dask.analysis.figures.style import BLUE, GREY, VERMILION, Captioned
from qso_dask.analysis.run import Run
from qso_dask.curves.curve import LightCurve
from qso_dask.curves.rows import Floats
from qso_dask.errors import InputError
from qso_dask.text import counted

_SHOWN_LAGS = 9
_SMALLEST_P = 1e-4


def fit_p_values(run: Run) -> Captioned:
    tests = goodness.tabulated(run)[1].dropna("curve", subset=["p_value"])
    if not (count := tests.sizes["curve"]):
        raise InputError("No curve has a fit of ou yet")
    figure = style.new_figure(style.COLUMN, 2.9)
    axes, levels = figure.subplots(), np.geomspace(_SMALLEST_P, 1, 200)
    looks = {"value": "black", "scale": BLUE, "shape": VERMILION, "memory": style.GREEN}
    for name, colour in looks.items():
        share = np.searchsorted(np.sort(tests[f"p_{name}"]), levels, "right") / count
        label = "all three" if name == "value" else name
        axes.plot(np.log10(levels), np.log10(np.where(share, share, np.nan)), colour, label=label)
    axes.axline((0, 0), slope=1, color=GREY, linestyle="--", label="chance")
    axes.set(xlabel=r"$\log_{10}\,p$", ylabel=r"$\log_{10}$ share of the curves below $p$")
    axes.set(xlim=np.log10([_SMALLEST_P, 1]), ylim=np.log10([max(_SMALLEST_P, 0.5 / count), 1]))
    axes.legend(loc="lower right")
    caption = (
        f"The goodness of fit of ou on {counted(count, 'curve')}. If every curve were an OU "
        "process with right error bars, each test would follow the dashed line."
    )
    return Captioned(figure, caption)


def draw_goodness(figure: SubFigure, run: Run, curve: LightCurve, residuals: Floats) -> None:
    """The three tests of the one curve of `run`, whose `residuals` are those of `ou`."""
    tests = {str(name): value.item() for name, value in goodness.goodness_of_fit(run).items()}
    scale, shape, memory = figure.subplots(1, 3)
    figure.suptitle(f"Goodness of fit of ou: {_spelled(tests['p_value'])}", fontsize=8)
    dots = style.dots(len(curve))

    gap = np.diff(curve.time)
    scale.axhspan(-2, 2, color=style.SHADES[3], linewidth=0)
    scale.plot(np.log10(gap[gap > 0]), residuals[1:][gap > 0], "ko", **dots)
    scale.set(xlabel=r"$\log_{10}$ days since the epoch before", ylabel=r"residual ($\sigma$)")

    shape.axline((0, 0), slope=1, color=BLUE, linewidth=0.8)
    shape.plot(ndtri((np.arange(len(curve)) + 0.5) / len(curve)), np.sort(residuals), "ko", **dots)
    shape.set(xlabel="normal quantile", ylabel=r"residual ($\sigma$)")

    lags = np.arange(1, min(_SHOWN_LAGS, len(curve) // 2) + 1)
    found = goodness.autocorrelations(goodness.layout([curve]), residuals, lags.size)[:, 0]
    memory.axhspan(-2, 2, color=style.SHADES[3], linewidth=0)
    memory.bar(lags, found, 0.5, color=np.where(lags <= goodness.LAGS, "black", GREY).tolist())
    memory.set(xlabel="lag (epochs)", ylabel=r"correlation ($\sigma$)", xticks=lags)
    memory.use_sticky_edges = False

    about = {"scale": rf"$\chi^2/n$ = {tests['chi_square']:.2f}, "}
    for name, axes in {"scale": scale, "shape": shape, "memory": memory}.items():
        axes.set_title(f"{name}: {about.get(name, '')}{_spelled(tests[f'p_{name}'])}", size=7)


def _spelled(p_value: float) -> str:
    return f"p < {_SMALLEST_P:g}" if p_value < _SMALLEST_P else f"p = {p_value:.2g}"
