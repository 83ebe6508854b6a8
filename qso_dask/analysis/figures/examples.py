"""The paper's figures of single curves and laws: 1, 3, 4, 5 and 11."""

from typing import Any

import numpy as np
import pandas as pd

from qso_dask.analysis.blocks import rivals
from qso_dask.analysis.figures import style
from qso_dask.analysis.figures.one_object import best_fit, draw_epochs, draw_prediction
from qso_dask.analysis.figures.style import (
    BLUE,
    GREEN,
    GREY,
    VERMILION,
    Captioned,
    Margins,
    literal,
)
from qso_dask.analysis.parameters import wins
from qso_dask.analysis.run import Run
from qso_dask.analysis.simulate import simulate_curve
from qso_dask.curves.curve import LightCurve
from qso_dask.errors import InputError
from qso_dask.models.registry import MODELS

_PROCESSES: dict[str, dict[str, Any]] = {
    "wiener": {"sigma": 0.01},
    "ou": {"sigma": 0.01, "tau": 30},
    "cauchy": {"gamma": 0.1},
    "ou_garch": {"sigma": 0.03, "tau": 1, "arch": 0.2, "garch": 0.99},
}
_PAPER_ROWS = ("constant_noise", "sinusoid", "two_sinusoids", "wiener", "ou", "cauchy")
_EXAMPLES, _FITS, _ZOOM_DAYS = 4, 5, 100.0
_CORNER = {"x": 0.99, "y": 0.96, "ha": "right", "va": "top", "fontsize": 6}


def processes(_: Run) -> Captioned:
    margins = Margins(0.64, 0.38, gap=0.3, top=0.22)
    figure, grid = style.panels(style.COLUMN, 4.4, (len(_PROCESSES), 1), margins, sharex=True)
    panels, time = grid[:, 0], np.arange(1000.0)
    for axes, letter, (name, values) in zip(panels, "abcd", _PROCESSES.items(), strict=True):
        curve, _truth = simulate_curve(name, time, 1e-4, seed=3, priors=None, mean=0, **values)
        axes.plot(curve.time, curve.mag, color=BLUE, linewidth=0.6)
        axes.set_title(f"({letter}) {MODELS[name].label}", loc="left", fontsize=8)
        axes.set(ylabel="change (mag)", ylim=axes.get_ylim()[::-1])
    panels[-1].set_xlabel("time (days)")
    caption = (
        "Simulated examples of four stochastic processes. The Wiener process drifts away, the OU "
        "process returns to its mean, the Cauchy walk jumps, and GARCH has calm and wild spells."
    )
    return Captioned(figure, caption)


def winners(run: Run) -> Captioned:
    names = rivals(run.results, "table1")
    best = run.best_model(names)
    codes = pd.Index(names).get_indexer(best["best_model"].values)
    won = {name: codes == place for place, name in enumerate(names)}
    ordered = sorted(names, key=lambda name: (name not in _PAPER_ROWS, -won[name].sum()))
    rows = sorted(
        [name for name in ordered if won[name].any()][: len(_PAPER_ROWS)], key=names.index
    )
    if not rows:
        raise InputError(f"No curve has a best model. {best.attrs['missing']}")
    height, shape = 0.5 + 1.15 * len(rows), (len(rows), _EXAMPLES)
    margins = Margins(0.72, 0.42, gap=0.07)
    figure, grid = style.panels(style.PAGE, height, shape, margins, sharex=True, sharey=True)
    for panels, model in zip(grid, rows, strict=True):
        examples = _sample(run, won[model], _EXAMPLES)
        for axes in panels[len(examples) :]:
            axes.text(0.5, 0.5, "no other", ha="center", color=GREY, transform=axes.transAxes)
        for axes, name in zip(panels, examples, strict=False):
            curve = run.curve(name).only(0)
            scale = curve.mag.std() or 1.0
            standard = (curve.mag - curve.mag.mean()) / scale
            draw_epochs(axes, LightCurve.unchecked(curve.time, standard, curve.mag_err / scale))
            axes.text(s=literal(name, 22), transform=axes.transAxes, color=BLUE, **_CORNER)
        panels[0].set_ylabel(model, fontsize=7)
    grid[0, 0].set_ymargin(0.12)
    grid[0, 0].locator_params(axis="x", nbins=3)
    figure.supxlabel(style.time_label(run), y=0.04 / height, fontsize=8)
    figure.supylabel("magnitude less its mean (standard deviations)", x=0.008, fontsize=8)
    caption = (
        f"Random curves on which each row's model is the best of {len(names)}, with their ids. "
        "Where one of the paper's six models wins no curve, a frequent winner takes its row."
    )
    return Captioned(figure, caption)


def ou_fits(run: Run, zoom: bool = False) -> Captioned:
    fit = run.fits("ou").attrs["best_fit"]
    won, rule = wins(run, "ou", "table1")
    if not (names := _sample(run, won, _FITS)):
        raise InputError(f"ou is best on no curve. {rule}")
    height, margins = 0.5 + 1.2 * len(names), Margins(0.65, 0.38, gap=0.22, right=0.22)
    figure, grid = style.panels(style.PAGE, height, (len(names), 1), margins)
    panels = grid[:, 0]
    for axes, name in zip(panels, names, strict=True):
        curve = run.curve(name)
        window = _busiest(curve) if zoom else None
        draw_prediction(axes, MODELS["ou"], best_fit(run, name, "ou"), curve, window)
        axes.text(s=literal(name), transform=axes.transAxes, **_CORNER)
        axes.set_ylabel(style.mag_label(run))
    panels[-1].set_xlabel(style.time_label(run))
    caption = (
        f"Random curves on which ou is best, with its fit ({fit}). The dashed line and the shades "
        "are the mean and the 1, 2 and 3 sigma intervals of the true magnitude, given the earlier "
        "epochs."
    )
    zoomed = "The curves of Figure 4, each in the stretch that has the most epochs."
    return Captioned(figure, zoomed if zoom else caption)


def stable_laws(_: Run) -> Captioned:
    figure, grid = style.panels(style.COLUMN, 4.0, (3, 1), Margins(0.45, 0.38, 0.1), sharex=True)
    x, k = np.linspace(-8, 8, 321), np.linspace(0, 14, 3000) ** 2
    waves = np.cos(np.outer(x, k))

    def density(alpha: float) -> np.ndarray:
        """The Fourier transform of the characteristic function."""
        return np.trapezoid(np.exp(-(k**alpha)) * waves, k) / np.pi

    panels, gaussian = grid[:, 0], density(2)
    for axes, alpha, colour in zip(panels, (1.5, 1, 0.5), (BLUE, VERMILION, GREEN), strict=True):
        axes.plot(x, density(alpha), color=colour, label=rf"$\alpha$ = {alpha}")
        axes.plot(x, gaussian, "k--", linewidth=0.7, label="Gaussian")
        axes.set(ylabel="density", ylim=0)
        axes.legend()
    panels[-1].set_xlabel(r"step (units of the scale $\gamma$)")
    caption = "Symmetric stable laws of one scale. As alpha falls, the peak and the tails grow."
    return Captioned(figure, caption)


def _sample(run: Run, mask: np.ndarray, size: int) -> list[str]:
    places = np.random.default_rng(0).permutation(np.flatnonzero(mask))[:size]
    return [str(name) for name in run.results["curve"].values[np.sort(places)]]


def _busiest(curve: LightCurve) -> tuple[float, float] | None:
    if not (span := min(_ZOOM_DAYS, curve.baseline / 4)):
        return None
    counts = np.searchsorted(curve.time, curve.time + span, "right") - np.arange(len(curve))
    start = curve.time[counts.argmax()]
    return start - 0.02 * span, start + 1.02 * span
