"""The families of distributions that a priors file can name."""

import math
from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from qso_dask.curves.rows import Floats
from qso_dask.errors import InputError
from qso_dask.kernels.codes import MAX_TAILS
from qso_dask.yaml_file import Strict

_LONGEST_LAG = 1000.0


class Family(Strict):
    """A prior. Its settings may also be given by position."""

    def __init__(self, *values: Any, **settings: Any) -> None:
        names = [name for name in type(self).model_fields if name != "family"]
        if len(values) > len(names):
            raise TypeError(f"{type(self).__name__} takes {', '.join(names) or 'no settings'}")
        super().__init__(**dict(zip(names, values, strict=False)), **settings)

    def __repr_args__(self) -> Any:
        return [(name, value) for name, value in super().__repr_args__() if name != "family"]


class Flat(Family):
    """For `mean`: a density of 1 per mag. An evidence is then of the differences of magnitudes.

    Examples
    --------
    >>> Flat()
    Flat()
    """

    family: Literal["flat"] = "flat"

    @property
    def sd(self) -> float:
        return math.inf


class NormalAboutMedian(Family):
    """For `mean`: normal about the curve's own median magnitude.

    Parameters
    ----------
    sd : float
        Its standard deviation, in mag.

    Examples
    --------
    >>> NormalAboutMedian(0.3)
    NormalAboutMedian(sd=0.3)
    """

    family: Literal["normal_about_median"] = "normal_about_median"
    sd: float = Field(gt=0)


class Rayleigh(Family):
    """For a sinusoid's `amplitude`: its cosine and sine coefficients are Normal(0, scale^2).

    Parameters
    ----------
    scale : float
        In mag.

    Examples
    --------
    >>> Rayleigh(0.2)
    Rayleigh(scale=0.2)
    """

    family: Literal["rayleigh"] = "rayleigh"
    scale: float = Field(gt=0)


class Log10Bell(Family):
    """A prior with a centre and a width in log10."""

    log10_mean: float = Field(ge=-12, le=12)
    log10_sd: float = Field(gt=0, le=5)


class Normal(Family):
    """Normal, for a parameter of your own that may have either sign.

    Parameters
    ----------
    mean, sd : float
        Its mean and standard deviation.

    Examples
    --------
    >>> Normal(0, 1e-4)
    Normal(mean=0.0, sd=0.0001)
    """

    family: Literal["normal"] = "normal"
    mean: float
    sd: float = Field(gt=0)

    def draw(self, rng: np.random.Generator, size: int) -> Floats:
        return rng.normal(self.mean, self.sd, size)


class LogNormal(Log10Bell):
    """Normal in the logarithm.

    Parameters
    ----------
    log10_mean, log10_sd : float
        The mean and standard deviation of the log10.

    Examples
    --------
    >>> LogNormal(2.5, 0.5)
    LogNormal(log10_mean=2.5, log10_sd=0.5)
    """

    family: Literal["lognormal"] = "lognormal"

    def draw(self, rng: np.random.Generator, size: int) -> Floats:
        return 10 ** rng.normal(self.log10_mean, self.log10_sd, size)


class Tail(Log10Bell):
    """A log-normal that this share of the objects follows."""

    share: float = Field(gt=0, lt=1)


class HeavyLogNormal(Log10Bell):
    """Log-normal for most objects, while the others follow one of the `tails`.

    An object is in the same tail for all the parameters of its process, and likewise of its errors.
    """

    family: Literal["heavy_lognormal"] = "heavy_lognormal"
    tails: list[Tail] = Field(min_length=1, max_length=MAX_TAILS)

    @model_validator(mode="after")
    def _leaves_a_core(self) -> Self:
        if self.shares[0] <= 0:
            raise ValueError("the shares of the tails must add up to less than 1")
        return self

    def __hash__(self) -> int:
        return hash((self.log10_mean, self.log10_sd, *self.tails))

    @property
    def components(self) -> list[Log10Bell]:
        return [self, *self.tails]

    @property
    def shares(self) -> list[float]:
        """Of each of the `components`."""
        return [1 - sum(tail.share for tail in self.tails), *(tail.share for tail in self.tails)]

    def draw_within(self, rng: np.random.Generator, component: NDArray[np.intp]) -> Floats:
        """A value for each of these places among the `components`."""
        bells = np.array([[bell.log10_mean, bell.log10_sd] for bell in self.components])
        return 10 ** rng.normal(*bells[component].T)


class Bounded(Family):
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
    """Uniform.

    Parameters
    ----------
    low, high : float
        Its ends.

    Examples
    --------
    >>> Uniform(0, 1)
    Uniform(low=0.0, high=1.0)
    """

    family: Literal["uniform"] = "uniform"

    def quantile(self, fraction: Floats) -> Floats:
        return self.low + (self.high - self.low) * fraction

    @property
    def log_density_in_frequency(self) -> tuple[float, float]:
        return -math.log(self.high - self.low), -2.0


class LogUniform(Bounded):
    """Uniform in the logarithm.

    Parameters
    ----------
    low, high : float
        Its ends.

    Examples
    --------
    >>> LogUniform(1, 100)
    LogUniform(low=1.0, high=100.0)
    """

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


class AsinhUniform(Family):
    """For a `lag` of either sign: asinh(lag / scale) is uniform.

    Parameters
    ----------
    scale : float
        In days. The prior is flat in the lag below this, and flat in its logarithm above.
    high : float, optional
        The longest lag of either sign; by default 1,000 days, or a third of the baseline if less.

    Examples
    --------
    >>> AsinhUniform(1, 200)
    AsinhUniform(scale=1.0, high=200.0)
    """

    family: Literal["asinh_uniform"] = "asinh_uniform"
    scale: float = Field(default=1.0, gt=0)
    high: float | None = Field(default=None, gt=0)

    def for_baseline(self, baseline: float) -> Self:
        """With `high` decided."""
        longest = self.high or min(_LONGEST_LAG, baseline / 3 or self.scale)
        return self.model_copy(update={"high": longest})

    def quantile(self, fraction: Floats) -> Floats:
        """The lags below which it has these fractions."""
        reach = math.asinh((self.high or _LONGEST_LAG) / self.scale)
        return self.scale * np.sinh(reach * (2 * fraction - 1))

    def draw(self, rng: np.random.Generator, size: int) -> Floats:
        return self.quantile(rng.random(size))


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
    Flat
    | NormalAboutMedian
    | Rayleigh
    | Normal
    | LogNormal
    | HeavyLogNormal
    | Uniform
    | LogUniform
    | LogUniformInBaseline
    | AsinhUniform
    | Periodogram,
    Field(discriminator="family"),
]


def plain(prior: Prior) -> dict[str, Any]:
    """As a priors file has it."""
    return {"family": prior.family, **prior.model_dump()}
