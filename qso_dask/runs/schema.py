"""The layout of `results.zarr`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qso_dask import __version__
from qso_dask.curves.store import CurveStore
from qso_dask.inference.result import STATISTICS
from qso_dask.inference.settings import EstimatorSettings
from qso_dask.models.model import Model
from qso_dask.runs.folder import RunFolder
from qso_dask.storage.metadata import Format, consolidate

FORMAT = Format(
    "qso-dask results",
    version=2,
    checksum_group="models",
    attributes=frozenset(
        {"package_version", "estimator", "target_error", "seed", "band", "time_system"}
        | {"cuts", "simulated", "input_digest"}
    ),
)

CHUNK = 65_536
"""Curves in a chunk. A chunk holds one model, so adding a model rewrites nothing."""

TASK_VARIABLES = {"log10_evidence": "f8", "log10_evidence_error": "f8", "status": "i1"}
"""The root's variables over (curve, model)."""

MODEL_VARIABLES = {
    "model": "name of the model",
    "model_label": "description of the model",
    "model_class": "deterministic, stochastic or composite",
    "n_parameters": "number of parameters, the mean included",
}
RESERVED = {*TASK_VARIABLES, *MODEL_VARIABLES, "curve", "curve_digest", "models", "statistic"}
"""A curve store gives no per-object column one of these names."""


def group_scalars(model: Model) -> dict[str, str]:
    """The numbers over `curve` in a model's group, with their types."""
    periodic = {"mode_probability": "f8"} if model.periodic else {}
    return {"max_log_likelihood": "f8", **periodic, "flags": "u1"}


def bytes_per_task(model: Model) -> int:
    scalars = {**TASK_VARIABLES, **group_scalars(model)}.values()
    return sum(np.dtype(dtype).itemsize for dtype in scalars) + (
        8 * len(STATISTICS) * len(model.reported)
    )


def root_attributes(curves: CurveStore, settings: EstimatorSettings) -> dict[str, Any]:
    return {
        "format": FORMAT.name,
        "format_version": FORMAT.version,
        "package_version": __version__,
        **settings.model_dump(),
        **{name: curves.attrs[name] for name in ("band", "time_system", "cuts", "simulated")},
        **(curves.bands.attributes if curves.bands else {}),
        "input_digest": curves.attrs["digest"],
    }


def model_table(models: Sequence[Model]) -> dict[str, list[Any]]:
    """The variables over `model`."""
    return {
        "model": [model.name for model in models],
        "model_label": [model.label for model in models],
        "model_class": [model.kind for model in models],
        "n_parameters": [len(model.parameters) for model in models],
    }


def publish(path: Path) -> None:
    """Show readers the store's present layout, and keep a copy of it in the run's folder."""
    consolidate(path, FORMAT, RunFolder(path.parent).spare_metadata)


def equal(stored: NDArray[Any], column: NDArray[Any]) -> bool:
    """Whether two per-object columns are the same."""
    floats = stored.dtype.kind == column.dtype.kind == "f"
    return np.array_equal(stored, column, equal_nan=floats)
