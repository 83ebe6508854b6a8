"""Any process from its terms, against dense matrices, differential equations and celerite2."""

import json

import numpy as np
import pytest
from scipy.integrate import quad
from scipy.stats import multivariate_normal

import qso_dask as qd
from qso_dask.models import parts
from qso_dask.models.registry import MODELS
from qso_dask.models.simulation import draw_parameters, simulate_mags
from tests.models.own import OWN_OU, OWN_QPO, TREND, TWO_SCALES, OwnOu, TwoScales, trend
from tests.truth import PRIORS, arrays, covariance, dense_log_likelihood, simulated

OU = {"mean": 19.5, "sigma": 0.012, "tau": 150.0}
CURVE = simulated("ou", 0, **OU)
GAPS = np.array([0, 0, 1e-4, 0.3, 2, 2, 40, 365, 1e4, 1, 1e7, 0.01, 5, 90])
GAPPED = simulated("ou", 0, time=GAPS.cumsum(), **OU)
LAG = np.abs(CURVE.time[:, None] - CURVE.time)


def dense(process_covariance, curve=CURVE):
    total = process_covariance + np.diag(curve.mag_err**2)
    return multivariate_normal(cov=total).logpdf(curve.mag - OU["mean"])


def with_terms(make, parameters=("tau",), **more):
    kind = type("Mine", (qd.Process,), {"parameters": parameters, "terms": make, **more})
    return qd.Model("mine", process=kind())


def random_terms(seed):
    rng, terms = np.random.default_rng(seed), []
    for swings in rng.permutation([False] * (seed % 4) + [True] * (1 + seed // 4)):
        a, c, d = 10 ** rng.uniform([-3, -3, -2.5], [-1.5, -1, 0.5])
        terms.append((a, c, a * c / d * rng.uniform(-1, 1), d) if swings else (a, c, 0, 0))
    return terms


@pytest.mark.parametrize("seed", range(16))
def test_any_terms_match_dense_matrices_and_celerite2(seed):
    terms = random_terms(seed)
    model = with_terms(lambda self, tau: [qd.Term(*term) for term in terms])
    found = qd.log_likelihood(model, *arrays(CURVE), mean=19.5, tau=np.ones(70))
    each = (np.exp(-c * LAG) * (a * np.cos(d * LAG) + b * np.sin(d * LAG)) for a, c, b, d in terms)
    np.testing.assert_allclose(found, dense(sum(each)), atol=1e-8, rtol=0)

    celerite2 = pytest.importorskip("celerite2")
    theirs = [
        celerite2.terms.ComplexTerm(a=a, b=b, c=c, d=d) if d else celerite2.terms.RealTerm(a=a, c=c)
        for a, c, b, d in terms
    ]
    peer = celerite2.GaussianProcess(celerite2.terms.TermSum(*theirs), mean=19.5)
    peer.compute(CURVE.time - CURVE.time[0], yerr=CURVE.mag_err)
    assert found[0] == pytest.approx(peer.log_likelihood(CURVE.mag), abs=1e-6)
    at = CURVE.time[0] + np.array([-30, 17.3, 1500, 5000])
    mean, variance = peer.predict(CURVE.mag, at - CURVE.time[0], return_var=True)
    ours = qd.predict(*arrays(CURVE), at, model, mean=19.5, tau=1)
    np.testing.assert_allclose([ours.mag, ours.mag_sd], [mean, variance**0.5], atol=1e-6, rtol=0)
    frequency = np.geomspace(1e-4, 1, 9)
    theirs = peer.kernel.get_psd(2 * np.pi * frequency) * 2 * np.sqrt(2 * np.pi)
    np.testing.assert_allclose(model.process.power_spectrum(frequency, tau=1), theirs, rtol=1e-9)


@pytest.mark.parametrize(("p", "q"), [(p, q) for p in range(1, 6) for q in range(p)])
def test_carma_solves_its_differential_equation(p, q):
    model, rng = qd.Model("carma", process=parts.Carma(p, q)), np.random.default_rng([p, q])
    for critical in (False, False, False, True):
        values = draw_parameters(model, PRIORS, rng)
        values |= {name: 1.0 for name in values if critical and name.endswith("damping_1")}
        name = f"carma_{p}_{q}"
        for curve in (CURVE, GAPPED):
            found = qd.log_likelihood(model, *arrays(curve), **values | {"mean": 19.5})
            assert found == pytest.approx(
                dense(covariance(name, curve.time, values), curve), abs=1e-6
            )


def test_carma_2_1_is_the_damped_oscillator():
    damping, ratio = 0.7, 2.5
    same = {"damping": damping, "ma_time": ratio * OU["tau"] / (4 * damping**2)}
    expected = qd.log_likelihood("dho", *arrays(CURVE), **OU, damping=damping, sigma_ratio=ratio)
    assert qd.log_likelihood("carma_2_1", *arrays(CURVE), **OU, **same) == pytest.approx(expected)


@pytest.mark.parametrize("rho", [0.01, 30, 3e4])
def test_matern32_is_exact(rho):
    values = {"mean": 19.5, "std": 0.2, "rho": rho}
    found = qd.log_likelihood("matern32", *arrays(GAPPED), **values)
    assert found == pytest.approx(dense_log_likelihood("matern32", GAPPED, values), abs=1e-6)


@pytest.mark.parametrize("name", ["ou", "ou_x3", "dho", "power_law", "matern32", "carma_3_2"])
def test_the_spectrum_and_the_structure_function_follow_from_the_covariance(name):
    model = MODELS[name]
    values = draw_parameters(model, PRIORS, np.random.default_rng(1))
    own, lags = {n: values[n] for n in model.process.names}, np.array([0, 3, 80, 900.0])
    truth = covariance(name, lags, values)[0]
    np.testing.assert_allclose(model.process.covariance(lags, **own), truth, atol=1e-10)
    found = qd.structure_function(*arrays(CURVE), lags, name, **values).structure_function
    np.testing.assert_allclose(found[:, 0], np.sqrt(2 * (truth[0] - truth)), atol=1e-7)

    def per_ln_frequency(x):
        return np.exp(x) * model.process.power_spectrum(np.exp(x), **own)

    assert quad(per_ln_frequency, -25, 25, limit=500)[0] == pytest.approx(truth[0], rel=1e-5)


def test_simulations_of_any_terms_have_their_covariance():
    terms, time = random_terms(9), np.array([0, 3, 10, 50, 200.0])
    model = with_terms(lambda self, tau: [qd.Term(*term) for term in terms])
    draw = (
        simulate_mags(model, {"mean": 0, "tau": 1}, time, np.full(5, 0.01), None, x)
        for x in np.eye(5)
    )
    factor, lag = np.array(list(draw)), np.abs(time[:, None] - time)
    truth = sum(qd.Term(*term).covariance(lag) for term in terms) + 1e-4 * np.eye(5)
    np.testing.assert_allclose(factor.T @ factor, truth, atol=1e-12)


def test_a_users_ou_has_the_evidence_and_the_fit_of_the_built_in_one():
    robust = qd.Model("own_robust", process=OwnOu(), errors=parts.JitterAndOutliers())
    wave = qd.Model("own_wave", process=OwnOu(), mean=parts.Sinusoids(1))
    pairs = {"ou": OWN_OU, "ou_robust": robust, "sinusoid_ou": wave}
    found = qd.evidence(*arrays(CURVE), [*pairs, *pairs.values()], fit=["ou", OWN_OU])
    evidence, error = (found[n].values.reshape(2, -1) for n in found if n.startswith("log10"))
    assert (np.abs(evidence[0] - evidence[1]) < 4 * np.hypot(*error)).all()
    theirs, ours = found.tau.sel(model=["ou", "own_ou"]).values
    np.testing.assert_allclose(ours, theirs, rtol=0.15)
    assert ours[-1] == pytest.approx(theirs[-1], rel=0.01)


@pytest.mark.parametrize("period", [13.7, 71.0, 190.0])
def test_the_resonance_of_a_users_process_is_found(period):
    curve = simulated("ou_qpo", 3, **OU | {"sigma": 0.003}, rms=0.2, coherence=4000, period=period)
    found = qd.evidence(*arrays(curve), ["ou", "ou_qpo", OWN_QPO], priors="stripe82")
    plain, theirs, ours = found.log10_evidence.values
    assert theirs > plain + 3
    assert ours == pytest.approx(theirs, abs=0.05)


def test_a_log_likelihood_has_its_closed_form_evidence():
    """A flat level and a normal rate are both linear."""
    curve = qd.LightCurve(CURVE.time, CURVE.mag + 2e-4 * (CURVE.time - 53_000), 0.1)
    basis = np.c_[np.ones(len(curve)), curve.time - 50_000] / 0.1
    precision, y = basis.T @ basis + np.diag([0, 1e8]), curve.mag / 0.1
    peak = np.linalg.solve(precision, basis.T @ y)
    ln = -0.5 * (y @ y - peak @ precision @ peak + len(y) * np.log(2 * np.pi * 0.01))
    ln += 0.5 * (np.log(2 * np.pi) - np.linalg.slogdet(precision)[1]) + np.log(1e4)
    found = qd.evidence(*arrays(curve), TREND, fit=TREND).squeeze()
    assert found.log10_evidence == pytest.approx(ln / np.log(10), abs=0.01)
    sd = np.linalg.inv(precision)[1, 1] ** 0.5
    np.testing.assert_allclose(found.rate[:3], peak[1] + sd * np.array([0, -1, 1]), atol=0.1 * sd)
    assert found.rate[3] == pytest.approx(np.polyfit(curve.time, curve.mag, 1)[0], abs=0.02 * sd)


def test_a_run_records_the_arithmetic_of_a_process_and_no_code():
    def in_place(self, tau):
        tau *= 2
        return qd.Term(np.where(tau > 50, 0.01, 0.02), 1 / np.sqrt(tau))

    for model in (TWO_SCALES, OWN_QPO, with_terms(in_place)):
        again = qd.Model.from_description(model.name, json.loads(json.dumps(model.describe())))
        values = draw_parameters(again, PRIORS, np.random.default_rng(0))
        both = (qd.log_likelihood(own, *arrays(CURVE), **values) for own in (model, again))
        assert next(both) == next(both)
        assert again.describe() == model.describe()


def test_code_that_has_no_formula_is_asked_for():
    looped = with_terms(lambda self, tau: [qd.Term(0.01, np.array([1 / x for x in tau]))])
    for model, values in ((looped, {"tau": 9}), (TREND, {"rate": 0})):
        assert np.isfinite(qd.log_likelihood(model, *arrays(CURVE), mean=19, **values))
        again = qd.Model.from_description(model.name, json.loads(json.dumps(model.describe())))
        assert again.names == model.names
        with pytest.raises(qd.InputError, match="needs the code of"):
            qd.log_likelihood(again, *arrays(CURVE), mean=19, **values)


def test_a_subclass_of_a_built_in_process_takes_its_own_terms():
    class Louder(parts.OrnsteinUhlenbeck):
        def terms(self, sigma, tau):
            return super().terms(2 * sigma, tau)

    found = qd.log_likelihood(qd.Model("louder", process=Louder()), *arrays(CURVE), **OU)
    assert found == pytest.approx(qd.log_likelihood("ou", *arrays(CURVE), **OU | {"sigma": 0.024}))


def test_which_prior_a_new_parameter_takes(tmp_path):
    def ratio(model=TWO_SCALES, **sections):
        priors = qd.Priors(parameters=PRIORS.parameters | sections.pop("general", {}), **sections)
        return qd.load_priors(priors, models=[model]).for_model(model)["ratio"]

    one, two = qd.Uniform(1, 2), qd.Uniform(2, 3)
    assert ratio() == TwoScales.priors["ratio"]
    assert ratio(qd.Model("m", process=TwoScales(), priors={"ratio": one})) == one
    assert ratio(general={"ratio": one}) == one
    assert ratio(general={"ratio": one}, models={"two_scales": {"ratio": two}}) == two
    assert qd.load_priors("broad", 2).for_model(MODELS["matern32"])["rho"].log10_sd == 2


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (
            lambda: qd.Model("m", process=type("P", (qd.Process,), {"parameters": ("tau",)})()),
            "terms",
        ),
        (lambda: qd.Model("m", process=OwnOu), "instance of Process"),
        (lambda: with_terms(lambda self, tau: 1 / tau), "list of Term"),
        (lambda: with_terms(lambda self, tau: [qd.Term(0.01, -1 / tau)]), "not a covariance"),
        (lambda: with_terms(lambda self, tau: [qd.Term(-0.01, 1 / tau)]), "not a covariance"),
        (lambda: with_terms(lambda s, tau: [qd.Term(0.01, 1 / tau, 1, 1)]), "not a covariance"),
        (lambda: with_terms(lambda self, tau: [qd.Term(0.01, 1, d=1 / tau)] * 9), "limit is 16"),
        (lambda: with_terms(lambda s, k: [qd.Term(k, 1)], ("k",)), "none for 'k'"),
        (lambda: with_terms(lambda s, amplitude: [], ("amplitude",)), "family must be"),
        (lambda: with_terms(None, ("../x",)), "cannot be the name"),
        (lambda: with_terms(None, ("flags",)), "cannot be the name"),
        (lambda: with_terms(None, ("mean",)), "each have a mean"),
        (
            lambda: qd.Model("m", process=OwnOu(), priors={"taw": qd.Uniform(1, 2)}),
            "prior on 'taw'",
        ),
        (
            lambda: qd.Model("m", process=OwnOu(), priors={"tau": qd.Normal(9, 2)}),
            "must lie between",
        ),
        (lambda: qd.Model("m", process=OwnOu(), volatility=parts.Arch()), "cannot be combined"),
        (lambda: qd.Model("m", log_likelihood=lambda t, y, e, level: 0), "must be `mean`"),
        (lambda: qd.Model("m", log_likelihood=lambda t, y, e, mean: 0.0), "one ln likelihood for"),
        (lambda: qd.Model("m", log_likelihood=trend, errors=parts.Jitter()), "no other errors"),
    ],
)
def test_a_faulty_model_is_refused_with_its_cause(make, message):
    with pytest.raises(qd.InputError, match=message):
        qd.evidence(*arrays(CURVE), make())
