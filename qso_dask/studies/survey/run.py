"""From a source of light curves to results and tables in a run folder.

The slow imports wait inside the functions, so that local workers start up alongside them.
"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from qso_dask.curves.options import Reading, reading
from qso_dask.engine.session import Session
from qso_dask.errors import on_command_line
from qso_dask.inference.settings import EstimatorSettings
from qso_dask.models.registry import DEFAULT_MODELS
from qso_dask.options import (
    Client,
    Cluster,
    Estimator,
    Fit,
    ModelsToCompute,
    Option,
    PathName,
    PeriodRange,
    Report,
    Seed,
    ShowProgress,
    Source,
    TargetError,
    Workers,
    output,
    public,
)
from qso_dask.studies.survey.report import end_with_report
from qso_dask.studies.survey.request import Request

if TYPE_CHECKING:
    import xarray as xr

    from qso_dask.runs.progress import Progress

PRIORS = Option(
    "auto takes those that the catalogue names, or else learns them from the survey; under 20 "
    "curves get broad. The others are stripe82, broad, learn, calibrate or a priors file.",
    "auto|NAME|FILE",
    takes="str, path or Priors",
    kind=str,
)


@public
def run(
    source: Source,
    out: Annotated[PathName, output("The run's folder: new, or one to resume.", "RUN")],
    *,
    models: ModelsToCompute = DEFAULT_MODELS,
    priors: Annotated[Any, PRIORS] = "auto",
    prior_width: Annotated[
        float, Option("Scale the width of every log-normal prior.", "FACTOR")
    ] = 1.0,
    period_range: PeriodRange = None,
    estimator: Estimator = "adaptive",
    target_error: TargetError = None,
    seed: Seed = 0,
    fit: Fit = None,
    retry: Annotated[bool, Option("Compute failed and unconverged tasks again.")] = False,
    dry_run: Annotated[
        bool, Option("Print the job script and the size of the run, and stop.")
    ] = False,
    cluster: Cluster = "local",
    workers: Workers = None,
    client: Client = None,
    report: Report = True,
    progress: ShowProgress = True,
    **reading_options: Reading,
) -> xr.Dataset | None:
    """Compute each model's evidence for each curve. Repeat it to resume.

    That also repairs any damage. Cautions, such as failed tasks, are warnings of the logger
    `qso_dask`.

    Returns
    -------
    Dataset
        The results over ``(curve, model)``; None after a dry run.

    Examples
    --------
    >>> results = qd.run("my_curves.csv", "runs/mine", models="ou,wiener", progress=False)
    >>> results.log10_evidence.dims
    ('curve', 'model')
    """
    settings = EstimatorSettings.of(estimator=estimator, target_error=target_error, seed=seed)
    asked = models, fit, priors, prior_width, period_range
    request = Request.of(source, reading(reading_options), out, *asked, settings, retry)
    session = Session(cluster, workers, client, progress)
    if dry_run:
        from qso_dask.studies.survey.dry_run import describe_run

        print(describe_run(request, session.cluster, session.display))
        return None
    with session.holding(request.folder, request.models):
        done = _compute(request, session)
    session.display.conclude(
        f"Results: {Path(out, 'results.zarr')}\nTable:   {Path(out, 'tables', 'confidence.csv')}"
    )
    end_with_report(out, session.display, report)
    if on_command_line.get():
        raise SystemExit(int(any(m.failed and not m.ok + m.not_converged for m in done.models)))
    from qso_dask.runs.results import open_results

    return open_results(out)


def _compute(request: Request, session: Session) -> Progress:
    work = request.prepare(session)

    from qso_dask.studies.survey.compute import compute
    from qso_dask.studies.survey.tables import conclude

    conclude(request.folder, done := compute(session, work, request.retry), session.display)
    return done
