"""What to tell a user whose priors, or an older version, could have changed a conclusion."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from qso_dask.analysis.blocks import Evidences
from qso_dask.analysis.run import Run
from qso_dask.curves.curve import MIN_EPOCHS
from qso_dask.inference.result import Flag
from qso_dask.models.families import Bounded, LogUniformInBaseline
from qso_dask.models.priors import PAPER_PERIODS
from qso_dask.text import some

_WITHIN_REACH = 4.0
"""A model that trails the best by more than this, in dex, would not win under other priors."""
_TOO_MANY_OUTSIDE, _MANY_WINS = 0.25, 0.05
_MOSTLY_TRENDS = 0.9
_FEW_EPOCHS_A_CYCLE = 5
_NEAR_ALIASES, _IN_PHASE = 20, 0.98
_LARGEST_SAMPLE, _CADENCES_CHECKED = 20_000, 20


def advice(run: Run) -> list[str]:
    """Sentences for the end of a run and the top of its report; none if all is well."""
    run = run.sample(_LARGEST_SAMPLE)
    blocks = list(Evidences(run.results))
    rows, evidence = (
        np.concatenate([b.rows for b in blocks]),
        np.vstack([b.evidence for b in blocks]),
    )
    if not rows.size:
        return []
    notes = [*_on_tails(run, rows, evidence), *_on_periods(run, evidence)]
    return notes + _on_aliases(run, rows, evidence) + _on_old_searches(run)


def _on_tails(run: Run, rows: NDArray[np.intp], evidence: NDArray[Any]) -> list[str]:
    close = evidence > evidence.max(axis=1, keepdims=True) - _WITHIN_REACH
    strained = []
    for name, contends in zip(run.models, close.T, strict=True):
        if contends.mean() > _TOO_MANY_OUTSIDE:
            outside = run.outcomes(name, "flags")[rows] & int(Flag.POSTERIOR_OUTSIDE_PRIOR) > 0
            if (share := (outside & contends).mean()) > _TOO_MANY_OUTSIDE:
                strained.append(f"{name} ({share:.0%})")
    if not strained:
        return []
    suited = run.results.attrs.get("priors") in ("learn", "broad")
    remedy = "with `--prior-width 2`" if suited else "without `--priors`, or with `--priors learn`"
    return [
        f"Posteriors lie far out in the priors' tails under leading models: {some(strained, 4)}. "
        f"So the ranking partly measures the priors. Run again, into another folder, {remedy}."
    ]


def _on_periods(run: Run, evidence: NDArray[Any]) -> list[str]:
    waves = np.array([run.definition(name).periodic for name in run.models])
    names = np.array(run.models)[waves].tolist()
    priors = [run.priors(name).parameters["period"] for name in names]
    periods = [p for p in priors if isinstance(p, Bounded) and type(p) is not LogUniformInBaseline]
    n_epochs, baseline = run.results["n_epochs"].values, run.results["baseline"].values
    usable = n_epochs >= MIN_EPOCHS
    span = float(np.median(baseline[usable]))
    if not periods or not span:
        return []
    spacing = float(np.median(baseline[usable] / (n_epochs[usable] - 1)))
    low, high = min(prior.low for prior in periods), max(prior.high for prior in periods)
    lead = evidence[:, waves].max(axis=1) - evidence[:, ~waves].max(axis=1, initial=-np.inf)
    trends = any(prior.quantile(np.array(1 - _MOSTLY_TRENDS)) > span for prior in periods)
    faults = []
    if trends and (lead > 1).mean() > _MANY_WINS:
        faults.append(
            f"sinusoids win, but over {_MOSTLY_TRENDS:.0%} of the prior lies beyond the baseline, "
            "where a sinusoid is only a trend"
        )
    if high < span / 2:
        faults.append("longer periods would fit within the baseline")
    if low > _FEW_EPOCHS_A_CYCLE * spacing:
        faults.append("the cadence resolves shorter periods")
    if not faults:
        return []
    shortest, longest = (float(f"{x:.2g}") for x in (min(low, 2 * spacing), 3 * span))
    return [
        f"The periods, {low:g} to {high:g} days, do not suit a typical baseline of "
        f"{span:.3g} days with epochs {spacing:.2g} days apart: {'; '.join(faults)}. "
        f"Consider `--period-range {shortest:g} {longest:g}`."
    ]


def _on_aliases(run: Run, rows: NDArray[np.intp], evidence: NDArray[Any]) -> list[str]:
    """Priors that were learned from a sample can leave out the periods of a few pulsating stars."""
    drawn_from_them = run.results.attrs.get("priors") == "demo"
    if drawn_from_them or not {"sinusoid_noise", "ou_robust"} <= set(run.models):
        return []
    prior = run.priors("sinusoid_noise").parameters["period"]
    wave, red = (evidence[:, run.models.index(name)] for name in ("sinusoid_noise", "ou_robust"))
    clear = rows[wave > red + _WITHIN_REACH]
    if not clear.size or getattr(prior, "low", 0) != PAPER_PERIODS[0]:
        return []
    period = run.fits("sinusoid_noise")["period"].sel(statistic="median")[clear]
    if not (ids := period.curve.values[period.values < _NEAR_ALIASES].tolist()):
        return []
    return [
        f"Clear periods of under {_NEAR_ALIASES} days may be aliases of ones below the priors' "
        f"1 day, for {some(ids, 4)}. Run those again with --ids and `--priors broad`."
    ]


def _on_old_searches(run: Run) -> list[str]:
    old = [
        model.name
        for model in run.definitions()
        if (model.periodic or model.rings) and run.attributes(model)["package_version"] == "0.1.0"
    ]
    if not old or not run.folder.curves.exists():
        return []
    few = run.where(run.results["n_epochs"] >= MIN_EPOCHS).sample(_CADENCES_CHECKED)
    if not any(_is_regular(few.curve(name).time) for name in few.results["curve"].values):
        return []
    return [
        f"Version 0.1.0 computed {some(old, 4)}, and could miss modes on regular cadences like "
        "these. Run again into another folder."
    ]


def _is_regular(time: NDArray[Any]) -> bool:
    gaps = np.diff(np.unique(time))
    spacings = (1.0, np.median(gaps)) if gaps.size else ()
    return any(abs(np.exp(2j * np.pi * gaps / days).mean()) > _IN_PHASE for days in spacings)
