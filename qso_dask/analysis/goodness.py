"""How well `ou` fits each curve, from its standardised residuals: the best model may be poor."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import chdtrc, log_ndtr, ndtr

from qso_dask.analysis.run import Run
from qso_dask.analysis.table import Table
from qso_dask.curves.curve import LightCurve
from qso_dask.curves.picking import curves_at
from qso_dask.curves.rows import ROW, Block, Floats
from qso_dask.models.registry import MODELS
from qso_dask.options import (
    OpenRun,
    public,
)
from qso_dask.text import counted

LAGS = 3
LEVELS = (0.05, 0.01, 0.001)
MOST_TABULATED = 20_000

_MEANINGS = {
    "p_value": "chance that an OU process fails the worst of the three tests as badly",
    "chi_square": "mean squared standardised residual",
    "p_scale": "p-value of chi_square, too high or too low, allowing for the fit",
    "p_shape": "p-value of the Anderson-Darling test that the residuals are normal",
    "p_memory": f"p-value of the Ljung-Box test that they are uncorrelated, over {LAGS} lags",
}
_NUDGE = 1e-3
"""The step in the logarithms of sigma and tau by which derivatives are taken."""


@public
def goodness_of_fit(run: OpenRun) -> xr.Dataset:
    """Tests of each curve's standardised residuals under `ou`, at its best fit.

    Returns
    -------
    Dataset
        `p_value`, `chi_square`, `p_scale`, `p_shape` and `p_memory` over `curve`; NaN where
        `ou` has no fit.

    Examples
    --------
    >>> poor = goodness_of_fit(run).p_value < 0.01
    """
    best = run.fits("ou")[["mean", "sigma", "tau"]].sel(statistic="best_fit").to_dataarray().values
    fitted = np.flatnonzero(np.isfinite(best).all(axis=0))
    values, done = np.full((len(_MEANINGS), len(run)), np.nan), 0
    for curves in curves_at(run.store, run.rows[fitted]):
        own, done = fitted[done : done + len(curves)], done + len(curves)
        values[:, own] = _tests(curves, best[:, own])
    variables = {
        name: ("curve", column, {"long_name": meaning})
        for (name, meaning), column in zip(_MEANINGS.items(), values, strict=True)
    }
    return xr.Dataset(variables, run.results["curve"].coords)


def tabulated(run: Run) -> tuple[Run, xr.Dataset]:
    """The curves of the table and the figure, a random sample of a large run, and their tests."""
    sample = run.kept("sample", lambda: run.sample(MOST_TABULATED))
    return sample, run.kept("goodness", lambda: goodness_of_fit(sample))


def fit_table(run: Run) -> Table:
    """The share of the curves that fail each test, beside the share that chance would give."""
    sample, tests = tabulated(run)
    known = tests["p_value"].notnull().values
    groups = {name: tests[f"p_{name}"].values[known] for name in ("scale", "shape", "memory")}
    p_value, suspect = tests["p_value"].values, sample.results["error_bars_fail"].values
    groups["all three"] = p_value[known]
    groups["all three, error bars not suspect"] = p_value[known & ~suspect]
    rows = {
        name: [p.size, *((p < level).mean() if p.size else np.nan for level in LEVELS)]
        for name, p in groups.items()
    }
    columns = ["curves", *(f"p<{level:g}" for level in LEVELS)]
    frame = pd.DataFrame.from_dict(rows, "index", columns=columns).rename_axis("test")
    extent = f"Without a fit: {(~known).sum():,} of {counted(len(sample), 'curve')}."
    if len(sample) < len(run):
        extent += f" These are a random sample of the {len(run):,}."
    meaning = (
        "The tests are of the standardised residuals. scale finds error bars that are too large or "
        "too small, shape finds outliers, and memory finds correlation that is left over. Were "
        "every curve an OU process, about 5%, 1% and 0.1% would fail. `qso-dask export` gives "
        "each curve's values."
    )
    formats = dict.fromkeys(columns, ".1%")
    return Table("Goodness of fit of ou", frame, [extent, meaning], formats=formats)


def autocorrelations(block: Block, residuals: Floats, lags: int) -> Floats:
    """Over (lag, curve), in standard errors of white noise, for lags from 1 epoch up."""
    n, centred = block.counts, _studentised(block, residuals)
    place, found = np.arange(residuals.size) - block.starts[block.curve], []
    for lag in range(1, lags + 1):
        value = block.sum(centred * np.roll(centred, lag) * (place >= lag)) / (n - 1)
        found.append(value * np.sqrt(n * (n + 2.0) / (n - lag)))
    return np.array(found)


def layout(curves: list[LightCurve]) -> Block:
    """For sums over each curve, of values that follow their epochs end to end."""
    curve = np.arange(len(curves), dtype=np.uint16).repeat(list(map(len, curves)))
    return Block(np.empty(0, ROW), curve, len(curves))


def _tests(curves: list[LightCurve], best: Floats) -> Floats:
    block, (miss, variance) = layout(curves), _innovations(curves, best)
    with np.errstate(all="ignore"):
        residuals = miss[0] / np.sqrt(variance[0])
        each = [
            _scale(block, residuals, miss, variance),
            _shape(block, residuals),
            chdtrc(LAGS, np.square(autocorrelations(block, residuals, LAGS)).sum(axis=0)),
        ]
        worst = -np.expm1(len(each) * np.log1p(-np.fmin.reduce(each)))
        return np.array([worst, block.sum(residuals**2) / block.counts, *each])


def _innovations(curves: list[LightCurve], best: Floats) -> tuple[Floats, Floats]:
    """Each epoch's prediction error and its variance: at the fit, then with sigma or tau nudged."""
    from qso_dask.models.likelihood import Likelihood, Points  # it loads the compiler

    nudges = np.exp(_NUDGE * np.eye(3, 2, -1))[:, :, None]
    nudged = np.ascontiguousarray(best[1:].T[:, None, :, None] * nudges)
    no_offset, no_wave, found = np.zeros((1, 1)), np.empty((0, 1)), []
    for curve, mean, noises in zip(curves, best[0].tolist(), nudged, strict=True):
        likelihood = Likelihood(MODELS["ou"], curve, level=mean)
        found += [likelihood.innovations(Points(no_offset, no_wave, noise))[:2] for noise in noises]
    precision, miss = np.stack([np.hstack(found[k::3]) for k in range(3)], axis=1)
    return miss, 1 / precision


def _scale(block: Block, residuals: Floats, miss: Floats, variance: Floats) -> Floats:
    """The sum of squares less its regression on the scores of sigma and tau (Neyman's C(alpha)).

    The fit absorbs that part, and a plain chi-square test would hardly ever reject.
    """
    widening = np.log(variance[1:] / variance[0]) / (2 * _NUDGE)
    shift = (miss[1:] - miss[0]) / np.sqrt(variance[0]) / _NUDGE
    products = 2 * widening * widening[:, None] + shift * shift[:, None]
    information = np.array([[block.sum(terms) for terms in row] for row in products]).T
    covariance = np.array([2 * block.sum(terms) for terms in widening]).T
    solved = np.linalg.solve(information + 1e-6 * np.eye(2), covariance[:, :, None])
    slopes = solved[block.curve, :, 0].T
    square, linear = 1 - (slopes * widening).sum(axis=0), (slopes * shift).sum(axis=0)
    spread = np.sqrt(block.sum(2 * square**2 + linear**2))
    score = block.sum(square * (residuals**2 - 1) + linear * residuals) / spread
    # Wilson and Hilferty's cube root makes a sum of squares of this skewness normal.
    skew = block.sum(8 * square**3 + 6 * square * linear**2) / spread**3
    skew = np.copysign(np.maximum(np.abs(skew), 1e-4), skew)
    normal = (np.cbrt(1 + score * skew / 2) - 1) * 6 / skew + skew / 6
    return 2 * ndtr(-np.abs(normal))


def _shape(block: Block, residuals: Floats) -> Floats:
    """For an unknown mean and variance, by the formulae of D'Agostino and Stephens (1986)."""
    n, curve = block.counts, block.curve
    z = _studentised(block, residuals)[np.lexsort((residuals, curve))]
    weight = 2 * (np.arange(z.size) - block.starts[curve]) + 1
    terms = weight * log_ndtr(z) + (2 * n[curve] - weight) * log_ndtr(-z)
    a = np.minimum((-n - block.sum(terms) / n) * (1 + 0.75 / n + 2.25 / n**2), 150)
    pieces: list[Any] = [
        -np.expm1(-13.436 + 101.14 * a - 223.73 * a**2),
        -np.expm1(-8.318 + 42.796 * a - 59.938 * a**2),
        np.exp(0.9177 - 4.279 * a - 1.38 * a**2),
    ]
    tail = np.exp(1.2937 - 5.709 * a + 0.0186 * a**2)
    return np.select([a < 0.2, a < 0.34, a < 0.6], pieces, tail)


def _studentised(block: Block, values: Floats) -> Floats:
    centred = values - (block.sum(values) / block.counts)[block.curve]
    return centred / np.sqrt(block.sum(centred**2) / (block.counts - 1))[block.curve]
