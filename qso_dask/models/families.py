"""The families of distributions that a priors file can name."""

import math
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from qso_dask.curves.rows import Floats
from qso_dask.errors import InputError
from qso_dask.yaml_file import Strict


class NormalAboutMedian(Strict):
    """Normal about the curve's own median magnitude."""

    family: Literal["normal_about_median"] = "normal_about_median"
    sd: float = Field(gt=0)


class Rayleigh(Strict):
    """With a uniform phase, the cosine and sine coefficients are Normal(0, scale^2)."""

    family: Literal["rayleigh"] = "rayleigh"
    scale: float = Field(gt=0)


class LogNormal(Strict):
    family: Literal["lognormal"] = "lognormal"
    log10_mean: float = Field(ge=-12, le=12)
    log10_sd: float = Field(gt=0, le=5)

    def draw(self, rng: np.random.Generator, size: int) -> Floats:
        return 10 ** rng.normal(self.log10_mean, self.log10_sd, size)


class Bounded(Strict):
    low: float
    high: float

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if not self.low < self.high:
            raise ValueError(f"low ({self.low:g}) must be below high ({self.high:g})")
        return self

    def quantile(self, fraction: Floats) -> Floats:
        raise NotImplementedError

    @property
    def log_density_in_frequency(self) -> tuple[float, float]:
        """As a prior of periods: the offset and slope of that ln density against ln frequency."""
        raise NotImplementedError

    def draw(self, rng: np.random.Generator, size: int) -> Floats:
        return self.quantile(rng.random(size))


class Uniform(Bounded):
    family: Literal["uniform"] = "uniform"

    def quantile(self, fraction: Floats) -> Floats:
        return self.low + (self.high - self.low) * fraction

    @property
    def log_density_in_frequency(self) -> tuple[float, float]:
        return -math.log(self.high - self.low), -2.0


class LogUniform(Bounded):
    family: Literal["loguniform"] = "loguniform"
    low: float = Field(gt=0)

    def quantile(self, fraction: Floats) -> Floats:
        return self.low * np.exp(math.log(self.high / self.low) * fraction)

    @property
    def log_density_in_frequency(self) -> tuple[float, float]:
        return -math.log(math.log(self.high / self.low)), -1.0


class LogUniformInBaseline(Bounded):
    """Log-uniform over those periods of which a curve's baseline holds `min_cycles` or more."""

    family: Literal["loguniform_in_baseline"] = "loguniform_in_baseline"
    low: float = Field(gt=0)
    min_cycles: float = Field(gt=0)

    def for_baseline(self, baseline: float) -> LogUniform:
        longest = min(self.high, baseline / self.min_cycles)
        if longest <= self.low:
            raise InputError(
                f"A baseline of {baseline:.4g} days holds under {self.min_cycles:g} cycles of the "
                f"prior's shortest period, {self.low:g} d. Shorter ones take other priors, such as "
                "--period-range in a new run"
            )
        return LogUniform(low=self.low, high=longest)


class Periodogram(Bounded):
    """The density in frequency follows the curve's classical Lomb-Scargle power.

    The methods here describe the flat distribution in frequency that the power multiplies.
    """

    family: Literal["periodogram"] = "periodogram"
    low: float = Field(gt=0)

    def quantile(self, fraction: Floats) -> Floats:
        return 1 / (1 / self.low - (1 / self.low - 1 / self.high) * fraction)

    @property
    def log_density_in_frequency(self) -> tuple[float, float]:
        return -math.log(1 / self.low - 1 / self.high), 0.0


Prior = Annotated[
    NormalAboutMedian
    | Rayleigh
    | LogNormal
    | Uniform
    | LogUniform
    | LogUniformInBaseline
    | Periodogram,
    Field(discriminator="family"),
]
