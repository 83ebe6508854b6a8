"""The size of a run, found without starting it or touching its folder."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from qso_dask.engine.clusters.base import Cluster
from qso_dask.engine.display import Display
from qso_dask.engine.evidences import Evidence, efforts
from qso_dask.models.priors import Priors
from qso_dask.runs import schema
from qso_dask.runs.folder import RunFolder
from qso_dask.runs.resume import compare
from qso_dask.studies.survey.learning import learning_seconds
from qso_dask.studies.survey.priors import Choice
from qso_dask.studies.survey.request import Request
from qso_dask.text import duration


def describe_run(request: Request, cluster: Cluster, display: Display) -> str:
    """The job script, if there is one, and the work to do. Refuses what the run would refuse."""
    with TemporaryDirectory(prefix="qso-dask-") as scratch:
        curves = request.read(RunFolder(Path(scratch)), display)
        seconds = 0.0

        def stand_in(choice: Choice) -> Priors:
            nonlocal seconds
            seconds += learning_seconds(curves, request.settings.seed, choice)
            return choice.priors

        methods, _ = request.methods(curves, display, stand_in)
        before = None
        if request.folder.has_results:
            before, _ = compare(request.folder, curves, methods)
        n_curves = len(curves)
        n_epochs, baseline = curves.objects["n_epochs"], curves.objects["baseline"]

    tasks = 0
    for method in methods:
        status = np.zeros(n_curves, np.int8)
        if before and method.model.name in before.store.models:
            status = before.read("status", method.model.name, slice(None))
        for wanted, effort in efforts(request.retry).items():
            rows = status == wanted
            tasks += int(rows.sum())
            seconds += Evidence(method, effort).seconds(n_epochs[rows], baseline[rows]).sum()

    megabytes = n_curves * sum(schema.bytes_per_task(model) for model in request.models) / 1e6
    script = cluster.job_script(request.folder)
    cores = cluster.planned_cores
    return "\n".join(
        [
            *([f"Damaged: {before.damage}"] if before and before.damage.faults else []),
            *([f"\nEach job runs this script:\n\n{script}"] if script else []),
            f"Size:    {n_curves:,} curves x {len(methods)} models = "
            f"{n_curves * len(methods):,} tasks, and about {megabytes:,.1f} MB of results",
            f"To do:   {tasks:,} tasks, roughly {duration(seconds)} on one core",
            f"Cluster: {cluster.describe()}"
            + (f", roughly {duration(seconds / cores)} once all are running" if cores > 1 else ""),
            "Nothing was submitted or written.",
        ]
    )
