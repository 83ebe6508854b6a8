"""Models as users would write them."""

import numpy as np

import qso_dask as qd


class OwnOu(qd.Process):
    parameters = ("sigma", "tau")

    def terms(self, sigma, tau):
        return [qd.Term(a=sigma**2 * tau / 2, c=1 / tau)]


class TwoScales(qd.Process):
    parameters = ("sigma", "tau", "ratio")
    priors = {"ratio": qd.LogUniform(2, 100)}

    def terms(self, sigma, tau, ratio):
        slow = qd.Term(a=sigma**2 * tau / 4, c=1 / tau)
        return [slow, qd.Term(a=slow.a / ratio, c=slow.c * ratio)]


class OwnQpo(qd.Process):
    """`ou_qpo`, with its parameters in another order and its frequency for its period."""

    parameters = ("omega", "rms", "coherence", "tau", "sigma")
    priors = {"omega": qd.LogUniform(2 * np.pi / 3000, 2 * np.pi / 10)}

    def terms(self, omega, rms, coherence, tau, sigma):
        return [qd.Term(a=rms**2, c=1 / coherence, d=omega), qd.Term(sigma**2 * tau / 2, 1 / tau)]


def trend(t, mag, mag_err, mean, rate):
    line = mean[:, None] + rate[:, None] * (t - 50_000)
    return -0.5 * (((mag - line) / mag_err) ** 2 + np.log(2 * np.pi * mag_err**2)).sum(axis=1)


OWN_OU = qd.Model("own_ou", process=OwnOu())
TWO_SCALES = qd.Model("two_scales", process=TwoScales())
OWN_QPO = qd.Model("own_qpo", process=OwnQpo())
TREND = qd.Model("trend", log_likelihood=trend, priors={"rate": qd.Normal(0, 1e-4)})
