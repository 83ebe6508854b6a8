"""`qso-dask photometry`."""

from pathlib import Path

from qso_dask.cli.computing import Cluster, Report, Workers, end_with_report, resumable
from qso_dask.cli.tables import Run


def photometry(
    run: Run, cluster: Cluster = "local", workers: Workers = None, report: Report = True
) -> None:
    """Ask whether the Cauchy and GARCH winners are just bad photometry."""
    answer(run, "photometry", cluster, workers, report)


def answer(run: Path, question: str, cluster: str, workers: int | None, report: bool) -> None:
    with resumable():
        from qso_dask import analysis
        from qso_dask.analysis.questions import NEEDS
        from qso_dask.pipeline.extend import ensure_models
        from qso_dask.survey.clusters.choose import choose_cluster
        from qso_dask.survey.display import Display

        display = Display()
        computed = ensure_models(run, NEEDS[question], choose_cluster(cluster, workers), display)
    display.say("\n" * computed + str(analysis.study_table(analysis.Run(run), question)))
    if report and computed:
        end_with_report(run, display)
