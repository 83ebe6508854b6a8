import numpy as np
import pytest
from scipy.integrate import simpson
from scipy.special import voigt_profile
from scipy.stats import levy_stable, norm

import qso_dask as qd
from tests.truth import arrays, simulated


def by_fourier(r, scale, sd, alpha, beta):
    """The convolved density and two derivatives, from the S1 characteristic function."""
    end = min(9 / sd, 40 ** (1 / alpha) / scale)
    t = end * np.linspace(1e-9, 1, 8001) ** 2
    skew = np.tan(np.pi * alpha / 2) if alpha != 1 else -2 / np.pi * np.log(t)
    terms = np.exp(
        -((scale * t) ** alpha) * (1 - 1j * beta * skew) - (sd * t) ** 2 / 2 - 1j * r * t
    )
    return [simpson((terms * (-1j * t) ** k).real, x=t) / np.pi for k in range(3)]


def plain_filter(curve, mean, gamma, alpha, beta):
    total, level, spread = norm.logpdf(curve.mag[0], mean, curve.mag_err[0]), mean, 0.0
    for gap, y, e in zip(np.diff(curve.time), curve.mag[1:], curve.mag_err[1:], strict=True):
        scale = gamma * (gap / 100) ** (1 / alpha)
        p, slope, bend = by_fourier(y - level, scale, np.sqrt(spread + e * e), alpha, beta)
        total += np.log(p)
        level, spread = y + e**2 * slope / p, e**2 + e**4 * (bend / p - (slope / p) ** 2)
    return total


@pytest.mark.parametrize("seed", range(24))
def test_matches_direct_fourier_inversion(seed):
    rng = np.random.default_rng(seed)
    curve = simulated("cauchy" if seed % 2 else "wiener", seed, gamma=0.02, sigma=0.01)
    alpha = (1.0, 0.5, 1.999, 0.9, 1.1)[seed] if seed < 5 else rng.uniform(0.5, 2)
    values = {"mean": 19.5, "gamma": 10 ** rng.uniform(-2, -0.7), "alpha": alpha}
    for name, skew in (("stable", {"beta": rng.uniform(-0.98, 0.98)}), ("stable_symmetric", {})):
        expected = plain_filter(curve, **{"beta": 0, **values, **skew})
        found = qd.log_likelihood(name, *arrays(curve), **values, **skew)
        assert found == pytest.approx(expected, abs=0.02)


def one_step(name, step, error, **values):
    """The ln density of one step of 100 days."""
    both = [qd.log_likelihood(name, [0, 100], [0, x], error, mean=0, **values) for x in step]
    return np.array(both) - norm.logpdf(0, 0, error)


@pytest.mark.parametrize("gamma", [1e-9, 1e-3, 0.03, 5])
def test_cauchy_is_the_voigt_profile_far_into_the_tails(gamma):
    step = np.append(0, np.geomspace(1e-3, 1e5, 60))
    expected = np.log(voigt_profile(step, 0.02, gamma))
    np.testing.assert_allclose(one_step("cauchy", step, 0.02, gamma=gamma), expected, atol=2e-3)


@pytest.mark.parametrize(("alpha", "beta"), [(0.7, 0.5), (1.3, -0.8), (1.8, 1.0)])
def test_steps_follow_scipys_s1_convention(alpha, beta):
    step = np.array([-0.3, -0.1, 0.04, 0.2, 3])
    found = one_step("stable", step, 1e-6, gamma=0.1, alpha=alpha, beta=beta)
    np.testing.assert_allclose(found, levy_stable.logpdf(step, alpha, beta, scale=0.1), atol=0.01)


def test_tied_times_are_gaussian():
    found = qd.log_likelihood("cauchy", [5, 5], [0, 3], [0.02, 0.01], mean=0, gamma=0.1)
    assert found == pytest.approx(norm.logpdf([0, 3], 0, [0.02, 0.01]).sum())
