"""Factors g_i on the variance of a process's innovations, which follow the data."""

from dataclasses import dataclass
from typing import ClassVar

from qso_dask.models import parameters as p
from qso_dask.models.parameters import Parameter


@dataclass(frozen=True)
class Volatility:
    """No volatility: g = 1. Its subclasses are the volatilities."""

    parameters: ClassVar[tuple[Parameter, ...]] = ()


class Arch(Volatility):
    """As `Garch`, with garch = 0."""

    parameters = (p.ARCH,)


class Garch(Volatility):
    """g_1 = 1 and g_(i+1) = 1 - A - B + g_i (A r_i^2 / S_i + B).

    A = arch and B = garch (1 - arch); r_i is the error of predicting y_i, and S_i its variance.
    """

    parameters = (p.ARCH, p.GARCH)
