"""Priors files, and the prior that they give each parameter of a model."""

import math
from collections.abc import Iterable, Mapping
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any, Self

import yaml
from pydantic import model_validator

from qso_dask.errors import InputError, did_you_mean
from qso_dask.models.families import (
    AsinhUniform,
    Bounded,
    HeavyLogNormal,
    Log10Bell,
    LogUniformInBaseline,
    Normal,
    Periodogram,
    Prior,
    Uniform,
    plain,
)
from qso_dask.models.model import Model
from qso_dask.models.parameters import PARAMETERS, PHASE, Parameter
from qso_dask.models.registry import ALIASES, EVERY_MODEL
from qso_dask.yaml_file import Strict, load_yaml, validate

SHIPPED = ("stripe82", "broad", "demo")
AUTO = ("auto", "default")
FROM_A_SURVEY = ("learn", "calibrate")
PAPER_PERIODS = (1.0, 10_000.0)
OU_STEMS = ("sigma", "tau")
"""A model that contains `ou` shares these priors with it, or their Bayes factor would partly
measure a difference of priors."""

_SCALE_FAMILIES = ("lognormal", "heavy_lognormal", "loguniform", "uniform", "normal")
_FAMILIES = {
    "mean": ("flat", "normal_about_median"),
    "amplitude": ("rayleigh",),
    "lag": ("asinh_uniform", "uniform", "normal", "loguniform", "lognormal"),
    "period": ("uniform", "loguniform", "loguniform_in_baseline", "periodogram"),
}
_PHASE_PRIOR = Uniform(low=0, high=2 * math.pi)
_OWN_PRIORS = "give it in the `priors` of the process or the Model, or in a priors file"
_BUILT_IN = {p.stem: p for model in EVERY_MODEL.values() for p in model.parameters} | PARAMETERS


class Priors(Strict):
    """A set of priors, as a priors file holds it.

    Parameters
    ----------
    parameters : dict
        A prior for each name of a parameter.
    models : dict
        For some models by name, priors that override those.
    width, period_range
        As `adjusted` has set them. They apply to the priors that a model brings itself.

    Examples
    --------
    >>> from qso_dask import Flat, LogNormal
    >>> print(Priors(parameters={"mean": Flat(), "sigma": LogNormal(-2, 0.3)}))
    parameters:
      mean: {family: flat}
      sigma: {family: lognormal, log10_mean: -2.0, log10_sd: 0.3}
    models: {}
    """

    parameters: dict[str, Prior]
    models: dict[str, dict[str, Prior]] = {}
    width: float = 1.0
    period_range: tuple[float, float] | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        for stem in self.parameters.keys() & _BUILT_IN.keys():
            _check_prior(f"parameters.{stem}", _BUILT_IN[stem], self.parameters[stem])
        for name in self.models.keys() & EVERY_MODEL.keys():
            for stem, prior in self.models[name].items():
                if stem not in {p.stem for p in EVERY_MODEL[name].parameters}:
                    raise ValueError(f"models.{name} has no parameter {stem!r}")
                _check_prior(f"models.{name}.{stem}", _BUILT_IN[stem], prior)
        sections = (self.parameters, *self.models.values())
        if len({priors["mean"].family for priors in sections if "mean" in priors}) > 1:
            raise ValueError(
                "every prior on mean must be of one family: evidences under flat and under "
                "normal_about_median cannot be compared"
            )
        return self

    @classmethod
    def only(cls, model: Model, described: Mapping[str, Any]) -> Priors:
        """The set that gives `model` the priors that `describe` gave."""
        own = {s: p for s, p in described.items() if not (model.periodic and s == PHASE.stem)}
        private = () if model.process.is_built_in else model.process.names
        general = {stem: prior for stem, prior in own.items() if stem not in private}
        content = {"parameters": general, "models": {model.name: own}}
        return validate(content, cls, "In the run's priors")

    def for_model(self, model: Model, baseline: float | None = None) -> dict[str, Any]:
        """The prior of each of the model's parameters, by stem, for a curve of this `baseline`."""
        known: dict[str, Any] = dict(self.parameters)
        if model.process.contains_ou:
            known |= {s: prior for s, prior in self.models.get("ou", {}).items() if s in OU_STEMS}
        for stem, prior in model.priors.items():
            if stem in PARAMETERS or stem not in known:
                known[stem] = _adjusted(stem, prior, self.width, self.period_range)
        known |= self.models.get(model.name, {})
        if model.periodic:
            known[PHASE.stem] = _PHASE_PRIOR
        try:
            chosen = {parameter.stem: known[parameter.stem] for parameter in model.parameters}
        except KeyError as error:
            raise InputError(
                f"The priors have none for {error.args[0]!r}, which the model {model.name} needs; "
                + ("add it under 'parameters'" if model.name in EVERY_MODEL else _OWN_PRIORS)
            ) from None
        _check_together(model, chosen)
        for stem in ("period", "lag") if baseline is not None else ():
            if isinstance(chosen.get(stem), LogUniformInBaseline | AsinhUniform):
                chosen[stem] = chosen[stem].for_baseline(baseline)
        return chosen

    def scanned_periods(self, model: Model) -> Bounded | None:
        """The prior over which the model's period is scanned, if it has one."""
        period = self.for_model(model).get("period")
        return period if isinstance(period, Bounded) and (model.periodic or model.rings) else None

    def describe(self, model: Model) -> dict[str, dict[str, Any]]:
        """`for_model`, as plain data."""
        return {stem: plain(prior) for stem, prior in self.for_model(model).items()}

    def adjusted(
        self, width: float = 1.0, period_range: tuple[float, float] | None = None
    ) -> Priors:
        """With every log-normal `width` times as wide, and every period within `period_range`."""
        if width == 1 and period_range is None:
            return self
        if not 0 < width < math.inf:
            raise InputError(f"The prior width must be a positive number, not {width}")
        if period_range is not None and not 0 < period_range[0] < period_range[1] < math.inf:
            raise InputError(f"The period range must be 0 < LOW < HIGH, not {period_range}")

        def changed(priors: Mapping[str, Prior]) -> dict[str, Prior]:
            return {stem: _adjusted(stem, p, width, period_range) for stem, p in priors.items()}

        return Priors(
            parameters=changed(self.parameters),
            models={name: changed(priors) for name, priors in self.models.items()},
            width=self.width * width,
            period_range=period_range or self.period_range,
        )

    def starting_at(self, shortest: float) -> Priors:
        """With the periods of the sinusoids starting there, in days."""
        content = self.model_dump()
        for name, priors in ((None, content["parameters"]), *content["models"].items()):
            if "period" in priors and (name not in EVERY_MODEL or EVERY_MODEL[name].periodic):
                priors["period"]["low"] = shortest
        return validate(content, Priors, "With this shortest period")

    def completed(self) -> Priors:
        """With those of `priors_omitted.yaml` for what it leaves unsaid of the later models."""
        omitted = _packaged("omitted")
        periods = {name: own | self.models.get(name, {}) for name, own in omitted.models.items()}
        parameters = {**self.parameters, **omitted.parameters, **self.parameters}  # its own first
        return self.model_copy(update={"parameters": parameters, "models": self.models | periods})

    def to_yaml(self) -> str:
        """The text of a priors file."""

        def section(priors: Mapping[str, Prior]) -> dict[str, Any]:
            return {stem: plain(prior) for stem, prior in priors.items()}

        models = {name: section(priors) for name, priors in self.models.items()}
        content = {"parameters": section(self.parameters), "models": models}
        return yaml.safe_dump(content, default_flow_style=None, sort_keys=False, width=100)

    def __repr__(self) -> str:
        return self.to_yaml().rstrip()

    __str__ = __repr__


PriorsSource = Priors | str | PathLike[str] | None


def load_priors(
    priors: PriorsSource = None,
    prior_width: float = 1.0,
    period_range: tuple[float, float] | None = None,
    models: Iterable[Model] = (),
    auto: str = "stripe82",
) -> Priors:
    """A shipped set of priors, or those of a file.

    Parameters
    ----------
    priors : str, path or Priors, optional
        "stripe82", "broad", "demo", the path of a priors file, or the priors themselves. What they
        leave unsaid about the models from after the paper comes from `priors_omitted.yaml`.
    prior_width : float
        A factor on the width of every log-normal prior.
    period_range : tuple of float, optional
        The range of every prior on a period, in days.
    models : list of Model
        Models of your own, whose names and parameters the priors may mention.
    auto : str
        The shipped set that None, "auto" and "default" stand for.

    Returns
    -------
    Priors

    Examples
    --------
    >>> load_priors("broad", prior_width=0.5).parameters["tau"]
    LogNormal(log10_mean=2.0, log10_sd=0.6)
    """
    source, what = priors, "In the priors"
    if source is None or source in AUTO:
        source = auto
    if source in FROM_A_SURVEY:
        raise InputError(
            f"Only a run can {source} its priors, from a whole survey. Here they are "
            f"{' or '.join(SHIPPED[:2])}, or a file such as the one that such a run saves"
        )
    if source in SHIPPED:
        return _shipped(source).adjusted(prior_width, period_range)
    if not isinstance(source, Priors):
        path = Path(source).expanduser()
        source, what = load_yaml(path, Priors, "priors file"), f"In the priors file {path}"
    if fault := _unknown_name(source, {model.name: model for model in models}):
        raise InputError(f"{what}: {fault}")
    return source.completed().adjusted(prior_width, period_range)


def survey_priors(period_range: tuple[float, float] | None = None) -> Priors:
    """Where learning from a survey starts: `broad`, but with the paper's periods by default."""
    return _shipped("broad").starting_at(PAPER_PERIODS[0]).adjusted(period_range=period_range)


@cache
def _shipped(name: str) -> Priors:
    return _packaged(name).completed()


@cache
def _packaged(name: str) -> Priors:
    return load_yaml(Path(__file__).with_name(f"priors_{name}.yaml"), Priors, "priors file")


def _adjusted(
    stem: str, prior: Prior, width: float, period_range: tuple[float, float] | None
) -> Any:
    if width == 1 and period_range is None:
        return prior
    content = plain(prior)
    if isinstance(prior, Log10Bell):
        for bell in (content, *content.get("tails", ())):
            bell["log10_sd"] *= width
    elif stem == "period" and period_range is not None and isinstance(prior, Bounded):
        content["low"], content["high"] = period_range
    return validate(content, type(prior), f"With this prior width and period range, {stem}")


def _unknown_name(priors: Priors, own: Mapping[str, Model]) -> str:
    """A model that is not `own` may still be a user's, unless its name is a near miss."""
    stems = {*_BUILT_IN, *(p.stem for model in own.values() for p in model.parameters)}
    for stem in priors.parameters.keys() - stems:
        return f"unknown parameter 'parameters.{stem}'.{did_you_mean(stem, stems)}"
    for name in priors.models.keys() - EVERY_MODEL.keys():
        if name in own:
            for stem in priors.models[name].keys() - {p.stem for p in own[name].parameters}:
                return f"models.{name} has no parameter {stem!r}"
        elif name in ALIASES or not name.startswith(tuple(f"{known}_" for known in EVERY_MODEL)):
            hint = did_you_mean(ALIASES.get(name, name), [*EVERY_MODEL, *own], cutoff=0.8)
            if hint:
                return f"unknown model 'models.{name}'.{hint}"
    return ""


def _check_together(model: Model, chosen: Mapping[str, Any]) -> None:
    for part in model.noise_by_part:
        heavy = {p.stem: chosen[p.stem] for p in part if type(chosen[p.stem]) is HeavyLogNormal}
        if len(heavy) > 1 and len({tuple(prior.shares) for prior in heavy.values()}) > 1:
            raise InputError(
                f"In {model.name}, an object is in the tails of {' and '.join(heavy)} "
                "together, so their priors must give those tails the same shares"
            )
    if model.mean.count != 1 and isinstance(chosen.get("period"), Periodogram):
        has = "two" if model.periodic else "none"
        raise InputError(f"The periodogram prior suits one sinusoid, but {model.name} has {has}")
    for parameter in model.parameters if model.name not in EVERY_MODEL else ():
        stem, of_mean = parameter.stem, parameter in model.mean.parameters
        if not (of_mean and stem == PHASE.stem):
            scale = not (of_mean or isinstance(chosen[stem], LogUniformInBaseline | AsinhUniform))
            try:
                _check_prior(f"{model.name}.{stem}", parameter, chosen[stem], scale)
            except ValueError as error:
                raise InputError(f"In the priors of {error}") from None


def _check_prior(where: str, parameter: Parameter, prior: Prior, scale: bool = False) -> None:
    """A `scale` belongs to a process, whatever its name would mean in the mean."""
    if parameter.stem == PHASE.stem and not scale:
        raise ValueError(f"{where}: the phase is always uniform; remove this line")
    allowed = _SCALE_FAMILIES if scale else _FAMILIES.get(parameter.stem, _SCALE_FAMILIES)
    if prior.family not in allowed:
        raise ValueError(f"{where}: the family must be {' or '.join(allowed)}, not {prior.family}")
    if isinstance(prior, Bounded | Log10Bell | Normal):
        low, high = parameter.domain
        reach = (-math.inf if isinstance(prior, Normal) else 0, math.inf)
        reach = (prior.low, prior.high) if isinstance(prior, Bounded) else reach
        if reach[0] < low or reach[1] > high:
            raise ValueError(f"{where}: the prior must lie between {low:g} and {high:g}")
        if parameter.stem == "period" and isinstance(prior, Bounded) and prior.low <= 0:
            raise ValueError(f"{where}: the shortest period must be above 0")
