"""The main job: from a source of light curves to results and tables in a run folder.

The slow imports wait inside the functions, so that local workers start up alongside them.
"""

import logging
import os
from contextlib import ExitStack
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import qso_dask
from qso_dask.curves.options import IngestOptions
from qso_dask.models.priors import PriorsSource
from qso_dask.models.registry import ModelSpec
from qso_dask.pipeline.report import closing_report
from qso_dask.pipeline.request import Request
from qso_dask.survey.clusters.base import Cluster
from qso_dask.survey.clusters.choose import choose_cluster
from qso_dask.survey.display import Display
from qso_dask.yaml_file import validate

if TYPE_CHECKING:
    import xarray as xr
    from distributed import Client

    from qso_dask.analysis.confidence import ConfidenceTable
    from qso_dask.survey.progress import Progress


@dataclass(frozen=True, eq=False)
class Outcome:
    table: "ConfidenceTable"
    progress: "Progress"
    cautions: list[str]
    """What the user should know before trusting the numbers."""


def run(
    source: Any,
    out: str | os.PathLike[str],
    *,
    models: ModelSpec = "paper",
    priors: PriorsSource = None,
    prior_width: float = 1.0,
    period_range: tuple[float, float] | None = None,
    estimator: str = "adaptive",
    target_error: float | None = None,
    seed: int = 0,
    fit: ModelSpec | None = None,
    cluster: str | os.PathLike[str] = "local",
    workers: int | None = None,
    client: "Client | None" = None,
    retry: bool = False,
    report: bool = True,
    progress: bool = True,
    **reading_options: Any,
) -> "xr.Dataset":
    """Compute the evidence of each model for each curve of `source`, into the folder `out`.

    Returns the Dataset over (curve, model). Calling it again resumes. The arguments are the options
    of `qso-dask run`, reading options such as `band` and `limit` included. `client` uses a dask
    cluster of your own, and `progress=False` prints nothing. Cautions, such as failed tasks, are
    warnings of the logger `qso_dask`.
    """
    request = Request.of(
        source,
        validate(reading_options, IngestOptions, "In the arguments of run"),
        out,
        models=models,
        fit=fit,
        priors=priors,
        prior_width=prior_width,
        period_range=period_range,
        retry=retry,
        estimator=estimator,
        target_error=target_error,
        seed=seed,
    )
    outcome = execute(request, choose_cluster(cluster, workers, client), Display(not progress))
    for caution in outcome.cautions:
        logging.getLogger("qso_dask").warning("%s", caution)
    if report and (failure := closing_report(out)[1]):
        logging.getLogger("qso_dask").warning("%s", failure)
    return qso_dask.open_results(out)


def execute(request: Request, cluster: Cluster, display: Display) -> Outcome:
    folder = request.folder
    with folder.claim() as activity, ExitStack() as reservation:
        # Calibration compiles the kernels that the workers need, so then they wait for it.
        if early := not request.calibrates:
            reservation.enter_context(cluster.reserve(folder, request.models))
        curves, methods = request.stage(folder.staging, display)
        if not early:
            reservation.enter_context(cluster.reserve(folder, request.models))

        from qso_dask.pipeline.tables import cautions, update_table
        from qso_dask.survey.compute import Session, compute
        from qso_dask.survey.resume import open_run

        activity.note = "Preparing the run"
        store = open_run(folder, curves, methods)
        del curves
        progress = compute(Session(cluster, activity, display), store, methods, request.retry)
        return Outcome(update_table(folder), progress, cautions(store, methods, progress))
