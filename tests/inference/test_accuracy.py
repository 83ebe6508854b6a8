"""Evidences against independent integrals."""

import numpy as np
import pytest
from scipy.special import logsumexp
from scipy.stats import norm

import qso_dask as qd
from qso_dask.curves.curve import LightCurve
from qso_dask.inference import adaptive
from qso_dask.inference.estimate import estimate
from qso_dask.inference.integrand import Integrand
from qso_dask.inference.result import Status
from qso_dask.inference.searches import pair_search
from qso_dask.inference.settings import EstimatorSettings
from qso_dask.models.likelihood import NO_ROWS, Likelihood
from qso_dask.models.model import Model
from qso_dask.models.parts import DampedOscillator, OrnsteinUhlenbeckSum, Sinusoids
from qso_dask.models.priors import load_priors
from qso_dask.models.registry import MODELS, SETS
from qso_dask.models.simulation import draw_parameters
from tests.truth import (
    NORMAL_LEVEL,
    PRIORS,
    arrays,
    brute_force_evidence,
    dense_marginal,
    grid_evidence,
    periodic_grid_evidence,
    reference_curves,
    reference_table,
    simulated,
)

CURVE = simulated("ou", 3, sigma=0.012, tau=250)
SHORT = simulated("ou", 4, 0.12, np.geomspace(1, 2000, 11), sigma=0.006, tau=250)


def found(curve, name, priors=PRIORS, effort=1, **settings):
    return estimate(curve, MODELS[name], priors, EstimatorSettings(**settings), effort=effort)


def assert_close(result, expected, allowance=0.0):
    assert result.status == Status.OK
    assert abs(result.log10_evidence - expected) < 4 * result.log10_evidence_error + allowance


def test_constant_is_exact():
    expected = dense_marginal(CURVE, 0.0) / np.log(10)
    assert found(CURVE, "constant").log10_evidence == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize("name", ["constant_noise", "wiener", "ou", "car2_fixed"])
def test_matches_a_grid_of_dense_matrices(name):
    expected = grid_evidence(name, CURVE)
    assert_close(found(CURVE, name), expected)
    tight = found(CURVE, name, target_error=5e-4)
    assert_close(tight, expected)
    assert tight.log10_evidence_error <= 5e-4


@pytest.mark.parametrize("name", MODELS)
def test_both_estimators_agree_where_prior_draws_suffice(name):
    priors = PRIORS.adjusted(period_range=(20, 5000))
    runs = [found(SHORT, name, priors, estimator="prior", seed=seed) for seed in range(9)]
    values = np.array([run.log10_evidence for run in runs])
    error = np.mean([run.log10_evidence_error for run in runs]) / 3
    assert error < 0.05
    assert_close(found(SHORT, name, priors), np.log10(np.mean(10**values)), 4 * error)


def test_the_prior_estimator_is_the_mean_likelihood():
    rng = np.random.default_rng(0)
    draws = [draw_parameters(MODELS["ou"], PRIORS, rng, CURVE.median) for _ in range(20_000)]
    values = {key: [draw[key] for draw in draws] for key in draws[0]}
    likelihood = np.exp(qd.log_likelihood("ou", *arrays(CURVE), **values))
    error = likelihood.std() / likelihood.mean() / np.sqrt(20_000) / np.log(10)
    result = found(CURVE, "ou", estimator="prior")
    assert result.log10_evidence_error == pytest.approx(error, rel=0.2)
    assert_close(result, np.log10(likelihood.mean()), 4 * error)


@pytest.mark.parametrize(
    ("name", "period", "amplitude"),
    [
        ("sinusoid", 1.0013, 0.3),
        ("sinusoid", 7000, 0.03),
        ("sinusoid_logp", 2.4, 0.025),
        ("sinusoid_periodogram", 366, 0.03),
        ("sinusoid_noise", 29.5, 0.1),
        ("sinusoid_wiener", 5.3, 0.05),
        ("sinusoid_ou", 2.71, 0.15),
        ("sinusoid_ou", 640, 0.4),
    ],
)
def test_injections_match_a_grid_in_frequency(name, period, amplitude):
    values = {"amplitude": amplitude, "phase": 2, "scatter": 0.06, "sigma": 0.008, "tau": 200}
    curve = simulated(name, int(period), period=period, **values)
    assert_close(found(curve, name), periodic_grid_evidence(name, curve), 0.005)


@pytest.mark.parametrize("amplitudes", [(0, 0), (0.12, 0), (0.1, 0.07)])
def test_two_sinusoids_match_a_full_grid(amplitudes):
    time = np.sort(np.random.default_rng(5).uniform(0, 100, 25))
    waves = {"period_1": 7.7, "phase_1": 0, "period_2": 23, "phase_2": 1}
    values = dict(zip(("amplitude_1", "amplitude_2"), amplitudes, strict=True))
    curve = simulated("two_sinusoids", 5, 0.04, time, **waves, **values)
    f = np.linspace(1 / 200, 1 / 4, 1201)
    step, f = f[1] - f[0], (f[1:] + f[:-1]) / 2
    mass = np.log(step / f**2 / 196)
    wave = PRIORS.parameters["amplitude"].scale ** 2
    rows = [
        logsumexp(
            dense_marginal(curve, wave * np.cos(2 * np.pi * first * (time[:, None] - time)), f)
            + mass
        )
        for first in f
    ]
    result = found(curve, "two_sinusoids", PRIORS.adjusted(period_range=(4, 200)))
    assert_close(result, logsumexp(rows + mass) / np.log(10), 0.002)


def test_the_pair_search_finds_what_an_exhaustive_one_does(monkeypatch):
    priors = PRIORS.adjusted(period_range=(3, 10_000))
    curves = [simulated("ou", seed, sigma=0.012, tau=300) for seed in range(6)]
    quick = [found(curve, "two_sinusoids", priors) for curve in curves]
    monkeypatch.setattr(pair_search, "_FIRST_CELLS", 10**6)
    for curve, result in zip(curves, quick, strict=True):
        assert_close(result, found(curve, "two_sinusoids", priors).log10_evidence, 0.01)


def test_matches_the_reference_values(shared):
    curves, priors = reference_curves(shared), load_priors(shared / "reference/priors.yaml")
    rows = reference_table(shared, "evidences")
    for row in rows:
        best = max(float(other["log10_evidence"]) for other in rows if other["id"] == row["id"])
        expected = float(row["log10_evidence"])
        near, far = (0.03, 0.1) if row["model"] in SETS["gaussian"] else (0.05, 0.3)
        result = found(curves[row["id"]], row["model"], priors)
        assert result.status == Status.OK, row
        assert abs(result.log10_evidence - expected) < (near if expected > best - 10 else far), row


@pytest.mark.parametrize("name", ["ou", "ou_garch", "sinusoid_ou", "stable_symmetric"])
def test_the_stated_error_is_the_scatter_between_seeds(name):
    results = [found(CURVE, name, seed=seed) for seed in range(80)]
    stated = np.sqrt(np.mean([result.log10_evidence_error**2 for result in results]))
    assert 0.65 < np.std([result.log10_evidence for result in results]) / stated < 1.25


def test_a_missed_target_is_reported_with_a_larger_error(monkeypatch):
    monkeypatch.setattr(adaptive, "_MAX_SIZE", 2048)
    result = found(CURVE, "ou_garch", target_error=1e-3)
    assert result.status == Status.NOT_CONVERGED
    assert result.log10_evidence_error > 2e-3


@pytest.mark.parametrize("name", SETS["paper"])
def test_shifts_change_nothing_beyond_the_error(name):
    moved = LightCurve.unchecked(CURVE.time + 2_400_000.5, CURVE.mag - 40, CURVE.mag_err)
    other = found(moved, name)
    assert_close(found(CURVE, name), other.log10_evidence, 2 * other.log10_evidence_error)


def test_exchangeable_time_scales_count_every_order():
    """One fast and one slow component: the posterior has two separate mirror images."""
    time = np.sort(np.random.default_rng(6).uniform(0, 300, 50))
    curve = simulated("ou_x2", 6, 0.003, time, sigma=0.03, tau_1=3, tau_2=3000)
    assert_close(found(curve, "ou_x2"), grid_evidence("ou_x2", curve, 0.5), 0.02)


@pytest.mark.parametrize("name", ["carma11", "ou_x4", "carma11_garch"])
def test_broad_priors_do_not_reward_rounding_errors(name):
    curve, broad = simulated("constant_noise", 7, scatter=0.5), load_priors("broad")
    white = found(curve, "constant_noise", broad).log10_evidence
    for seed in range(3):
        assert abs(found(curve, name, broad, seed=seed).log10_evidence - white) < 8


@pytest.mark.parametrize(("size", "error"), [(4000, 0.02), (300, 3e-4)])
def test_long_and_precise_curves_keep_their_accuracy(size, error):
    time = np.sort(np.random.default_rng(8).uniform(0, 1000, size))
    curve = simulated("wiener", 8, error, time, sigma=0.012)
    z, offset = np.linspace(-1, 2, 241), np.linspace(-7, 7, 57) * curve.mag_err[0]
    mean, sigma = curve.mag[0] + offset, 10 ** (-2 + 0.25 * z[:, None])
    terms = qd.log_likelihood("wiener", *arrays(curve), mean=mean, sigma=sigma)
    terms -= z[:, None] ** 2 / 2 + ((mean - curve.median) / 0.4) ** 2 / 2
    volume = (z[1] - z[0]) * (offset[1] - offset[0]) / (2 * np.pi * 0.4)
    assert_close(found(curve, "wiener"), (logsumexp(terms) + np.log(volume)) / np.log(10))
    for name in ("ou_garch", "sinusoid_ou", "cauchy"):
        other = found(curve, name, seed=1)
        assert_close(found(curve, name), other.log10_evidence, 2 * other.log10_evidence_error)


@pytest.mark.parametrize("time", [np.zeros(12), np.arange(12.0)])
def test_degenerate_curves_get_finite_evidences(time):
    models = [name for name in MODELS if time.any() or name != "sinusoid_ou_jitter"]
    result = qd.evidence(time, np.full(12, 19.0), 0.01, models=models)
    assert np.isfinite(result.log10_evidence).all()
    assert (result.status == Status.OK).all()


def test_a_long_and_exactly_constant_curve_gets_a_status():
    time = np.sort(np.random.default_rng(0).uniform(0, 300, 200))
    result = qd.evidence(time, np.full(200, 19.0), 0.01, "constant,ou,ou_jitter,constant_robust")
    assert result.status.isin([Status.OK, Status.NOT_CONVERGED]).all()
    assert result.log10_evidence.idxmax() in ("ou_jitter", "constant_robust")


def test_a_baseline_too_short_for_three_cycles_is_named():
    with pytest.raises(qd.InputError, match=r"baseline of 2\.75 days holds under 3 cycles"):
        qd.evidence(np.arange(12) / 4, CURVE.mag[:12], 0.01, "sinusoid_ou_jitter", "stripe82")


def test_too_many_cycles_are_refused_at_once():
    with pytest.raises(qd.InputError, match="Are the times in days"):
        qd.evidence(CURVE.time * 86_400, CURVE.mag, CURVE.mag_err, models="sinusoid")


@pytest.mark.parametrize("name", [*SETS["modern"][1:], "ou_robust"])
def test_modern_models_match_brute_force(name):
    priors = load_priors(period_range=(30, 3000))
    expected, error = brute_force_evidence(name, CURVE, priors, 2**18)
    assert error < 0.02
    assert_close(found(CURVE, name, priors), expected, 4 * error)


def test_a_resonance_far_from_the_red_noise_is_found():
    """The evidence is at least that of a small box about the resonance."""
    curve = simulated("sinusoid", 0, amplitude=0.4, period=60, phase=1)
    priors, rng = NORMAL_LEVEL.for_model(MODELS["dho"]), np.random.default_rng(0)
    tau, period = (
        10 ** rng.uniform(-0.7, 0.7, 100_000),
        60 * 10 ** rng.uniform(-0.03, 0.03, 100_000),
    )
    rms, ratio = 10 ** rng.uniform([[-1.2], [-2.5]], [[-0.5], [-0.5]], (2, 100_000))
    values = {"sigma": rms * (2 / tau) ** 0.5, "tau": tau, "damping": np.pi * tau / period}
    values["sigma_ratio"] = ratio
    terms = (
        Integrand(Likelihood(MODELS["dho"], curve), priors)
        .evaluate(np.array(list(values.values())), np.empty((0, len(tau))), NO_ROWS)
        .log_density
    )
    for stem, value in values.items():
        terms += norm.logpdf(np.log10(value), priors[stem].log10_mean, priors[stem].log10_sd)
    box = (logsumexp(terms) + np.log(1.4 * 0.06 * 0.7 * 2 / len(tau))) / np.log(10)
    seeds = [found(curve, "dho", NORMAL_LEVEL, seed=seed).log10_evidence for seed in range(6)]
    assert min(seeds) > box
    assert np.ptp(seeds) < 0.05


@pytest.mark.parametrize("process", [DampedOscillator(), OrnsteinUhlenbeckSum(2)])
def test_a_sinusoid_over_a_process_of_several_states_matches_brute_force(process):
    model = Model("mine", label="", mean=Sinusoids(1), process=process)
    priors = load_priors(period_range=(30, 3000))
    expected, error = brute_force_evidence(model, CURVE, priors, 2**17)
    assert_close(estimate(CURVE, model, priors, EstimatorSettings()), expected, 4 * error)
