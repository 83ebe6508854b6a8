"""`qso-dask dropped`."""

import csv
import sys
from pathlib import Path
from typing import Annotated

import typer


def dropped(
    store: Annotated[Path, typer.Argument(metavar="STORE", help="A curve store or a run folder.")],
    ids: Annotated[
        list[str] | None, typer.Argument(metavar="[ID]...", help="Only these objects.")
    ] = None,
) -> None:
    """List the rows that cleaning dropped, and why, as CSV."""
    from qso_dask.curves.dropped import COLUMNS, dropped_rows
    from qso_dask.curves.store import CurveStore
    from qso_dask.curves.summary import as_cell

    in_run = store / "curves.zarr"
    rows = dropped_rows(CurveStore.open(in_run if in_run.is_dir() else store), ids or ())
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(COLUMNS)
    writer.writerows((as_cell(name), *rest) for name, *rest in rows)
