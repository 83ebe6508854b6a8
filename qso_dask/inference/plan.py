"""How many samples the adaptive estimator starts with, for each kind of model."""

from functools import lru_cache
from typing import NamedTuple

from qso_dask.models import parts
from qso_dask.models.model import Model
from qso_dask.models.parts import StableWalk, White

USUAL_EPOCHS = 150
"""Longer curves always get restarts: their data can outweigh any prior."""

_MEASURED = (
    StableWalk,
    parts.OrnsteinUhlenbeckSum,
    parts.PowerLaw,
    parts.DampedOscillator,
    parts.QuasiPeriodic,
)


class Plan(NamedTuple):
    exploration: int
    """Points in the first round."""
    round: int
    """Points in each later round."""
    effective: int
    """Weights are tempered so as to keep this many effective points."""
    settled: int
    """Adaptation ends with this many, untempered."""
    measurement: int
    """Points in the first measurement."""
    components: int
    restarts: int = 6
    """Further climbs, where the posterior is unusual."""
    unseen: float = 0.0
    """The rms evidence, in dex, of modes too small to be found, measured against tenfold effort."""

    power: float = 1.0
    """Adaptation may end once the weights need no lower a power than this."""

    def for_scouts(self, dimensions: int) -> Plan:
        """For a cheap climb, which only tells whether a start leads anywhere new."""
        effective = max(self.effective // 4, 4 * dimensions)
        sizes = {"round": 8 * effective, "effective": effective, "settled": 0}
        return self._replace(**sizes, components=1, power=0.7)


_FEW_PARAMETERS = Plan(
    exploration=256, round=256, effective=32, settled=48, measurement=512, components=1
)
ONE_CLIMB = _FEW_PARAMETERS._replace(exploration=512, restarts=0)
_RUGGED = Plan(
    exploration=1024, round=512, effective=64, settled=96, measurement=1024, components=3
)
_BENT = _RUGGED._replace(measurement=2048)
_BANDS = _BENT._replace(components=2)
_MANY_MODES = Plan(
    exploration=2048, round=1024, effective=96, settled=128, measurement=8192, components=5
)
_UNKNOWN = _MANY_MODES._replace(exploration=8192, measurement=4096, restarts=12)
_VOLATILE_WAVE = Plan(
    exploration=8192,
    round=4096,
    effective=400,
    settled=600,
    measurement=4096,
    components=20,
    restarts=0,
    unseen=0.004,
)


def is_unfamiliar(model: Model) -> bool:
    """Whether the process may have modes that only restarts will find, even on a short curve.

    That is assumed of any process until it has been measured against brute force.
    """
    process = model.process
    if process.recursion or isinstance(process, _MEASURED):
        return not process.is_built_in
    return process.names != ("sigma", "tau") or model.shape != (1, 0) or not process.gaussian


@lru_cache
def plan_for(model: Model, effort: float = 1.0) -> Plan:
    dimensions = len(model.noise) + model.mean.count + (not model.linear)
    # Where nothing but a volatility absorbs a misfit, fitting any long run of epochs is a mode.
    rugged = isinstance(model.process, White) and bool(model.volatility.parameters)
    if model.takes_bands:
        plan = _BANDS._replace(restarts=2 * (effort > 2))
    elif model.periodic and not model.linear:
        plan = _VOLATILE_WAVE
    elif rugged:
        plan = _RUGGED
    elif isinstance(model.process, StableWalk):
        plan = _FEW_PARAMETERS if dimensions < 4 else _RUGGED._replace(exploration=512)
    elif not model.process.gaussian:
        plan = _UNKNOWN
    elif model.periodic and model.errors.parameters:
        plan = _BENT._replace(round=1024, effective=96, settled=128, measurement=4096)
    elif (model.errors.parameters and dimensions > 7) or (is_unfamiliar(model) and dimensions > 4):
        plan = _MANY_MODES  # many things can pass for white noise
    elif model.errors.parameters or model.rings or is_unfamiliar(model):
        plan = _BENT
    elif dimensions < 3:
        plan = _FEW_PARAMETERS
    else:
        measurement, restarts = 1024 if dimensions < 5 else 2048, 6 if model.linear else 12
        plan = _RUGGED._replace(
            exploration=512, measurement=measurement, components=1, restarts=restarts
        )
    sizes = {name: 16 * round(getattr(plan, name) * effort / 16) for name in plan._fields[:5]}
    restarts = round(plan.restarts * effort**0.5)
    return plan._replace(**sizes, restarts=restarts, unseen=plan.unseen / effort)
