"""What the commands that compute on a cluster have in common."""

import shlex
import sys
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from qso_dask.cli.interrupts import interruptible

if TYPE_CHECKING:
    from qso_dask.survey.display import Display

Cluster = Annotated[
    str,
    Option(
        metavar="local|PROFILE.yaml|ADDRESS",
        help="This machine, SLURM jobs, or an existing dask scheduler.",
    ),
]
Workers = Annotated[
    int | None,
    Option(metavar="N", help="How many workers (default: one a core, or the profile's)."),
]
Report = Annotated[bool, Option("--report/--no-report", help="End by writing RUN/report.html.")]


def resume_advice() -> str:
    again = shlex.join(["qso-dask", *sys.argv[1:]])
    return f"No job is left running, and finished work is kept. To resume:\n  {again}"


def end_with_report(run: Path, display: "Display") -> None:
    from qso_dask.pipeline.report import closing_report

    with interruptible("The results are whole; `qso-dask report` writes their report."):
        path, failure = closing_report(run)
    if path or failure:
        display.say(f"Note: {failure}" if failure else f"Report:  {run / 'report.html'}")


def resumable() -> AbstractContextManager[None]:
    return interruptible(resume_advice())
