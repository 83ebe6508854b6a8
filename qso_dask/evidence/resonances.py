"""The integrand of a model with an oscillator.

A coherent oscillation is a narrow mode, far from the red noise that a first climb finds. A scan for
sinusoids shows at which periods to look.
"""

import math

import numpy as np

from qso_dask.evidence.frequencies import Frequencies
from qso_dask.evidence.integral import Stream
from qso_dask.evidence.posterior import Posterior
from qso_dask.evidence.proposal import Proposal
from qso_dask.evidence.ranking import peaks
from qso_dask.kernels.jit import Floats
from qso_dask.kernels.linear import solve_linear
from qso_dask.kernels.mixture import temper
from qso_dask.models.families import Bounded, LogUniform
from qso_dask.models.likelihood import NO_ROWS, Likelihood
from qso_dask.models.parts import QuasiPeriodic
from qso_dask.models.registry import MODELS

_PEAKS, _TRIALS, _EFFECTIVE = 5, 128, 16.0
_HOPELESS = 1.0
"""A peak is passed over if its best trial is this far, in ln density, below the first mode."""
_CYCLES_AN_EPOCH, _FEWEST_CYCLES = 10, 600
"""Where no prior bounds the period, the scan reaches this many cycles in the baseline."""
_FREE_WAVE = np.ones(3)


class OscillatorPosterior(Posterior):
    def hidden_modes(self, found: Floats, stream: Stream) -> list[Proposal]:
        if not self.likelihood.curve.baseline:
            return []
        enough = self(found[:, None].copy()).log_density[0] - _HOPELESS
        starts = []
        for frequency in self._leading_frequencies(found):
            z = self._trials(frequency, found, stream.sobol(len(found), _TRIALS))
            height = self(z).log_density
            if np.nanmax(height) > enough:
                starts.append(Proposal.single(z, temper(height, _EFFECTIVE)[0]))
        return starts

    def _leading_frequencies(self, found: Floats) -> Floats:
        """Those of the best sinusoids, over an OU process with the sigma and tau of `found`."""
        curve, prior = self.likelihood.curve, self.priors.get("period")
        if not isinstance(prior, Bounded):
            cycles = max(_FEWEST_CYCLES, _CYCLES_AN_EPOCH * len(curve))
            prior = LogUniform(low=curve.baseline / cycles, high=2 * curve.baseline)
        grid, plain = Frequencies(curve, prior), Likelihood(MODELS["ou"], curve)
        trace = plain.trace(self.constrain(found[:2, None].copy())[0])
        height = grid.scan(plain, trace, lambda part: solve_linear(part, _FREE_WAVE, NO_ROWS)[0])
        return grid.centres[peaks(height + grid.log_prior_at_centres, _PEAKS)]

    def _trials(self, frequency: float, found: Floats, uniform: Floats) -> Floats:
        """Coordinates of oscillations near `frequency`, as large as the curve's scatter or less."""
        curve = self.likelihood.curve
        coherence = (2 * curve.baseline * frequency) ** uniform[0] / (2 * frequency)
        period = 1 / np.abs(frequency + (uniform[1] - 0.5) / (2 * math.pi * coherence))
        spread = curve.mag.std() + curve.mag_err.min()
        z = found[:, None] + (2 * uniform - 1)
        if isinstance(self.model.process, QuasiPeriodic):
            rms = 1.5 * spread * 0.05 ** uniform[2]
            z[0] = found[0] + 0.5 - 6 * uniform[3] ** 2
            z[1] = (found[1] + 2 * uniform[4] - 1) * (uniform[4] * 8 % 1)
            z[2:5] = self.coordinates(np.array([rms, coherence, period]), slice(2, 5))
        else:
            damping = period / (2 * math.pi * coherence)
            tau, rms = damping * period / math.pi, 1.3 * spread * 0.4 ** uniform[2]
            values = [rms * np.sqrt(2 / tau), tau, damping, 2 * damping * 0.02 ** uniform[3]]
            z[:4] = self.coordinates(np.array(values), slice(4))
        return z
