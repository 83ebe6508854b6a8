"""Figures that check the models: the confusion matrix, and the goodness of fit of `ou`."""

import numpy as np
from matplotlib.figure import SubFigure
from scipy.special import ndtri

from qso_dask.analysis import goodness
from qso_dask.analysis.confusion import confusion_table, with_truth
from qso_dask.analysis.figures import style
from qso_dask.analysis.figures.style import BLUE, GREY, VERMILION, Captioned, literal
from qso_dask.analysis.run import Run
from qso_dask.curves.curve import LightCurve
from qso_dask.curves.rows import Floats
from qso_dask.curves.summary import counted
from qso_dask.errors import InputError

_SHOWN_LAGS = 9
_SMALLEST_P = 1e-4


def confusion(run: Run) -> Captioned:
    table = confusion_table(with_truth(run).results)
    wins = table.frame[table.frame["curves"] > 0].filter(regex="^best_")
    if wins.empty:
        raise InputError("No simulated curve has all its evidences yet")
    shares = 100 * wins.to_numpy() / wins.to_numpy().sum(axis=1, keepdims=True)
    fitted = [name.removeprefix("best_") for name in wins.columns]
    cell = min(0.36, (style.PAGE - 1.6) / len(fitted))
    figure = style.new_figure(max(style.COLUMN, 1.6 + cell * len(fitted)), 1.5 + cell * len(wins))
    axes = figure.subplots()
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=100)
    for row, column in zip(*np.nonzero(shares >= 0.5), strict=True):
        share = shares[row, column]
        look = {"color": "white" if share > 55 else "black", "size": min(7, 32 * cell)}
        axes.text(column, row, f"{share:.0f}", look, ha="center", va="center", in_layout=False)
    for row, name in enumerate(wins.index):
        if name in fitted:
            x, y = fitted.index(name) + np.array([-1, 1, 1, -1]) / 2, np.array([-1, -1, 1, 1]) / 2
            axes.fill(x, row + y, fill=False, edgecolor=VERMILION, linewidth=1, clip_on=False)
    axes.set_xticks(range(len(fitted)), [literal(n, 24) for n in fitted], rotation=90, size=7)
    axes.set_yticks(range(len(wins)), [literal(name, 24) for name in wins.index], size=7)
    axes.tick_params(length=0)
    axes.set(xlabel="best model", ylabel="true model")
    caption = (
        f"{table.title}: the percentage of each true model's curves on which each model is best. "
        "The outlined cells are the right answers."
    )
    return Captioned(figure, caption)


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
