"""Arguments, each declared once for Python, the docs and the command line.

A function annotates its parameters with `Option`s. From those, `public` writes the Parameters
section of its docstring, and `cli.commands` makes a command. The arguments that several functions
share are declared here, so that one name means one thing everywhere.
"""

import inspect
import re
from annotationlib import Format, get_annotations
from collections.abc import Callable, Iterator
from dataclasses import KW_ONLY, dataclass
from os import PathLike
from pathlib import Path
from textwrap import fill, indent
from typing import Annotated, Any, get_args

from qso_dask.errors import InputError, as_keywords

PathName = str | PathLike[str]


@dataclass(frozen=True, eq=False)
class Option:
    """`help` names other options by their flags, which Python's callers see as keywords."""

    help: str
    metavar: str | None = None
    _: KW_ONLY
    takes: str = ""
    """The Python types in words, where the annotation does not give them plainly."""
    kind: Any = None
    """What the command line parses, where that is not the annotated type; False if it lacks it."""
    positional: bool = False
    required: bool = False
    """On the command line, even if Python has a default."""
    flag: str | None = None
    parse: Callable[[Any], Any] | None = None
    """From what the command line parsed to what Python takes."""
    group: Any = None
    """For `**options`: the settings class whose fields they are."""


def keyword(help: str, takes: str = "") -> Option:
    """An option that only Python has."""
    return Option(help, takes=takes, kind=False)


def _signature(function: Callable[..., Any]) -> inspect.Signature:
    """What a function returns may be a class that is imported only for type checking."""
    return inspect.signature(function, annotation_format=Format.FORWARDREF)


def declared(function: Callable[..., Any]) -> Iterator[tuple[inspect.Parameter, Option]]:
    """Each parameter, with its plain annotation, and its option."""
    annotations = get_annotations(function, format=Format.FORWARDREF)
    for parameter in _signature(function).parameters.values():
        if parameter.name != "self":
            kind, option = get_args(annotations[parameter.name])
            yield parameter.replace(annotation=kind), option


def fields_of(group: Any) -> Iterator[tuple[inspect.Parameter, Option]]:
    """As `declared`, for the fields of a settings class."""
    for name, field in group.model_fields.items():
        option = next(item for item in field.metadata if isinstance(item, Option))
        kind, by_name = option.kind or field.annotation, inspect.Parameter.KEYWORD_ONLY
        yield inspect.Parameter(name, by_name, default=field.default, annotation=kind), option


def public[Function: Callable[..., Any]](function: Function) -> Function:
    """Add a Parameters section to the docstring, before its Returns or Examples."""
    entries, signature = [], _signature(function)
    for parameter, option in declared(function):
        stars = "**" * (parameter.kind is parameter.VAR_KEYWORD)
        listed = fields_of(option.group) if option.group and not option.help else None
        entries += (
            [_entry(*own) for own in listed] if listed else [_entry(parameter, option, stars)]
        )
    text = inspect.cleandoc(function.__doc__ or "")
    start = re.search(r"^(Returns|Examples)\n-", text, re.M)
    before, after = (text[: start.start()], text[start.start() :]) if start else (f"{text}\n\n", "")
    function.__doc__ = "\n".join([f"{before}Parameters", "-" * 10, *entries, "", after])
    bare = [own.replace(annotation=own.empty) for own in signature.parameters.values()]
    function.__signature__ = inspect.Signature(bare)  # type: ignore[attr-defined]
    return function


def _entry(parameter: inspect.Parameter, option: Option, stars: str = "") -> str:
    plain = re.sub(r"[\w.]+\.(?=\w)", "", inspect.formatannotation(parameter.annotation))
    kind = option.takes or plain.replace(" | None", "").replace(" | ", " or ")
    default = parameter.default
    if default is not parameter.empty:
        kind += ", optional" if default is None else f", default {default!r}"
    head = stars + parameter.name + ("" if stars else f" : {kind}")
    return f"{head}\n{indent(fill(as_keywords(option.help), 92), '    ')}"


_PATH, _NAMES = "str or path", "str, Model or list"

Times = Annotated[Any, keyword("The epochs, in any order: days, dates or `Time`.", "array_like")]
Mags = Annotated[Any, keyword("The magnitudes, or fluxes with an astropy unit.", "array_like")]
MagErrors = Annotated[Any, keyword("Their errors, or one for all of them.", "array_like")]
EpochBands = Annotated[Any, keyword("Each epoch's band, if there are several.", "array_like")]
Wavelengths = Annotated[Any, keyword("In Angstrom, of bands that are not known by name.", "dict")]
Reference = Annotated[
    str | None, keyword("The band that the others follow; by default the bluest.")
]
Values = Annotated[
    Any, keyword("Values of the model's parameters, by name; of `mean` and `gain`, by band too.")
]
OneModel = Annotated[Any, keyword("A model or its name.", "str or Model")]
Seed = Annotated[int, Option("The seed of the random numbers.", "N")]
Size = Annotated[int, keyword("How many draws.")]
Chains = Annotated[
    int | None, keyword("Divide the draws among so many, over (chain, draw), as ArviZ takes them.")
]

Source = Annotated[
    Any,
    Option(
        "A catalogue entry, a curve store, a file, a folder or an archive; in Python also a table.",
        "SOURCE",
        takes="str, path, DataFrame, Table or LSDB catalogue",
        kind=str,
        positional=True,
    ),
]
ModelsToCompute = Annotated[
    Any,
    Option(
        "Models, their sets, or Python files that define some; `qso-dask models` lists them. Of "
        "several bands, the default is the set `bands`.",
        "A,B,...",
        takes=_NAMES,
        kind=str,
    ),
]
FixedPriors = Annotated[
    Any, keyword('"broad" (the default), "stripe82" or a priors file.', "str, path or Priors")
]
PeriodRange = Annotated[
    tuple[float, float] | None, Option("The range of every prior on a period, in days.", "LOW HIGH")
]
Estimator = Annotated[str, Option("`prior` is the paper's, for replication.", "adaptive|prior")]
TargetError = Annotated[
    float | None,
    Option("An evidence with a larger error has not converged (default 0.02 dex).", "DEX"),
]
Fit = Annotated[
    Any,
    Option(
        "The models to fit by maximum likelihood (default ou,sinusoid_ou).",
        "A,B,...|none",
        takes=_NAMES,
        kind=str,
    ),
]
NewStore = Annotated[
    PathName, Option("The curve store to write.", "STORE.zarr", takes=_PATH, kind=Path)
]

RunPath = Annotated[
    PathName, Option("A run's folder.", "RUN", takes=_PATH, kind=Path, positional=True)
]
Cluster = Annotated[
    PathName,
    Option(
        "This machine, SLURM jobs, or an existing dask scheduler.",
        "local|PROFILE.yaml|ADDRESS",
        takes=_PATH,
        kind=str,
    ),
]
Workers = Annotated[
    int | None, Option("How many workers (default: one a core, or the profile's).", "N")
]
Client = Annotated[Any, keyword("A dask client to compute on, in place of --cluster.", "Client")]
Effort = Annotated[float, Option("Scale the number of simulations or draws.", "FACTOR")]
Report = Annotated[bool, Option("End by writing the run's report.html.")]
ShowProgress = Annotated[
    Any,
    keyword(
        "Whether to print what is being done; or a function to call instead, with a stage's name, "
        "how much of it is done, and its size.",
        "bool or callable",
    ),
]

OpenRun = Annotated[Any, keyword("An opened run, or a selection of its curves.", "Run")]
Results = Annotated[Any, keyword("A run's results, or any selection of its curves.", "Dataset")]
Fits = Annotated[Any, keyword("One model's parameters from `Run.fits`, or draws.", "Dataset")]
CurveId = Annotated[Any, Option("The object's id.", "ID", takes="str", kind=str, positional=True)]
Ids = Annotated[
    Any, Option("Only the curves with these ids.", "FILE", takes="path or list", kind=Path)
]
Models = Annotated[
    Any,
    Option(
        "Compare only these models or sets, such as table1.",
        "A,B,...",
        takes="str or list",
        kind=str,
    ),
]
Parameters = Annotated[
    Any,
    Option(
        "The models whose parameters to include (default ou_robust,ou,sinusoid_ou).",
        "A,B,...",
        takes="str or list",
        kind=str,
    ),
]
Magnitude = Annotated[
    str | None, Option("The column for the trends (default: each curve's median).", "COLUMN")
]
Colour = Annotated[
    str | None, Option("The same for colour (default: colour, gr or g-r, if there).", "COLUMN|A-B")
]
ShownModel = Annotated[
    Any, Option("The model to show, if not the best.", "NAME", takes="str or Model", kind=str)
]
ImageFormat = Annotated[str, Option("The kind of file.", "pdf|png|svg")]
TimeRange = Annotated[tuple[float, float] | None, Option("Zoom in on these times.", "START STOP")]


def output(help: str, metavar: str = "FILE") -> Option:
    """For `out`, which is always where a function writes."""
    return Option(help, metavar, takes=_PATH, kind=Path)


def check_effort(effort: float) -> None:
    if not 0.1 <= effort <= 100:
        raise InputError(f"--effort must be from 0.1 to 100, not {effort}")
