"""What shows damage in results of format version 1.

They have no checksums, and Zarr left out any chunk that held nothing but fill values.
"""

from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from qso_dask.curves.store import CurveStore
from qso_dask.errors import InputError
from qso_dask.inference.result import Status
from qso_dask.runs import journal, schema
from qso_dask.runs.folder import RunFolder
from qso_dask.runs.method import stored_model
from qso_dask.storage.chunks import Chunks
from qso_dask.storage.metadata import FILE, Metadata

_FLAGS_IN_HEADER, _BYTE_SHUFFLE = 2, 1


class Results(Protocol):
    """What these checks need of a `ResultStore`."""

    folder: RunFolder
    metadata: Metadata
    models: list[str]
    chunk: int

    def whole(self, name: str) -> NDArray[Any]: ...

    def model_attributes(self, model: str) -> dict[str, Any]: ...

    def chunks(self, variable: str, model: str) -> Chunks: ...

    def journal_paths(self) -> dict[str, list[Path]]: ...


def model_column(store: Results, name: str) -> list[Any]:
    """A variable over `model`. If it is damaged, what the models' groups say it was."""
    try:
        return store.whole(name).tolist()
    except InputError:
        groups = [node for node in store.metadata.nodes if node.count("/") == 1]
        about = {m: store.model_attributes(m) for m in (g.removeprefix("models/") for g in groups)}
        by_label = {attributes["label"]: model for model, attributes in about.items()}
        if name == "model":
            labels = store.whole("model_label").tolist()
            if len(by_label) < len(about) or not by_label.keys() >= set(labels):
                raise
            return [by_label[label] for label in labels]
    models = [stored_model(model, about[model]) for model in store.models]
    return schema.model_table(models)[name]


def column_may_lack(store: Results, chunks: Chunks, number: int) -> bool:
    """Only a per-object column may, where the run's curves do not have other values for it."""
    name = chunks.name
    if name in schema.RESERVED or "/" in name or not _has_own_metadata(store, name):
        return False
    if not store.folder.curves.exists():
        return number > 0 or name not in ("n_epochs", "n_nights")
    start, curves = number * chunks.size, CurveStore.open(store.folder.curves)
    values = curves.values(f"objects/{name}", start, start + chunks.size)
    return schema.equal(values, chunks.empty(len(values)))


def status_may_lack(store: Results, model: str, number: int) -> bool:
    """Evidences are written before their status, but are in the journal until it is."""
    if not _has_own_metadata(store, "status"):
        return False
    if not store.chunks("log10_evidence", model).path(number).exists():
        return True
    paths = store.journal_paths()[model]
    return any(journal.first_row(path) // store.chunk == number for path in paths)


def written_for(store: Results, variable: str, model: str, number: int) -> list[Status]:
    """The statuses that show that this chunk of a task's `variable` was written."""
    status = store.chunks("status", model).path(number)
    # Version 0.1.0 wrote all of a chunk's files itself, except when a run grew. Zarr shuffles the
    # bits of a status, where that version shuffled bytes.
    all_written = status.exists() and status.read_bytes()[_FLAGS_IN_HEADER] & _BYTE_SHUFFLE
    if all_written or not _has_own_metadata(store, store.chunks(variable, model).name):
        return [status for status in Status if status != Status.PENDING]
    return [] if variable == "flags" else [Status.OK, Status.NOT_CONVERGED]


def check_statuses(store: Results, model: str, status: NDArray[Any]) -> None:
    if not np.isin(status, list(Status)).all():
        raise store.metadata.damaged(f"the status of {model} is corrupt")


def _has_own_metadata(store: Results, name: str) -> bool:
    return (store.folder.results / name / FILE).exists()
