"""Reading `results.zarr` with its journal, and moving the journal into it.

Every chunk must exist, except in the variables of tasks. There the status, whose own chunks always
exist and are written last, says which must.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qso_dask.curves.bands import Bands
from qso_dask.curves.store import matches_digest
from qso_dask.errors import InputError
from qso_dask.inference.result import STATISTICS, Status
from qso_dask.models.model import Model
from qso_dask.runs import format1, journal, schema
from qso_dask.runs.attributes import from_stored
from qso_dask.runs.folder import RunFolder
from qso_dask.runs.journal import Entry
from qso_dask.runs.method import stored_model
from qso_dask.storage.chunks import Chunks
from qso_dask.storage.files import sync
from qso_dask.storage.metadata import FILE, Metadata

Journalled = Mapping[str, Sequence[Entry]]
"""Entries by model."""

_REMEDY = (
    "Copy it again, or repeat the command that made it, such as `qso-dask run`, "
    "which computes again what was lost"
)
_BEYOND_REPAIR = (
    "Nothing else in the run says what that held: copy it again, or run again with a new --out"
)
_DONE = [status for status in Status if status != Status.PENDING]


class ResultStore:
    """Whatever reads a damaged file raises an InputError that names it.

    Only the driver that has claimed the folder may absorb the journal.
    """

    def __init__(self, folder: RunFolder, to_repair: bool = False) -> None:
        """With `to_repair`, the run's copy of the metadata stands in for a damaged original."""
        self.folder = folder
        arriving = not to_repair and not folder.results.exists() and folder.is_being_prepared
        if arriving or not folder.has_results:
            hint = "it has no results yet" if folder.driver() else "it has no readable results.zarr"
            reason = hint if folder.path.exists() else "there is no such folder"
            raise InputError(f"Cannot open the run {folder.path}: {reason}")
        metadata = Metadata(folder.results, schema.FORMAT, _BEYOND_REPAIR, folder.spare_metadata)
        self.metadata = metadata
        if to_repair:
            metadata.prefer_what_fits()
        if not metadata.is_ours:
            raise InputError(f"{folder.results} does not hold the results of a qso-dask run")
        self.attrs = from_stored(metadata.attrs, root=True)
        if self.attrs["format_version"] > schema.FORMAT.version:
            raise InputError(
                f"{folder.results} has format version {self.attrs['format_version']}; "
                f"open it with qso-dask {self.attrs['package_version']}, which wrote it"
            )
        self._chunks: dict[tuple[str, str], Chunks] = {}
        self.models: list[str] = self.model_column("model")
        if not metadata.has_checksums and not self.is_gaining_models():
            metadata.check_without_checksum()
        for model in self.models:
            metadata.node(f"models/{model}")
        curve = Chunks(metadata, "curve")
        self.n_curves, self.chunk = len(curve), curve.size
        metadata.remedy = _REMEDY
        if metadata.fault and not to_repair:
            raise metadata.damaged(metadata.fault)

    @property
    def bands(self) -> Bands | None:
        return Bands.in_attributes(self.attrs)

    def is_gaining_models(self) -> bool:
        """Whether a driver is adding models, or was killed while it did."""
        groups = (path for path in self.folder.results.glob("models/*") if path.is_dir())
        return any(group.name not in self.models for group in groups)

    def column(self, name: str, rows: slice) -> NDArray[Any]:
        """Of a variable that is no task's, such as `redshift` or `models/ou/curve`."""
        chunks = Chunks(self.metadata, name)
        if self.metadata.has_checksums:
            return chunks.read(rows)
        values = chunks.read(rows, partial(format1.column_may_lack, self, chunks))
        if len(values) == len(chunks):
            self.check_labels(name, values)
        return values

    def check_labels(self, name: str, values: NDArray[Any]) -> None:
        """Refuse all the `values` of the array `name`, if the metadata show them to be wrong."""
        own, digest = name.rpartition("/")[2], self.attrs["input_digest"]
        if own in ("curve", "curve_digest") and not matches_digest(values, digest):
            raise self.metadata.damaged(f"{name} does not match the digest in {FILE}")
        if own == "statistic" and tuple(values.tolist()) != STATISTICS:
            raise self.metadata.damaged(f"{name} is corrupt")

    def whole(self, name: str) -> NDArray[Any]:
        return self.column(name, slice(None))

    def __len__(self) -> int:
        return self.n_curves

    def curve_id(self, row: int) -> str:
        return str(self.column("curve", slice(row, row + 1))[0])

    def object_columns(self) -> list[str]:
        return [name for name in self.metadata.arrays() if name not in schema.RESERVED]

    def model_column(self, name: str) -> list[Any]:
        """One of the variables over `model`. The metadata repeat them, from version 2 on."""
        table = self.shared_attributes().get("table")
        return table[name] if table else format1.model_column(self, name)

    def shared_attributes(self) -> dict[str, Any]:
        """Those of the group `models`."""
        return from_stored(self.metadata.node("models")["attributes"])

    def model_attributes(self, model: str) -> dict[str, Any]:
        return from_stored(self.metadata.node(f"models/{model}")["attributes"])

    def definitions(self) -> dict[str, Model]:
        """The run's models by name, those of its user too."""
        return {name: stored_model(name, self.model_attributes(name)) for name in self.models}

    def variables(self, model: str) -> list[str]:
        """All that is stored for a task, with `status` last."""
        own = sorted(set(self.metadata.arrays(f"models/{model}")) - {"curve", "statistic", "band"})
        return [*own, *schema.TASK_VARIABLES]

    def blocks(self) -> Iterator[slice]:
        for start in range(0, self.n_curves, self.chunk):
            yield slice(start, min(start + self.chunk, self.n_curves))

    def fingerprint(self, model: str) -> str:
        return journal.fingerprint(self.attrs, model, self.model_attributes(model))

    def journal_paths(self) -> dict[str, list[Path]]:
        found = journal.paths_by_fingerprint(self.folder.journal)
        return {m: found.get(self.fingerprint(m), []) if found else [] for m in self.models}

    def journalled(self) -> Journalled:
        """Work not yet in the store. Read this first: what leaves it is in the store by then."""
        return {model: self._entries(model, paths) for model, paths in self.journal_paths().items()}

    def chunks(self, variable: str, model: str) -> Chunks:
        if (variable, model) not in self._chunks:
            shared = variable in schema.TASK_VARIABLES
            name = variable if shared else f"models/{model}/{variable}"
            column = (self.models.index(model),) if shared else ()
            self._chunks[variable, model] = Chunks(self.metadata, name, column)
        return self._chunks[variable, model]

    def read(
        self, variable: str, model: str, rows: slice, journalled: Journalled | None = None
    ) -> NDArray[Any]:
        """One variable of a model's tasks, with what `journalled` has for them."""
        chunks, start = self.chunks(variable, model), rows.start or 0
        read = partial(chunks.read, rows, partial(self._may_lack, variable, model))
        block, checksums = read(), self.metadata.has_checksums
        if variable == "status" and not checksums:
            format1.check_statuses(self, model, block)
        if (checksums or variable in schema.TASK_VARIABLES) and (blank := _blank(block)).any():
            ok = self.read("status", model, rows) == Status.OK
            # A live driver may have written both since the first reading.
            if (blank & ok).any() and (stale := _blank(block := read()) & ok).any():
                key = chunks.key((start + int(stale.argmax())) // self.chunk)
                raise self.metadata.damaged(f"{key} lacks the values of finished tasks")
        for entry in (journalled or {}).get(model, ()):
            entry.overlay(variable, block, start)
        return block

    def absorb(self, model: str, paths: Iterable[Path], skip_torn: bool = False) -> None:
        """Move journal files into the store, writing each chunk once.

        A file is removed only when its values are on the disk, so a power cut loses none.
        """
        by_chunk = defaultdict(list)
        for path in paths:
            by_chunk[journal.first_row(path) // self.chunk].append(path)
        for number, files in by_chunk.items():
            entries = self._entries(model, files) if skip_torn else [*map(journal.read, files)]
            rows = slice(number * self.chunk, (number + 1) * self.chunk)
            before = self.read("status", model, rows)
            failures = (before == Status.FAILED).any() or any(entry.causes for entry in entries)
            for variable in self.variables(model) if entries else ():
                if variable == "failure" and not failures:
                    continue
                chunks = self.chunks(variable, model)
                if (before == Status.PENDING).all():
                    block = chunks.empty(before.size)
                else:
                    block = self.read(variable, model, rows)
                for entry in entries:
                    entry.overlay(variable, block, rows.start)
                chunks.write(number, block)
                sync(chunks.path(number).parent)
            for path in files:
                path.unlink(missing_ok=True)

    def absorb_journal(self) -> None:
        """Move in all that workers have left, and drop what is damaged or of another run."""
        for model, paths in self.journal_paths().items():
            self.absorb(model, paths, skip_torn=True)
        journal.clear(self.folder.journal)

    def _entries(self, model: str, paths: Iterable[Path]) -> list[Entry]:
        wanted = set(self.variables(model)) - {"failure"}
        entries = filter(None, map(journal.read_if_whole, paths))
        return [entry for entry in entries if entry.values.keys() >= wanted]

    def _may_lack(self, variable: str, model: str, number: int) -> bool:
        checksums = self.metadata.has_checksums
        if variable == "status":
            return not checksums and format1.status_may_lack(self, model, number)
        status = self.read("status", model, slice(number * self.chunk, (number + 1) * self.chunk))
        if variable == "failure":
            return not (status == Status.FAILED).any()
        written = _DONE if checksums else format1.written_for(self, variable, model, number)
        return not np.isin(status, written).any()


def at_rows(read: Callable[[slice], NDArray[Any]], rows: NDArray[Any], chunk: int) -> NDArray[Any]:
    """The values at `rows`, in any order, by one `read` of each chunk that holds some."""
    if not rows.size:
        return read(slice(0, 0))
    order = np.argsort(rows // chunk, kind="stable")
    parts = np.split(rows[order], np.flatnonzero(np.diff(rows[order] // chunk)) + 1)
    found = np.concatenate(
        [read(slice(own.min(), own.max() + 1))[own - own.min()] for own in parts]
    )
    values = np.empty_like(found)
    values[order] = found
    return values


def _blank(block: NDArray[Any]) -> NDArray[np.bool_]:
    """The rows that have no value, or no median."""
    if block.dtype.kind != "f":
        return np.zeros(0, bool)
    return np.isnan(block.reshape(len(block), math.prod(block.shape[1:]))[:, 0])
