"""The commands that make tables, figures and files from a run."""

from pathlib import Path
from typing import Annotated

from qso_dask import analysis
from qso_dask.analysis.output import file_name
from qso_dask.engine.display import Display
from qso_dask.errors import InputError
from qso_dask.options import (
    Colour,
    CurveId,
    Ids,
    ImageFormat,
    Magnitude,
    Models,
    Option,
    Parameters,
    RunPath,
    ShownModel,
    TimeRange,
    output,
)
from qso_dask.study import studies

_Format = Annotated[str, Option("How to print.", "text|csv|markdown|latex")]
_TABLES = (
    "confidence (all the run's models); the paper's 1, 2, 3 or 4; tau, ou or periods (parameters); "
    f"trends; checks; fit (goodness of); {'; '.join(n for own in studies() for n in own.tables)}."
)


def tables(
    run: RunPath,
    table: Annotated[str, Option(_TABLES, "NAME")] = "confidence",
    models: Models = None,
    ids: Ids = None,
    format: _Format = "text",
    csv: Annotated[bool, Option("Short for --format csv.")] = False,
    magnitude: Magnitude = None,
    colour: Colour = None,
) -> None:
    """Print a table of a run, finished or not."""
    import typer

    from qso_dask.studies.survey.tables import tabulate

    unsaved = None
    if (table, models, ids) == ("confidence", None, None):
        made, unsaved = tabulate(run)
    else:
        opened = analysis.Run(run, ids)
        made = analysis.study_table(opened, table, models, magnitude=magnitude, colour=colour)
    print(made.render("csv" if csv else format), end="")
    if unsaved:
        typer.echo(f"Note: {unsaved}", err=True)


def report(
    run: RunPath,
    out: Annotated[Path | None, output("Where, if not RUN/report.html.", "FILE.html")] = None,
    ids: Ids = None,
    magnitude: Magnitude = None,
    colour: Colour = None,
) -> None:
    """Write one page with a run's tables, figures and provenance."""
    path = analysis.write_report(analysis.Run(run, ids), out, magnitude=magnitude, colour=colour)
    Display().say(f"Report: {path}")


def plot(
    run: RunPath,
    id: CurveId,
    model: ShownModel = None,
    time_range: TimeRange = None,
    out: Annotated[Path | None, output("A .png, .pdf or .svg (default RUN/plots/ID.png).")] = None,
) -> None:
    """Draw one object's data, fit, residuals and ranking of models."""
    opened = analysis.Run(run)
    out = out or opened.folder.path / "plots" / f"{file_name(id)}.png"
    analysis.save_figure(analysis.plot_object(opened, id, model, time_range), out)
    Display().say(f"Plot: {out}")


def figures(
    run: RunPath,
    out: Annotated[Path | None, output("Where, if not RUN/figures.", "DIR")] = None,
    format: ImageFormat = "pdf",
    ids: Ids = None,
) -> None:
    """Save the paper's Figures 1 to 11 and two more, made from a run, for print."""
    if ids and not out:
        raise InputError("RUN/figures is for the whole run; give the figures of --ids an --out")
    opened = analysis.Run(run, ids)
    outcomes = analysis.save_figures(opened, out or opened.folder.path / "figures", format)
    Display().say("\n".join(f"Figure {number}: {own}" for number, own in outcomes.items()))


def export(
    run: RunPath,
    out: Annotated[Path, output("A .csv, .parquet or .fits file.")],
    models: Models = None,
    parameters: Parameters = None,
    ids: Ids = None,
) -> None:
    """Write a catalogue with each object's evidences, best model and fits."""
    opened = analysis.Run(run, ids)
    analysis.write_catalogue(opened, out, models, parameters)
    best = analysis.best_model(opened.results, models).attrs
    total = f"Rows with a best model: {best['curves']:,} of {len(opened):,}. {best['missing']}"
    Display().say("\n".join([f"Catalogue: {out}", *opened.notes, total]))


def compare(
    first: Annotated[Path, Option("A run's folder.", "RUN_A", positional=True)],
    second: Annotated[Path, Option("Another run's folder.", "RUN_B", positional=True)],
    table: Annotated[
        str | None, Option("Only this table.", "settings|counts|evidences|moves|ou")
    ] = None,
    models: Models = None,
    ids: Ids = None,
    format: _Format = "text",
) -> None:
    """Show what changed between two runs: bands, priors or estimators."""
    if format == "csv" and table is None:
        raise InputError("A CSV file holds one table; choose it with --table")
    made = analysis.compare_runs(analysis.Run(first, ids), analysis.Run(second, ids), models)
    if table is not None and table not in made:
        raise InputError(f"These runs have no table {table!r}; choose from {', '.join(made)}")
    chosen = [made[table]] if table else made.values()
    print("\n".join(own.render(format) for own in chosen), end="")
