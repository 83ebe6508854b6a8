import numpy as np
import pytest
from scipy.stats import false_discovery_control

from qso_dask.curves.curve import LightCurve
from qso_dask.inference.estimate import estimate
from qso_dask.inference.settings import EstimatorSettings
from qso_dask.models.priors import load_priors
from qso_dask.models.registry import MODELS
from qso_dask.studies.periodicity import design
from qso_dask.studies.periodicity.design import FAMILIES, NOISE, NOISES, PERIODIC
from qso_dask.studies.periodicity.experiments import Nulls, trial_priors
from qso_dask.studies.periodicity.p_values import Tail, Tails, pool_tails, q_values
from tests.inference.peaks import Peaks
from tests.truth import simulated

OU = {"sigma": 0.01, "tau": 300}


def observed(heights, n_epochs=60, baseline=3000.0):
    size = len(heights)
    sizes = (np.broadcast_to(values, size) for values in (n_epochs, baseline))
    return design.Observed(np.asarray(heights, float), np.tile([0.2, 30, 1], (size, 1)), *sizes)


def test_weighted_nulls_match_direct_simulation():
    peaks, rng = Peaks(simulated("ou", 0, **OU)), np.random.default_rng(0)
    direct = np.hstack([peaks.direct(rng, 2000) for _ in range(30)])
    tails = peaks.sampled(rng, 1500, reach=18)
    assert tails[0].weight.mean() == pytest.approx(1, abs=0.06)
    assert tails[0].weight.max() <= 1 / 0.3
    for heights, tail in zip(direct, tails, strict=True):
        for p in (0.1, 1e-2, 1e-3):
            share, error = tail.share(np.quantile(heights, 1 - p))
            assert error < 0.35 * p
            assert abs(share - p) < 3 * error + 0.1 * p
    assert tails[0].resolution < 1e-6


def test_a_cadence_of_whole_days_has_finite_weights():
    time = np.arange(40.0) * 50
    peaks = Peaks(LightCurve(time, 0 * time, 0.02))  # 1 / 50 days is in the search
    weight = peaks.sampled(np.random.default_rng(0), 300, reach=18)[0].weight
    assert weight.mean() == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize("amplitude", [0, 0.05, 0.3])
def test_simulations_get_the_bayes_factor_of_the_survey(amplitude):
    curve = simulated("sinusoid_ou", 1, amplitude=amplitude, period=12, phase=1, **OU)
    priors = load_priors()
    nulls = Nulls(trial_priors(dict.fromkeys((PERIODIC, *FAMILIES), priors)), seed=0)
    both = [
        estimate(curve, MODELS[name], priors, EstimatorSettings()) for name in (PERIODIC, NOISE)
    ]
    expected = both[0].log10_evidence - both[1].log10_evidence
    # One climb is rougher for an overwhelming signal, whose p-value is at the floor in any case.
    assert nulls.bayes_factor(curve, curve.mag)[0] == pytest.approx(expected, abs=0.08, rel=0.01)


def test_partitions_share_the_fits_of_one_curve_wave_and_seed_only():
    priors = trial_priors(dict.fromkeys((PERIODIC, *FAMILIES), load_priors()))

    def fits(curve=1, amplitude=0.0, seed=0):
        return Nulls(priors, seed)._fitted(simulated("ou", curve, **OU), False, [amplitude, 9, 1])

    first = fits()
    for change in ({"curve": 2}, {"amplitude": 0.1}, {"seed": 1}):
        assert fits()[NOISE] is first[NOISE]
        assert fits(**change)[NOISE].log10_evidence != first[NOISE].log10_evidence


def test_q_values_are_benjamini_and_hochbergs():
    p = np.random.default_rng(0).random(200).round(2) ** 3
    p[::7] = np.nan
    q, known = q_values(p), ~np.isnan(p)
    np.testing.assert_allclose(q[known], false_discovery_control(p[known]))
    assert np.isnan(q[~known]).all()


def test_p_values_take_the_worst_family_and_are_never_zero():
    rng, ones = np.random.default_rng(0), np.ones(1000)
    narrow, wide = (Tail(rng.normal(0, sd, 1000), ones, ones > 0) for sd in (1, 2))
    heights = np.linspace(-9, 30, 400)
    p, _, family = Tails([narrow, wide]).p_values(heights)
    assert (np.diff(p) <= 1e-12).all()
    assert (p >= (wide.height[:, None] >= heights).mean(axis=0) - 1e-12).all()
    assert (p[0], p[-1]) == pytest.approx((1, 10 / 1000))
    assert (family[np.searchsorted(heights, [-1, 2])] == [0, 1]).all()


def test_unlike_curves_share_no_pool():
    rng = np.random.default_rng(0)
    n_epochs, baseline = rng.choice([15, 55, 65, 1000], 500), rng.choice([30.0, 2500, 3000], 500)
    heights = np.where(np.arange(500) % 50, 0.0, np.nan)
    pools = design.pools(observed(heights, n_epochs, baseline))
    assert sorted(np.concatenate(pools)) == np.flatnonzero(heights == 0).tolist()
    assert len(pools) == 6
    for pool in pools:
        assert n_epochs[pool].max() < 2.5 * n_epochs[pool].min()
        assert baseline[pool].max() < 10 * baseline[pool].min()


def test_suspects_are_simulated_more_but_weigh_no_more():
    heights, chance = np.full(5000, -1.0), np.zeros(5000)
    heights[7], heights[100:600], chance[100:600] = 6, 20, 1
    survey, rng = observed(heights), np.random.default_rng(0)
    trials = design.null_trials(survey, np.arange(5000), chance, 1000, 1e-6, rng)
    mass, lone = trials["mass"] / 1000, trials["row"] == 7
    assert lone.sum() > 100
    assert mass[lone].sum() == pytest.approx(1 / 5000, rel=0.02)
    periodic = chance[trials["row"]] == 1
    assert mass[periodic].sum() == pytest.approx(0.1, rel=0.03)
    assert ((trials["removed"][:, 0] > 0) == periodic).all()


@pytest.mark.parametrize(("log10_odds", "low", "high"), [(-0.3, 0, 0.005), (0.3, 0.98, 1)])
def test_ringing_counts_as_far_as_the_survey_shows_it(log10_odds, low, high):
    rng, zeros = np.random.default_rng(0), np.zeros(2000)
    trials = design.null_trials(observed(zeros), np.arange(2000), zeros, 100, 1e-6, rng)
    nulls = np.tile([1, log10_odds, *(5.0 * (name == "ringing") for name in NOISES)], (100, 1))
    tails, lost = pool_tails([2000, 5], [trials, trials], [nulls, nulls * np.nan])
    assert low < tails.families[FAMILIES.index("dho")].share(4.0)[0] < high
    assert lost is None
