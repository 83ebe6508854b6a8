"""The commands that list the models, and the rows that cleaning dropped."""

import csv
import sys
from pathlib import Path
from textwrap import fill
from typing import Annotated

from qso_dask.options import Option


def models() -> None:
    """List the models, and the sets that --models accepts."""
    from qso_dask.analysis.text import aligned
    from qso_dask.models.registry import ALIASES, EVERY_MODEL, SETS

    rows = [["model", "class", "description", "parameters"]]
    for model in EVERY_MODEL.values():
        parameters = ", ".join(parameter.name for parameter in model.parameters)
        rows.append([model.name, model.kind, model.label, parameters])
    print("\n".join(aligned(rows, text_columns=4)))
    print("\nSets, which --models accepts beside names (the default is standard):")
    for name, members in SETS.items():
        print(
            fill(
                ", ".join(members), 100, initial_indent=f"  {name:<10}", subsequent_indent=" " * 12
            )
        )
    print("\nOther names: " + ", ".join(f"{alias} for {name}" for alias, name in ALIASES.items()))


def dropped(
    store: Annotated[Path, Option("A curve store or a run folder.", "STORE", positional=True)],
    ids: Annotated[
        list[str] | None, Option("Only these objects.", "[ID]...", positional=True)
    ] = None,
) -> None:
    """List the rows that cleaning dropped, and why, as CSV."""
    from qso_dask.curves.dropped import COLUMNS, dropped_rows
    from qso_dask.curves.store import CurveStore
    from qso_dask.text import as_cell

    in_run = store / "curves.zarr"
    curves = CurveStore.open(in_run if in_run.is_dir() else store)
    rows = dropped_rows(curves, ids or ())
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(COLUMNS + ("band",) * bool(curves.bands))
    writer.writerows((as_cell(name), *rest) for name, *rest in rows)
