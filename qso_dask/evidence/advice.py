"""What to tell a user whose priors do not suit the survey."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from qso_dask.curves.curve import MIN_EPOCHS
from qso_dask.models.families import LogUniformInBaseline
from qso_dask.models.model import Model
from qso_dask.models.priors import Priors

_TOO_MANY_OUTSIDE = 0.25
_NAMED = 4
_MOSTLY_TRENDS = 0.9
_FEW_EPOCHS_A_CYCLE = 5


def advice(
    n_tasks_by_model: Mapping[str, int],
    n_outside_prior_by_model: Mapping[str, int],
    priors: Priors,
    models: Sequence[Model],
    baseline: NDArray[np.floating],
    n_epochs: NDArray[np.integer],
) -> list[str]:
    """Sentences for the end of a run; none if all is well. The arrays have a value a curve."""
    notes = []
    strained = [
        f"{name} ({n_outside_prior_by_model[name] / tasks:.0%})"
        for name, tasks in n_tasks_by_model.items()
        if n_outside_prior_by_model.get(name, 0) > _TOO_MANY_OUTSIDE * tasks
    ]
    if len(strained) > _NAMED + 1:
        strained[_NAMED:] = [f"and {len(strained) - _NAMED} more models"]
    if strained:
        notes.append(
            "Posteriors lie far out in the priors' tails for many curves under "
            f"{', '.join(strained)}, so the ranking partly measures the priors. "
            "Run again, into another folder, with "
            "`--priors calibrate` (20 curves or more) or `--priors broad`."
        )
    usable = n_epochs >= MIN_EPOCHS
    periods = [priors.for_model(model)["period"] for model in models if model.periodic]
    periods = [prior for prior in periods if not isinstance(prior, LogUniformInBaseline)]
    if periods and usable.any():
        span = float(np.median(baseline[usable]))
        spacing = float(np.median(baseline[usable] / (n_epochs[usable] - 1)))
        low, high = min(prior.low for prior in periods), max(prior.high for prior in periods)
        faults = []
        if any(prior.quantile(np.array(1 - _MOSTLY_TRENDS)) > span for prior in periods):
            faults.append(
                f"over {_MOSTLY_TRENDS:.0%} of the prior lies beyond the baseline, "
                "where a sinusoid is only a trend"
            )
        if high < span / 2:
            faults.append("longer periods would fit within the baseline")
        if low > _FEW_EPOCHS_A_CYCLE * spacing:
            faults.append("the cadence resolves shorter periods")
        if faults and span > 0:
            shortest, longest = (float(f"{x:.2g}") for x in (min(low, 2 * spacing), 3 * span))
            notes.append(
                f"The periods, {low:g} to {high:g} days, do not suit a typical baseline of "
                f"{span:.3g} days with epochs {spacing:.2g} days apart: {'; '.join(faults)}. "
                f"Consider `--period-range {shortest:g} {longest:g}`."
            )
    return notes
