"""On simulated curves: how often each true model is recovered, or mistaken for another."""

import numpy as np
import pandas as pd

from qso_dask.analysis.blocks import Evidences
from qso_dask.analysis.confidence import LEVELS, beaten
from qso_dask.analysis.odds import ranked
from qso_dask.analysis.run import Run
from qso_dask.analysis.table import Table
from qso_dask.errors import InputError
from qso_dask.models.registry import MODELS, TRUE_MODEL
from qso_dask.options import (
    Models,
    Results,
    public,
)

FOLDER = "confusion"
"""Where, within a run's folder, `qso-dask confusion` keeps its own run."""

_MOST_TRUTHS = 200
_WALKS = (
    "A random walk that has strayed far can be rejected on its own curve, since the "
    "prior on its first level is centred on the curve's median."
)
_MEANING = (
    "A numbered column counts the curves on which the model of that number has the highest "
    "evidence. recovered is the share on which the true model has it, rejected the share on which "
    "the true model is decisively beaten, and misled the share on which a wrong one leads all "
    "others by 1 dex or more. A low recovered with a low rejected means that these cadences cannot "
    "tell the models apart."
)


def with_truth(run: Run) -> Run:
    """`run` if it knows its true models, and else the simulation at its cadences."""
    if TRUE_MODEL in run.results:
        return run
    if not (run.folder.path / FOLDER / run.folder.results.name).exists():
        raise InputError(
            f"The run has no column {TRUE_MODEL}; `qso-dask confusion` simulates curves that do"
        )
    if len(run) < run.n_stored:
        raise InputError("The confusion matrix is of the whole run's cadences; leave out --ids")
    return run.kept(FOLDER, lambda: Run(run.folder.path / FOLDER))


def of_run(run: Run, models: Models) -> Table:
    return confusion_table(with_truth(run).results, models)


@public
def confusion_table(results: Results, models: Models = None) -> Table:
    """On simulated curves, how often each true model is recovered or mistaken for another.

    Returns
    -------
    Table
        A row for each true model, and a column `best_M` for each model M.

    Examples
    --------
    >>> recovered = confusion_table(run.results).frame["recovered"]
    """
    if TRUE_MODEL not in results:
        raise InputError(f"A confusion matrix needs the per-object column {TRUE_MODEL}")
    evidences = Evidences(results, models)
    names = evidences.names
    codes, found = pd.factorize(np.array(results[TRUE_MODEL].values.tolist(), object))
    if len(found) > _MOST_TRUTHS:
        raise InputError(f"{TRUE_MODEL} has {len(found):,} different values, so names no models")
    # A curve without a true model has the code -1, and so the last row, which is not shown.
    column = np.array([*(names.index(n) if n in names else -1 for n in found), -1])
    wins, verdicts = np.zeros((len(column), len(names)), int), np.zeros((2, len(column)))
    for block in evidences:
        row, (best, _, lead) = codes[block.rows], ranked(block.evidence)
        rejected = beaten(block.evidence, block.error, LEVELS[0])[np.arange(row.size), column[row]]
        np.add.at(wins, (row, best), 1)
        np.add.at(verdicts.T, row, np.c_[rejected, (best != column[row]) & (lead >= 1)])

    frame = pd.DataFrame(wins[:-1], pd.Index(map(str, found), name=TRUE_MODEL))
    frame.columns = pd.Index(f"best_{name}" for name in names)
    curves, place, among = frame.sum(axis=1), column[:-1], column[:-1] >= 0
    summary = {
        "number": pd.Series(place + 1, frame.index, "Int64").where(among),
        "curves": curves,
        "recovered": (wins[np.arange(place.size), place] / curves).where(among),
        "rejected": (verdicts[0, :-1] / curves).where(among),
        "misled": verdicts[1, :-1] / curves,
    }
    frame = pd.concat([pd.DataFrame(summary), frame], axis=1).drop("", errors="ignore")
    frame = frame.sort_values(["number", TRUE_MODEL])
    rowless = [f"{k} {name}" for k, name in enumerate(names, 1) if name not in frame.index]
    notes = [f"Fitted, but never true: {', '.join(rowless)}."] if rowless else []
    processes = [MODELS[name].process for name in frame.index if name in MODELS]
    if any(process.is_walk for process in processes):
        notes.append(_WALKS)
    return Table(
        f"Confusion matrix of {evidences.extent}",
        frame,
        [*notes, evidences.missing(), _MEANING],
        formats=dict.fromkeys(summary, ".0%"),
        headers={"number": "no.", **{f"best_{n}": str(k) for k, n in enumerate(names, 1)}},
        totals={"curves_left_out": evidences.totals["curves_left_out"]},
    )
