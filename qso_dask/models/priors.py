"""Priors files, and the prior that they give each parameter of a model."""

import math
from collections.abc import Mapping
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any, Self

import yaml
from pydantic import model_validator

from qso_dask.errors import InputError, did_you_mean
from qso_dask.models import families
from qso_dask.models.families import Bounded, LogNormal, Prior, Uniform
from qso_dask.models.model import Model
from qso_dask.models.parameters import PARAMETERS, PHASE
from qso_dask.models.registry import ALIASES, MODELS, SETS
from qso_dask.yaml_file import Strict, load_yaml, validate

SHIPPED = ("default", "broad")
OU_STEMS = ("sigma", "tau")
"""A model that contains `ou` shares these priors with it, or their Bayes factor would partly
measure a difference of priors."""

_SCALE_FAMILIES = ("lognormal", "loguniform", "uniform")
_FAMILIES = {
    "mean": ("normal_about_median",),
    "amplitude": ("rayleigh",),
    "period": ("uniform", "loguniform", "loguniform_in_baseline", "periodogram"),
}
_PHASE_PRIOR = Uniform(low=0, high=2 * math.pi)


class Priors(Strict):
    """A prior under `models` overrides the one under `parameters`."""

    parameters: dict[str, Prior]
    models: dict[str, dict[str, Prior]] = {}  # noqa: RUF012 (pydantic copies it)

    @model_validator(mode="after")
    def _check(self) -> Self:
        for stem, prior in self.parameters.items():
            _check_prior("parameters", stem, prior)
        for name, priors in self.models.items():
            # Any other name may be that of a user's own model, unless it is a near miss.
            hint = "" if name in MODELS else did_you_mean(ALIASES.get(name, name), MODELS)
            if name in ALIASES or (hint and not name.startswith(tuple(f"{m}_" for m in MODELS))):
                raise ValueError(f"unknown model 'models.{name}'.{hint}")
            for stem, prior in priors.items():
                _check_prior(f"models.{name}", stem, prior)
                if name in MODELS and stem not in {p.stem for p in MODELS[name].parameters}:
                    raise ValueError(f"models.{name} has no parameter {stem!r}")
        return self

    def for_model(self, model: Model, baseline: float | None = None) -> dict[str, Any]:
        """The prior of each of the model's parameters, by stem, for a curve of this `baseline`."""
        known = {PHASE.stem: _PHASE_PRIOR, **self.parameters}
        if model.process.contains_ou:
            known |= {s: prior for s, prior in self.models.get("ou", {}).items() if s in OU_STEMS}
        known |= self.models.get(model.name, {})
        try:
            chosen = {parameter.stem: known[parameter.stem] for parameter in model.parameters}
        except KeyError as error:
            raise InputError(
                f"The priors have none for {error.args[0]!r}, which the model {model.name} needs; "
                "add it under 'parameters'"
            ) from None
        period = chosen.get("period")
        if model.mean.count != 1 and isinstance(period, families.Periodogram):
            has = "two" if model.periodic else "none"
            raise InputError(
                f"The periodogram prior suits one sinusoid, but {model.name} has {has}"
            )
        if baseline is not None and isinstance(period, families.LogUniformInBaseline):
            chosen["period"] = period.for_baseline(baseline)
        return chosen

    def describe(self, model: Model) -> dict[str, dict[str, Any]]:
        """`for_model`, as plain data."""
        return {stem: _plain(prior) for stem, prior in self.for_model(model).items()}

    def adjusted(
        self, width: float = 1.0, period_range: tuple[float, float] | None = None
    ) -> "Priors":
        """With every log-normal `width` times as wide, and every period within `period_range`."""
        if width == 1 and period_range is None:
            return self
        if not 0 < width < math.inf:
            raise InputError(f"The prior width must be a positive number, not {width}")
        if period_range is not None and not 0 < period_range[0] < period_range[1] < math.inf:
            raise InputError(f"The period range must be 0 < LOW < HIGH, not {period_range}")
        content = self.model_dump()
        for priors in (content["parameters"], *content["models"].values()):
            for stem, prior in priors.items():
                if prior["family"] == "lognormal":
                    prior["log10_sd"] *= width
                elif stem == "period" and period_range is not None:
                    prior["low"], prior["high"] = period_range
        return validate(content, Priors, "With this prior width and period range")

    def to_yaml(self) -> str:
        def plain(priors: Mapping[str, Prior]) -> dict[str, Any]:
            return {stem: _plain(prior) for stem, prior in priors.items()}

        models = {name: plain(priors) for name, priors in self.models.items()}
        content = {"parameters": plain(self.parameters), "models": models}
        return yaml.safe_dump(content, default_flow_style=None, sort_keys=False, width=100)


PriorsSource = Priors | str | PathLike[str] | None


def load_priors(
    source: PriorsSource = None,
    width: float = 1.0,
    period_range: tuple[float, float] | None = None,
) -> Priors:
    """The priors in a file, or the shipped ones: "default" (also None) and "broad".

    What a file leaves unsaid about the modern models comes from the default priors.
    """
    if source is None or (isinstance(source, str) and source in SHIPPED):
        return _shipped(source or "default").adjusted(width, period_range)
    if not isinstance(source, Priors):
        source = load_yaml(Path(source).expanduser(), Priors, "priors file")
    return _completed(source).adjusted(width, period_range)


def _completed(priors: Priors) -> Priors:
    default = _shipped("default")
    papers = {parameter.stem for name in SETS["paper"] for parameter in MODELS[name].parameters}
    added = {stem: prior for stem, prior in default.parameters.items() if stem not in papers}
    # The general period prior is the paper's, which is mostly trends; these models exclude them.
    periods = {
        name: {"period": own["period"], **priors.models.get(name, {})}
        for name, own in default.models.items()
        if name in SETS["modern"] and "period" in own
    }
    update = {"parameters": added | priors.parameters, "models": priors.models | periods}
    return priors.model_copy(update=update)


@cache
def _shipped(name: str) -> Priors:
    return load_yaml(Path(__file__).with_name(f"priors_{name}.yaml"), Priors, "priors file")


def _plain(prior: Prior) -> dict[str, Any]:
    return {"family": prior.family, **prior.model_dump()}


def _check_prior(section: str, stem: str, prior: Prior) -> None:
    where = f"{section}.{stem}"
    if stem == PHASE.stem:
        raise ValueError(f"{where}: the phase is always uniform; remove this line")
    if stem not in PARAMETERS:
        raise ValueError(f"unknown parameter {where!r}.{did_you_mean(stem, PARAMETERS)}")
    allowed = _FAMILIES.get(stem, _SCALE_FAMILIES)
    if prior.family not in allowed:
        raise ValueError(f"{where}: the family must be {' or '.join(allowed)}, not {prior.family}")
    if isinstance(prior, Bounded | LogNormal):
        low, high = PARAMETERS[stem].domain
        reach = (prior.low, prior.high) if isinstance(prior, Bounded) else (0, math.inf)
        if reach[0] < low or reach[1] > high:
            raise ValueError(f"{where}: the prior must lie between {low:g} and {high:g}")
        if stem == "period" and reach[0] == 0:
            raise ValueError(f"{where}: the shortest period must be above 0")
