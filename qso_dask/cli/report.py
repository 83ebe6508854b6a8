"""`qso-dask report`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from qso_dask.cli.tables import Colour, Ids, Magnitude, Run


def report(
    run: Run,
    out: Annotated[
        Path | None, Option(metavar="FILE.html", help="Where, if not RUN/report.html.")
    ] = None,
    ids: Ids = None,
    magnitude: Magnitude = None,
    colour: Colour = None,
) -> None:
    """Write one page with a run's tables, figures and provenance."""
    from qso_dask import analysis
    from qso_dask.curves.summary import printable

    path = analysis.write_report(analysis.Run(run, ids), out, magnitude=magnitude, colour=colour)
    typer.echo(printable(f"Report: {path}"))
