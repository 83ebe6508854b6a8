"""`qso-dask tables`."""

from pathlib import Path
from typing import Annotated

import typer

Run = Annotated[Path, typer.Argument(metavar="RUN", help="A run's folder.")]


def tables(
    run: Run,
    models: Annotated[
        str | None,
        typer.Option(metavar="A,B,...", help="Compare only these models or sets, such as table1."),
    ] = None,
    csv: Annotated[bool, typer.Option("--csv", help="Print CSV instead of text.")] = False,
) -> None:
    """Print the confidence table of a run, finished or not."""
    from qso_dask.pipeline.tables import tabulate

    table, unsaved = tabulate(run, models)
    print(table.to_csv() if csv else table.to_text(), end="")
    if unsaved:
        typer.echo(f"Note: {unsaved}", err=True)
