"""The populations that are fitted: what depends on the columns, what does not, and their priors."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from qso_dask.inference.hierarchy import Bell, Component, Group, Hyperprior, Population, bells_of
from qso_dask.inference.tailed import tailed
from qso_dask.models.families import LogNormal
from qso_dask.models.model import Model
from qso_dask.models.priors import OU_STEMS, load_priors
from qso_dask.studies.population.draws import Others, has_lag

_SLOPE = Hyperprior(0.0, doubt=2.0)
"""In dex for a standard deviation of the column. The intercepts' priors are as wide."""
_LOG_WIDTH = Hyperprior(math.log(0.3), doubt=1.0, low=math.log(0.005), high=math.log(3.0))
_CORRELATION = Hyperprior(0.0, doubt=1.0, low=-3.0, high=3.0)
_LAG = Hyperprior(0.0, doubt=30.0)
_LAG_LOG_WIDTH = Hyperprior(math.log(3.0), doubt=1.0, low=math.log(1.0), high=math.log(300.0))
"""In days. Lags of either sign are alike under these, so that a survey without any gives 0."""
_FIRST_LAG_WIDTH = 10.0
_OUTLIER_FRACTION = LogNormal(log10_mean=-2.2, log10_sd=0.8)
_LEAST_WIDTH = math.log(0.22)
"""Of the population of what one curve hardly measures. A narrower one would only cost draws."""
_WELL_MEASURED = ("error_scale", "gain")


def broad_others(model: Model) -> Others:
    """Those of the photometry, and of the bands. Priors on them that were off would bias sigma."""
    broad = load_priors("broad").parameters | {"outlier_fraction": _OUTLIER_FRACTION}
    of_bands = [p for p in model.noise if model.takes_bands and p.stem in ("own", "gain")]
    groups = (
        {p.name: model.priors[p.stem] for p in of_bands},
        {p.name: broad[p.stem] for p in model.errors.parameters},
    )
    return [group for group in groups if group]


def unknown(model: Model) -> list[Bell]:
    """The interim priors of sigma and tau and of any lag, before anything is known."""
    broad = load_priors("broad").parameters
    lag = Bell(1.0, np.zeros(1), np.full((1, 1), _FIRST_LAG_WIDTH**2))
    return bells_of([broad[stem] for stem in OU_STEMS]) + [lag] * has_lag(model)


def family(model: Model, n_columns: int) -> Population:
    """Its groups are sigma and tau; any lag; and those of `broad_others`."""
    broad: Any = load_priors("broad").parameters
    rows = [
        [_SLOPE._replace(expected=broad[s].log10_mean), *[_SLOPE] * n_columns] for s in OU_STEMS
    ]
    groups = [Group([Component(rows, [_LOG_WIDTH] * 2, _CORRELATION)])]
    if has_lag(model):
        groups.append(Group([Component([[_LAG] * (1 + n_columns)], [_LAG_LOG_WIDTH])]))
    for priors in broad_others(model):
        (([core], tail),) = tailed([list(priors)], priors, minority=False).groups
        widths = [
            own if name.startswith(_WELL_MEASURED) else own._replace(low=_LEAST_WIDTH)
            for name, own in zip(priors, core.log_widths, strict=True)
        ]
        groups.append(Group([replace(core, log_widths=widths)], tail))
    return Population(groups)
