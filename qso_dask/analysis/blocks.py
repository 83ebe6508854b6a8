"""The evidences of some models, a block of curves at a time, and an account of what is missing."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from qso_dask.curves.quality import MIN_NIGHTS
from qso_dask.errors import InputError
from qso_dask.inference.result import Status
from qso_dask.models.model import Model
from qso_dask.models.registry import SETS, select_models, words
from qso_dask.options import Models
from qso_dask.text import counted, some

BLOCK = 65_536

_REASONS = {
    Status.TOO_FEW_EPOCHS: "with too few epochs",
    Status.FAILED: "with a failed task",
    Status.PENDING: "not computed yet",
}
"""Why a curve is left out; of several, the first counts."""


def split_names(models: Any) -> Iterable[Any]:
    return (
        words(models)
        if isinstance(models, str)
        else [models]
        if isinstance(models, Model)
        else models
    )


def model_names(results: xr.Dataset, models: Models = None) -> list[str]:
    """The names that `models` stands for, each once. The run must have them all."""
    own = [str(name) for name in results["model"].values]
    if models is None:
        return own
    names = []
    for item in split_names(models):
        word = getattr(item, "name", item)
        try:
            names += [word] if word in own else [model.name for model in select_models(word)]
        except InputError:
            names.append(word)
    if not names:
        raise InputError(f"No model was named; the run has {', '.join(own)}")
    if absent := [name for name in names if name not in own]:
        raise InputError(f"The run lacks {some(absent, 30)}; it has {', '.join(own)}")
    return list(dict.fromkeys(names))


def part_of_set(results: xr.Dataset, name: str) -> list[str]:
    """Those models of a built-in set that the run has."""
    own = model_names(results)
    return [model for model in SETS[name] if model in own]


def rivals(results: xr.Dataset, name: str) -> list[str]:
    """Among which models the paper calls one best: those of a set, or else all of the run's."""
    names = part_of_set(results, name)
    return names if len(names) > 1 else model_names(results)


def row_blocks(results: xr.Dataset) -> list[slice]:
    """At least one, so that a selection of no curves still gives its empty columns."""
    return [slice(i, i + BLOCK) for i in range(0, max(1, results.sizes["curve"]), BLOCK)]


@dataclass(frozen=True, eq=False)
class Block:
    """Arrays over (curve, model), for the curves that have an evidence for every model."""

    rows: NDArray[np.intp]
    evidence: NDArray[Any]
    error: NDArray[Any]
    unconverged: NDArray[np.bool_]


class Evidences:
    """Iterate over it once for the blocks; after that it knows which curves were left out."""

    def __init__(self, results: xr.Dataset, models: Models = None) -> None:
        if not {"curve", "model"} <= set(results.dims):
            raise InputError(
                "This needs a run's results over (curve, model); "
                "select with lists, as in .sel(curve=[name]), which keep both dimensions"
            )
        self.names = model_names(results, models)
        self.results = results.sel(model=self.names)
        self.included = np.zeros(results.sizes["curve"], bool)
        self.left_out = dict.fromkeys(_REASONS.values(), 0)
        self._unconverged_curves = self._unconverged_tasks = 0

    def __iter__(self) -> Iterator[Block]:
        for rows in row_blocks(self.results):
            # The status is written last, so it is read first.
            status, evidence, error = (
                self.results[name].variable.isel(curve=rows).transpose("curve", "model").values
                for name in ("status", "log10_evidence", "log10_evidence_error")
            )
            unexplained = np.isnan(evidence) & ~np.isin(status, [*_REASONS])
            status = np.where(unexplained, Status.FAILED, status)
            keep = np.ones(len(status), bool)
            for code, reason in _REASONS.items():
                lacking = keep & (status == code).any(axis=1)
                self.left_out[reason] += int(lacking.sum())
                keep &= ~lacking
            self.included[rows] = keep
            unconverged = status[keep] == Status.NOT_CONVERGED
            self._unconverged_curves += int(unconverged.any(axis=1).sum())
            self._unconverged_tasks += int(unconverged.sum())
            yield Block(rows.start + np.flatnonzero(keep), evidence[keep], error[keep], unconverged)

    def complete(self) -> NDArray[np.bool_]:
        """Which curves have every evidence, in place of iterating."""
        for _ in self:
            pass
        return self.included

    @property
    def totals(self) -> dict[str, int]:
        return {"curves": int(self.included.sum()), "curves_left_out": sum(self.left_out.values())}

    @property
    def extent(self) -> str:
        kind = "simulated curves" if self.results.attrs["simulated"] else "curves"
        return f"{self.included.sum():,} of {self.included.size:,} {kind}"

    def missing(self) -> str:
        reasons = ", ".join(f"{n:,} {reason}" for reason, n in self.left_out.items() if n)
        left_out = counted(sum(self.left_out.values()), "curve")
        return f"Left out: {left_out} ({reasons})." if reasons else "Left out: none."

    def notes(self) -> list[str]:
        """What a caption must say about the curves that are in, and those that are not."""
        notes = [self.missing(), "Not converged: none."]
        if self._unconverged_curves:
            notes[1] = (
                f"Not converged: {counted(self._unconverged_tasks, 'evidence')} on "
                f"{counted(self._unconverged_curves, 'curve')}; these enter with their own errors."
            )
        if few := int((self.results["n_nights"].values[self.included] < MIN_NIGHTS).sum()):
            notes.append(
                f"Under {MIN_NIGHTS} nights: {counted(few, 'curve')} in the table; "
                "so few nights say little about variability."
            )
        suspect = int(self.results["error_bars_fail"].values[self.included].sum())
        if suspect and "ou_robust" not in self.names:
            notes.append(
                f"Suspect error bars: {counted(suspect, 'curve')} in the table, "
                "whose close epochs do not scatter as stated; that can pass for structure."
            )
        if priors := self.results.attrs.get("priors_summary"):
            notes.append(f"Priors: {priors}.")
        return notes + estimator_notes(self.results)


def estimator_notes(results: xr.Dataset) -> list[str]:
    caution = (
        "These evidences are averages over prior draws, which can be many dex too low "
        "for periodic models while stating a small error."
    )
    return [caution] if results.attrs["estimator"] == "prior" else []
