"""The OU model in other packages: its likelihood, its evidence and its fit."""

from importlib import import_module
from importlib.util import find_spec

import numpy as np
from scipy.special import ndtri

from tests.conftest import require


def need(package):
    """Import a peer, or skip the test that wants it: not all exist for every Python."""
    require(find_spec(package), f"{package} is not installed")
    return import_module(package)


def celerite_likelihood(curve):
    """ln likelihood of (mean, sigma, tau), reusing one Gaussian process."""
    celerite2 = need("celerite2")
    process = celerite2.GaussianProcess(celerite2.terms.RealTerm(a=1.0, c=1.0))
    variance = curve.mag_err**2

    def log_likelihood(values):
        mean, sigma, tau = values
        process.kernel = celerite2.terms.RealTerm(a=sigma**2 * tau / 2, c=1 / tau)
        process.compute(curve.time, diag=variance, check_sorted=False)
        return process.log_likelihood(curve.mag - mean)

    return log_likelihood


def tinygp_likelihood():
    """ln likelihoods of (time, mag, mag_err, mean, sigmas, taus): compiled, batched, in float64."""
    jax = need("jax")
    jax.config.update("jax_enable_x64", True)
    tinygp = need("tinygp")

    def one(time, mag, mag_err, mean, sigma, tau):
        kernel = tinygp.kernels.quasisep.Exp(scale=tau, sigma=sigma * (tau / 2) ** 0.5)
        process = tinygp.GaussianProcess(
            kernel, time, diag=mag_err**2, mean=mean, assume_sorted=True
        )
        return process.log_probability(mag)

    batched = jax.jit(jax.vmap(one, in_axes=(None, None, None, None, 0, 0)))
    return lambda *arguments: np.asarray(batched(*arguments))


def _from_cube(curve, priors):
    """From the unit cube to (mean, sigma, tau)."""
    mean, sigma, tau = (priors.parameters[name] for name in ("mean", "sigma", "tau"))
    centre = np.array([curve.median, sigma.log10_mean, tau.log10_mean])
    width = np.array([mean.sd, sigma.log10_sd, tau.log10_sd])

    def from_cube(cube):
        values = centre + width * ndtri(cube)
        values[1:] = 10 ** values[1:]
        return values

    return from_cube


def dynesty_evidence(curve, priors, seed):
    """log10 evidence from dynesty's NestedSampler with its defaults."""
    sampler = need("dynesty").NestedSampler(
        celerite_likelihood(curve), _from_cube(curve, priors), 3, rstate=np.random.default_rng(seed)
    )
    sampler.run_nested(print_progress=False)
    return sampler.results.logz[-1] / np.log(10)


def nautilus_evidence(curve, priors, seed):
    """log10 evidence from nautilus with its defaults."""
    sampler = need("nautilus").Sampler(
        _from_cube(curve, priors), celerite_likelihood(curve), n_dim=3, seed=seed
    )
    sampler.run()
    return sampler.log_z / np.log(10)


def eztao_fit(curve):
    """(mean, sigma, tau) from EzTao's `drw_fit` with its defaults; it fixes the mean."""
    need("eztao")
    rms, tau = import_module("eztao.ts").drw_fit(curve.time, curve.mag, curve.mag_err)
    return curve.median, rms * (2 / tau) ** 0.5, tau
