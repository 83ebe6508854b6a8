"""Users' own processes: one given as a log likelihood, and how a run records any of them.

A run must be safe to open, so it holds no code. It holds the arithmetic that `terms` does, as a
list of numpy's elementary functions, from which every command makes the process again.
"""

import inspect
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from qso_dask.curves.curve import LightCurve
from qso_dask.curves.rows import Floats
from qso_dask.errors import InputError
from qso_dask.models.parameters import Parameter
from qso_dask.models.parts.process import Process
from qso_dask.models.parts.terms import Oscillator, Term, Terms

_MOST_CELLS = 2**21
"""A log likelihood gets so few samples at a time that samples x epochs stays under this."""
_MOST_OPERATIONS = 10_000
_KINDS: dict[str, Any] = {"Term": Term, "Oscillator": Oscillator}
_FUNCTIONS = {f.__name__: f for f in vars(np).values() if isinstance(f, np.ufunc) and f.nout == 1}
_FUNCTIONS |= {f.__name__: f for f in (np.where, np.clip, np.ones_like, np.zeros_like)}  # type: ignore[misc]


class LogLikelihood(Process):
    """`function(t, mag, mag_err, mean, ...)`, with an array of samples for each parameter."""

    gaussian = False

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function, names = function, list(inspect.signature(function).parameters)[3:]
        if "mean" not in names:
            raise InputError(
                "A log likelihood takes t, mag and mag_err, and then its parameters by name. One "
                "must be `mean`, whose prior every model shares so that evidences can be compared"
            )
        self.parameters = tuple(name for name in names if name != "mean")

    @property
    def name(self) -> str:
        return getattr(self.function, "__name__", type(self.function).__name__)

    def terms(self, *parameters: Any, **named: Any) -> Terms:
        raise InputError(f"{self.name} is only a likelihood, with no prediction or spectrum")

    def log_likelihood(self, curve: LightCurve, mean: Floats, noise: Floats, rough: bool) -> Floats:
        found, size = np.empty(len(mean)), max(1, _MOST_CELLS // len(curve))
        for part in (slice(start, start + size) for start in range(0, len(mean), size)):
            data = (column.copy() for column in (curve.time, curve.mag, curve.mag_err))
            values = dict(zip(self.names, noise[:, part].copy(), strict=True))
            with np.errstate(all="ignore"):
                own = np.asarray(self.function(*data, mean=mean[part].copy(), **values))
            if own.shape != found[part].shape:
                raise InputError(
                    f"{self.name} must return one ln likelihood for each of the "
                    f"{len(found[part])} samples that it was given, not the shape {own.shape}"
                )
            found[part] = own
        return np.where(found == np.inf, np.nan, found)


class Recorded(Process):
    """A user's process, from what `record` gave. Without a formula it only knows its names."""

    def __init__(self, recorded: Mapping[str, Any]) -> None:
        self.recorded, self.gaussian = dict(recorded), recorded["formula"] is not None
        self.parameters = tuple(map(Parameter.from_json, recorded["parameters"]))

    @property
    def name(self) -> str:
        return str(self.recorded["part"])

    def terms(self, **parameters: Any) -> Terms:
        if not self.gaussian:
            raise self._missing()
        formula, values = self.recorded["formula"], [parameters[name] for name in self.names]

        def value(reference: int | str) -> Any:
            return float(reference) if isinstance(reference, str) else values[reference]

        for function, *arguments in formula["operations"]:
            values.append(_FUNCTIONS[function](*map(value, arguments)))
        return [_KINDS[kind](*map(value, fields)) for kind, *fields in formula["terms"]]

    def log_likelihood(self, curve: LightCurve, mean: Floats, noise: Floats, rough: bool) -> Floats:
        raise self._missing()

    def simulate(self, time: Floats, rng: np.random.Generator, **parameters: float) -> Floats:
        raise self._missing()

    def _missing(self) -> InputError:
        return InputError(
            f"This needs the code of {self.name}, which a run does not hold. Give its Model in "
            "Python, or the path of the file that defines it in place of the model's name"
        )

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Recorded) and other.recorded == self.recorded

    __hash__ = Process.__hash__


def record(process: Process) -> dict[str, Any]:
    """A user's process as JSON data. Its formula is None unless it is one of elementary steps."""
    if isinstance(process, Recorded):
        return process.recorded
    parameters = [own.to_json() for own in process.resolved]
    recorded = {"part": process.name, "parameters": parameters, "formula": None}
    with suppress(Exception):  # symbols can fail in any way where the code needs real arrays
        traced = Recorded(recorded | {"formula": _formula(process)})
        trial = np.random.default_rng(0).lognormal(0, 1, (len(parameters), 64))
        with np.errstate(all="ignore"):
            ours, theirs = (_fields(own, trial.copy()) for own in (traced, process))
        if np.allclose(ours, theirs, rtol=1e-12, atol=0, equal_nan=True):
            return traced.recorded
    return recorded


def _fields(process: Process, noise: Floats) -> Sequence[Floats]:
    terms = process.listed_terms(**dict(zip(process.names, noise, strict=True)))
    return np.broadcast_arrays(*(field for term in terms for field in term))


def _formula(process: Process) -> dict[str, Any]:
    """A value is a number as text, or its place among the parameters and then the operations."""
    operations: list[list[Any]] = []

    def reference(value: Any) -> int | str:
        return value.place if isinstance(value, Symbol) else repr(float(value))

    def applied(function: Any, arguments: Sequence[Any]) -> Symbol:
        if _FUNCTIONS[function.__name__] is not function or len(operations) > _MOST_OPERATIONS:
            raise TypeError
        operations.append([function.__name__, *map(reference, arguments)])
        return Symbol(len(process.names) + len(operations) - 1)

    class Symbol(NDArrayOperatorsMixin):
        def __init__(self, place: int) -> None:
            self.place = place

        def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **_: Any) -> Any:
            return applied(ufunc, inputs) if method == "__call__" else NotImplemented

        def __array_function__(self, function: Any, _: Any, inputs: Any, options: Any) -> Any:
            return NotImplemented if options else applied(function, inputs)

        def __bool__(self) -> bool:
            raise TypeError("a branch on the values has no formula")

    terms = process.listed_terms(**{name: Symbol(k) for k, name in enumerate(process.names)})
    fields = [[type(term).__name__, *map(reference, term)] for term in terms]
    return {"operations": operations, "terms": fields}
