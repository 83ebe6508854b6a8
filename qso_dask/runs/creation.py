"""Making an empty `results.zarr`, and giving it models."""

import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import zarr
from numpy.typing import NDArray

from qso_dask import __version__
from qso_dask.curves.bands import Bands
from qso_dask.curves.store import CurveStore
from qso_dask.inference.result import ATTRIBUTES, STATISTICS, Status
from qso_dask.models.model import Model
from qso_dask.models.parts.bands import BY_BAND
from qso_dask.runs import schema
from qso_dask.runs.attributes import to_stored
from qso_dask.runs.method import Method
from qso_dask.runs.schema import MODEL_VARIABLES, TASK_VARIABLES, group_scalars, model_table
from qso_dask.runs.store import ResultStore
from qso_dask.storage.chunks import TEXT, encoding

_MAX_MODELS = 1024


def create(path: Path, curves: CurveStore, attributes: Mapping[str, Any]) -> None:
    """A store of these curves and no model, which is unreadable until `publish`."""
    root = zarr.create_group(path, attributes=to_stored(attributes))
    chunk = min(len(curves), schema.CHUNK)
    _write(root, "curve", "curve", curves.ids, chunk, {"long_name": "id of the object"})
    _write(root, "curve_digest", "curve", curves.digests, chunk, {"long_name": "hash of the data"})
    for name, values in curves.objects.items():
        _write(root, name, "curve", values, chunk, curves.column_attributes(name))
    for name, dtype in TASK_VARIABLES.items():
        shape = {"curve": len(curves), "model": 0}
        _create(root, name, shape, (chunk, 1), dtype, ATTRIBUTES[name])
    for name, meaning in MODEL_VARIABLES.items():
        kind = "i8" if name == "n_parameters" else TEXT
        _create(root, name, {"model": 0}, (_MAX_MODELS,), kind, {"long_name": meaning})
    root.create_group("models")


def add_models(path: Path, methods: Sequence[Method], before: ResultStore | None) -> None:
    """Append pending models to those of `before`. Readers see none of them until `publish`."""
    groups, models = _GroupMaker(path), [method.model for method in methods]
    for method, model in zip(methods, models, strict=True):
        attributes = {"label": model.label, "package_version": __version__, **method.describe()}
        groups.make(model.name, attributes | {"definition": model.describe()}, _variables(model))
    added = model_table(models)
    table = {n: [*(before.model_column(n) if before else ()), *added[n]] for n in added}
    _list_models(groups.root, table)
    if not before:
        share(path, priors=methods[0].priors.model_dump())


def copy_models(source: ResultStore, path: Path) -> None:
    """Give the new store at `path` the models of `source`, all pending."""
    groups = _GroupMaker(path)
    for model in source.models:
        variables = []
        for name in source.variables(model):
            if name not in TASK_VARIABLES:
                like = source.chunks(name, model)
                about = source.metadata.node(like.name)["attributes"]
                variables.append(_Variable(name, like.dtype, about, len(like.shape)))
        groups.make(model, source.model_attributes(model), variables)
    _list_models(groups.root, {name: source.model_column(name) for name in MODEL_VARIABLES})
    share(path, priors=source.shared_attributes()["priors"])


def share(path: Path, **attributes: Any) -> None:
    """Set attributes of the group `models`."""
    zarr.open_group(path / "models", mode="r+").update_attributes(to_stored(attributes))


def priors_files(store: ResultStore) -> dict[str, str]:
    """By name, the text of the file in which the run saved its priors, if it saved any."""
    kept = store.shared_attributes().get("files", {})
    return {path.name: kept[path.name] for path in store.folder.priors_files if path.name in kept}


def _array(group: zarr.Group, name: str) -> zarr.Array:
    with zarr.config.set({"array.write_empty_chunks": True}):
        member = group[name]
    assert isinstance(member, zarr.Array)
    return member


def _list_models(root: zarr.Group, table: Mapping[str, list[Any]]) -> None:
    """Make `table`, which begins with the models that `root` has, the variables over `model`."""
    n_before, n_models = _array(root, "model").shape[0], len(table["model"])
    for name, values in table.items():
        column = _array(root, name)
        column.resize((n_models,))
        column[:] = np.array(values, column.dtype)
    for name in TASK_VARIABLES:
        variable = _array(root, name)
        variable.resize((variable.shape[0], n_models))
    _array(root, "status")[:, n_before:] = Status.PENDING.value
    root["models"].update_attributes(to_stored({"table": table}))


class _Variable(NamedTuple):
    """In a model's group: over `curve`, (curve, statistic) or (curve, band, statistic)."""

    name: str
    dtype: Any
    attributes: dict[str, Any]
    ndim: int = 1


def _variables(model: Model) -> list[_Variable]:
    banded = BY_BAND if model.takes_bands else ()
    parameters = [
        _Variable(p.name, "f8", p.attributes, 2 + (p.name in banded)) for p in model.reported
    ]
    scalars = [_Variable(n, dtype, ATTRIBUTES[n]) for n, dtype in group_scalars(model).items()]
    return [*parameters, *scalars, _Variable("failure", TEXT, {"long_name": "why the task failed"})]


class _GroupMaker:
    """Groups have most of their empty arrays in common, and a copy is far quicker than Zarr."""

    def __init__(self, path: Path) -> None:
        self.root = zarr.open_group(path, mode="r+", use_consolidated=False)
        self._path, self._curve = path, _array(self.root, "curve")
        bands = Bands.in_attributes(self.root.attrs)
        self._bands = bands.names if bands else ()
        self._originals = {"curve": path / "curve"}

    def make(self, model: str, attributes: dict[str, Any], variables: list[_Variable]) -> None:
        group = self.root.create_group(f"models/{model}", attributes=to_stored(attributes))
        folder = self._path / "models" / model
        self._copied("curve", folder / "curve")
        if not self._copied("statistic", folder / "statistic"):
            meaning = {"long_name": "50th, 16th and 84th posterior percentile, and the best fit"}
            _write(group, "statistic", "statistic", np.array(STATISTICS), len(STATISTICS), meaning)
        if self._bands:
            about = {"long_name": "name of the band; the first is the reference"}
            _write(group, "band", "band", np.array(self._bands), len(self._bands), about)
        for variable in variables:
            if not self._copied(repr(variable), folder / variable.name):
                inner = {"band": len(self._bands)} if variable.ndim == 3 else {}
                inner |= {"statistic": len(STATISTICS)} if variable.ndim > 1 else {}
                shape = {"curve": self._curve.shape[0], **inner}
                chunks = (*self._curve.chunks, *inner.values())
                _create(group, variable.name, shape, chunks, variable.dtype, variable.attributes)

    def _copied(self, key: str, target: Path) -> bool:
        """False the first time: then `target` is to be made, and serves as the original."""
        original = self._originals.setdefault(key, target)
        if original != target:
            shutil.copytree(original, target)
        return original != target


def _write(
    group: zarr.Group,
    name: str,
    dimension: str,
    values: NDArray[Any],
    chunk: int,
    attributes: Mapping[str, Any],
) -> None:
    if values.dtype.kind in "OU":
        values = values.astype(TEXT)
    _create(group, name, {dimension: len(values)}, (chunk,), values.dtype, attributes)[:] = values


def _create(
    group: zarr.Group,
    name: str,
    shape: Mapping[str, int],
    chunks: tuple[int, ...],
    dtype: Any,
    attributes: Mapping[str, Any],
) -> zarr.Array:
    """Unwritten cells read as NaN, 0 (`pending`) or the empty string."""
    return group.create_array(
        name,
        shape=tuple(shape.values()),
        dimension_names=tuple(shape),
        chunks=chunks,
        dtype=dtype,
        fill_value=np.nan if np.dtype(dtype).kind == "f" else None,
        attributes=dict(attributes),
        chunk_key_encoding={"name": "default", "separator": "."},
        **encoding(clevel=1),
    )
