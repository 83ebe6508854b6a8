"""`qso-dask compare`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from qso_dask.cli.tables import Format, Ids, Models
from qso_dask.errors import InputError


def compare(
    first: Annotated[Path, Argument(metavar="RUN_A", help="A run's folder.")],
    second: Annotated[Path, Argument(metavar="RUN_B", help="Another run's folder.")],
    table: Annotated[
        str | None, Option(metavar="settings|counts|evidences|moves|ou", help="Only this table.")
    ] = None,
    models: Models = None,
    ids: Ids = None,
    format: Format = "text",
) -> None:
    """Show what changed between two runs: bands, priors or estimators."""
    from qso_dask import analysis

    if format == "csv" and table is None:
        raise InputError("A CSV file holds one table; choose it with --table")
    tables = analysis.compare_runs(analysis.Run(first, ids), analysis.Run(second, ids), models)
    if table is not None and table not in tables:
        raise InputError(f"These runs have no table {table!r}; choose from {', '.join(tables)}")
    chosen = [tables[table]] if table else tables.values()
    print("\n".join(made.render(format) for made in chosen), end="")
