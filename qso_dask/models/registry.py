"""The built-in models and their sets."""

import runpy
import sys
from collections.abc import Iterable, Mapping
from functools import lru_cache
from os import PathLike
from pathlib import Path

from qso_dask.curves.bands import Bands
from qso_dask.curves.curve import LightCurve
from qso_dask.errors import InputError, cause_of, did_you_mean
from qso_dask.models.model import Model
from qso_dask.models.parts import (
    Arch,
    Car2,
    Car2Equal,
    Car2Fixed,
    Carma,
    Carma11,
    CauchyWalk,
    DampedOscillator,
    Disc,
    Echo,
    Garch,
    Jitter,
    JitterAndOutliers,
    Matern32,
    OrnsteinUhlenbeck,
    OrnsteinUhlenbeckSum,
    Outliers,
    PowerLaw,
    Process,
    QuasiPeriodic,
    SharedDriver,
    ShiftedCopy,
    Sinusoids,
    StableWalk,
    SymmetricStableWalk,
    White,
    Wiener,
)

_WAVE, _OU = Sinusoids(1), OrnsteinUhlenbeck()

_PAPER = (
    Model("constant", label="constant"),
    Model("constant_noise", label="constant plus noise", process=White()),
    Model("sinusoid", label="sinusoid (flat prior in P)", mean=_WAVE, version=2),
    Model("sinusoid_logp", label="sinusoid (flat prior in log P)", mean=_WAVE, version=2),
    Model("sinusoid_periodogram", label="sinusoid (periodogram prior)", mean=_WAVE, version=2),
    Model("two_sinusoids", label="two sinusoids (flat priors in P)", mean=Sinusoids(2), version=2),
    Model(
        "sinusoid_noise",
        label="sinusoid (flat prior in P) plus noise",
        mean=_WAVE,
        process=White(),
        version=2,
    ),
    Model("wiener", label="Wiener process (random walk)", process=Wiener()),
    Model("ou", label="OU process (damped random walk)", process=_OU),
    Model("car2_fixed", label="CAR(2) process (both coefficients 0.1)", process=Car2Fixed()),
    Model("car2_equal", label="CAR(2) process (one time scale)", process=Car2Equal()),
    Model("car2", label="CAR(2) process (two time scales)", process=Car2()),
    Model("cauchy", label="Cauchy random walk", process=CauchyWalk()),
    Model("stable_symmetric", label="symmetric stable random walk", process=SymmetricStableWalk()),
    Model("stable", label="stable random walk", process=StableWalk()),
    Model("carma11", label="CARMA(1,1) process", process=Carma11()),
    Model("constant_arch", label="constant + ARCH(1) process", process=White(), volatility=Arch()),
    Model(
        "sinusoid_arch",
        label="sinusoid + ARCH(1) process",
        mean=_WAVE,
        process=White(),
        volatility=Arch(),
        version=2,
    ),
    Model("ou_arch", label="OU-ARCH(1) process", process=_OU, volatility=Arch()),
    Model("ou_garch", label="OU-GARCH(1,1) process", process=_OU, volatility=Garch()),
    Model(
        "carma11_garch",
        label="CARMA(1,1)-GARCH(1,1) process",
        process=Carma11(),
        volatility=Garch(),
    ),
    Model(
        "sinusoid_wiener",
        label="sinusoid (flat prior in P) + Wiener process",
        mean=_WAVE,
        process=Wiener(),
        version=2,
    ),
    Model(
        "sinusoid_ou",
        label="sinusoid (flat prior in P) + OU process",
        mean=_WAVE,
        process=_OU,
        version=2,
    ),
)
_SUMS = tuple(
    Model(f"ou_x{k}", label=f"sum of {k} OU processes", process=OrnsteinUhlenbeckSum(k))
    for k in range(2, 10)
)
_MODERN = (
    Model("ou_jitter", label="OU process + rescaled errors", process=_OU, errors=Jitter()),
    Model(
        "sinusoid_ou_jitter",
        label="sinusoid + OU process + rescaled errors",
        mean=_WAVE,
        process=_OU,
        errors=Jitter(),
    ),
    Model("ou_outliers", label="OU process + outliers", process=_OU, errors=Outliers()),
    Model("dho", label="damped harmonic oscillator", process=DampedOscillator()),
    Model("ou_qpo", label="OU process + quasi-periodic oscillation", process=QuasiPeriodic()),
    Model("power_law", label="bending power-law spectrum", process=PowerLaw()),
)
_OTHERS = (
    Model("matern32", label="Matern 3/2 process", process=Matern32()),
    Model("carma_2_1", label="continuous-time CARMA(2,1) process", process=Carma(2, 1)),
    Model("carma_3_2", label="continuous-time CARMA(3,2) process", process=Carma(3, 2)),
)
_ROBUST = tuple(
    Model(
        f"{name}_robust",
        label=f"{label} + bad photometry",
        process=process,
        errors=JitterAndOutliers(),
    )
    for name, label, process in (
        ("constant", "constant", Process()),
        ("ou", "OU process", _OU),
        ("dho", "damped harmonic oscillator", DampedOscillator()),
        ("power_law", "bending power-law spectrum", PowerLaw()),
    )
)

MODELS = {model.name: model for model in _PAPER + _SUMS + _MODERN + _ROBUST + _OTHERS}
"""Those of one band."""
BAND_MODELS = {
    name: Model(name, label=f"bands that {label}", process=process, errors=Jitter())
    for name, label, process in (
        ("bands_ou", "vary together", SharedDriver()),
        ("bands_disc", "lag as a thin disc's", Disc()),
        ("bands_lag", "are shifted copies", ShiftedCopy()),
        ("bands_echo", "are shifted and smoothed copies", Echo()),
    )
}
EVERY_MODEL = MODELS | BAND_MODELS
ALIASES = {"drw": "ou"}
TRUE_MODEL = "true_model"
"""The per-object column that names each simulated curve's model."""
SETS = {
    "standard": tuple(model.name for model in _PAPER + _ROBUST),
    "paper": tuple(model.name for model in _PAPER),
    "table1": tuple(model.name for model in _PAPER if model.kind != "composite"),
    "gaussian": tuple(
        model.name for model in _PAPER if model.process.gaussian and not model.periodic
    ),
    "mixtures": ("ou", *(model.name for model in _SUMS)),
    "modern": ("ou", *(model.name for model in _MODERN)),
    "robust": tuple(model.name for model in _ROBUST),
    "all": tuple(MODELS),
    "bands": tuple(BAND_MODELS),
}
DEFAULT_MODELS = "standard"

ModelSpec = str | Model | Iterable[str | Model]


def select_models(
    spec: ModelSpec = DEFAULT_MODELS, own: Mapping[str, Model] = {}
) -> tuple[Model, ...]:
    """The models named by `spec`, each once, in the order given.

    A Python file stands for the models that it defines. The `own` models are known by name too.

    >>> [model.name for model in select_models("wiener, DRW,ou")]
    ['wiener', 'ou']
    """
    chosen: dict[str, Model] = {}
    for item in [spec] if isinstance(spec, str | Model | PathLike) else spec:
        for model in [item] if isinstance(item, Model) else _look_up(str(item), own):
            if model != chosen.setdefault(model.name, EVERY_MODEL.get(model.name, model)):
                raise InputError(f"Two different models are named {model.name!r}; rename yours")
    if not chosen:
        raise InputError("No model was named; `qso-dask models` lists them")
    return tuple(chosen.values())


def select_for(
    spec: ModelSpec, bands: Bands | None, own: Mapping[str, Model] = {}
) -> tuple[Model, ...]:
    """As `select_models`, for curves of these bands; a model that cannot take them is refused.

    For several bands, the default set, `all` and `bands` are each model that can.
    """
    if bands and isinstance(spec, str) and spec.strip().lower() in (DEFAULT_MODELS, "all", "bands"):
        able = [model for model in BAND_MODELS.values() if not model.objection(bands)]
        spec = able or "bands_ou"
    for model in (chosen := select_models(spec, own)):
        if objection := model.objection(bands):
            raise InputError(f"The model {model.name} {objection}")
    return chosen


def usual_for(bands: Bands) -> Model:
    """The model by which a survey of these bands is described as a whole.

    It has a lag if it can, which would else pass for a lower gain. Unlike `bands_echo` it treats
    lags of either sign alike.
    """
    able = (BAND_MODELS[name] for name in ("bands_disc", "bands_lag"))
    return next((own for own in able if not own.objection(bands)), BAND_MODELS["bands_ou"])


def select_model(spec: str | Model, curve: LightCurve | None = None) -> Model:
    """The one model named by `spec`, which must suit the bands of any `curve`."""
    model, *others = select_models(spec) if curve is None else select_for([spec], curve.bands)
    if others:
        raise InputError(f"Name one model here; {spec!r} names {1 + len(others)}")
    return model


def words(text: str) -> list[str]:
    """The names in a list that commas or spaces divide. A file's path may hold spaces."""
    items = (item.strip() for item in text.split(","))
    return [word for item in items for word in ([item] if is_file(item) else item.split())]


def is_file(word: str) -> bool:
    """Whether this stands for the models of a Python file."""
    return word.endswith(".py")


def _look_up(text: str, own: Mapping[str, Model]) -> Iterable[Model]:
    known = {**own, **EVERY_MODEL}
    for word in words(text):
        if is_file(word):
            yield from _defined_in(Path(word).expanduser())
            continue
        for name in SETS.get(word := word.lower(), [ALIASES.get(word, word)]):
            if name not in known:
                hint = did_you_mean(name, [*known, *SETS])
                raise InputError(f"Unknown model {name!r}.{hint} `qso-dask models` lists them all")
            yield known[name]


def _defined_in(path: Path) -> tuple[Model, ...]:
    if not path.is_file():
        raise InputError(f"The file of models {path} does not exist")
    return _run_file(path.resolve(), path.read_bytes())


@lru_cache
def _run_file(path: Path, content: bytes) -> tuple[Model, ...]:
    """Once for each `content`, so that a file gives the same models wherever it is named."""
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    try:
        names = runpy.run_path(str(path), run_name="<models>")
    except Exception as error:
        raise InputError(f"In the file of models {path}: {cause_of(error)}") from error
    lists = (value if isinstance(value, list | tuple) else [value] for value in names.values())
    if not (models := [item for items in lists for item in items if isinstance(item, Model)]):
        raise InputError(f"{path} defines no model; it needs a line such as MINE = qd.Model(...)")
    return tuple(models)
