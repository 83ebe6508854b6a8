"""A run's results as an xarray Dataset."""

from collections.abc import Callable
from copy import deepcopy
from functools import partial
from typing import Annotated, Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray
from xarray.backends import BackendArray
from xarray.core import indexing

from qso_dask.errors import InputError, did_you_mean
from qso_dask.options import RunPath, keyword, public
from qso_dask.runs import schema
from qso_dask.runs.attributes import for_dataset
from qso_dask.runs.folder import RunFolder
from qso_dask.runs.store import ResultStore, at_rows
from qso_dask.storage.chunks import TEXT, Chunks

LOAD_BYTES = 100_000_000
"""Results up to this size are read at once; larger ones as they are used."""

Reader = Callable[[slice], NDArray[Any]]


@public
def open_results(
    run: RunPath,
    model: Annotated[str | None, keyword("One of its models, for its parameters.")] = None,
) -> xr.Dataset:
    """The evidences of a run, or one model's parameters.

    The run may be unfinished, and still going: tasks yet to be done have the status `pending`.
    Reading a damaged part raises an InputError that names it.

    Returns
    -------
    Dataset
        Over ``(curve, model)`` or, given `model`, over ``(curve, statistic)``.

    Examples
    --------
    >>> best = qd.open_results("runs/demo").log10_evidence.idxmax("model")
    >>> tau = qd.open_results("runs/demo", "ou").tau.sel(statistic="median")
    """
    store = ResultStore(RunFolder.find(run))
    if model is not None and model not in store.models:
        raise InputError(
            f"The run has no model {model!r}.{did_you_mean(model, store.models)} "
            f"It has {', '.join(store.models)}"
        )
    of_tasks = partial(store.read, journalled=store.journalled())
    group = "" if model is None else f"models/{model}"
    arrays: dict[str, _OnDemand] = {}
    # The evidences go first, or a printed Dataset would hide them among the per-object columns.
    for name in sorted(store.metadata.arrays(group), key=lambda n: n not in schema.TASK_VARIABLES):
        chunks = Chunks(store.metadata, f"{group}/{name}".lstrip("/"))
        if model is None and name in schema.TASK_VARIABLES:
            arrays[name] = _ByModel(chunks, [partial(of_tasks, name, m) for m in store.models])
        elif model is not None and name in store.variables(model):
            arrays[name] = _OnDemand(chunks, [partial(of_tasks, name, model)])
        else:
            arrays[name] = _OnDemand(chunks, [partial(store.column, chunks.name)])

    at_once = sum(array.size * array.dtype.itemsize for array in arrays.values()) <= LOAD_BYTES
    variables: dict[str, Any] = dict.fromkeys(arrays)
    # A live driver writes the status last, so it is read first.
    for name in sorted(arrays, key=lambda name: name != "status"):
        node = store.metadata.node(arrays[name].name)
        dimensions = tuple(node["dimension_names"])
        data = arrays[name].whole() if at_once or dimensions == (name,) else arrays[name].lazy()
        variables[name] = xr.Variable(dimensions, data, deepcopy(node["attributes"]), fastpath=True)
    attributes = store.attrs if model is None else store.model_attributes(model)
    return xr.Dataset(variables, attrs=for_dataset(deepcopy(attributes)))


class _OnDemand(BackendArray):
    """A variable whose values are read when they are used.

    Text becomes Python's own strings: `where` and `idxmax` fail on numpy's, which hold no NaN.
    """

    def __init__(self, chunks: Chunks, readers: list[Reader]) -> None:
        self.name, self.shape, self._chunk = chunks.name, chunks.shape, chunks.size
        self.dtype = np.dtype(object) if chunks.dtype == TEXT else chunks.dtype
        self._readers = readers

    def whole(self) -> NDArray[Any]:
        return self._read((slice(None),) * len(self.shape))

    def lazy(self) -> Any:
        data: Any = indexing.LazilyIndexedArray(self)
        return indexing.MemoryCachedArray(indexing.CopyOnWriteArray(data))

    def __getitem__(self, key: indexing.ExplicitIndexer) -> Any:
        support = indexing.IndexingSupport.OUTER
        return indexing.explicit_indexing_adapter(key, self.shape, support, self._read)

    def _read(self, key: tuple[Any, ...]) -> NDArray[Any]:
        block = self._rows(self._readers[0], key[0])[:, *key[1:]].astype(self.dtype, copy=False)
        return block[0, ...] if isinstance(key[0], int | np.integer) else block

    def _rows(self, read: Reader, rows: Any) -> NDArray[Any]:
        if isinstance(rows, slice):
            start, stop, step = rows.indices(self.shape[0])
            if step == 1:
                return read(slice(start, stop))
            rows = np.arange(start, stop, step)
        return at_rows(read, np.atleast_1d(rows) % self.shape[0], self._chunk)


class _ByModel(_OnDemand):
    """Over (curve, model), with a reader for each model. It is too large to keep once read."""

    def lazy(self) -> Any:
        return indexing.LazilyIndexedArray(self)

    def _read(self, key: tuple[Any, ...]) -> NDArray[Any]:
        rows, models = key
        n_rows = len(range(self.shape[0])[rows]) if isinstance(rows, slice) else np.size(rows)
        chosen = np.arange(self.shape[1])[models]
        block = np.empty((chosen.size, n_rows), self.dtype)
        for column, k in zip(block, np.atleast_1d(chosen).tolist(), strict=True):
            column[:] = self._rows(self._readers[k], rows)
        block = block.T if chosen.ndim else block[0]
        return block[0, ...] if isinstance(rows, int | np.integer) else block
