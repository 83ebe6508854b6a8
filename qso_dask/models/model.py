"""A model: a mean, a process, errors and a volatility put together."""

import re
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, InitVar, dataclass, field, fields, is_dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from qso_dask.curves.bands import Bands
from qso_dask.curves.rows import Floats
from qso_dask.errors import InputError
from qso_dask.kernels.codes import MAX_DIMENSIONS
from qso_dask.models import own, parts
from qso_dask.models.families import Prior, plain
from qso_dask.models.parameters import SF_INF, Parameter
from qso_dask.models.parts import Errors, Outliers, Process, Sinusoids, Volatility
from qso_dask.models.parts.means import WAVE
from qso_dask.models.parts.process import BUILT_IN
from qso_dask.yaml_file import validate

_SLOTS = {"mean": Sinusoids, "process": Process, "errors": Errors, "volatility": Volatility}
_MAX_PARAMETERS = MAX_DIMENSIONS - 2
_TAKEN = {
    *("t", "mag", "mag_err", "at", "lag", "frequency", "model", "priors", "seed", "gaps", "time"),
    *(
        "rng",
        "curve",
        "statistic",
        "chain",
        "draw",
        "band",
        "wavelengths",
        "reference",
        "status",
        "flags",
        "failure",
    ),
    *("log10_evidence", "log10_evidence_error", "max_log_likelihood", "mode_probability"),
}
"""The arguments and variables that stand beside a model's parameters."""


class Shape(NamedTuple):
    """Of the filter's state."""

    n_terms: int
    n_oscillators: int


@dataclass(frozen=True)
class Model:
    """What a light curve may be: a mean, plus a process, plus measurement errors.

    Pass it wherever a model's name goes.

    Parameters
    ----------
    name : str
        Of lower-case letters, digits and underscores.
    label : str, optional
        A description for figures; by default the name.
    mean : Sinusoids
        A constant, and up to two sinusoids.
    process : Process
        One of `qso_dask.models.parts`, or your own.
    errors : Errors
        How the error bars may be wrong; by default they are right.
    volatility : Volatility
        `Arch()` or `Garch()`; by default there is none.
    log_likelihood : callable, optional
        In place of the four parts, ``log_likelihood(t, mag, mag_err, mean, ...)``. Its arguments
        after the third are the parameters. Each comes as an array of samples, and it returns the
        natural logarithm of the likelihood of each sample, with every constant.
    priors : dict, optional
        Priors by the names of parameters, which override those of the process.
    version : int
        It rises when a change alters the results more than a new seed would.

    Examples
    --------
    >>> import qso_dask as qd
    >>> def trend(t, mag, mag_err, mean, rate):
    ...     line = mean[:, None] + rate[:, None] * (t - t.mean())
    ...     return -0.5 * (((mag - line) / mag_err) ** 2 + np.log(2 * np.pi * mag_err**2)).sum(1)
    >>> qd.Model("trend", log_likelihood=trend, priors={"rate": qd.Normal(0, 1e-4)})
    <Model trend: mean, rate>
    >>> qd.Model("rough_matern", process=parts.Matern32(), errors=parts.Jitter())
    <Model rough_matern: mean, std, rho, error_scale, jitter>
    """

    name: str
    _: KW_ONLY
    label: str = ""
    mean: Sinusoids = field(default_factory=lambda: Sinusoids(0))
    process: Process = field(default_factory=Process)
    errors: Errors = field(default_factory=Errors)
    volatility: Volatility = field(default_factory=Volatility)
    log_likelihood: InitVar[Callable[..., Any] | None] = None
    priors: Mapping[str, Any] = field(default_factory=dict)
    version: int = 1

    def __post_init__(self, log_likelihood: Callable[..., Any] | None) -> None:
        if not re.fullmatch(r"[a-z][a-z0-9_]*", self.name):
            raise InputError(f"The model name {self.name!r} may hold only a-z, 0-9 and _")
        if log_likelihood is not None:
            if type(self.process) is not Process:
                raise InputError(f"{self.name}: give a process or a log likelihood, not both")
            object.__setattr__(self, "process", own.LogLikelihood(log_likelihood))
        for slot, kind in _SLOTS.items():
            if not isinstance(part := getattr(self, slot), kind):
                raise InputError(
                    f"{self.name}: {slot} must be an instance of {kind.__name__}, not {part!r}"
                )
            if slot != "process" and getattr(parts, type(part).__name__, None) is not type(part):
                raise InputError(f"{self.name}: only the process can be of a class of your own")
        given = {**self.process.priors, **self.priors}
        priors = validate(given, dict[str, Prior], f"In the priors of {self.name}") if given else {}
        object.__setattr__(self, "priors", priors)
        object.__setattr__(self, "label", self.label or self.name)
        if fault := self._bad_name() or self._mismatch():
            raise InputError(f"{self.name}: {fault}")

    def _bad_name(self) -> str:
        names, stems = self.names, {parameter.stem for parameter in self.parameters}
        taken = _TAKEN - {"lag"} if self.takes_bands else _TAKEN
        for name in names:
            if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name) or name in taken:
                return f"{name!r} cannot be the name of a parameter; choose another"
            if names.count(name) > 1:
                return f"two of its parts each have a {name} of their own"
        if strays := sorted(self.priors.keys() - stems - self.process.priors.keys()):
            return f"it has a prior on {strays[0]!r}, but its parameters are {', '.join(names)}"
        if "mean" in self.priors:
            return "the prior on mean is that of the priors file, since all models must share it"
        if len(self.noise) + len(WAVE) * self.mean.count >= _MAX_PARAMETERS:
            return f"it has {len(names)} parameters, and the limit is {_MAX_PARAMETERS}"
        return ""

    def _mismatch(self) -> str:
        process, volatile = self.process, bool(self.volatility.parameters)
        if self.takes_bands and (
            self.periodic or volatile or type(self.errors) is not parts.Jitter
        ):
            return "several bands take the errors of Jitter(), and no sinusoid or volatility"
        if not process.gaussian and self.names[1:] != process.names:
            kind = "a stable walk" if process.is_built_in else "a log likelihood"
            return f"{kind} takes no sinusoid, no other errors and no volatility"
        if process.gaussian and not process.recursion and type(process).terms is Process.terms:
            return f"{process.name} needs a method `terms`, which gives its covariance"
        plain_ou = type(process) is parts.OrnsteinUhlenbeck and not self.periodic
        if isinstance(self.errors, parts.JitterAndLaterOutliers) and not plain_ou:
            return "JitterAndLaterOutliers takes an OU process and no sinusoid"
        if volatile and not process.parameters:
            return "a volatility needs a process to act on"
        if volatile and not (process.takes_volatility and process.is_built_in):
            return f"a volatility cannot be combined with {process.name}"
        if volatile and isinstance(self.errors, Outliers):
            return f"a volatility cannot be combined with {type(self.errors).__name__}"
        if self.mean.count > 1 and self.noise:
            return "two sinusoids take no process and no other errors"
        return ""

    def __hash__(self) -> int:
        return hash(self.name)

    def __repr__(self) -> str:
        return f"<Model {self.name}: {', '.join(self.names)}>"

    def describe(self) -> dict[str, Any]:
        """As JSON data, from which `from_description` makes the model again."""
        named = {slot: _described(getattr(self, slot)) for slot in _SLOTS}
        priors = {"priors": {n: plain(p) for n, p in self.priors.items()}} if self.priors else {}
        return {"label": self.label, **named, **priors, "version": self.version}

    @classmethod
    def from_description(cls, name: str, description: dict[str, Any]) -> Self:
        """The reverse of `describe`."""
        made: dict[str, Any] = {}
        for slot, kind in _SLOTS.items():
            settings = dict(description[slot])
            part = BUILT_IN.get(title := settings.pop("part")) or getattr(parts, title, None)
            if "formula" in settings:
                made[slot] = own.Recorded(description[slot])
            elif isinstance(part, type) and issubclass(part, kind):
                made[slot] = part(**settings)
            else:
                raise InputError(f"The model {name} has a part, {title}, that is not built in")
        made |= {key: description[key] for key in ("label", "version")}
        stems = {parameter.stem for parameter in cls(name, **made).parameters}
        priors = {n: p for n, p in description.get("priors", {}).items() if n in stems}
        return cls(name, priors=priors, **made)

    @cached_property
    def parameters(self) -> tuple[Parameter, ...]:
        """Those of the mean, and then `noise`."""
        return self.mean.parameters + self.noise

    @cached_property
    def names(self) -> tuple[str, ...]:
        """Those of the `parameters`."""
        return tuple(parameter.name for parameter in self.parameters)

    @cached_property
    def noise_by_part(self) -> tuple[tuple[Parameter, ...], ...]:
        """`noise`, in the groups that are in the tails of their priors together."""
        return self.process.resolved, self.errors.parameters, self.volatility.parameters

    @cached_property
    def noise(self) -> tuple[Parameter, ...]:
        """The parameters of the process, the errors and the volatility."""
        return sum(self.noise_by_part, ())

    @cached_property
    def n_steady(self) -> int:
        """How many of `noise` remain without outliers and volatility, which follow the data."""
        outliers = Outliers.parameters if isinstance(self.errors, Outliers) else ()
        return len(self.noise) - len(outliers + self.volatility.parameters)

    @cached_property
    def reported(self) -> tuple[Parameter, ...]:
        """What the results summarise. A robust OU process adds its amplitude to `parameters`."""
        robust = isinstance(self.errors, parts.JitterAndOutliers)
        plain_ou = type(self.process) is parts.OrnsteinUhlenbeck
        return self.parameters + (SF_INF,) * (robust and plain_ou)

    @cached_property
    def shape(self) -> Shape:
        """How many terms the process has, and how many of those are oscillators."""
        if self.process.recursion or not self.process.gaussian:
            return Shape(1, 0)
        rows, n_oscillators = self.process.coefficients(np.full((len(self.noise), 2), np.nan))
        return Shape(len(rows) // 2 - n_oscillators, n_oscillators)

    @property
    def part_names(self) -> list[str]:
        """Those of the process and the volatility, as the results give them."""
        return [self.process.name, type(self.volatility).__name__]

    @property
    def takes_bands(self) -> bool:
        """Whether it describes several bands at once."""
        return self.process.most_bands > 1

    def objection(self, bands: Bands | None) -> str:
        """Why it cannot describe curves of these bands, or of one if None; empty if it can."""
        if not isinstance(self.process, parts.SharedDriver):
            return "takes one band. Give one --band, or the models `bands`" if bands else ""
        return self.process.objection(bands) if bands else "needs several bands; give --band"

    def for_bands(self, bands: Bands | None) -> Model:
        """With a `mean` and a `gain` for each of the bands, numbered from 1."""
        return _for_bands(self, len(bands.names)) if bands and self.takes_bands else self

    @property
    def n_levels(self) -> int:
        """How many of the parameters are means."""
        return len(self.mean.parameters) - len(WAVE) * self.mean.count

    @property
    def periodic(self) -> bool:
        """Whether the mean has a sinusoid."""
        return self.mean.count > 0

    @property
    def rings(self) -> bool:
        """Whether the process may have a resonance."""
        return self.process.can_ring and self.shape.n_oscillators > 0

    @cached_property
    def linear(self) -> bool:
        """Whether the likelihood is Gaussian in the mean and the sinusoids' coefficients."""
        return self.n_steady == len(self.noise) and self.process.gaussian

    @property
    def kind(self) -> Literal["deterministic", "stochastic", "composite"]:
        """The paper's classes: white noise of constant variance counts as deterministic."""
        if type(self.process) in (Process, parts.White):
            return "stochastic" if self.volatility.parameters else "deterministic"
        return "composite" if self.periodic else "stochastic"

    def sort_components(self, values: Floats) -> None:
        """In each column of `parameters`, put the shorter period and time scales of a sum first."""
        if self.mean.count == 2:
            waves = self.mean.waves(values)
            first, second = waves[:, WAVE.index("period")]
            waves[:] = np.where(first > second, waves[::-1], waves)
        if self.process.exchangeable is not None:
            values[len(self.mean.parameters) :][self.process.exchangeable].sort(axis=0)


@lru_cache
def _for_bands(model: Model, count: int) -> Model:
    process: Any = model.process
    return replace(model, mean=parts.Levels(0, count), process=replace(process, count=count))


def _described(part: Any) -> dict[str, Any]:
    if isinstance(part, Process) and not part.is_built_in:
        return own.record(part)
    settings = {f.name: getattr(part, f.name) for f in fields(part)} if is_dataclass(part) else {}
    return {"part": type(part).__name__, **settings}
