"""The one way from a curve, a model and priors to an evidence and weighted samples."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import ndtri

from qso_dask.curves.curve import LightCurve
from qso_dask.errors import InputError
from qso_dask.inference import prediction
from qso_dask.inference.adaptive import integrate, integrate_briefly
from qso_dask.inference.integral import Batch, Integral, Stream
from qso_dask.inference.integrand import Integrand
from qso_dask.inference.prediction import At, Frequency, Lag
from qso_dask.inference.prior_sampling import average_over_prior
from qso_dask.inference.searches.lags import LagIntegrand, scans_lag
from qso_dask.inference.searches.periodic import PeriodicIntegrand
from qso_dask.inference.searches.resonances import oscillator_integrand
from qso_dask.inference.settings import MIN_ERROR, EstimatorSettings
from qso_dask.kernels.jit import Floats
from qso_dask.kernels.linear import solve_linear
from qso_dask.models.likelihood import Likelihood, Points
from qso_dask.models.model import Model
from qso_dask.models.priors import Priors
from qso_dask.options import Chains, Seed, Size, public

if TYPE_CHECKING:
    import xarray as xr

MAX_DRAWS = 10_000_000

_SMALLEST_SHARE = 1 / 200
"""Each integration gives at least this share of the draws, however few its effective samples."""
_EFFORT_FOR_DRAWS = 2.0
_PREDICTED_DRAWS, _BAND_DRAWS = 512, 2000


def find_posterior(
    curve: LightCurve,
    model: Model,
    priors: Priors | dict[str, Any],
    settings: EstimatorSettings,
    effort: float = 1.0,
    brief: bool = False,
    tilt: Callable[[Floats], Floats] | None = None,
) -> Posterior:
    """Raises FloatingPointError if the likelihood is nowhere finite.

    `effort` multiplies the adaptive estimator's samples and its resolution in frequency. If
    `brief`, one climb from the prior will do wherever it leaves enough effective samples. It takes
    a `tilt` as `Integrand` does. `priors` may be those of this model alone, by stem.
    """
    chosen = priors if isinstance(priors, dict) else priors.for_model(model, curve.baseline)
    model = model.for_bands(curve.bands)
    stream, likelihood = Stream(settings.seed, model.name, curve.digest), Likelihood(model, curve)
    effort *= settings.effort
    if settings.estimator == "prior":
        integrand = Integrand(likelihood, chosen)
        return Posterior(integrand, average_over_prior(integrand, stream), stream, settings)
    if model.periodic:
        integrand = PeriodicIntegrand(likelihood, chosen, stream, effort)
    elif model.takes_bands and scans_lag(chosen):
        integrand = LagIntegrand(likelihood, chosen, effort)
    else:
        integrand = (oscillator_integrand if model.rings else Integrand)(likelihood, chosen)
    integrand.tilt = tilt
    integral = integrate_briefly(integrand, stream) if brief else None
    integral = integral or integrate(integrand, stream, settings.target_error, effort)
    return Posterior(integrand, integral, stream, settings)


@dataclass(frozen=True, eq=False, repr=False)
class Posterior:
    """One model's evidence on one curve, and its posterior as weighted samples.

    `infer` and `Run.posterior` make it. ``posterior["tau"]`` gives that parameter's samples. They
    cover every mode, with the time scales of a sum and two sinusoids each in order. Of several
    bands, `mean_1`, `mean_2`, `gain_2` and so on are numbered as ``curve.bands.names`` are.

    Examples
    --------
    >>> posterior = qd.infer(qd.LightCurve(t, mag, mag_err), "ou")
    >>> tau = np.average(posterior["tau"], weights=posterior.weight)
    """

    integrand: Integrand
    integral: Integral
    _stream: Stream
    _settings: EstimatorSettings

    @property
    def model(self) -> Model:
        """The model."""
        return self.integrand.model

    @property
    def curve(self) -> LightCurve:
        """The light curve."""
        return self.integrand.likelihood.curve

    @property
    def log10_evidence(self) -> float:
        """As in a run's results."""
        return self.integral.log10_evidence

    @property
    def log10_evidence_error(self) -> float:
        """The standard error of the integration, in dex."""
        return max(self.integral.error, MIN_ERROR)

    @property
    def converged(self) -> bool:
        """Whether that error is within the target."""
        return self.integral.error <= self._settings.target_error

    @property
    def weight(self) -> Floats:
        """Of each sample; they add up to 1."""
        return self.integral.weight

    @cached_property
    def samples(self) -> dict[str, Floats]:
        """Each parameter's samples, by its name."""
        values = self._values(self.integral.batch, self._stream)
        if not np.isfinite(values).all():  # an absurd sample has no weight, but would spoil sums
            values = np.where(np.isfinite(values), values, values[:, self.weight.argmax(), None])
        return dict(zip(self.model.names, values, strict=True))

    def __getitem__(self, name: str) -> Floats:
        if name not in self.samples:
            raise InputError(f"{self.model.name} has {', '.join(self.samples)}, but no {name!r}")
        return self.samples[name]

    def __repr__(self) -> str:
        doubt = "" if self.converged else ", not converged"
        lines = [
            f"<Posterior of {self.model.name}: log10 evidence {self.log10_evidence:.3f} "
            f"+- {self.log10_evidence_error:.3f}{doubt}>"
        ]
        for name, values in self.samples.items():
            levels = np.quantile(
                values, [*prediction.LEVELS.values()], weights=self.weight, method="inverted_cdf"
            )
            lines.append("  {}: {:.4g} ({:.4g} to {:.4g})".format(name, *levels))
        return "\n".join(lines)

    @public
    def draws(self, size: Size = 4000, seed: Seed = 0, chains: Chains = None) -> xr.Dataset:
        """Joint draws of equal weight. The estimator runs again until there are enough.

        Returns
        -------
        Dataset
            Each parameter over `draw`. Some draws repeat; the attribute `effective_draws` allows
            for that.

        Examples
        --------
        >>> dict(qd.infer(qd.LightCurve(t, mag, mag_err), "ou").draws(1000, chains=4).sizes)
        {'chain': 4, 'draw': 250}
        """
        import xarray as xr

        if not isinstance(size, int | np.integer) or not 1 <= size <= MAX_DRAWS:
            raise InputError(f"size must be a whole number of draws, 1 to {MAX_DRAWS:,}: {size!r}")
        if chains is not None and not (isinstance(chains, int) and chains > 0 == size % chains):
            raise InputError(f"chains must be a whole number that divides size, not {chains!r}")
        values, effective = self._draw(size, seed)
        shape = {"draw": size} if chains is None else {"chain": chains, "draw": size // chains}
        variables = {
            p.name: (list(shape), values[p.name].reshape(*shape.values()), p.attributes)
            for p in self.model.parameters
        }
        coordinates = {name: np.arange(n) for name, n in shape.items()} if chains else {}
        about: dict[str, Any] = {"label": self.model.label, "effective_draws": effective}
        about["parts"] = self.model.part_names
        return xr.Dataset(variables, coordinates, about)

    @public
    def predict(self, at: At) -> xr.Dataset:
        """The true magnitude at any times, given all the epochs, over this posterior.

        Returns
        -------
        Dataset
            As from `qso_dask.predict`.

        Examples
        --------
        >>> forecast = qd.infer(qd.LightCurve(t, mag, mag_err), "ou").predict(t.max() + 100)
        """
        return prediction.predict(self.model, self.curve, self._draw(_PREDICTED_DRAWS)[0], at)

    @public
    def power_spectrum(self, frequency: Frequency = None) -> xr.Dataset:
        """The process's power spectrum, with its posterior band.

        Returns
        -------
        Dataset
            As from `qso_dask.power_spectrum`.

        Examples
        --------
        >>> spectrum = qd.infer(qd.LightCurve(t, mag, mag_err), "dho").power_spectrum()
        """
        draws = self._draw(_BAND_DRAWS)[0]
        return prediction.power_spectrum(self.model, self.curve, draws, frequency)

    @public
    def structure_function(self, lag: Lag = None) -> xr.Dataset:
        """The model's structure function, with its posterior band.

        Returns
        -------
        Dataset
            As from `qso_dask.structure_function`.

        Examples
        --------
        >>> yearly = qd.infer(qd.LightCurve(t, mag, mag_err), "ou").structure_function(365)
        """
        draws = self._draw(_BAND_DRAWS)[0]
        return prediction.structure_function(self.model, self.curve, draws, lag)

    def _draw(self, size: int, seed: int = 0) -> tuple[dict[str, Floats], float]:
        """Draws by name, and their effective number."""
        name = f"{self.model.name} draws {self._settings.seed}"
        stream, integral = Stream(seed, name, self.curve.digest), self.integral
        rng, parts, missing, repeats = np.random.default_rng(stream.key()), [], size, 0.0
        while True:
            effective = 1 / np.square(integral.weight).sum()
            count = min(missing, math.ceil(max(effective / 2, size * _SMALLEST_SHARE)))
            chosen = integral.resample(count, rng)
            parts.append(self._values(integral.batch, stream)[:, chosen])
            repeats += np.square(np.bincount(chosen)).sum()
            if not (missing := missing - count):
                break
            if self._settings.estimator == "prior":
                integral = average_over_prior(self.integrand, stream)
            else:
                target = self._settings.target_error
                integral = integrate(self.integrand, stream, target, _EFFORT_FOR_DRAWS)
        values = rng.permutation(np.hstack(parts), axis=1)
        return dict(zip(self.model.names, values, strict=True)), size**2 / repeats

    def _values(self, batch: Batch, stream: Stream) -> Floats:
        """A row for each parameter, with linear ones drawn where they were integrated out."""
        points, prior_sd = batch.points, self.integrand.linear_sd
        if batch.filtered is not None:
            normals = ndtri(stream.sobol(len(prior_sd), len(batch.log_density)))
            linear = solve_linear(batch.filtered, prior_sd, normals)[2:]
            points = Points(linear, points.frequency, points.noise)
        values = self.integrand.likelihood.to_values(points)
        self.model.sort_components(values)
        return values
