"""A run's results as an xarray Dataset."""

import os
from copy import deepcopy
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray
from xarray.backends import BackendArray, ZarrStore
from xarray.core import indexing

from qso_dask.errors import InputError, did_you_mean
from qso_dask.survey import schema
from qso_dask.survey.folder import RunFolder
from qso_dask.survey.store import Journalled, ResultStore

LOAD_BYTES = 100_000_000
"""Results up to this size are read at once; larger ones as they are used."""


def open_results(run: str | os.PathLike[str], model: str | None = None) -> xr.Dataset:
    """The evidences of a run over (curve, model) or, given `model`, that model's parameters.

    The run may be unfinished, and still going: tasks yet to be done have the status `pending`.
    """
    store = ResultStore(RunFolder.find(run))
    if model is not None and model not in store.models:
        raise InputError(
            f"The run has no model {model!r}.{did_you_mean(model, store.models)} "
            f"It has {', '.join(store.models)}"
        )
    journalled = store.journalled()
    group = store.root if model is None else store.root[f"models/{model}"]
    results = xr.open_dataset(ZarrStore(group, use_zarr_fill_value_as_mask=False), engine="store")
    results.attrs = deepcopy(results.attrs)
    if model is None:
        # Ahead of the per-object columns, among which a printed Dataset would hide them.
        results = results[list(dict.fromkeys([*schema.TASK_VARIABLES, *results.data_vars]))]
    # The store reads the evidences several times as fast as xarray does.
    if model is None or any(journalled.values()):
        for name in schema.TASK_VARIABLES if model is None else map(str, results.data_vars):
            stored = results.variables[name]
            data = indexing.LazilyIndexedArray(_WithJournal(store, journalled, name, model, stored))
            results[name] = xr.Variable(stored.dims, data, stored.attrs)
    results = _with_plain_text(results)
    if results.nbytes <= LOAD_BYTES:
        # A live driver writes the status last, so it is read first.
        for name in sorted(map(str, results.variables), key=lambda name: name != "status"):
            with store.reading():
                results.variables[name].load()
    return results


def _with_plain_text(results: xr.Dataset) -> xr.Dataset:
    """Text as Python's own strings: `where` and `idxmax` fail on numpy's, which hold no NaN."""
    for name, stored in dict(results.variables).items():
        if stored.dtype.kind == "T":
            data = indexing.LazilyIndexedArray(_AsObjects(stored))
            results[name] = xr.Variable(stored.dims, data, stored.attrs)
    return results


class _OnDemand(BackendArray):
    """A variable whose values are read when they are used."""

    shape: tuple[int, ...]

    def __getitem__(self, key: indexing.ExplicitIndexer) -> Any:
        support = indexing.IndexingSupport.BASIC
        return indexing.explicit_indexing_adapter(key, self.shape, support, self._read)

    def _read(self, key: tuple[int | slice, ...]) -> NDArray[Any]:
        raise NotImplementedError


class _AsObjects(_OnDemand):
    def __init__(self, stored: xr.Variable) -> None:
        self.stored, self.shape, self.dtype = stored, stored.shape, np.dtype(object)

    def _read(self, key: tuple[int | slice, ...]) -> NDArray[Any]:
        return self.stored[key].values.astype(object)


class _WithJournal(_OnDemand):
    """Has journalled results in place of pending ones."""

    def __init__(
        self,
        store: ResultStore,
        journalled: Journalled,
        name: str,
        model: str | None,
        stored: xr.Variable,
    ) -> None:
        self.store, self.journalled, self.name, self.model = store, journalled, name, model
        self.shape, self.dtype = stored.shape, stored.dtype

    def _read(self, key: tuple[int | slice, ...]) -> NDArray[Any]:
        span = range(self.shape[0])[key[0]]
        wanted = (
            np.arange(span.start, span.stop, span.step)
            if isinstance(span, range)
            else np.int64(span)
        )
        rows = slice(int(wanted.min()), int(wanted.max()) + 1) if wanted.size else slice(0, 0)
        if self.model is not None:
            block = self.store.read(self.name, self.model, rows, self.journalled)
        else:
            block = np.empty((self.shape[1], rows.stop - rows.start), self.dtype).T
            for k in np.atleast_1d(np.arange(self.shape[1])[key[1]]).tolist():
                block[:, k] = self.store.read(
                    self.name, self.store.models[k], rows, self.journalled
                )
        return np.asarray(block[:, *key[1:]][wanted - rows.start], self.dtype)
