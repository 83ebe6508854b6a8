"""The whole job of measuring lags. The slow imports wait, so that workers start up beside them."""

from dataclasses import replace
from os import PathLike
from typing import TYPE_CHECKING, Annotated, Any

from qso_dask.curves.options import Reading, reading
from qso_dask.engine.session import Session
from qso_dask.errors import InputError
from qso_dask.inference.settings import EstimatorSettings
from qso_dask.models.registry import BAND_MODELS
from qso_dask.options import (
    Client,
    Cluster,
    PathName,
    Report,
    Seed,
    ShowProgress,
    Source,
    TargetError,
    Workers,
    output,
    public,
)
from qso_dask.runs.folder import RunFolder
from qso_dask.studies.ingest.bands import bands_in
from qso_dask.studies.lags import STUDY
from qso_dask.studies.survey.report import end_with_report
from qso_dask.studies.survey.request import Request
from qso_dask.studies.survey.run import PRIORS

if TYPE_CHECKING:
    import pandas as pd


@public
def lags(
    source: Source,
    out: Annotated[
        PathName | None, output("The run's folder, unless the source is a run.", "RUN")
    ] = None,
    *,
    priors: Annotated[Any, PRIORS] = "auto",
    target_error: TargetError = None,
    seed: Seed = 0,
    cluster: Cluster = "local",
    workers: Workers = None,
    client: Client = None,
    report: Report = True,
    progress: ShowProgress = True,
    **reading_options: Reading,
) -> pd.DataFrame:
    """Measure the lag of each band behind the first. Repeat it to resume.

    Returns
    -------
    DataFrame
        The rows of the run's lags.csv.

    Examples
    --------
    >>> found = qd.lags("campaign.csv", "runs/lags", band="uv,g,r")  # doctest: +SKIP
    """
    options, settings = (
        reading(reading_options),
        EstimatorSettings.of(target_error=target_error, seed=seed),
    )
    run = RunFolder.find(source) if isinstance(source, str | PathLike) else None
    source = run.curves if run and run.has_results else source
    if not (bands := bands_in(source, options)):
        raise InputError("A lag needs several bands. Name them in --band, the reference first")
    request, plain = None, BAND_MODELS["bands_ou"]
    if out is not None:
        # Any number of bands is read, although one model can take only some.
        few = options.model_copy(update={"band": ",".join(bands.names[:2])})
        request = Request.of(source, few, out, [plain], "none", priors, 1.0, None, settings, False)
        request, folder = replace(request, reading=options), request.folder
    elif not (run and run.has_results):
        raise InputError("Give --out, the folder for the results")
    elif options.given or priors != "auto" or settings != EstimatorSettings():
        raise InputError("A run keeps its curves, priors and settings; for others, give --out")
    else:
        folder = run
    session, whole = Session(cluster, workers, client, progress), not plain.objection(bands)
    with session.holding(folder, [plain, BAND_MODELS["bands_echo"]]):
        if request:
            _start_run(request, session, whole)
        frame = _measure(session)
    end_with_report(folder.path, session.display, report)
    return frame


def _start_run(request: Request, session: Session, fit_all_bands: bool) -> None:
    with session.keeping_workers():
        work = request.prepare(session)

        from qso_dask.studies.survey.compute import compute
        from qso_dask.studies.survey.tables import update_table

        if fit_all_bands:
            compute(session, work)
            update_table(session.folder)


def _measure(session: Session) -> pd.DataFrame:
    import numpy as np

    from qso_dask.analysis.figures.style import save_figure
    from qso_dask.analysis.run import Run
    from qso_dask.engine.trials import run_trials
    from qso_dask.runs.store import ResultStore
    from qso_dask.studies.lags import results
    from qso_dask.studies.lags.figures import figures
    from qso_dask.studies.lags.pairs import TRIAL, WITH, WITHOUT, Pairs
    from qso_dask.studies.survey.compute import withdraw
    from qso_dask.studies.survey.priors import run_priors

    run, store = Run(session.folder.path), ResultStore(session.folder)
    bands, (summary, table, _, pictures) = store.bands, results.files(run)
    assert bands
    settings = EstimatorSettings(target_error=store.attrs["target_error"], seed=store.attrs["seed"])
    trials = np.empty((len(run), len(bands.names) - 1), TRIAL)
    trials["row"], trials["band"] = run.rows[:, None], np.arange(1, len(bands.names))
    priors, trials["without"] = run_priors(store, WITH), np.nan
    if len(bands.names) == 2 and WITHOUT.name in run.models and store.attrs["estimator"] != "prior":
        known = run.results.sel(model=WITHOUT.name)
        if run_priors(store, WITHOUT).describe(WITHOUT).items() <= priors.describe(WITH).items():
            trials["without"][:, 0] = np.transpose(
                [known.log10_evidence, known.log10_evidence_error]
            )
    withdraw(STUDY, run.folder)
    plan = Pairs(priors, settings), trials.ravel()
    (outcomes,) = run_trials(
        session, run.store, summary.with_name("work"), [plan], "Measuring lags"
    )
    session.activity.note = "Writing the lags"
    frame, causes = results.gather(run, bands, trials.ravel(), outcomes)
    found = results.summarise(run, bands, frame, causes)
    results.save_table(run, frame)
    for name, (figure, _) in figures(run, found).items():
        save_figure(figure, pictures / f"{name}.png", dpi=150)
    found.save(summary)
    session.display.conclude("\n" + "\n".join(map(str, results.tables(found))))
    for caution in found.cautions:
        session.display.caution(caution)
    session.display.conclude(f"Table:   {table}\nFigures: {pictures}")
    return frame
