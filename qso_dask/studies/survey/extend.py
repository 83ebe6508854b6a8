"""Adding models to a run that exists, with its own curves, priors, seed and settings."""

from collections.abc import Sequence

import xarray as xr

from qso_dask.engine.session import Session
from qso_dask.inference.result import Status
from qso_dask.inference.settings import DEFAULT_FIT, EstimatorSettings
from qso_dask.models.model import Model
from qso_dask.models.registry import ModelSpec, select_for
from qso_dask.options import (
    Client,
    Cluster,
    ModelsToCompute,
    PathName,
    RunPath,
    ShowProgress,
    Workers,
    public,
)
from qso_dask.runs.folder import RunFolder
from qso_dask.runs.method import MAXIMUM_LIKELIHOOD, Method, PriorsOrigin
from qso_dask.runs.results import open_results
from qso_dask.runs.resume import open_run
from qso_dask.runs.store import ResultStore
from qso_dask.studies.survey.compute import compute
from qso_dask.studies.survey.priors import run_priors
from qso_dask.studies.survey.tables import update_table
from qso_dask.yaml_file import validate


@public
def add_models(
    run: RunPath,
    models: ModelsToCompute,
    *,
    cluster: Cluster = "local",
    workers: Workers = None,
    client: Client = None,
    progress: ShowProgress = True,
) -> xr.Dataset:
    """Add models to a run, or finish them, under its own priors and settings.

    Returns
    -------
    Dataset
        All the run's results.

    Examples
    --------
    >>> "matern32" in qd.add_models("runs/demo", "matern32", progress=False).model
    True
    """
    ensure_models(run, models, Session(cluster, workers, client, progress))
    return open_results(run)


def ensure_models(run: PathName, models: ModelSpec, session: Session) -> bool:
    """Compute what the run lacks of `models`. If nothing, False, and nothing is even written."""
    folder = RunFolder.find(run)
    store = ResultStore(folder)
    methods = [method for method in run_methods(store, models) if _is_pending(store, method.model)]
    if methods:
        with session.holding(folder, [method.model for method in methods]):
            add_methods(session, methods)
    return bool(methods)


def add_methods(
    session: Session, methods: Sequence[Method], origin: PriorsOrigin | None = None
) -> None:
    """Finish `methods` in the session's folder, and save the new table.

    Curves in the folder's staging area take the place of its own. A new run has them there, and
    priors of this `origin`.
    """
    folder = session.folder
    source = folder.staging if folder.staging.curves.exists() else folder
    session.activity.note = "Preparing the run"
    compute(session, open_run(folder, source.open_curves(), methods, origin))
    update_table(folder)


def run_methods(store: ResultStore, models: ModelSpec) -> list[Method]:
    """How the run computes each of `models`, or would if it had been given them at its start."""
    settings = {name: store.attrs[name] for name in EstimatorSettings.model_fields}
    checked = validate(settings, EstimatorSettings, "In the run's settings")
    methods, own = [], store.definitions()
    for model in select_for(models, store.bands, own):
        fit = model.name in DEFAULT_FIT
        if model.name in store.models:
            fit = store.model_attributes(model.name)["best_fit"] == MAXIMUM_LIKELIHOOD
        methods.append(Method(model, run_priors(store, model), checked, fit))
    return methods


def _is_pending(store: ResultStore, model: Model) -> bool:
    return model.name not in store.models or any(
        (store.read("status", model.name, rows) == Status.PENDING).any() for rows in store.blocks()
    )
