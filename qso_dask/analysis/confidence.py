"""The paper's confidence table: on how many curves does each model survive, and win?"""

from collections.abc import Sequence
from dataclasses import dataclass
from textwrap import fill
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from qso_dask.analysis.text import aligned
from qso_dask.curves.quality import MIN_NIGHTS
from qso_dask.curves.summary import counted
from qso_dask.errors import InputError
from qso_dask.evidence.result import Status

LEVELS = (3, 5, 7, 10)
DECISIVE_DEX = 2.0

_COUNTS = [*(f"survives_{k}" for k in LEVELS), "best", "best_by_1dex"]
_BLOCK = 65_536
_REASONS = {
    Status.TOO_FEW_EPOCHS: "with too few epochs",
    Status.FAILED: "with a failed task",
    Status.PENDING: "not computed yet",
}
"""Why a curve is left out; of several, the first counts."""


@dataclass(frozen=True, eq=False)
class ConfidenceTable:
    frame: pd.DataFrame
    """A row for each model."""
    n_curves: int
    """Those that have an evidence for every model of the table, and so are in it."""
    left_out: dict[str, int]
    """The other curves, by reason."""
    not_converged: int
    """Curves in the table on which some model missed its error target."""
    few_nights: int
    misstated_errors: int
    simulated: bool
    estimator: str

    @property
    def title(self) -> str:
        total = self.n_curves + sum(self.left_out.values())
        kind = "simulated curves" if self.simulated else "curves"
        return f"Model comparison on {self.n_curves:,} of {total:,} {kind}"

    def caption(self) -> list[str]:
        """Paragraphs, to be published with the table."""
        reasons = ", ".join(f"{n:,} {reason}" for reason, n in self.left_out.items() if n)
        left_out = counted(sum(self.left_out.values()), "curve")
        counts = [f"Left out: {left_out} ({reasons})." if reasons else "Left out: none."]
        if self.not_converged:
            counts.append(
                f"Not converged: {counted(self.frame['not_converged'].sum(), 'evidence')} on "
                f"{counted(self.not_converged, 'curve')}; these enter with their own errors."
            )
        else:
            counts.append("Not converged: none.")
        if self.few_nights:
            counts.append(
                f"Under {MIN_NIGHTS} nights: {counted(self.few_nights, 'curve')} in the table; "
                "so few nights say little about variability."
            )
        if self.misstated_errors:
            counts.append(
                f"Suspect error bars: {counted(self.misstated_errors, 'curve')} in the table, "
                "whose close epochs do not scatter as stated; that can pass for structure."
            )
        if self.estimator == "prior":
            counts.append(
                "These evidences are averages over prior draws, which can be many dex too low "
                "for periodic models while stating a small error."
            )
        meaning = (
            f"A model survives at k sigma on a curve when no other beats it by more than "
            f"{DECISIVE_DEX:.0f} dex plus k times their combined error. That error is the "
            "integration's, so k is no significance, and the four columns nearly coincide when "
            "the evidences are accurate. best counts the highest evidence however small its "
            "lead, and best_by_1dex a lead of 1 dex or more. probability_sum adds up the model's "
            "posterior probability over the curves, all models being equally likely beforehand."
        )
        return [*counts, meaning]

    def to_csv(self) -> str:
        totals = {"curves": self.n_curves, "curves_left_out": sum(self.left_out.values())}
        return self.frame.assign(**totals).to_csv(float_format="%.3f", lineterminator="\n")

    def to_text(self) -> str:
        levels = [f"k={k}" for k in LEVELS]
        rows = [["model", "parameters", *levels, "best", "best_by_1dex", "probability_sum"]]
        for model, row in self.frame.iterrows():
            counts = [f"{row[column]:,.0f}" for column in ("parameters", *_COUNTS)]
            rows.append([str(model), *counts, f"{row['probability_sum']:,.1f}"])
        lines = aligned(rows)
        over = " " * (lines[0].index("parameters") + len("parameters  ")) + "survives at k sigma"
        *counts, meaning = (fill(paragraph, 84) for paragraph in self.caption())
        table = "\n".join([over, *lines])
        return "\n\n".join([self.title, table, "\n".join(counts), meaning]) + "\n"


def confidence_table(results: xr.Dataset, models: Sequence[str] | None = None) -> ConfidenceTable:
    """The table of `models`, by default all. It reads `results` a block of curves at a time."""
    names = [str(name) for name in results["model"].values]
    if absent := [name for name in models or () if name not in names]:
        raise InputError(f"The run lacks {', '.join(absent)}; it has {', '.join(names)}")
    if models:
        names = list(dict.fromkeys(models))
        results = results.sel(model=names)
    totals = np.zeros((len(_COUNTS) + 2, len(names)))
    left_out = dict.fromkeys(_REASONS.values(), 0)
    included = np.zeros(results.sizes["curve"], bool)
    not_converged = 0
    for start in range(0, included.size, _BLOCK):
        rows = slice(start, start + _BLOCK)
        # The status is written last, so it is read first.
        status, evidence, error = (
            results[name].variable.isel(curve=rows).transpose("curve", "model").values
            for name in ("status", "log10_evidence", "log10_evidence_error")
        )
        status = np.where(np.isnan(evidence) & ~np.isin(status, [*_REASONS]), Status.FAILED, status)
        keep = np.ones(len(status), bool)
        for code, reason in _REASONS.items():
            lacking = keep & (status == code).any(axis=1)
            left_out[reason] += int(lacking.sum())
            keep &= ~lacking
        included[rows] = keep
        unconverged = status[keep] == Status.NOT_CONVERGED
        not_converged += int(unconverged.any(axis=1).sum())
        totals += [*_reduce(evidence[keep], error[keep]), unconverged.sum(axis=0)]

    columns = [*_COUNTS, "probability_sum", "not_converged"]
    frame = pd.DataFrame(totals.T, pd.Index(names, name="model"), columns)
    frame = frame.astype(dict.fromkeys([*_COUNTS, "not_converged"], int))
    frame.insert(0, "parameters", results["n_parameters"].values)
    return ConfidenceTable(
        frame,
        n_curves=int(included.sum()),
        left_out=left_out,
        not_converged=not_converged,
        few_nights=int((results["n_nights"].values[included] < MIN_NIGHTS).sum()),
        misstated_errors=int(results["error_bars_fail"].values[included].sum()),
        simulated=bool(results.attrs["simulated"]),
        estimator=results.attrs["estimator"],
    )


def _reduce(evidence: NDArray[Any], error: NDArray[Any]) -> list[NDArray[Any]]:
    """Each column of `_COUNTS`, then the summed probability, for a block of (curve, model)."""
    n_models = evidence.shape[1]
    best = evidence.argmax(axis=1)
    behind = evidence.max(axis=1, keepdims=True) - evidence
    clear = (behind >= 1).sum(axis=1) == n_models - 1
    odds = 10.0**-behind
    return [
        *((~beaten(evidence, error, k)).sum(axis=0) for k in LEVELS),
        np.bincount(best, minlength=n_models),
        np.bincount(best[clear], minlength=n_models),
        (odds / odds.sum(axis=1, keepdims=True)).sum(axis=0),
    ]


def beaten(evidence: NDArray[Any], error: NDArray[Any], k: float) -> NDArray[np.bool_]:
    """Over (curve, model): whether some other model is decisively better at `k` sigma.

    >>> beaten(np.array([[0.0, 2.2, 9.0]]), np.array([[0.01, 0.01, 5.0]]), k=3)
    array([[ True, False, False]])
    """
    best = evidence.argmax(axis=1, keepdims=True)
    lead = np.take_along_axis(evidence, best, axis=1) - evidence
    result = lead > DECISIVE_DEX + k * np.hypot(np.take_along_axis(error, best, axis=1), error)
    # Where the best model's own error saves a model, a lesser one may still beat it.
    doubtful = (lead > DECISIVE_DEX) & ~result
    for model in np.flatnonzero(doubtful.any(axis=0)):
        rows = doubtful[:, model]
        margin = DECISIVE_DEX + k * np.hypot(error[rows], error[rows, model, None])
        result[rows, model] = (evidence[rows] - evidence[rows, model, None] > margin).any(axis=1)
    return result
