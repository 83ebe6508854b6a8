"""Two questions that the paper's models cannot answer alone."""

import numpy as np
import pandas as pd
import xarray as xr

from qso_dask.analysis.blocks import Evidences, estimator_notes, model_names, part_of_set
from qso_dask.analysis.confidence import DECISIVE_DEX
from qso_dask.analysis.run import Run
from qso_dask.analysis.table import Table
from qso_dask.errors import InputError
from qso_dask.models.parts import StableWalk
from qso_dask.models.registry import MODELS
from qso_dask.options import (
    Models,
    Results,
    public,
)
from qso_dask.text import counted

_CONTROLS = ("ou_outliers", "ou_jitter")
NEEDS = {
    "photometry": ("ou", "cauchy", "ou_arch", "ou_garch", *_CONTROLS),
    "oscillator": ("ou", "dho", *_CONTROLS),
}
"""The models that each question needs."""

_FAMILIES = {
    "any stable walk": lambda model: isinstance(model.process, StableWalk),
    "any ARCH or GARCH": lambda model: bool(model.volatility.parameters),
}
_MARGINS = {"below_-2": -2, "below_-1": -1, "above_0": 0, "above_1": 1, "above_2": 2}
_CONTROL = (
    "An OU process whose parameters lie far out in the priors can also lose decisively. A run of "
    "`qso-dask simulate --fits` shows how often."
)
_FAIREST = "dho / best of the three"


@public
def photometry_table(results: Results) -> Table:
    """Are the winners among the stable walks and the ARCH models just bad photometry?

    Returns
    -------
    Table
        What becomes of each one's wins.

    Examples
    --------
    >>> table = photometry_table(run.results)  # doctest: +SKIP
    """
    _require(results, "photometry")
    papers = part_of_set(results, "paper")
    evidences = Evidences(results, [*papers, *_CONTROLS])
    totals = np.zeros((len(papers), 7), int)
    for block in evidences:
        own, (outliers, jitter) = block.evidence[:, : len(papers)], block.evidence[:, -2:].T
        winner, top = own.argmax(axis=1), own.max(axis=1)
        decisive = top - own[:, papers.index("ou")] > DECISIVE_DEX
        lead = top - np.maximum(outliers, jitter)
        fates = [
            (lead <= 0) & (outliers >= jitter),
            (lead <= 0) & (outliers < jitter),
            (lead > 0) & (lead <= DECISIVE_DEX),
            lead > DECISIVE_DEX,
        ]
        counts = np.c_[np.ones_like(winner), lead > 0, decisive, (fates & decisive).T]
        np.add.at(totals, winner, counts)
    columns = ["best", "still_best", "decisive", "outliers", "error_bars", "undecided", "stands"]
    by_model, answers = pd.DataFrame(totals, papers, columns), []
    rows: dict[str, pd.Series] = {}
    for family, belongs in _FAMILIES.items():
        members = by_model.loc[[name for name in papers if belongs(MODELS[name])]]
        rows |= dict(members.iterrows())
        total = rows[family] = members.sum()
        answers.append(
            f"Of the {counted(total['decisive'], 'decisive win')} of {family}, bad photometry "
            f"explains {total['outliers'] + total['error_bars']:,} better, and "
            f"{total['stands']:,} decisively worse."
        )
    meaning = (
        f"best counts a model's wins among {len(papers)} of the paper's, and still_best those that "
        "survive adding ou_outliers and ou_jitter. decisive counts the wins that lead ou by over "
        f"{DECISIVE_DEX:g} dex. Each of those goes to outliers or to error_bars if ou_outliers or "
        f"ou_jitter is then best; it stands if it leads both by over {DECISIVE_DEX:g} dex, and is "
        "else undecided. A real flare that one epoch caught looks like an outlier."
    )
    return Table(
        f"Stable and ARCH winners against bad photometry, on {evidences.extent}",
        pd.DataFrame(rows).T.rename_axis("model"),
        [" ".join(answers), evidences.missing(), *estimator_notes(results), meaning, _CONTROL],
        totals=evidences.totals,
    )


@public
def oscillator_table(results: Results) -> Table:
    """Does the damped harmonic oscillator beat the damped random walk?

    Returns
    -------
    Table
        The spread of each Bayes factor.

    Examples
    --------
    >>> table = oscillator_table(run.results)  # doctest: +SKIP
    """
    _require(results, "oscillator")
    others = [name for name in ("power_law", "ou_qpo") if name in model_names(results)]
    evidences = Evidences(results, [*NEEDS["oscillator"], *others])
    z = dict(zip(evidences.names, np.vstack([b.evidence for b in evidences]).T, strict=True))
    walks = ("ou", *_CONTROLS)
    best_walk = np.max([z[name] for name in walks], axis=0)
    factors = {f"dho / {name}": z["dho"] - z[name] for name in walks}
    factors[_FAIREST] = z["dho"] - best_walk
    for name in others:
        factors[f"{name} / ou"] = z[name] - z["ou"]
        factors[f"{name} / best of the three"] = z[name] - best_walk
    rows = {
        name: [np.median(factor) if factor.size else np.nan]
        + [int((factor < dex if dex < 0 else factor > dex).sum()) for dex in _MARGINS.values()]
        for name, factor in factors.items()
    }
    frame = pd.DataFrame.from_dict(rows, "index", columns=["median", *_MARGINS])
    wins, losses = frame["above_2"], frame["below_-2"]
    answer = (
        f"dho decisively beats ou on {counted(wins['dho / ou'], 'curve')}, and decisively loses "
        f"to it on {losses['dho / ou']:,}. Once ou may have outliers or wrong error bars, dho "
        f"decisively wins on {wins[_FAIREST]:,} and loses on {losses[_FAIREST]:,}."
    )
    meaning = (
        "Each row is a log10 Bayes factor: its median, and the curves on which it is below or "
        "above so many dex. The three are ou, ou_outliers and ou_jitter: extra power at short lags "
        "can stand in for bad photometry."
    )
    return Table(
        f"The damped harmonic oscillator against the OU process, on {evidences.extent}",
        frame.rename_axis("models"),
        [answer, evidences.missing(), *estimator_notes(results), meaning, _CONTROL],
        formats={"median": "z.2f"},
        totals=evidences.totals,
    )


def photometry_of_run(run: Run, models: Models) -> Table:
    return photometry_table(run.results.sel(model=model_names(run.results, models)))


def oscillator_of_run(run: Run, models: Models) -> Table:
    return oscillator_table(run.results.sel(model=model_names(run.results, models)))


def _require(results: xr.Dataset, question: str) -> None:
    if absent := [name for name in NEEDS[question] if name not in model_names(results)]:
        raise InputError(f"The run lacks {', '.join(absent)}; `qso-dask {question}` adds them")
