"""Each question as one job."""

from qso_dask.analysis.run import Run
from qso_dask.analysis.study import study_table
from qso_dask.analysis.table import Table
from qso_dask.engine.session import Session
from qso_dask.options import (
    Client,
    Cluster,
    PathName,
    Report,
    RunPath,
    ShowProgress,
    Workers,
    public,
)
from qso_dask.studies.questions.tables import NEEDS
from qso_dask.studies.survey.extend import ensure_models
from qso_dask.studies.survey.report import end_with_report


@public
def photometry(
    run: RunPath,
    *,
    cluster: Cluster = "local",
    workers: Workers = None,
    client: Client = None,
    report: Report = True,
    progress: ShowProgress = True,
) -> Table:
    """Ask whether the Cauchy and GARCH winners are just bad photometry.

    It first computes the models that the run lacks.

    Returns
    -------
    Table

    Examples
    --------
    >>> counts = qd.photometry("runs/demo", progress=False).frame["stands"]
    """
    return _answer(run, "photometry", Session(cluster, workers, client, progress), report)


@public
def oscillator(
    run: RunPath,
    *,
    cluster: Cluster = "local",
    workers: Workers = None,
    client: Client = None,
    report: Report = True,
    progress: ShowProgress = True,
) -> Table:
    """Ask whether the damped harmonic oscillator beats the damped random walk.

    It first computes the models that the run lacks.

    Returns
    -------
    Table

    Examples
    --------
    >>> counts = qd.oscillator("runs/demo", progress=False).frame["above_2"]
    """
    return _answer(run, "oscillator", Session(cluster, workers, client, progress), report)


def _answer(run: PathName, question: str, session: Session, report: bool) -> Table:
    computed = ensure_models(run, NEEDS[question], session)
    table = study_table(Run(run), question)
    session.display.conclude("\n" * computed + str(table))
    end_with_report(run, session.display, report and computed)
    return table
