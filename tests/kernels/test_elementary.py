import numpy as np
from numba import njit

from qso_dask.kernels.elementary import cos_sin, exp, expm1, log


@njit
def every_function(x):
    out = np.empty((5, len(x)))
    for j in range(len(x)):
        out[0, j], out[1, j], out[2, j] = exp(x[j]), expm1(-abs(x[j])), log(abs(x[j]))
        out[3, j], out[4, j] = cos_sin(x[j])
    return out


def test_they_agree_with_numpy():
    rng = np.random.default_rng(0)
    x = rng.choice([-1, 1], 20_000) * 10 ** rng.uniform(-20, 2.8, 20_000)
    found, angle = every_function(x), 2 * np.pi * (x - np.round(x))
    np.testing.assert_allclose(found[:2], [np.exp(x), np.expm1(-np.abs(x))], rtol=2e-12)
    expected = [np.log(np.abs(x)), np.cos(angle), np.sin(angle)]
    np.testing.assert_allclose(found[2:], expected, rtol=0, atol=1e-12)


def test_nan_and_infinity_are_not_lost():
    assert np.isnan(every_function(np.array([np.nan]))).all()
    _, decay, logarithm, *_ = every_function(np.array([-np.inf]))
    assert decay == -1
    assert np.isnan(logarithm)
