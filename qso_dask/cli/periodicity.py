"""`qso-dask periodicity`."""

from typing import Annotated

from typer import Option

from qso_dask.cli.computing import Cluster, Report, Workers, end_with_report, resumable
from qso_dask.cli.tables import Run


def periodicity(
    run: Run,
    min_cycles: Annotated[
        float | None,
        Option(metavar="N", help="The fewest cycles that a period must make (default 3)."),
    ] = None,
    effort: Annotated[
        float, Option(metavar="FACTOR", help="Scale the number of simulations.")
    ] = 1.0,
    cluster: Cluster = "local",
    workers: Workers = None,
    report: Report = True,
) -> None:
    """Test each curve for a period, against red noise. Repeat it to resume."""
    with resumable():
        from qso_dask.analysis.periodicity import completeness_table, leaders_table
        from qso_dask.pipeline.periodicity import execute
        from qso_dask.survey.clusters.choose import choose_cluster
        from qso_dask.survey.display import Display
        from qso_dask.survey.folder import RunFolder

        display = Display()
        search = execute(run, min_cycles, effort, choose_cluster(cluster, workers), display)[1]

    display.say(f"\n{leaders_table(search)}\n{completeness_table(search)}")
    for caution in search.cautions:
        display.say(f"Note: {caution}\n")
    folder = RunFolder.find(run)
    display.say(f"Table:   {folder.periodicity.table}\nFigures: {folder.periodicity.results}")
    if report:
        end_with_report(folder.path, display)
