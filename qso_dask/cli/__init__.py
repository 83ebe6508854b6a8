"""Argument parsing and printing.

Each study's commands are its public functions. The modules here hold those that only look at a run.
"""

import atexit
import gc
import io
import os
import sys

import typer

from qso_dask.cli.commands import build_app
from qso_dask.errors import InputError, on_command_line


def main(arguments: list[str] | None = None) -> None:
    """Run a command and exit. Bad input gives one message and the status 1."""
    if arguments is None:
        # Collecting among the libraries' million long-lived objects, while they are imported and
        # again at exit, would take a fifth of a small run's time.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
        # Idle BLAS threads spin, which takes a core from the workers while they start.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        arguments = sys.argv[1:]
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    before = on_command_line.set(True)
    try:
        build_app(*arguments[:1])(arguments, prog_name="qso-dask")
    except (InputError, OSError) as error:
        typer.echo(f"Error: {error}", err=True)
        sys.exit(1)
    finally:
        on_command_line.reset(before)
