"""The integrand of a model with an oscillator.

A coherent oscillation is a narrow mode, far from the red noise that a first climb finds. A scan for
sinusoids shows at which periods to look, and a short random search at each shows whether to climb.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from qso_dask.curves.rows import Mask
from qso_dask.inference.integral import Stream
from qso_dask.inference.integrand import Integrand
from qso_dask.inference.plan import is_unfamiliar
from qso_dask.inference.proposal import Proposal
from qso_dask.inference.ranking import largest
from qso_dask.inference.searches.frequencies import Frequencies
from qso_dask.kernels.cells import local_maxima
from qso_dask.kernels.jit import Floats
from qso_dask.kernels.linear import solve_linear
from qso_dask.kernels.mixture import temper
from qso_dask.models.families import Bounded, LogUniform
from qso_dask.models.likelihood import NO_ROWS, Likelihood
from qso_dask.models.parts import DampedOscillator, Oscillator, QuasiPeriodic
from qso_dask.models.registry import MODELS

_PEAKS, _TRIALS, _EFFECTIVE = 8, 48, 16.0
_MOST_ALIASES, _MINOR = 48, 5.0
"""The best resonance is tried near so many peaks, and kept where it is within this ln mass."""
_NEAR = np.arange(-16, 17) / 8
"""The places near a peak, in cycles over the baseline."""
_SEARCH = ((1.0, 30.0), (0.5, 12.0), (0.3, 5.0), (0.2, -1.0))
"""For each step, its width in the unit cube of trials; and how far a peak's best trial may then be
below the first mode, in ln density, for the search to go on."""
_NEGLIGIBLE = 9.0
"""A resonance this much further below the best one is dropped."""
_WEAK, _STRONG = -2.5, 8.0
"""How far a peak of the scan may rise above the highest that chance would give."""
_FAR_SHORT = 30.0
_SHORTEST, _CYCLES_AN_EPOCH, _CYCLES = 0.2, 10, (600, 100_000)
"""Where no prior bounds the period, the scan reaches so many days or cycles, within limits."""
_UNSEEN = 0.015
"""The rms error, in dex, where free error bars multiply the modes at many aliases."""
_COPY = 128
_FREE_WAVE = np.ones(3)
_NEWTON_STEPS, _NUDGE, _LONGEST_STEP = 6, 1e-5, 3.0
_SLACK = np.array([1e-6, 0.1, 0.1])
"""How far the frequency, the decay and the amplitude may fall short: the first hardly at all."""
_SIGMA, _TAU, _RMS, _COHERENCE, _PERIOD = range(len(QuasiPeriodic.parameters))


class _Resonance(NamedTuple):
    oscillator: int
    """Its place among those of the process."""
    period: Floats
    coherence: Floats
    spread: float
    """The curve's scatter, which bounds the amplitude."""


class OscillatorIntegrand(Integrand):
    """For any terms. Its subclasses know where their own process's resonances lie."""

    copies_aliases = False
    """Whether a resonance keeps its shape from one alias to the next."""
    _significant: Floats = np.empty(0)
    """The frequencies of the scan's leading peaks that are higher than chance would give."""

    def hidden_modes(self, found: Floats, stream: Stream) -> list[Proposal]:
        if not self.likelihood.curve.baseline:
            return []
        peaks, oscillators = self._leading_frequencies(found), range(self.model.shape.n_oscillators)
        return [mode for k in oscillators for mode in self._resonances(k, *peaks, found, stream)]

    def _resonances(
        self, oscillator: int, frequency: Floats, gain: Floats, found: Floats, stream: Stream
    ) -> list[Proposal]:
        first, size = self(found[:, None].copy()).log_density[0], len(found) + 2
        # Each peak is searched twice, since a sharp resonance can stand on a blunt one.
        frequency, gain, sharp = (
            frequency.repeat(2),
            gain.repeat(2),
            np.arange(2 * len(gain)) % 2 > 0,
        )
        best = np.full((size, len(frequency), 1), 0.5)
        z, height = np.empty((len(found), len(frequency), 0)), np.empty((len(frequency), 0))
        for width, reach in _SEARCH:
            steps = stream.sobol(size, len(frequency) * _TRIALS).reshape(size, -1, _TRIALS) - 0.5
            steps[:, :, 0] = 0
            cube = np.abs(1 - np.abs(1 - (best + width * steps)))  # reflected at its faces
            if height.size:  # what suits one alias suits the others, or their mirror images
                alike = np.where(sharp[:, None] == sharp, height.max(axis=1), -np.inf)
                cube[:, :, 1:3] = best[:, alike.argmax(axis=1)]
                cube[1, :, 2] = 1 - cube[1, :, 2]
            peaks = frequency.repeat(_TRIALS), sharp.repeat(_TRIALS)
            trials = self._trials(oscillator, *peaks, found, cube.reshape(size, -1))
            heights = np.fmax(self(trials).log_density, -np.inf).reshape(-1, _TRIALS)
            best = np.take_along_axis(cube, heights.argmax(axis=1)[None, :, None], axis=2)
            z = np.concatenate((z, trials.reshape(len(found), -1, _TRIALS)), axis=2)
            height, top = np.hstack((height, heights)), heights.max(axis=1)
            # The first mode may be an alias of a strong peak, and then just as narrow.
            enough = np.maximum(first - _NEGLIGIBLE * (gain > _STRONG), top.max() - _NEGLIGIBLE)
            # So few trials can fall far short of a strong peak. The best of those gets its climb.
            leads = (gain > _STRONG) & (top == top[sharp].max(initial=-np.inf))
            kept = (top > enough - reach) | (leads & (top > first - _FAR_SHORT))
            frequency, gain, sharp = frequency[kept], gain[kept], sharp[kept]
            best, z, height = best[:, kept], z[:, kept], height[kept]
            if not kept.any():
                break
        return [
            Proposal.single(z[:, k].copy(), temper(height[k], _EFFECTIVE)[0])
            for k in range(len(frequency))
        ]

    def _leading_frequencies(self, found: Floats) -> tuple[Floats, Floats]:
        """The best sinusoids' frequencies, and ln gains beyond chance, over the OU of `found`."""
        curve, prior = self.likelihood.curve, self.priors.get("period")
        if not isinstance(prior, Bounded):
            cycles = np.clip(
                max(curve.baseline / _SHORTEST, _CYCLES_AN_EPOCH * len(curve)), *_CYCLES
            )
            prior = LogUniform(low=curve.baseline / cycles, high=2 * curve.baseline)
        grid, plain = Frequencies(curve, prior), Likelihood(MODELS["ou"], curve)
        noise = self.constrain(found[:, None].copy())[0]
        trace = plain.trace(np.asarray(self.model.process.as_ou(noise)))

        def marginal(products: Floats) -> Floats:
            return solve_linear(products, _FREE_WAVE, NO_ROWS)[0]

        each = [piece.peaks(piece.scan(plain, trace, marginal)) for piece in grid.pieces()]
        frequency, top = map(np.concatenate, zip(*each, strict=True))
        # Of aliases that fit about as well, the priors favour the slowest. This holds even where
        # the scan's noise is far too small, and so exaggerates their differences.
        gain = top - np.median(top)
        tempered = gain * min(1.0, len(curve) / max(gain.max(), 1.0))
        rank, gain = tempered - 2 * np.log(frequency), gain - np.log(len(gain))
        many = largest(rank, _MOST_ALIASES)
        self._significant = frequency[many[gain[many] > 0]]
        aliased = np.count_nonzero(gain > max(0.0, 0.9 * gain.max())) > _PEAKS
        self.unseen = (
            _UNSEEN
            if aliased and (self.model.errors.parameters or is_unfamiliar(self.model))
            else 0.0
        )
        leading = largest(rank, 3 * _PEAKS if aliased and not self.copies_aliases else _PEAKS)
        leading = leading[gain[leading] > min(_WEAK, gain[leading].max() - 1)]
        return frequency[leading], gain[leading]

    def _trials(
        self, oscillator: int, frequency: Floats, sharp: Mask, found: Floats, cube: Floats
    ) -> Floats:
        """Coordinates of oscillations near `frequency`, as large as the curve's scatter or less."""
        curve = self.likelihood.curve
        farthest = np.where(sharp, 10 * curve.baseline, 1 / (2 * frequency))
        coherence = curve.baseline / 8 * (8 * farthest / curve.baseline) ** cube[0]
        period = 1 / np.abs(
            frequency + (cube[1] - 0.5) / (math.pi * np.fmin(coherence, curve.baseline))
        )
        spread = curve.mag.std() + curve.mag_err.min()
        # The errors may have taken up the oscillation, so they lie between `found` and the prior.
        z = found[:, None] * (2 * cube[-1] - 0.5).clip(0, 1) + (cube[:-2] - 0.5)
        self._ring(z, _Resonance(oscillator, period, coherence, spread), found, cube)
        return z

    def _ring(self, z: Floats, wanted: _Resonance, found: Floats, cube: Floats) -> None:
        """Move each column of `z` to where the process has the `wanted` resonance.

        Gauss-Newton steps lead there from a point of the prior, by about the shortest way.
        """
        n, size = len(self.model.process.names), z.shape[1]
        rms = 1.5 * wanted.spread * 0.05 ** cube[2]
        aims = np.log([2 * math.pi / wanted.period, 1 / wanted.coherence, rms])
        z[:n] += 4 * (cube[3:].take(range(n), axis=0, mode="wrap") - 0.5)
        nudges = _NUDGE * np.eye(n, n + 1, 1)[:, :, None]
        for _ in range(_NEWTON_STEPS):
            noise = self.constrain((z[:n, None] + nudges).reshape(n, -1))[0]
            rows, count = self.model.process.coefficients(noise)
            own = Oscillator(*rows[len(rows) - 4 * count :][4 * wanted.oscillator :][:4])
            with np.errstate(all="ignore"):
                variance = np.hypot(own.a, own.slope / np.sqrt(own.stiffness))
                now = np.log([np.sqrt(own.stiffness), own.c, np.sqrt(variance)])
                now = now.reshape(3, n + 1, size)
                slopes = np.nan_to_num((now[:, 1:] - now[:, :1]) / _NUDGE, posinf=0, neginf=0)
                miss = np.nan_to_num(aims - now[:, 0], posinf=0, neginf=0)
            normal = np.einsum("iks,jks->sij", slopes, slopes) + np.diag(_SLACK)
            step = np.einsum(
                "iks,si->ks", slopes, np.linalg.solve(normal, miss.T[..., None])[..., 0]
            )
            z[:n] += step * (_LONGEST_STEP / np.abs(step).max(axis=0).clip(_LONGEST_STEP))


class _DampedIntegrand(OscillatorIntegrand):
    def _ring(self, z: Floats, wanted: _Resonance, found: Floats, cube: Floats) -> None:
        damping = wanted.period / (2 * math.pi * wanted.coherence)
        tau, rms = damping * wanted.period / math.pi, 1.3 * wanted.spread * 0.2 ** cube[2]
        values = [rms * np.sqrt(2 / tau), tau, damping, 10 * (damping / 250) ** cube[3]]
        z[: len(values)] = self.coordinates(np.array(values), slice(len(values)))


class _QuasiPeriodicIntegrand(OscillatorIntegrand):
    copies_aliases = True

    @property
    def emphasis(self) -> Floats:
        """Aliases differ in little but their periods."""
        emphasis = super().emphasis
        emphasis[_PERIOD] = 5.0
        return emphasis

    def _ring(self, z: Floats, wanted: _Resonance, found: Floats, cube: Floats) -> None:
        rms, own = 1.5 * wanted.spread * 0.05 ** cube[2], slice(_RMS, _PERIOD + 1)
        z[_SIGMA] = found[_SIGMA] + 0.5 - 6 * cube[3] ** 2
        z[_TAU] += 2 * cube[4] - 1
        z[own] = self.coordinates(np.array([rms, wanted.coherence, wanted.period]), own)

    def aliases(self, best: Proposal, stream: Stream) -> list[Proposal]:
        if len(self._significant) <= _PEAKS:
            return []
        baseline, main = self.likelihood.curve.baseline, best.shares.argmax()
        centre = best.centres[main]
        coherence, period = self.constrain(centre[:, None].copy())[0][_COHERENCE : _PERIOD + 1, 0]
        if coherence < baseline / 8:
            return []

        def moved(z: Floats, frequency: Floats) -> Floats:
            z[_PERIOD] = self.coordinates(1 / frequency[None], slice(_PERIOD, _PERIOD + 1))
            return z

        near = np.unique(np.add.outer(self._significant, _NEAR / baseline))
        frequency = np.append(near[near > 1 / baseline], 1 / period)
        z = moved(centre[:, None].repeat(len(frequency), axis=1), frequency)
        mass = self(z).log_density - self.constrain(z)[1] - np.log(frequency)
        crests = local_maxima(mass[:-1])
        crests = crests[mass[crests] > mass[-1] - _MINOR]
        around = Proposal(np.ones(1), centre[None], best.factors[[main]])
        z, even = around.draw(stream.sobol(len(centre), _COPY), 1)[0], np.full(_COPY, 1 / _COPY)
        spread = (stream.uniform(_COPY) - 0.5) / (4 * baseline)
        chosen = frequency[crests[largest(mass[crests], _MOST_ALIASES)]]
        return [Proposal.single(moved(z.copy(), own + spread), even) for own in chosen]


def oscillator_integrand(likelihood: Likelihood, priors: dict[str, Any]) -> OscillatorIntegrand:
    tuned = {DampedOscillator: _DampedIntegrand, QuasiPeriodic: _QuasiPeriodicIntegrand}
    return tuned.get(type(likelihood.model.process), OscillatorIntegrand)(likelihood, priors)  # type: ignore[arg-type]
