"""The OU model in celerite2, and its evidence by dynesty."""

import celerite2
import dynesty
import numpy as np
from scipy.special import ndtri


def celerite_likelihood(curve):
    """ln likelihood of (mean, sigma, tau), reusing one Gaussian process."""
    process = celerite2.GaussianProcess(celerite2.terms.RealTerm(a=1.0, c=1.0))
    variance = curve.mag_err**2

    def log_likelihood(values):
        mean, sigma, tau = values
        process.kernel = celerite2.terms.RealTerm(a=sigma**2 * tau / 2, c=1 / tau)
        process.compute(curve.time, diag=variance, check_sorted=False)
        return process.log_likelihood(curve.mag - mean)

    return log_likelihood


def dynesty_evidence(curve, priors, seed):
    """log10 evidence from dynesty's NestedSampler with its defaults."""
    mean, sigma, tau = (priors.parameters[name] for name in ("mean", "sigma", "tau"))
    centre = np.array([curve.median, sigma.log10_mean, tau.log10_mean])
    width = np.array([mean.sd, sigma.log10_sd, tau.log10_sd])

    def from_cube(cube):
        values = centre + width * ndtri(cube)
        values[1:] = 10 ** values[1:]
        return values

    sampler = dynesty.NestedSampler(
        celerite_likelihood(curve), from_cube, 3, rstate=np.random.default_rng(seed)
    )
    sampler.run_nested(print_progress=False)
    return sampler.results.logz[-1] / np.log(10)
