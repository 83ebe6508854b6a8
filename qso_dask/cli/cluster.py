"""`qso-dask cluster`."""

from pathlib import Path
from typing import Annotated

import typer

from qso_dask.cli.interrupts import interruptible

cluster = typer.Typer(help="Try a SLURM profile.", no_args_is_help=True, rich_markup_mode=None)


@cluster.command()
def check(
    profile: Annotated[Path, typer.Argument(metavar="PROFILE", help="A cluster profile.")],
    out: Annotated[
        Path, typer.Option(metavar="RUN", help="Where the run will be written.")
    ] = Path(),
) -> None:
    """Submit one small job, and see that a run could use it."""
    with interruptible("The job is cancelled."):
        from qso_dask.survey.clusters.check import check_profile
        from qso_dask.survey.clusters.profile import load_profile
        from qso_dask.survey.display import Display

        check_profile(load_profile(profile), out, Display().say)
    print("The profile works.")
