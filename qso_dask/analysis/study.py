"""The tables of the paper's section 4 and those beyond it, by name, for any run."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import xarray as xr

from qso_dask.analysis.blocks import model_names, part_of_set
from qso_dask.analysis.confidence import class_table, confidence_table
from qso_dask.analysis.goodness import fit_table
from qso_dask.analysis.output import output_file
from qso_dask.analysis.parameters import ou_summary, period_summary
from qso_dask.analysis.run import Run
from qso_dask.analysis.table import FORMATS, Table
from qso_dask.analysis.time_scales import time_scale_table
from qso_dask.analysis.trends import preference_trends, side_checks
from qso_dask.errors import InputError
from qso_dask.models.registry import SETS
from qso_dask.options import (
    Colour,
    Magnitude,
    Models,
    OpenRun,
    PathName,
    keyword,
    output,
    public,
)
from qso_dask.study import studies

_PAPER_SETS = {"1": "table1", "2": "table1", "3": "mixtures", "4": "paper"}
TABLES = {
    "confidence": "The confidence table",
    "tau": "The time scales and amplitudes",
    **{number: f"Table {number}" for number in _PAPER_SETS},
    "ou": "The OU parameters",
    "periods": "The periods",
    "trends": "The trends",
    "checks": "The side checks",
    "fit": "The goodness of fit",
    **{name: title for study in studies() for name, (title, _) in study.tables.items()},
}
"""The names that `study_table` takes, and what to call each table in a sentence."""


@public
def study_table(
    run: OpenRun,
    name: Annotated[
        str | int, keyword('As for `qso-dask tables --table`, such as "confidence" or 4.')
    ] = "confidence",
    models: Models = None,
    *,
    magnitude: Magnitude = None,
    colour: Colour = None,
) -> Table:
    """Any table of a run, as if it had only `models`. An InputError says if it cannot be made.

    Returns
    -------
    Table

    Examples
    --------
    >>> print(study_table(run, "tau").title)  # doctest: +ELLIPSIS
    Time scale...
    """
    results = run.results.sel(model=model_names(run.results, models))
    match name := str(name):
        case "confidence":
            table: Table = confidence_table(results)
        case "1" | "2" | "3" | "4":
            table = _numbered(results, name)
        case "tau":
            table = time_scale_table(run, models)
        case "ou":
            table = ou_summary(run.fits("ou"), results)
        case "periods":
            table = period_summary(run.fits("sinusoid_ou"), results)
        case "trends":
            model_names(results, "sinusoid_ou,ou")
            photometry = _photometry(run)
            table = preference_trends(results, photometry, magnitude=magnitude, colour=colour)
        case "checks":
            table = side_checks(results, _photometry(run), run.fits("ou"), magnitude=magnitude)
        case "fit":
            table = fit_table(run)
        case _ if name in TABLES:
            study = next(study for study in studies() if name in study.tables)
            table = study.load(study.tables[name][1])(run, models)
        case _:
            raise InputError(f"Unknown table {name!r}; choose from {', '.join(TABLES)}")
    title = table.title
    if run.results.attrs["simulated"] and "simulated" not in title:
        title += ", on simulated curves"
    return replace(table, title=title, notes=[*run.notes, *table.notes])


@public
def save_tables(run: OpenRun, out: Annotated[PathName, output("The folder.")]) -> None:
    """Save each table that the run has the models for, in every format.

    Examples
    --------
    >>> save_tables(run, "tables")
    """
    for name in TABLES:
        try:
            table = study_table(run, name)
        except InputError as error:
            if error.damage:
                raise
            continue
        stem = f"table{name}" if name in _PAPER_SETS else name
        for format, suffix in FORMATS.items():
            with output_file(Path(out) / f"{stem}{suffix}") as file:
                file.write(table.render(format).encode())


def _numbered(results: xr.Dataset, number: str) -> Table:
    wanted = _PAPER_SETS[number]
    names = part_of_set(results, wanted)
    if len(names) < 2:
        raise InputError(
            f"Table {number} compares the models of the set {wanted}, and the run has "
            f"{len(names)} of them; `qso-dask run --models {wanted}` adds the rest"
        )
    table = (class_table if number == "2" else confidence_table)(results, names)
    absent = [name for name in SETS[wanted] if name not in names]
    notes = [f"Models of the paper's table that are not in this one: {', '.join(absent)}."]
    title = f"Table {number}. {table.title}"
    return replace(table, title=title, notes=[*notes * bool(absent), *table.notes])


def _photometry(run: Run) -> xr.Dataset | None:
    """None where only the results were copied; the captions then say what is not known."""
    return run.photometry if run.folder.curves.exists() else None
