"""From functions whose parameters declare their options to the commands of `qso-dask`."""

import ast
import inspect
import shlex
import sys
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any

import typer

import qso_dask
from qso_dask.cli.interrupts import interruptible
from qso_dask.options import Option, declared, fields_of
from qso_dask.study import studies

_OWN = {
    "status": "status",
    "results": "tables report plot figures export compare",
    "lists": "models dropped",
}
"""The commands in each module here."""


def build_app(wanted: str | None = None) -> typer.Typer:
    """Only the `wanted` command is imported, so that `--help` is quick."""
    app = typer.Typer(
        callback=_common_options,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    homes = {"run": ""}  # it is listed first
    for study in studies():
        homes |= study.homes(study.commands)
    homes |= {name: f"{__package__}.{own}" for own, names in _OWN.items() for name in names.split()}
    for name, module in homes.items():
        command = _command(getattr(import_module(module), name)) if name == wanted else lambda: None
        app.command(name, help=_summary(module, name))(command)
    from qso_dask.cli.cluster import check

    app.add_typer(
        group := typer.Typer(help="Try a SLURM profile.", no_args_is_help=True), name="cluster"
    )
    group.command("check", help=check.__doc__)(_command(check, "The job is cancelled."))
    return app


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"qso-dask {qso_dask.__version__}")
        raise typer.Exit


def _common_options(
    version: Annotated[
        bool,
        typer.Option("--version", help="Print the version.", callback=_show_version, is_eager=True),
    ] = False,
) -> None:
    """Bayesian model comparison for every light curve in a quasar survey."""


def _summary(module: str, name: str) -> str:
    """The first line of a function's docstring, without importing it."""
    source = Path(qso_dask.__file__).parents[1].joinpath(*module.split(".")).with_suffix(".py")
    functions = (n for n in ast.parse(source.read_bytes()).body if isinstance(n, ast.FunctionDef))
    return next(ast.get_docstring(n) or "" for n in functions if n.name == name).split("\n")[0]


def _command(function: Callable[..., Any], advice: str = "") -> Callable[..., None]:
    """`advice` is printed if it is interrupted."""
    options: dict[str, tuple[inspect.Parameter, Option]] = {}
    for own in declared(function):
        listed = fields_of(own[1].group) if own[1].group else [own]
        options |= {p.name: (p, option) for p, option in listed if option.kind is not False}
    if "cluster" in options:
        again = shlex.join(["qso-dask", *sys.argv[1:]])
        advice = f"No job is left running, and finished work is kept. To resume:\n  {again}"

    def command(**arguments: Any) -> None:
        given = {name: value for name, value in arguments.items() if value is not None}
        with interruptible("" if given.get("dry_run") else advice or "Nothing was written."):
            function(**{name: _parsed(options[name][1], value) for name, value in given.items()})

    parameters = [_for_typer(*own) for own in options.values()]
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return command


def _parsed(option: Option, value: Any) -> Any:
    return option.parse(value) if option.parse else value


def _for_typer(parameter: inspect.Parameter, option: Option) -> inspect.Parameter:
    """An option that is left out is None, and so keeps the function's own default."""
    kind, default = option.kind or parameter.annotation, parameter.default
    flag = option.flag or f"--{parameter.name.replace('_', '-')}"
    flag += f"/--no-{flag[2:]}" * (default is True)
    about: dict[str, Any] = {"metavar": option.metavar, "help": option.help}
    if option.positional:
        info = typer.Argument(**about)
    else:
        if type(default) in (str, int, float) and "default" not in option.help:
            about["help"] += f"  [default: {default}]"
        info = typer.Option(flag, show_default=False, **about)
    needed = option.required or default is parameter.empty
    return inspect.Parameter(
        parameter.name,
        inspect.Parameter.KEYWORD_ONLY,
        default=parameter.empty if needed else None,
        annotation=Annotated[kind if needed else kind | None, info],
    )
