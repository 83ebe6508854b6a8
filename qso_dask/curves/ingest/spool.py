"""Bringing each object's rows together, in any order of input, with little of it in memory.

Rows are written to disk as they come. Once all ids are known they are dealt out to one file
for each block of curves, and each of those is then sorted on its own.
"""

from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from qso_dask.curves.curve import MAX_EPOCHS
from qso_dask.curves.formats.object_columns import ObjectColumns
from qso_dask.curves.rows import ROW, Block, Indices, Progress, Reason, Rows, block_bounds
from qso_dask.curves.tables import cells
from qso_dask.errors import InputError

BUFFER_ROWS = 2**20


class TooLongError(InputError):
    """A curve has more than `MAX_EPOCHS` epochs."""


class Spool:
    """Objects are numbered as they first appear. Only the rows of `wanted` ids are kept."""

    def __init__(self, folder: Path, wanted: pa.Array | None = None) -> None:
        self.ids = pa.array([], pa.large_string())
        self.columns = ObjectColumns()
        self.n_rows: Indices = np.zeros(0, np.int64)
        self._n_usable: Indices = np.zeros(0, np.int64)
        self._folder, self.wanted = folder, wanted
        self._buffer: list[tuple[pa.Array, Rows, dict[str, pa.Array | None]]] = []
        self._buffered = 0
        self._files: list[Path] = []

    def add(self, ids: pa.Array, rows: Rows, columns: dict[str, pa.Array | None]) -> None:
        """`rows["object"]` indexes `ids`, as do `columns`."""
        self._buffer.append((ids.cast(pa.large_string()), rows, columns))
        self._buffered += max(rows.size, len(ids))
        # A flush looks up all known ids, so its share of the time stays bounded only if it is
        # rarer the more of them there are.
        if self._buffered >= max(BUFFER_ROWS, len(self.ids)):
            self.flush()

    def flush(self) -> None:
        if not self._buffer:
            return
        numbers = self._number(pa.concat_arrays([ids for ids, _, _ in self._buffer]))
        pa.default_memory_pool().release_unused()
        for ids, rows, columns in self._buffer:
            own, numbers = numbers[: len(ids)], numbers[len(ids) :]
            rows["object"] = own[rows["object"]]
            self.columns.add(own, columns)
        self.columns.compact()
        parts, self._buffer, self._buffered = [rows for _, rows, _ in self._buffer], [], 0
        wanted = None if self.wanted is None else cells.mask(pc.is_in(self.ids, self.wanted))
        while parts:
            # In pieces, so that neither this nor `blocks` needs a second copy of the whole buffer.
            count = np.searchsorted(np.cumsum([rows.size for rows in parts]), BUFFER_ROWS) + 1
            rows = np.concatenate(parts[:count], dtype=ROW)
            del parts[:count]
            self._save(rows if wanted is None else rows.compress(wanted[rows["object"]]))
        self._check_length(self._n_usable, self.ids)

    def _number(self, ids: pa.Array) -> Indices:
        """Only these ids are hashed: a table of all known ones would take 150 bytes for each."""
        coded = ids.dictionary_encode()
        place = pc.index_in(self.ids, coded.dictionary)
        numbers = np.full(len(coded.dictionary), -1, np.int32)
        numbers[place.drop_null().to_numpy()] = np.flatnonzero(cells.mask(place.is_valid()))
        new = numbers < 0
        numbers[new] = len(self.ids) + np.arange(new.sum())
        self.ids = pa.concat_arrays([self.ids, coded.dictionary.filter(new)])
        return numbers[coded.indices.to_numpy()]

    def _save(self, rows: Rows) -> None:
        self.n_rows = self._tally(self.n_rows, rows["object"])
        self._n_usable = self._tally(self._n_usable, rows["object"][rows["reason"] == Reason.KEPT])
        self._files.append(self._folder / f"rows-{len(self._files)}")
        rows.tofile(self._files[-1])

    def blocks(
        self, curve_of: Indices, ids: pa.Array, progress: Progress
    ) -> Iterator[tuple[int, Block]]:
        """Each block with the number of its first curve.

        `curve_of` gives each object's index in `ids`, or -1 for one to leave out.
        """
        chosen = curve_of >= 0
        self._check_length(np.bincount(curve_of[chosen], self._n_usable[chosen]).astype(int), ids)
        bounds = block_bounds(np.bincount(curve_of[chosen], self.n_rows[chosen]))
        block_of = np.arange(len(bounds)).repeat([stop - start for start, stop in bounds])
        destination = np.where(chosen, block_of[curve_of], len(bounds))
        destination = destination.astype(np.min_scalar_type(len(bounds)))

        for done, file in enumerate(self._files):
            progress("Grouping", done, len(self._files))
            self._deal(_consume(file), destination, len(bounds))
        progress("Grouping", len(self._files), len(self._files))
        for number, (start, stop) in enumerate(bounds):
            rows = _consume(self._folder / f"block-{number}")
            yield start, Block.ordered(rows, curve_of[rows["object"]] - start, stop - start)
            progress("Cleaning", stop, len(ids))

    def _deal(self, rows: Rows, destination: Indices, n_blocks: int) -> None:
        block = destination[rows["object"]]
        rows = rows.take(np.argsort(block, kind="stable"))
        stops = np.bincount(block, minlength=n_blocks)[:n_blocks].cumsum().tolist()
        for number, (start, stop) in enumerate(pairwise([0, *stops])):
            if stop > start:
                with (self._folder / f"block-{number}").open("ab") as stream:
                    stream.write(rows[start:stop].tobytes())

    def _tally(self, counts: Indices, objects: Indices) -> Indices:
        if counts.size < len(self.ids):
            counts = np.pad(counts, (0, len(self.ids) - counts.size))
        np.add.at(counts, objects, 1)
        return counts

    @staticmethod
    def _check_length(counts: Indices, ids: pa.Array) -> None:
        if counts.size and counts.max() > MAX_EPOCHS:
            raise TooLongError(
                f"The curve {ids[int(counts.argmax())].as_py()!r} has over {MAX_EPOCHS:,} epochs, "
                "which is the limit. Give --id-column if it is many objects; otherwise shorten "
                "it with --time-range, or leave it out with --ids."
            )


def _consume(file: Path) -> Rows:
    if not file.exists():
        return np.zeros(0, ROW)
    rows = np.fromfile(file, ROW)
    file.unlink()
    return rows
