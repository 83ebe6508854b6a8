"""Argument parsing and printing.

Command modules import the rest of the package inside their functions, so that `--help` is quick.
"""

import atexit
import gc
import io
import os
import sys
from importlib import import_module
from typing import Annotated

import typer

from qso_dask import __version__
from qso_dask.errors import InputError

COMMANDS: list[str] = [
    "run",
    "periodicity",
    "status",
    "tables",
    "report",
    "plot",
    "figures",
    "export",
    "compare",
    "models",
    "cluster",
    "ingest",
    "dropped",
    "calibrate",
    "simulate",
    "confusion",
    "photometry",
    "oscillator",
]
"""In the order of `--help`. Each is the function or Typer `NAME` in the module `cli/NAME.py`."""


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"qso-dask {__version__}")
        raise typer.Exit


def _common_options(
    version: Annotated[
        bool,
        typer.Option("--version", help="Print the version.", callback=_show_version, is_eager=True),
    ] = False,
) -> None:
    """Bayesian model comparison for every light curve in a quasar survey."""


def build_app() -> typer.Typer:
    app = typer.Typer(
        callback=_common_options,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    for name in COMMANDS:
        command = getattr(import_module(f"{__name__}.{name}"), name)
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
    return app


def main(arguments: list[str] | None = None) -> None:
    """Run a command and exit. Bad input gives one message and the status 1."""
    if arguments is None:
        # Collecting among the libraries' million long-lived objects, while they are imported and
        # again at exit, would take a fifth of a small run's time.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
        # Idle BLAS threads spin, which takes a core from the workers while they start.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        build_app()(arguments, prog_name="qso-dask")
    except (InputError, OSError) as error:
        typer.echo(f"Error: {error}", err=True)
        sys.exit(1)
