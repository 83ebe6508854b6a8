import json

import numpy as np
import pytest

import qso_dask as qd
from qso_dask.curves.curve import LightCurve
from qso_dask.models.model import Model
from qso_dask.models.parts import Carma11, Garch, Outliers, Sinusoids, StableWalk
from qso_dask.models.registry import MODELS, SETS
from qso_dask.models.simulation import draw_parameters
from tests.benchmarks.peers import celerite_likelihood
from tests.truth import (
    PRIORS,
    arrays,
    dense_log_likelihood,
    reference_curves,
    reference_table,
    simulated,
)

GAUSSIAN = [
    name
    for name, model in MODELS.items()
    if not isinstance(model.process, StableWalk) and not isinstance(model.errors, Outliers)
]
CURVE = simulated("ou", 0, sigma=0.01, tau=200)
OU = {"mean": 19.4, "sigma": 0.012, "tau": 150.0}
WAVE = {"amplitude": 0.1, "period": 33.0, "phase": 1.0}
JITTER = {"error_scale": 0.4, "jitter": 0.03}
NO_WAVE = {**WAVE, "amplitude": 0}


def irregular_curve(rng):
    """Gaps from minutes to years, and ties."""
    gaps = 10 ** rng.uniform(-2, 3, 24) * (rng.random(24) > 0.15)
    return LightCurve(5e4 + gaps.cumsum(), rng.normal(20, 0.1, 24), rng.uniform(0.01, 0.1, 24))


@pytest.mark.parametrize("name", GAUSSIAN)
def test_matches_dense_covariance_matrices(name):
    rng = np.random.default_rng(len(name))
    for _ in range(4):
        curve, values = irregular_curve(rng), draw_parameters(MODELS[name], PRIORS, rng)
        if name.startswith("car2") and name != "car2_fixed":  # or the matrix itself explodes
            values["tau"] /= 100
        expected = dense_log_likelihood(name, curve, values)
        assert qd.log_likelihood(name, *arrays(curve), **values) == pytest.approx(
            expected, abs=1e-6
        )


def test_a_new_combination_of_parts_works():
    model = Model("mine", label="", mean=Sinusoids(1), process=Carma11(), volatility=Garch())
    values = {**OU, **WAVE, "theta": -0.4, "arch": 0.3, "garch": 0.6}
    expected = dense_log_likelihood("mine", CURVE, values)
    assert qd.log_likelihood(model, *arrays(CURVE), **values) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(("size", "error"), [(60, 0.03), (4000, 0.03), (4000, 1e-4)])
def test_ou_matches_celerite2(size, error):
    time = np.sort(np.random.default_rng(1).uniform(0, 3000, size))
    curve = simulated("ou", 1, error, time, sigma=0.01, tau=200)
    tau = np.geomspace(0.01, 1e5, 70)  # more than one block of lanes
    expected = [celerite_likelihood(curve)((19.4, 0.02, value)) for value in tau]
    found = qd.log_likelihood("ou", *arrays(curve), mean=19.4, sigma=0.02, tau=tau)
    np.testing.assert_allclose(found, expected, rtol=1e-8)


def test_matches_the_reference_values(shared):
    curves, rows = reference_curves(shared), reference_table(shared, "likelihoods")
    assert {row["model"] for row in rows} == {*SETS["paper"], *SETS["mixtures"]}
    for row in rows:
        values = json.loads(row["parameters"])
        found = qd.log_likelihood(row["model"], *arrays(curves[row["id"]]), **values)
        tolerance = 1e-6 if row["model"] in GAUSSIAN else 0.02
        assert found == pytest.approx(float(row["ln_likelihood"]), abs=tolerance), row


WIENER = {"mean": 19.4, "sigma": 0.1 / 50**0.5}
NOISE = {"mean": 19.4, "scatter": 0.1}


@pytest.mark.parametrize(
    ("name", "values", "contained", "its_values"),
    [
        ("constant_noise", {"mean": 19.4, "scatter": 0}, "constant", {"mean": 19.4}),
        ("constant_arch", {**NOISE, "arch": 0}, "constant_noise", NOISE),
        ("ou_arch", {**OU, "arch": 0}, "ou", OU),
        ("ou_garch", {**OU, "arch": 0.4, "garch": 0}, "ou_arch", {**OU, "arch": 0.4}),
        ("ou_garch", {**OU, "arch": 0, "garch": 0.7}, "ou", OU),
        ("carma11", {**OU, "theta": 0}, "ou", OU),
        (
            "carma11_garch",
            {**OU, "theta": 0.3, "arch": 0, "garch": 0.5},
            "carma11",
            {**OU, "theta": 0.3},
        ),
        ("car2", {**OU, "tau_lag2": 1e-9}, "ou", OU),
        ("car2", {**OU, "tau_lag2": 150}, "car2_equal", OU),
        (
            "ou_x3",
            {"mean": 19.4, "sigma": 0.012, "tau_1": 150, "tau_2": 150, "tau_3": 150},
            "ou",
            OU,
        ),
        ("ou_jitter", {**OU, "error_scale": 1, "jitter": 0}, "ou", OU),
        ("sinusoid_ou_jitter", {**OU, **NO_WAVE, **JITTER}, "ou_jitter", {**OU, **JITTER}),
        ("ou_outliers", {**OU, "outlier_fraction": 0, "outlier_scatter": 0.3}, "ou", OU),
        ("ou_outliers", {**OU, "outlier_fraction": 0.1, "outlier_scatter": 0}, "ou", OU),
        ("ou_qpo", {**OU, "rms": 0, "coherence": 300, "period": 40}, "ou", OU),
        ("power_law", {**OU, "slope": 2}, "ou", OU),
        ("sinusoid_ou", {**OU, **NO_WAVE}, "ou", OU),
        ("sinusoid_wiener", {**WIENER, **NO_WAVE}, "wiener", WIENER),
        ("sinusoid_arch", {**NOISE, **WAVE, "arch": 0}, "sinusoid_noise", {**NOISE, **WAVE}),
        ("stable_symmetric", {"mean": 19.4, "gamma": 0.1, "alpha": 2}, "wiener", WIENER),
        (
            "stable",
            {"mean": 12, "gamma": 0.1, "alpha": 2, "beta": 0.5},
            "wiener",
            {**WIENER, "mean": 12},
        ),
    ],
)
def test_an_extension_reduces_to_the_model_that_it_contains(name, values, contained, its_values):
    expected = qd.log_likelihood(contained, *arrays(CURVE), **its_values)
    assert qd.log_likelihood(name, *arrays(CURVE), **values) == pytest.approx(expected, rel=1e-10)


@pytest.mark.parametrize("name", MODELS)
def test_row_order_and_shifts_change_nothing(name):
    rng = np.random.default_rng(7)
    curve, values = irregular_curve(rng), draw_parameters(MODELS[name], PRIORS, rng)
    expected = qd.log_likelihood(name, *arrays(curve), **values)
    time, mag, mag_err = np.array(arrays(curve))[:, rng.permutation(len(curve))]
    assert qd.log_likelihood(name, time, mag, mag_err, **values) == expected
    values["mean"] -= 31
    moved = qd.log_likelihood(name, time - 5e4, mag - 31, mag_err, **values)
    assert moved == pytest.approx(expected, abs=1e-5)


def test_parameters_broadcast():
    sigma, tau = np.array([[0.01], [0.02]]), np.array([10, 100, 1000])
    found = qd.log_likelihood("drw", *arrays(CURVE), mean=19.4, sigma=sigma, tau=tau)
    assert found.shape == (2, 3)
    assert found[1, 2] == qd.log_likelihood("ou", *arrays(CURVE), mean=19.4, sigma=0.02, tau=1000)
    assert qd.log_likelihood("ou", *arrays(CURVE), mean=[], sigma=1, tau=1).shape == (0,)


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("oo", {}, "Unknown model 'oo'"),
        ("paper", {}, "Name one model"),
        ("wiener", {}, "takes mean, sigma, but was given mean, sigma, tau"),
        ("ou", {"tau": 0}, "tau must be above 0"),
        ("ou", {"sigma": [0.1, -1]}, "sigma must be finite, from 0"),
        ("ou", {"mean": np.nan}, "mean must be finite"),
        ("ou", {"sigma": [1, 2], "tau": [1, 2, 3]}, "do not broadcast"),
        ("ou", {"mag": np.where(CURVE.mag > 19.5, np.nan, 19)}, "mag has .* non-finite"),
        ("ou", {"mag_err": 0}, "mag_err must be positive"),
        ("ou", {"t": [1, 2]}, "of one length"),
    ],
)
def test_bad_arguments_are_named(name, changes, message):
    data = dict(zip(("t", "mag", "mag_err"), arrays(CURVE), strict=True))
    with pytest.raises(qd.InputError, match=message):
        qd.log_likelihood(name, **{**data, **OU, **changes})
