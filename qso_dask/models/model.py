"""A model: a mean, a process and a volatility put together."""

import re
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from typing import Literal

from qso_dask.errors import InputError
from qso_dask.models.parameters import Parameter
from qso_dask.models.parts import (
    OrnsteinUhlenbeckSum,
    Process,
    Sinusoids,
    StableWalk,
    Volatility,
    White,
)


@dataclass(frozen=True)
class Model:
    """`version` rises whenever a change to the code alters this model's results."""

    name: str
    _: KW_ONLY
    label: str
    mean: Sinusoids = field(default=Sinusoids(0))
    process: Process = field(default=Process())
    volatility: Volatility = field(default=Volatility())
    version: int = 1

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[a-z][a-z0-9_]*", self.name):
            raise InputError(f"The model name {self.name!r} may hold only a-z, 0-9 and _")
        if isinstance(self.process, StableWalk) and (self.periodic or self.volatility.parameters):
            raise InputError(f"{self.name}: a stable walk takes no sinusoid and no volatility")
        if self.volatility.parameters and not self.process.parameters:
            raise InputError(f"{self.name}: a volatility needs a process to act on")
        if self.mean.count > 1 and self.process.parameters:
            raise InputError(f"{self.name}: two sinusoids take no process")

    @cached_property
    def noise(self) -> tuple[Parameter, ...]:
        """The parameters of the process and the volatility."""
        return self.process.parameters + self.volatility.parameters

    @cached_property
    def parameters(self) -> tuple[Parameter, ...]:
        return self.mean.parameters + self.noise

    @cached_property
    def exchangeable(self) -> slice | None:
        """The places in `noise` whose order means nothing: the time scales of a sum."""
        summed = isinstance(self.process, OrnsteinUhlenbeckSum)
        return slice(1, len(self.process.parameters)) if summed else None

    @property
    def periodic(self) -> bool:
        return self.mean.count > 0

    @property
    def linear(self) -> bool:
        """Whether the likelihood is Gaussian in the mean and the sinusoids' coefficients."""
        return not (self.volatility.parameters or isinstance(self.process, StableWalk))

    @property
    def kind(self) -> Literal["deterministic", "stochastic", "composite"]:
        """The paper's classes: white noise of constant variance counts as deterministic."""
        if type(self.process) in (Process, White):
            return "stochastic" if self.volatility.parameters else "deterministic"
        return "composite" if self.periodic else "stochastic"
