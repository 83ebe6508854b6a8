"""`qso-dask confusion`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from qso_dask.cli.computing import Cluster, Report, Workers, end_with_report, resumable
from qso_dask.cli.source_options import ingest_progress
from qso_dask.cli.tables import Run


def confusion(
    run: Run,
    models: Annotated[
        str | None, Option(metavar="A,B,...", help="The models to fit, if not all the run's.")
    ] = None,
    truths: Annotated[
        str | None, Option(metavar="A,B,...", help="The models to simulate, if not those fitted.")
    ] = None,
    per_model: Annotated[int, Option(metavar="N", help="Curves of each true model.")] = 100,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="The simulated run, if not RUN/confusion.")
    ] = None,
    cluster: Cluster = "local",
    workers: Workers = None,
    report: Report = True,
) -> None:
    """Find which models a run's cadences can tell apart. Repeat it to resume."""
    with resumable():
        from qso_dask.pipeline.confusion import execute
        from qso_dask.survey.clusters.choose import choose_cluster
        from qso_dask.survey.display import Display

        chosen, display = choose_cluster(cluster, workers), Display(stages=ingest_progress)
        table, folder = execute(run, out, models, truths, per_model, chosen, display)
    display.say(f"\n{table}\nTable:   {folder / 'confusion.csv'}")
    if table.frame["curves"].any():
        display.say(f"Figure:  {folder / 'confusion.png'}")
    if report and out is None:
        end_with_report(run, display)
