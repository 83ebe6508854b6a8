"""The public functions of one curve, which need no dask."""

from functools import lru_cache
from typing import Annotated, Any

import numpy as np
import xarray as xr

from qso_dask.curves.curve import MIN_BAND_EPOCHS, MIN_EPOCHS, LightCurve
from qso_dask.errors import InputError
from qso_dask.inference import prediction
from qso_dask.inference.estimate import estimate
from qso_dask.inference.posterior import Posterior, find_posterior
from qso_dask.inference.prediction import At, Frequency, Lag
from qso_dask.inference.result import ATTRIBUTES, STATISTICS, by_band
from qso_dask.inference.settings import EstimatorSettings, fitted_names
from qso_dask.models.band_filter import numbered
from qso_dask.models.likelihood import all_checked
from qso_dask.models.model import Model
from qso_dask.models.parts.bands import BY_BAND
from qso_dask.models.priors import load_priors
from qso_dask.models.registry import DEFAULT_MODELS, select_for, select_model
from qso_dask.options import (
    EpochBands,
    Estimator,
    Fit,
    FixedPriors,
    MagErrors,
    Mags,
    ModelsToCompute,
    OneModel,
    Reference,
    Seed,
    TargetError,
    Times,
    Wavelengths,
    keyword,
    public,
)

Fixed = Annotated[
    Any, keyword("A value for every parameter, or none to average over the posterior.")
]

_TYPES = {"status": np.int8, "flags": np.uint8}


@public
def evidence(
    t: Times,
    mag: Mags,
    mag_err: MagErrors,
    models: ModelsToCompute = DEFAULT_MODELS,
    priors: FixedPriors = None,
    seed: Seed = 0,
    *,
    estimator: Estimator = "adaptive",
    target_error: TargetError = None,
    fit: Fit = None,
    band: EpochBands = None,
    wavelengths: Wavelengths = None,
    reference: Reference = None,
) -> xr.Dataset:
    """The evidence of each model for one light curve, from which nothing is cleaned away.

    The numbers are those that a survey run gives for the same epochs and priors.

    Returns
    -------
    Dataset
        `log10_evidence`, its error and `status` over `model`. Each parameter is a variable over
        ``(model, statistic)``, NaN for the models without it. Of several bands, `mean` and `gain`
        are over ``(model, band, statistic)``.

    Examples
    --------
    >>> t = np.arange(0, 3000, 50.0)
    >>> mag = 20 + np.random.default_rng(1).normal(0, 0.07, t.size).cumsum()
    >>> result = evidence(t, mag, 0.02, models="constant_noise,wiener")
    >>> result.log10_evidence.idxmax().item()
    'wiener'
    """
    curve = LightCurve(t, mag, mag_err, band, wavelengths, reference)
    chosen = select_for(models, curve.bands)
    prior_set, fitted = load_priors(priors, models=chosen, auto="broad"), fitted_names(fit, chosen)
    settings = EstimatorSettings.of(estimator=estimator, target_error=target_error, seed=seed)
    results = [
        estimate(curve, model, prior_set, settings, model.name in fitted) for model in chosen
    ]

    data = {
        name: np.array([getattr(result, name) for result in results], _TYPES.get(name, float))
        for name in ATTRIBUTES
    }
    for row, (model, result) in enumerate(zip(chosen, results, strict=True)):
        for parameter, values in zip(model.reported, result.parameters, strict=True):
            if parameter.name not in data:
                data[parameter.name] = np.full((len(chosen), len(STATISTICS)), np.nan)
            data[parameter.name][row] = values
    dataset = _layout(chosen).copy(data=data)
    if curve.bands:
        dataset.coords["band"] = np.array(curve.bands.names, object)
        for stem in BY_BAND:
            values = by_band(results, stem, len(curve.bands.names))
            dataset[stem] = ("model", "band", "statistic"), values, dataset[stem].attrs
    dataset.attrs = {**settings.model_dump(), "n_epochs": len(curve)}
    return dataset


@public
def infer(
    curve: Annotated[LightCurve, keyword("The epochs.")],
    model: OneModel = "ou",
    priors: FixedPriors = None,
    seed: Seed = 0,
    *,
    estimator: Estimator = "adaptive",
    target_error: TargetError = None,
) -> Posterior:
    """One model's evidence on one curve, with weighted samples of its parameters.

    The evidence is the one that `evidence` and a run give.

    Returns
    -------
    Posterior

    Examples
    --------
    >>> posterior = infer(LightCurve(t, mag, mag_err), "ou")
    >>> list(posterior.samples)
    ['mean', 'sigma', 'tau']
    """
    if not isinstance(curve, LightCurve):
        raise InputError("curve must be a LightCurve, as from qd.LightCurve(t, mag, mag_err)")
    if not curve.can_be_fitted:
        each = f", with {MIN_BAND_EPOCHS} in the reference and in another band" * bool(curve.bands)
        raise InputError(f"The curve has {len(curve)} epochs, and a fit needs {MIN_EPOCHS}{each}")
    chosen = select_model(model, curve)
    settings = EstimatorSettings.of(estimator=estimator, target_error=target_error, seed=seed)
    prior_set = load_priors(priors, models=[chosen], auto="broad")
    try:
        return find_posterior(curve, chosen, prior_set, settings)
    except FloatingPointError as error:
        raise InputError(f"{chosen.name} has no evidence on this curve: {error}") from None


@public
def predict(
    t: Times,
    mag: Mags,
    mag_err: MagErrors,
    at: At,
    model: OneModel = "ou",
    priors: FixedPriors = None,
    seed: Seed = 0,
    *,
    band: EpochBands = None,
    wavelengths: Wavelengths = None,
    reference: Reference = None,
    **parameters: Fixed,
) -> xr.Dataset:
    """The true magnitude at any times, given all the epochs, in a time linear in their number.

    Returns
    -------
    Dataset
        `mag` and its standard deviation `mag_sd` over `time`, and over `band` if there are
        several. They leave out measurement errors.

    Examples
    --------
    >>> found = predict([0, 100], [20.0, 20.2], 0.01, at=50, mean=20, sigma=0.01, tau=300)
    >>> found.mag.values.round(3), found.mag_sd.values.round(3)
    (array([20.098]), array([0.05]))
    """
    curve = LightCurve(t, mag, mag_err, band, wavelengths, reference)
    chosen = select_model(model, curve)
    if parameters:
        chosen = chosen.for_bands(curve.bands)
        return prediction.predict(
            chosen, curve, _fixed(chosen, numbered(parameters, curve.bands)), at
        )
    return infer(curve, chosen, priors, seed).predict(at)


@public
def power_spectrum(
    t: Times,
    mag: Mags,
    mag_err: MagErrors,
    frequency: Frequency = None,
    model: OneModel = "ou",
    priors: FixedPriors = None,
    seed: Seed = 0,
    **parameters: Fixed,
) -> xr.Dataset:
    """The power spectrum of a model's process, without the line of any sinusoid.

    It is one-sided: its integral over positive frequencies is the variance.

    Returns
    -------
    Dataset
        `power`, in mag^2 day, over ``(frequency, statistic)``: the `median`, and the `low` and
        `high` ends of the central 68%.

    Examples
    --------
    >>> power_spectrum(t, mag, mag_err, model="power_law").power.dims
    ('frequency', 'statistic')
    """
    curve, chosen = LightCurve(t, mag, mag_err), select_model(model)
    if parameters:
        return prediction.power_spectrum(chosen, curve, _fixed(chosen, parameters), frequency)
    return infer(curve, chosen, priors, seed).power_spectrum(frequency)


@public
def structure_function(
    t: Times,
    mag: Mags,
    mag_err: MagErrors,
    lag: Lag = None,
    model: OneModel = "ou",
    priors: FixedPriors = None,
    seed: Seed = 0,
    **parameters: Fixed,
) -> xr.Dataset:
    """A model's rms difference between true magnitudes that are `lag` apart.

    Returns
    -------
    Dataset
        `structure_function`, in mag, over ``(lag, statistic)``, as for `power_spectrum`.

    Examples
    --------
    >>> found = structure_function(t, mag, mag_err, lag=1e6, mean=20, sigma=0.01, tau=400)
    >>> found.structure_function.sel(statistic="median").values.round(3)
    array([0.2])
    """
    curve, chosen = LightCurve(t, mag, mag_err), select_model(model)
    if parameters:
        return prediction.structure_function(chosen, curve, _fixed(chosen, parameters), lag)
    return infer(curve, chosen, priors, seed).structure_function(lag)


def _fixed(model: Model, parameters: dict[str, Any]) -> prediction.Samples:
    values = all_checked(model, parameters)
    if arrays := [name for name, value in values.items() if value.size != 1]:
        raise InputError(f"{arrays[0]} must be one number here; give none to use the posterior")
    samples = {name: value.reshape(1) for name, value in values.items()}
    if model.process.gaussian and not model.process.recursion:  # it refuses what is no covariance
        model.process.coefficients(np.array([samples[name] for name in model.process.names]))
    return samples


@lru_cache
def _layout(models: tuple[Model, ...]) -> xr.Dataset:
    """Building a Dataset takes longer than an evidence, and copying one does not."""
    blank = np.zeros((len(models), len(STATISTICS)))
    variables: dict[str, Any] = {
        n: ("model", blank[:, 0], about) for n, about in ATTRIBUTES.items()
    }
    for parameter in (parameter for model in models for parameter in model.reported):
        variables.setdefault(parameter.name, (("model", "statistic"), blank, parameter.attributes))
    labels = {"model": [model.name for model in models], "statistic": STATISTICS}
    return xr.Dataset(variables, {name: np.array(row, object) for name, row in labels.items()})
