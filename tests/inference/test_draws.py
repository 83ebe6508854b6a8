import numpy as np
import pytest

import qso_dask as qd
from qso_dask.analysis import simulate_curve
from qso_dask.models.registry import MODELS
from tests.truth import NORMAL_LEVEL, arrays

TIME = np.sort(np.random.default_rng(0).uniform(0, 3000, 30))


@pytest.mark.parametrize("name", ["constant", "ou", "ou_garch", "cauchy"])
def test_draws_match_weighted_prior_samples(name):
    """Means and the whole covariance, since the draws must be joint."""
    model, priors, rng = MODELS[name], NORMAL_LEVEL, np.random.default_rng(1)
    curve, _ = simulate_curve(name, TIME, 0.05, seed=2, priors=NORMAL_LEVEL)
    chosen, size = priors.for_model(model), 400_000
    samples = {"mean": rng.normal(curve.median, chosen["mean"].sd, size)}
    samples |= {p.name: chosen[p.stem].draw(rng, size) for p in model.noise}
    log_weight = qd.log_likelihood(name, *arrays(curve), **samples)
    weight, x = np.exp(log_weight - log_weight.max()), np.log(list(samples.values()))
    mean, sd = (
        np.average(x, 1, weight),
        np.sqrt(np.cov(x, aweights=weight).reshape(len(x), -1).diagonal()),
    )

    found = qd.infer(curve, model, priors).draws(4000)
    draws = found.to_dataarray().values
    assert found.attrs["effective_draws"] > 3000
    scaled, truth = ((values - mean[:, None]) / sd[:, None] for values in (np.log(draws), x))
    np.testing.assert_allclose(scaled.mean(axis=1), 0, atol=0.07)
    np.testing.assert_allclose(np.cov(scaled), np.cov(truth, aweights=weight), atol=0.12)


def test_draws_are_seeded_and_their_components_sorted():
    waves = {"period_1": 900, "period_2": 130, "amplitude_1": 0.2, "amplitude_2": 0.15}
    curve, _ = simulate_curve("two_sinusoids", TIME, 0.05, **waves)
    posterior = qd.infer(curve, "two_sinusoids", "stripe82")
    draws = [posterior.draws(300, seed).to_dataarray().values for seed in (0, 0, 1)]
    assert (draws[0] == draws[1]).all()
    assert (draws[0] != draws[2]).any()
    assert (draws[0][2] <= draws[0][5]).all()
    assert np.median(draws[0][[2, 5]], axis=1) == pytest.approx([130, 900], rel=0.1)


def test_a_posterior_has_the_evidence_and_the_percentiles_of_a_run():
    curve, _ = simulate_curve("ou", TIME, 0.05)
    posterior, stored = (
        qd.infer(curve, "ou_garch"),
        qd.evidence(*arrays(curve), "ou_garch").squeeze(),
    )
    assert posterior.log10_evidence == stored.log10_evidence
    for name, values in posterior.samples.items():
        below = [posterior.weight[values <= level].sum() for level in stored[name].values[:3]]
        np.testing.assert_allclose(below, [0.5, 0.16, 0.84], atol=0.01)
        assert f"\n  {name}: " in repr(posterior)


@pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::DeprecationWarning")
def test_draws_go_into_arviz():
    import arviz

    draws = qd.infer(simulate_curve("ou", TIME, 0.05)[0], "ou_robust").draws(chains=4)
    table = arviz.summary(draws)
    assert table.index.tolist() == list(MODELS["ou_robust"].names)
    assert (table["r_hat"].astype(float) < 1.01).all()
