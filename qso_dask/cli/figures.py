"""`qso-dask figures`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from qso_dask.cli.tables import Ids, Run
from qso_dask.errors import InputError


def figures(
    run: Run,
    out: Annotated[Path | None, Option(metavar="DIR", help="Where, if not RUN/figures.")] = None,
    format: Annotated[str, Option(metavar="pdf|png|svg", help="The kind of file.")] = "pdf",
    ids: Ids = None,
) -> None:
    """Save the paper's Figures 1 to 11 and two more, made from a run, for print."""
    from qso_dask import analysis
    from qso_dask.curves.summary import printable

    if ids and not out:
        raise InputError("RUN/figures is for the whole run; give the figures of --ids an --out")
    opened = analysis.Run(run, ids)
    outcomes = analysis.save_figures(opened, out or opened.folder.path / "figures", format)
    for number, outcome in outcomes.items():
        typer.echo(printable(f"Figure {number}: {outcome}"))
