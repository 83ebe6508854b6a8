"""Carrying a run's results over to a new store, when the run grows, is repaired or is upgraded."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qso_dask.errors import InputError
from qso_dask.inference.result import Status
from qso_dask.runs import journal
from qso_dask.runs.damage import Damage
from qso_dask.runs.store import Journalled, ResultStore, at_rows


@dataclass(frozen=True, eq=False)
class Earlier:
    """The sound results of `store` and of its journal, in the order of the requested curves."""

    store: ResultStore
    damage: Damage
    rows: NDArray[np.intp]
    """For each requested curve, its row in `store`, or -1 if it is new."""

    def read(self, variable: str, model: str, block: slice) -> NDArray[Any]:
        """A task that is new, or lost, reads as pending."""
        rows, read = self.rows[block], partial(self._sound, variable, model)
        values = self.store.chunks(variable, model).empty(rows.size)
        values[rows >= 0] = at_rows(read, rows[rows >= 0], self.store.chunk)
        return values

    def lost(self, model: str) -> NDArray[np.bool_]:
        """Which of the requested curves had a result of `model` that is lost, or may have had."""
        lost = np.zeros(self.store.n_curves, bool)
        for number, block in enumerate(self.store.blocks()):
            if (model, number) in self.damage.lost:
                lost[block] = True
                with suppress(InputError):
                    lost[block] = self.store.read("status", model, block) != Status.PENDING
        return lost[self.rows] & (self.rows >= 0)

    def copy_to(self, new: ResultStore) -> None:
        """`new` is of the requested curves, all pending, and no reader sees it yet."""
        in_journal = {
            (model, journal.first_row(path) // self.store.chunk)
            for model, paths in self.store.journal_paths().items()
            for path in paths
        }
        changed, in_place = self.damage.lost | in_journal, self._same_files(new)
        for number, block in enumerate(new.blocks()):
            for model in self.store.models:
                status = self.read("status", model, block)
                if (status == Status.PENDING).all():
                    continue
                for variable in self.store.variables(model):
                    if variable == "failure" and not (status == Status.FAILED).any():
                        continue
                    chunks = new.chunks(variable, model)
                    (path := chunks.path(number)).unlink(missing_ok=True)
                    if in_place and (model, number) not in changed:
                        # A link takes no time or space, where the file system has them.
                        with suppress(OSError):
                            path.hardlink_to(self.store.chunks(variable, model).path(number))
                    if not path.exists():
                        path.write_bytes(chunks.encode(self.read(variable, model, block)))

    def _same_files(self, new: ResultStore) -> bool:
        old = self.store
        same_rows = np.array_equal(self.rows, np.arange(old.n_curves))
        return old.metadata.has_checksums and same_rows and old.chunk == new.chunk

    @cached_property
    def _journalled(self) -> Journalled:
        return self.store.journalled()

    def _sound(self, variable: str, model: str, rows: slice) -> NDArray[Any]:
        """`rows` lie in one chunk."""
        if (model, rows.start // self.store.chunk) in self.damage.lost:
            block = self.store.chunks(variable, model).empty(rows.stop - rows.start)
        else:
            block = self.store.read(variable, model, rows)
        for entry in self._journalled[model]:
            entry.overlay(variable, block, rows.start)
        return block
