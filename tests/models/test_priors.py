import pytest

from qso_dask import InputError
from qso_dask.models.families import LogUniform
from qso_dask.models.model import Model
from qso_dask.models.parts import Arch, CauchyWalk, Sinusoids, Wiener
from qso_dask.models.priors import load_priors
from qso_dask.models.registry import MODELS, SETS, select_models

SIGMA = "sigma: {family: lognormal, log10_mean: -3, log10_sd: 0.5}"
MEAN = "mean: {family: normal_about_median, sd: 1}"


@pytest.fixture
def read(tmp_path):
    def from_text(text):
        (tmp_path / "priors.yaml").write_text(text)
        return load_priors(tmp_path / "priors.yaml")

    return from_text


def test_the_papers_models_have_its_parameter_counts_and_classes():
    counts = [1, 2, 4, 4, 4, 7, 5, 2, 3, 2, 3, 4, 2, 3, 4, 4, 3, 6, 4, 5, 6, 5, 6]  # its Table 4
    assert [len(model.parameters) for model in select_models("paper")] == counts
    kinds = ["deterministic"] * 7 + ["stochastic"] * 14 + ["composite"] * 2
    assert [model.kind for model in select_models("paper")] == kinds
    assert SETS["table1"] == SETS["paper"][:21]
    assert [model.name for model in select_models()] == [*SETS["paper"], *SETS["robust"]]


def test_models_that_cannot_work_are_refused():
    with pytest.raises(InputError, match="stable walk takes no sinusoid"):
        Model("mine", label="", mean=Sinusoids(1), process=CauchyWalk())
    with pytest.raises(InputError, match="needs a process"):
        Model("mine", label="", volatility=Arch())
    with pytest.raises(InputError, match="Two different models are named 'ou'"):
        select_models([Model("ou", label="", process=Wiener())])


@pytest.mark.parametrize("source", ["default", "stripe82", "broad", "demo"])
def test_shipped_priors_cover_every_model_and_survive_a_round_trip(source, read):
    priors = load_priors(source)
    assert read(priors.to_yaml()) == priors
    assert {priors.for_model(model)["mean"].family for model in MODELS.values()} == {"flat"}


def test_models_that_contain_ou_follow_its_priors(read):
    text = load_priors("broad").to_yaml() + f"  ou:\n    {SIGMA}\n"
    sharing = {
        name
        for name, model in MODELS.items()
        if read(text).describe(model).get("sigma", {}).get("log10_mean") == -3
    }
    others = {"car2", "carma11", "carma11_garch", "sinusoid_ou", "ou_arch", "ou_garch"}
    assert sharing == others | {
        "carma_2_1",
        "carma_3_2",
        *SETS["mixtures"],
        *SETS["modern"],
        *SETS["robust"][1:],
    }


def test_a_file_for_the_papers_models_serves_the_modern_ones(read):
    wave = "amplitude: {family: rayleigh, scale: 1}\n  period: {family: uniform, low: 1, high: 9}"
    tau, jitter = SIGMA.replace("sigma", "tau"), SIGMA.replace("sigma", "jitter")
    priors = read(f"parameters:\n  {MEAN}\n  {SIGMA}\n  {tau}\n  {jitter}\n  {wave}")
    chosen = priors.for_model(MODELS["sinusoid_ou_jitter"], baseline=600)
    assert chosen["jitter"] == chosen["sigma"] == priors.parameters["sigma"]
    assert chosen["error_scale"] == load_priors("broad").parameters["error_scale"]
    assert chosen["period"] == LogUniform(low=1, high=200)


def test_width_and_period_range_reach_every_model():
    before, after = load_priors(), load_priors(prior_width=2, period_range=(0.1, 50))
    for model in MODELS.values():
        for stem, prior in before.describe(model).items():
            if prior["family"] in ("lognormal", "heavy_lognormal"):
                for bell in (prior, *prior.get("tails", ())):
                    bell["log10_sd"] *= 2
            if stem == "period":
                prior.update(low=0.1, high=50)
            assert after.describe(model)[stem] == prior
    with pytest.raises(InputError, match="0 < LOW < HIGH"):
        load_priors(period_range=(5, 1))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "holds no"),
        ("parameters: [", "not valid YAML"),
        ("parameter: {}", "unknown key 'parameter'"),
        (f"parameters:\n  {SIGMA}\n  {SIGMA}", "'sigma' appears twice"),
        (f"parameters:\n  {SIGMA.replace('sigma', 'sgima')}", "Did you mean 'sigma'"),
        (f"parameters:\n  {SIGMA.replace('log10_sd', 'sd')}", r"unknown key '.*sigma.*\.sd'"),
        (f"parameters:\n  {SIGMA.replace('0.5', '-1')}", "log10_sd: Input should be greater"),
        (f"parameters:\n  {SIGMA.replace('lognormal', 'gauss')}", "sigma: .*'gauss'"),
        (f"parameters:\n  {SIGMA.replace('sigma', 'mean')}", "must be flat or normal_about_median"),
        (f"parameters:\n  {SIGMA.replace('sigma', 'arch')}", "between 0 and 1"),
        ("parameters:\n  alpha: {family: uniform, low: 0.1, high: 2}", "between 0.5 and 2"),
        ("parameters:\n  period: {family: uniform, low: 0, high: 2}", "above 0"),
        ("parameters:\n  theta: {family: uniform, low: 1, high: -1}", "must be below high"),
        (f"parameters: {{}}\nmodels:\n  weiner:\n    {SIGMA}", "Did you mean 'wiener'"),
        (f"parameters: {{}}\nmodels:\n  drw:\n    {SIGMA}", "Did you mean 'ou'"),
        (f"parameters: {{}}\nmodels:\n  cauchy:\n    {SIGMA}", "has no parameter 'sigma'"),
        (f"parameters:\n  {MEAN}\n  {SIGMA}", "none for 'tau', which the model ou needs"),
    ],
)
def test_a_bad_file_names_the_cause(text, message, read):
    with pytest.raises(InputError, match=message):
        read(text).describe(MODELS["ou"])
