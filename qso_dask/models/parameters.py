"""What a parameter is, and those that several models share."""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

_RANGES = ("domain", "fit_range")


@dataclass(frozen=True)
class Parameter:
    """A parameter of a process, for when its name alone says too little.

    Parameters
    ----------
    stem : str
        Its name, less any `number`. Priors go by the stem.
    units : str
        As the results give them. "day" marks a time scale, whose short values are searched too.
    description : str
        Its `long_name` in the results.
    domain : tuple of float
        Where the likelihood is defined.
    fit_range : tuple of float, optional
        For a scale, where a maximum-likelihood fit may roam. Otherwise it stays within its prior.
    number : int
        Tells apart parameters of one stem, as in `tau_1` and `tau_2`.

    Examples
    --------
    >>> Parameter("rise", "day", "rise time of a flare").is_time_scale
    True
    """

    stem: str
    units: str
    description: str
    domain: tuple[float, float] = (0.0, math.inf)
    fit_range: tuple[float, float] | None = None
    number: int = 0

    @property
    def name(self) -> str:
        """The stem, with its number."""
        return f"{self.stem}_{self.number}" if self.number else self.stem

    @property
    def is_time_scale(self) -> bool:
        """Whether it is in days."""
        return self.units == "day"

    @property
    def positive(self) -> bool:
        """Whether the likelihood is undefined at 0."""
        return self.domain[0] == 0 and (self.is_time_scale or self.stem.endswith("damping"))

    @property
    def attributes(self) -> dict[str, str]:
        """Those of its variable in a Dataset."""
        return {"long_name": self.description, "units": self.units}

    def numbered(self, number: int) -> Self:
        """A copy with this number."""
        return replace(self, number=number)

    def to_json(self) -> dict[str, Any]:
        """Its fields as a run records them. JSON has no infinity, so the ranges are text."""
        fields = asdict(self)
        return fields | {n: fields[n] and [repr(float(x)) for x in fields[n]] for n in _RANGES}

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> Self:
        """The reverse of `to_json`."""
        ranges = {n: fields[n] and tuple(map(float, fields[n])) for n in _RANGES}
        return cls(**{**fields, **ranges})


ANY = (-math.inf, math.inf)
MAGNITUDES = (1e-7, 1e2)
DAYS = (1e-4, 1e7)
RATIOS = (1e-3, 1e3)

MEAN = Parameter("mean", "mag", "mean magnitude; of a random walk, its first level", ANY)
AMPLITUDE = Parameter("amplitude", "mag", "semi-amplitude of the sinusoid")
PERIOD = Parameter("period", "day", "period of the sinusoid, in the observer's frame")
PHASE = Parameter("phase", "rad", "phase of the cosine at the first epoch", ANY)
SCATTER = Parameter("scatter", "mag", "standard deviation of the innovations", fit_range=MAGNITUDES)
SIGMA = Parameter("sigma", "mag day-0.5", "driving amplitude", fit_range=MAGNITUDES)
TAU = Parameter("tau", "day", "relaxation time, in the observer's frame", fit_range=DAYS)
TAU_LAG2 = Parameter("tau_lag2", "day", "decay time of the second lag", fit_range=DAYS)
THETA = Parameter("theta", "1", "moving-average coefficient", ANY)
ARCH = Parameter("arch", "1", "weight of the last prediction error in the variance", (0.0, 1.0))
GARCH = Parameter("garch", "1", "share of the remaining variance that carries over", (0.0, 1.0))
GAMMA = Parameter("gamma", "mag", "scale of a stable step of 100 days", fit_range=MAGNITUDES)
ALPHA = Parameter("alpha", "1", "stability index", (0.5, 2.0))
BETA = Parameter("beta", "1", "skewness of the steps", (-1.0, 1.0))

ERROR_SCALE = Parameter("error_scale", "1", "factor on the error bars", fit_range=RATIOS)
JITTER = Parameter("jitter", "mag", "further measurement error", fit_range=MAGNITUDES)
OUTLIER_FRACTION = Parameter("outlier_fraction", "1", "chance of an outlier at an epoch", (0, 1.0))
OUTLIER_SCATTER = Parameter(
    "outlier_scatter", "mag", "further measurement error of an outlier", fit_range=MAGNITUDES
)
DAMPING = Parameter("damping", "1", "damping ratio; 1 is critical", fit_range=RATIOS)
SIGMA_RATIO = Parameter(
    "sigma_ratio", "1", "driving amplitude at short lags over that at long", fit_range=RATIOS
)
RMS = Parameter("rms", "mag", "standard deviation of the oscillation", fit_range=MAGNITUDES)
COHERENCE = Parameter(
    "coherence", "day", "decay time of the oscillation, in the observer's frame", fit_range=DAYS
)
QUASI_PERIOD = replace(PERIOD, description="period of the oscillation, in the observer's frame")
SLOPE = Parameter("slope", "1", "the power falls as frequency^-slope above the bend", (0.0, 4.0))

PARAMETERS = {
    value.stem: value for value in list(globals().values()) if isinstance(value, Parameter)
}
"""Those that the shipped priors cover."""

SF_INF = Parameter("sf_inf", "mag", "structure function at long lags, sigma sqrt(tau)")


def named(name: str) -> Parameter:
    """What a name among the parameters of a user's process stands for."""
    if name in (AMPLITUDE.stem, PHASE.stem) or name not in PARAMETERS:
        return Parameter(name, "", name, ANY)
    return PARAMETERS[name]
