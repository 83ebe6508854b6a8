"""What a process is, and all that follows from the terms of a stationary Gaussian one."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from qso_dask.curves.curve import LightCurve
from qso_dask.curves.rows import Floats
from qso_dask.errors import InputError
from qso_dask.kernels import codes
from qso_dask.models.parameters import Parameter, named
from qso_dask.models.parts.terms import Oscillator, Term, Terms, by_kind, is_covariance

BUILT_IN: dict[str, type[Process]] = {}
"""The processes of this package, by the names of their classes."""


class Steps(NamedTuple):
    """How a process's states cross the gaps between some times, over (time, state).

    A state becomes `own` times itself plus `cross` times its `partner`, and its variance gains
    `added`. An oscillator's states instead count from their `stationary` covariance with the
    magnitude, which is the sum of the first `n_observed` states.
    """

    own: Floats
    cross: Floats
    added: Floats
    partner: NDArray[np.int64]
    stationary: Floats
    n_observed: int


class Process:
    """What makes a light curve vary. `Process()` itself is no variation at all.

    For a stationary Gaussian process of your own, subclass this and define `terms`. Its likelihood,
    simulation, power spectrum, structure function and predictions follow from them.

    Attributes
    ----------
    parameters : tuple of str or Parameter
        The arguments of `terms`. A built-in name, such as "tau", brings its units and its prior.
    priors : dict
        A prior for each new name, and for any other that should not take the general one.

    Examples
    --------
    >>> import qso_dask as qd
    >>> class TwoScales(qd.Process):
    ...     parameters = ("sigma", "tau", "ratio")
    ...     priors = {"ratio": qd.LogUniform(2, 100)}
    ...
    ...     def terms(self, sigma, tau, ratio):
    ...         slow = qd.Term(a=sigma**2 * tau / 4, c=1 / tau)
    ...         return [slow, qd.Term(a=slow.a / ratio, c=slow.c * ratio)]
    >>> float(TwoScales().covariance(0, sigma=0.01, tau=400, ratio=10).round(4))
    0.011
    """

    parameters: Sequence[str | Parameter] = ()
    priors: Mapping[str, Any] = {}

    recursion: ClassVar[tuple[int, int] | None] = (codes.STILL, codes.NOTHING)
    """The filter's compiled drive and memory, or None where it takes the `terms`."""
    gaussian: bool = True
    """If not, the process has a `log_likelihood` of its own."""
    is_walk: ClassVar[bool] = False
    """Whether a model's `mean` is the level at the first epoch."""
    contains_ou: ClassVar[bool] = False
    """Whether it reduces to `ou`, and so takes that model's priors on sigma and tau."""
    takes_volatility: ClassVar[bool] = False
    can_ring: ClassVar[bool] = True
    """False spares the search for resonances where no oscillator among the terms can have one."""
    can_run_away: ClassVar[bool] = False
    """Whether a simulation can grow without bound."""
    most_bands: ClassVar[int] = 1
    """How many bands it can describe at once."""
    exchangeable: slice | None = None
    """The places among the parameters whose order means nothing."""

    def __init_subclass__(cls) -> None:
        if cls.__module__.startswith(f"{__package__}."):
            BUILT_IN[cls.__name__] = cls
        if "recursion" not in vars(cls) and (
            Process in cls.__bases__ or vars(cls).keys() & {"terms", "parameters"}
        ):
            cls.recursion = None

    def terms(self, *values: Any, **parameters: Any) -> Terms:
        """The covariance, as a list of `Term`. Each parameter comes by name, as an array."""
        if self.parameters:
            raise InputError(f"{self.name} has no terms, which a stationary Gaussian process gives")
        return []

    def covariance(self, lag: ArrayLike, **parameters: Any) -> Floats:
        """In mag^2, at each `lag` in days. The `parameters` broadcast against it."""
        lag = np.asarray(lag, float)
        return sum((term.covariance(lag) for term in self.listed_terms(**parameters)), 0 * lag)

    def power_spectrum(self, frequency: ArrayLike, **parameters: Any) -> Floats:
        """One-sided, in mag^2 day, at each `frequency` in 1 / day. Its integral is the variance."""
        omega = 2 * math.pi * np.asarray(frequency, float)
        return 2 * sum((term.power(omega) for term in self.listed_terms(**parameters)), 0 * omega)

    def structure_function(self, lag: ArrayLike, **parameters: Any) -> Floats:
        """The rms difference, in mag, between true magnitudes that are `lag` days apart."""
        fall = self.covariance(0, **parameters) - self.covariance(lag, **parameters)
        return np.sqrt(2 * np.maximum(fall, 0))

    def steps(self, gaps: Floats, **parameters: float) -> Steps:
        """Across `gaps`, of which the first is infinite."""
        decaying, swinging = by_kind(self.listed_terms(**parameters))
        first, n_observed = len(decaying), len(decaying) + len(swinging)
        own, cross, added = np.zeros((3, len(gaps), n_observed + len(swinging)))
        partner, stationary = np.arange(own.shape[1]), np.zeros(own.shape[1])
        for k, term in enumerate(decaying):
            own[1:, k], added[0, k] = np.exp(-term.c * gaps[1:]), term.a
            added[1:, k] = -term.a * np.expm1(-2 * term.c * gaps[1:])
        for k, swing in enumerate(swinging):
            pair, (even, odd) = [first + k, n_observed + k], swing.swing(gaps[1:, None])
            own[1:, pair], cross[1:, pair] = even, odd * [1, swing.c**2 - swing.stiffness]
            partner[pair], stationary[pair] = pair[::-1], (swing.a, swing.slope)
        return Steps(own, cross, added, partner, stationary, n_observed)

    def log_likelihood(self, curve: LightCurve, mean: Floats, noise: Floats, rough: bool) -> Floats:
        """Of a process that is not Gaussian, for each column of `noise`; `rough` may be quicker."""
        raise NotImplementedError

    def simulate(self, time: Floats, rng: np.random.Generator, **parameters: float) -> Floats:
        """The true magnitudes, less the mean, of a process that is not Gaussian."""
        raise InputError(f"{self.name} has only a likelihood, from which no curve can be drawn")

    def coefficients(self, noise: Floats) -> tuple[Floats, int]:
        """The terms as the filter takes them, and how many are oscillators.

        The rows are `a` and `c` of each term that only decays, then the fields of each oscillator.
        """
        own = noise if self.is_built_in else noise.copy()
        with np.errstate(all="ignore"):
            values = dict(zip(self.names, own, strict=False))
            decaying, swinging = by_kind(self.listed_terms(**values))
            fields = [x for term in decaying for x in term[:2]] + [x for o in swinging for x in o]
            rows = np.empty((len(fields), noise.shape[1]))
            for k, field in enumerate(fields):
                rows[k] = field
            if not (self.is_built_in or is_covariance(rows, len(swinging))):
                raise InputError(
                    f"The terms of {self.name} are not a covariance: at some values of its "
                    "parameters one grows with the lag, or their power spectrum is negative"
                )
        if len(rows) > 2 * codes.MAX_STATES:
            raise InputError(
                f"{self.name} has {len(rows) // 2} states, and the limit is {codes.MAX_STATES}. "
                "A term counts as one, or as two if it has a frequency"
            )
        return rows, len(swinging)

    def listed_terms(self, **parameters: Any) -> Terms:
        """`terms`, as a list even if it gives a single one."""
        terms = self.terms(**parameters)
        if self.is_built_in:
            return terms
        many = isinstance(terms, list | tuple | Iterator) and not isinstance(
            terms, Term | Oscillator
        )
        listed: list[Any] = list(terms) if many else [terms]
        if not listed or not all(isinstance(term, Term | Oscillator) for term in listed):
            raise InputError(f"{self.name}.terms must return a list of Term, not {terms!r:.80}")
        return listed

    def as_ou(self, noise: Floats) -> Floats | None:
        """The rows sigma and tau of a similar OU process, if there is one. It guides searches."""
        if self.recursion or not self.gaussian:
            return None
        values = dict(zip(self.names, noise.copy(), strict=False))
        with np.errstate(all="ignore"):
            variance = self.covariance(np.zeros(noise.shape[1]), **values)
            tau = np.fmax(self.power_spectrum(0, **values) / (4 * variance), 1e-6)
            return np.array([np.sqrt(2 * variance / tau), tau])

    @property
    def name(self) -> str:
        """That of its class."""
        return type(self).__name__

    @property
    def is_built_in(self) -> bool:
        """Whether its class is one of this package's."""
        return BUILT_IN.get(type(self).__name__) is type(self)

    @property
    def resolved(self) -> tuple[Parameter, ...]:
        """`parameters`, each with its units and its domain."""
        given = [self.parameters] if isinstance(self.parameters, str) else self.parameters
        return tuple(own if isinstance(own, Parameter) else named(own) for own in given)

    @cached_property
    def names(self) -> tuple[str, ...]:
        """Those of the `parameters`."""
        return tuple(parameter.name for parameter in self.resolved)

    def __eq__(self, other: object) -> bool:
        plain = type(other) is type(self) and vars(self).keys() | vars(other).keys() <= {"names"}
        return plain or other is self

    def __hash__(self) -> int:
        return hash(type(self))

    def __repr__(self) -> str:
        return f"{self.name}()"


class RedNoise(Process):
    """An extension of the OU process, whose first parameters are its sigma and tau."""

    contains_ou = True

    def as_ou(self, noise: Floats) -> Floats | None:
        return noise[:2] if self.is_built_in else super().as_ou(noise)


BUILT_IN["Process"] = Process
