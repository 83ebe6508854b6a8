"""`qso-dask plot`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from qso_dask.cli.tables import Run


def plot(
    run: Run,
    name: Annotated[str, typer.Argument(metavar="ID", help="The object's id.")],
    model: Annotated[
        str | None, Option(metavar="NAME", help="The model to show, if not the best.")
    ] = None,
    time_range: Annotated[
        tuple[float, float] | None, Option(metavar="START STOP", help="Zoom in on these times.")
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="A .png, .pdf or .svg (default RUN/plots/ID.png).")
    ] = None,
) -> None:
    """Draw one object's data, fit, residuals and ranking of models."""
    from qso_dask import analysis
    from qso_dask.analysis.output import file_name
    from qso_dask.curves.summary import printable

    opened = analysis.Run(run)
    out = out or opened.folder.path / "plots" / f"{file_name(name)}.png"
    analysis.save_figure(analysis.plot_object(opened, name, model, time_range), out)
    typer.echo(printable(f"Plot: {out}"))
