"""Writing simulated curves to a store as they are drawn, uncut and with their truth."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qso_dask.curves.bands import Bands
from qso_dask.curves.options import Cuts
from qso_dask.curves.rows import (
    BLOCK_ROWS,
    MAX_BLOCK_CURVES,
    ROW,
    Block,
    Indices,
    Progress,
    Reason,
    reject,
)
from qso_dask.curves.store_writer import StoreWriter
from qso_dask.models import truth
from qso_dask.models.model import Model
from qso_dask.models.simulated import Simulated
from qso_dask.text import counted

_LARGEST_MAG = 1e100
"""Beyond this a magnitude has overflowed, or its square soon would."""
_NO_CUTS = Cuts(max_error=None, max_deviation=None, max_gap=None, keep_repeats=True)
_FAR = Cuts().max_deviation

Drawn = tuple[Model, Simulated]


@dataclass(eq=False)
class SimulatedStore:
    """What is to be said of the curves is gathered here, until `write`."""

    source: str
    error_factor: float
    band: str | None = None
    bands: Bands | None = None
    time_system: str = "days"
    notes: list[str] = field(default_factory=list)
    _columns: list[tuple[str, NDArray[Any], Indices, Mapping[str, Any]]] = field(
        default_factory=list
    )

    def add_column(self, name: str, values: NDArray[Any], places: Indices, **about: Any) -> None:
        """Each curve has the value at its place."""
        self._columns.append((name, values, places, about))

    def write(
        self,
        path: Path,
        models: list[Model],
        drawn: Iterator[Drawn],
        count: int,
        progress: Progress,
    ) -> None:
        """The true parameters wait in files beside `path`, since a store takes a column whole."""
        writer, parameters = StoreWriter(path, self.bands), truth.parameter_columns(models)
        done = n_far = n_lost = 0
        for batch in _batches(drawn):
            kept, lost = _blocks([curve for _, curve in batch], self.error_factor)
            writer.append([truth.curve_id(done + k, count) for k in range(len(batch))], kept, lost)
            far = np.abs(kept.rows["mag"] - kept.median(kept.rows["mag"])) > _FAR
            n_far += int(np.count_nonzero(kept.sum(far)))
            n_lost += int(np.count_nonzero(lost.counts))
            pairs = [(model, curve.values) for model, curve in batch]
            for name, values in truth.parameter_values(parameters, pairs).items():
                with path.with_name(name).open("ab") as file:
                    values.tofile(file)
            done += len(batch)
            progress("Simulating", done, count)
        for name, values, places, about in self._columns:
            writer.add_column(name, values[places], dict(about))
        for name, about in parameters.items():
            writer.add_column(name, np.fromfile(path.with_name(name)), about)
        if n_far:
            curves = counted(n_far, "curve")
            self.notes.append(f"Over {_FAR:g} mag from the median, and not cut: epochs of {curves}")
        if n_lost:
            self.notes.append(
                f"Ran away beyond {_LARGEST_MAG:g} mag: {counted(n_lost, 'curve')}, whose "
                "overflowing epochs are the dropped rows"
            )
        writer.close(self._attributes())

    def _attributes(self) -> dict[str, Any]:
        summary: dict[str, Any] = {"read_as": [], "options": [], "skipped_files": []}
        return {
            "source": self.source,
            "simulated": True,
            "band": self.band,
            "time_system": self.time_system,
            "cuts": _NO_CUTS.model_dump(mode="json") | {"survey_time_range": None},
            "options": {},
            "skipped_files": [],
            "summary": summary | {"unread_rows": {}, "left_out": {}, "notes": self.notes},
        }


def _batches(drawn: Iterator[Drawn]) -> Iterator[list[Drawn]]:
    batch, epochs = [], 0
    for model, curve in drawn:
        batch.append((model, curve))
        epochs += len(curve.time)
        if epochs >= BLOCK_ROWS or len(batch) == MAX_BLOCK_CURVES:
            yield batch
            batch, epochs = [], 0
    if batch:
        yield batch


def _blocks(curves: list[Simulated], error_factor: float) -> tuple[Block, Block]:
    """The epochs, and those that no number can hold."""
    counts = [len(curve.time) for curve in curves]
    rows = np.zeros(sum(counts), ROW)
    for name in ("time", "mag", "mag_err"):
        rows[name] = np.concatenate([getattr(curve, name) for curve in curves])
    rows["band"] = np.concatenate([np.broadcast_to(c.band, len(c.time)) for c in curves])
    rows["mag_err"] *= error_factor
    reject(rows, ~(np.abs(rows["mag"]) <= _LARGEST_MAG), Reason.MISSING_VALUE)
    block = Block.ordered(rows, np.arange(len(curves)).repeat(counts), len(curves))
    kept = block.rows["reason"] == Reason.KEPT
    return block.where(kept), block.where(~kept)
