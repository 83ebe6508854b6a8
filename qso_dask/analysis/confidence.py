"""The paper's confidence tables: on how many curves does a model, or a class, survive and win?"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from qso_dask.analysis.blocks import Evidences, part_of_set
from qso_dask.analysis.odds import probabilities, ranked
from qso_dask.analysis.table import Table
from qso_dask.errors import InputError
from qso_dask.options import (
    Models,
    Results,
    public,
)

LEVELS = (3, 5, 7, 10)
DECISIVE_DEX = 2.0

_WINS = ["best", "best_by_1dex"]
_WINS_MEANING = (
    "That error is the integration's, so k is no significance, and the four columns nearly "
    "coincide when the evidences are accurate. best counts the highest evidence however small its "
    "lead, and best_by_1dex a lead of 1 dex or more{over}. probability_sum adds up the posterior "
    "probability over the curves, all models being equally likely beforehand."
)
_MARGIN = f"by more than {DECISIVE_DEX:.0f} dex plus k times their combined error"


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class ConfidenceTable(Table):
    left_out: dict[str, int]
    """The curves that lack an evidence for some model of the table, by reason."""
    verdict: str
    """What the four columns of levels count."""

    @property
    def n_curves(self) -> int:
        return self.totals["curves"]

    @staticmethod
    def _csv_float(value: float) -> str:
        return f"{value:.3f}"

    def _lines(self) -> list[str]:
        short = {f"{self.verdict}_{k}": f"k={k}" for k in LEVELS}
        lines = Table._lines(replace(self, headers=short))
        end = lines[0].index("k=10") + len("k=10")
        return [f"{self.verdict} at k sigma".rjust(end), *lines]


@public
def confidence_table(results: Results, models: Models = None) -> ConfidenceTable:
    """The paper's Tables 1, 3 and 4.

    Returns
    -------
    Table
        A row for each model.

    Examples
    --------
    >>> confidence_table(run.results, "ou,wiener").frame.index.tolist()
    ['ou', 'wiener']
    """
    evidences = Evidences(results, models)
    totals = np.zeros((len(LEVELS) + 4, len(evidences.names)))
    for block in evidences:
        survives = [(~beaten(block.evidence, block.error, k)).sum(axis=0) for k in LEVELS]
        shares = probabilities(block.evidence).sum(axis=0)
        totals += [*survives, *_wins(block.evidence), shares, block.unconverged.sum(axis=0)]
    columns = [*(f"survives_{k}" for k in LEVELS), *_WINS, "probability_sum", "not_converged"]
    frame = pd.DataFrame(totals.T, pd.Index(evidences.names, name="model"), columns)
    frame.insert(0, "parameters", evidences.results["n_parameters"].values)
    meaning = f"A model survives at k sigma on a curve when no other beats it {_MARGIN}. "
    meaning += _WINS_MEANING.format(over="")
    return _table("Model comparison", frame, evidences, "survives", meaning)


@public
def class_table(results: Results, models: Models = None) -> ConfidenceTable:
    """The paper's Table 2, by default of the run's models of the set `table1`.

    Returns
    -------
    Table
        A row for each class of models.

    Examples
    --------
    >>> table = class_table(run.results)
    """
    if models is None:
        models = part_of_set(results, "table1") or None
    evidences = Evidences(results, models)
    kinds = np.array(evidences.results["model_class"].values.tolist())
    members = {str(kind): kinds == kind for kind in dict.fromkeys(kinds)}
    if len(members) < 2:
        raise InputError(
            "Comparing classes needs models of two, such as constant_noise and ou, "
            f"but these are all {kinds[0]}"
        )
    totals = np.zeros((len(LEVELS) + 3, len(members)))
    for block in evidences:
        z, error = block.evidence, block.error
        for column, own in enumerate(members.values()):
            totals[: len(LEVELS), column] += [_rejected(z, error, own, k).sum() for k in LEVELS]
            totals[-3, column] += own[z.argmax(axis=1)].sum()
            totals[-2, column] += (z[:, own].max(axis=1) - z[:, ~own].max(axis=1) >= 1).sum()
            totals[-1, column] += probabilities(z)[:, own].sum()
    columns = [*(f"rejected_{k}" for k in LEVELS), *_WINS, "probability_sum"]
    frame = pd.DataFrame(totals.T, pd.Index(members, name="class"), columns)
    frame.insert(0, "models", [own.sum() for own in members.values()])
    meaning = (
        "A class is rejected at k sigma on a curve when each of its models is beaten by some "
        f"model of another class {_MARGIN}. {_WINS_MEANING.format(over=' over the other classes')}"
    )
    return _table("Classes of models", frame, evidences, "rejected", meaning)


def _table(
    subject: str, frame: pd.DataFrame, evidences: Evidences, verdict: str, meaning: str
) -> ConfidenceTable:
    return ConfidenceTable(
        f"{subject} on {evidences.extent}",
        frame.astype(dict.fromkeys(frame.columns.drop("probability_sum"), int)),
        [*evidences.notes(), meaning],
        formats={"probability_sum": ",.1f"},
        headers={f"{verdict}_{k}": f"{verdict} k={k}" for k in LEVELS},
        unprinted=["not_converged"],
        totals=evidences.totals,
        left_out=evidences.left_out,
        verdict=verdict,
    )


def _wins(evidence: NDArray[Any]) -> list[NDArray[Any]]:
    best, _, margin = ranked(evidence)
    return [np.bincount(won, minlength=evidence.shape[1]) for won in (best, best[margin >= 1])]


def _rejected(
    evidence: NDArray[Any], error: NDArray[Any], own: NDArray[np.bool_], k: float
) -> NDArray[np.bool_]:
    """Over curves: whether each of the `own` models is beaten by one of the others."""
    rejected = evidence[:, ~own].max(axis=1) - evidence[:, own].max(axis=1) > DECISIVE_DEX
    evidence, error = evidence[rejected], error[rejected]
    rivals = evidence[:, ~own], error[:, ~own]
    rejected[rejected] = beaten(evidence[:, own], error[:, own], k, rivals).all(axis=1)
    return rejected


def beaten(
    evidence: NDArray[Any],
    error: NDArray[Any],
    k: float,
    rivals: tuple[NDArray[Any], NDArray[Any]] | None = None,
) -> NDArray[np.bool_]:
    """Over (curve, model): whether some rival is decisively better at `k` sigma (Eq. 9).

    `rivals` are the evidences and errors of other models; by default the models' own.

    >>> beaten(np.array([[0.0, 2.2, 9.0]]), np.array([[0.01, 0.01, 5.0]]), k=3)
    array([[ True, False, False]])
    """

    def decisive(lead: NDArray[Any], first: NDArray[Any], second: NDArray[Any]) -> Any:
        return lead > DECISIVE_DEX + k * np.sqrt(first * first + second * second)

    theirs, their_error = rivals or (evidence, error)
    best = theirs.argmax(axis=1, keepdims=True)
    lead = np.take_along_axis(theirs, best, axis=1) - evidence
    result = decisive(lead, np.take_along_axis(their_error, best, axis=1), error)
    # Where the best rival's own error saves a model, a lesser one may still beat it.
    doubtful = (lead > DECISIVE_DEX) & ~result
    for model in np.flatnonzero(doubtful.any(axis=0)):
        rows = np.flatnonzero(doubtful[:, model])
        leads = theirs[rows] - evidence[rows, model, None]
        result[rows, model] = decisive(leads, their_error[rows], error[rows, model, None]).any(1)
    return result
