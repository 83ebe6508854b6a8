"""The pieces of a stationary covariance. Their fields are numbers, or arrays over samples."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from qso_dask.curves.rows import Floats

_ROUNDING = 1e-6
"""A spectrum may be negative by this share of the sum of its terms' sizes."""
_AROUND = np.array([0.0, 0.1, 0.3, 0.6, 0.9, 1.0, 1.1, 1.7, 3.0, 10.0, 1e3])
"""A spectrum is checked at these multiples of each term's own frequency."""


class Term(NamedTuple):
    """A celerite term, of covariance ``exp(-c |lag|) (a cos(d |lag|) + b sin(d |lag|))``.

    Parameters
    ----------
    a : float or array
        Its variance, in mag^2.
    c : float or array
        Its rate of decay, in 1 / day.
    b : float or array
        The coefficient of the sine, in mag^2.
    d : float or array
        Its angular frequency, in radians a day. Without one the term is an OU process.

    Examples
    --------
    >>> float(Term(a=0.04, c=1 / 300).covariance(300).round(4))
    0.0147
    """

    a: Any
    c: Any
    b: Any = 0
    d: Any = 0

    def simplest(self) -> Term | Oscillator:
        """The same covariance as a term without a frequency, or else as an `Oscillator`."""
        if isinstance(self.d, (int, float)) and not self.d:
            return self
        return Oscillator(self.a, self.c, self.b * self.d, self.c * self.c + self.d * self.d)

    def covariance(self, lag: Any) -> Floats:
        """In mag^2, at each `lag` in days."""
        lag = np.abs(lag)
        wave = self.a * np.cos(self.d * lag) + self.b * np.sin(self.d * lag)
        return np.asarray(np.exp(-self.c * lag) * wave)

    def power(self, omega: Any) -> Floats:
        """The Fourier transform of the covariance, at each angular frequency `omega`."""
        if (same := self.simplest()) is not self:
            return same.power(omega)
        return np.asarray(2 * self.a * self.c / (self.c**2 + omega**2))


class Oscillator(NamedTuple):
    """A term that may ring or be overdamped, and that stays exact at critical damping.

    Its covariance is ``exp(-c |lag|) (a cos(k |lag|) + slope sin(k |lag|) / k)``, where
    ``k^2 = stiffness - c^2`` may be negative or zero.

    Parameters
    ----------
    a : float or array
        Its variance, in mag^2.
    c : float or array
        Its rate of decay, in 1 / day.
    slope : float or array
        In mag^2 / day; ``b d`` of a `Term`.
    stiffness : float or array
        The square of its natural angular frequency; ``c^2 + d^2`` of a `Term`.

    Examples
    --------
    >>> float(Oscillator(a=1.0, c=1.0, slope=1.0, stiffness=1.0).covariance(1.0).round(4))
    0.7358
    """

    a: Any
    c: Any
    slope: Any
    stiffness: Any

    def simplest(self) -> Oscillator:
        """Itself."""
        return self

    def swing(self, lag: Any) -> tuple[Floats, Floats]:
        """What multiplies `a` and `slope` in the covariance at each `lag` from 0 up."""
        square = self.stiffness - self.c**2
        k = np.maximum(np.sqrt(np.abs(square)), 1e-100)
        # An overdamped one is built of decaying exponentials alone, which no lag can overflow.
        half, rings = 0.5 * np.expm1(-2 * k * lag), square >= 0
        decay = np.exp(-lag * np.where(rings, self.c, self.stiffness / (self.c + k)))
        even = np.where(rings, np.cos(k * lag), 1 + half)
        return decay * even, decay * np.where(rings, np.sin(k * lag), -half) / k

    def covariance(self, lag: Any) -> Floats:
        """In mag^2, at each `lag` in days."""
        even, odd = self.swing(np.abs(lag))
        return np.asarray(self.a * even + self.slope * odd)

    def power(self, omega: Any) -> Floats:
        """The Fourier transform of the covariance, at each angular frequency `omega`."""
        slow, fast = self.a * self.c + self.slope, self.a * self.c - self.slope
        response = (self.stiffness - omega**2) ** 2 + (2 * self.c * omega) ** 2
        return np.asarray(2 * (slow * self.stiffness + fast * omega**2) / response)


Terms = Sequence[Term | Oscillator]


def by_kind(terms: Terms) -> tuple[list[Term], list[Oscillator]]:
    """Those that only decay, and the oscillators."""
    kinds: tuple[list[Any], list[Any]] = [], []
    for term in terms:
        own = term.simplest()
        kinds[isinstance(own, Oscillator)].append(own)
    return kinds


def is_covariance(rows: Floats, n_oscillators: int) -> bool:
    """Whether each column of `Process.coefficients` decays, with no negative power."""
    split = len(rows) - 4 * n_oscillators
    if not n_oscillators and not rows.min() < 0:
        return True
    swinging = [Oscillator(*rows[k : k + 4]) for k in range(split, len(rows), 4)]
    terms: Terms = [*(Term(*rows[k : k + 2]) for k in range(0, split, 2)), *swinging]
    if any((term.c < 0).any() for term in terms) or any((o.stiffness < 0).any() for o in swinging):
        return False
    margins = [*rows[:split:2], *(o.a * o.c * (1 + _ROUNDING) - np.abs(o.slope) for o in swinging)]
    if not np.min(margins) < 0:
        return True
    own = [term.c for term in terms] + [np.sqrt(term.stiffness) for term in swinging]
    omega = np.concatenate([np.outer(_AROUND, frequency) for frequency in own])
    powers = np.array([term.power(omega) for term in terms])
    return not (powers.sum(axis=0) < -_ROUNDING * np.abs(powers).sum(axis=0)).any()
