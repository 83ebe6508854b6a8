"""The time scale and amplitude to quote: those of `ou_robust`, beside the paper's `ou`."""

from typing import Any

import numpy as np
import pandas as pd

from qso_dask.analysis.blocks import model_names
from qso_dask.analysis.run import Run
from qso_dask.analysis.table import Table
from qso_dask.errors import InputError
from qso_dask.inference.result import Flag
from qso_dask.options import Models
from qso_dask.text import counted

_MODELS = ("ou_robust", "ou")
_UNITS = {"tau": "d", "sigma": "mag/√d", "sf_inf": "mag"}
_MOST_LISTED = 10
_UNCONSTRAINED = int(Flag.TIME_SCALE_UNCONSTRAINED)
_MEANING = (
    "tau is in days, sigma in mag / sqrt(day) and sf_inf in mag, in the observer's frame. Quote "
    "ou_robust, which allows for wrong error bars and outliers; the paper's ou takes them for "
    "variability."
)


def time_scale_table(run: Run, models: Models = None) -> Table:
    """Each curve's values if there are few, and else their spread over the survey.

    Parameters
    ----------
    run
        A run that has `ou_robust`, `ou` or both.
    models
        Only those among these models are shown.
    """
    names = [name for name in _MODELS if name in model_names(run.results, models)]
    if not names:
        raise InputError("Time scales come from ou_robust or ou, and the run has neither")
    fits = {name: _percentiles(run, name) for name in names}
    if not any(np.isfinite(own["tau"]).any() for own in fits.values()):
        raise InputError(f"No curve has a fit of {' or '.join(names)} yet")
    loose = {name: run.outcomes(name, "flags") & _UNCONSTRAINED > 0 for name in names}
    if len(run) <= _MOST_LISTED:
        return _of_each(run, fits, loose)
    rows = {}
    for quantity in _UNITS:
        for name, own in fits.items():
            if quantity in own and (known := np.isfinite(own[quantity][:, 0])).any():
                spread = np.quantile(own[quantity][known, 0], [0.16, 0.5, 0.84])
                rows[quantity, name] = [int(known.sum()), *spread]
    index = pd.MultiIndex.from_tuples(rows, names=["quantity", "model"])
    frame = pd.DataFrame(list(rows.values()), index, ["curves", "16%", "median", "84%"])
    note = (
        "These are percentiles, over the curves, of each one's posterior median; `qso-dask export` "
        f"gives them all. The tau of {names[0]} is mostly its prior, or beyond the baseline, for "
        f"{counted(int(loose[names[0]].sum()), 'curve')}."
    )
    formats = dict.fromkeys(frame.columns, ",.4g")
    return Table("Time scales and amplitudes", frame, [_MEANING, note], formats=formats)


def time_scale_lines(run: Run, name: Any) -> str:
    """For the curve with this id, a line of medians and 68% intervals for each model."""
    alone, lines = run.part([run.place(name)]), []
    for model in (model for model in _MODELS if model in run.models):
        own = _percentiles(alone, model)
        if np.isfinite(own["tau"]).all():
            parts = [f"{q} {_interval(*values[0])} {_UNITS[q]}" for q, values in own.items()]
            loose = alone.outcomes(model, "flags")[0] & _UNCONSTRAINED
            parts[0] += ", unconstrained" if loose else ""
            lines.append(f"{model}: {'; '.join(parts)}")
    return "\n".join(lines)


def _percentiles(run: Run, model: str) -> dict[str, Any]:
    """By quantity, over (curve, statistic): the median, low and high."""
    stored = {parameter.name for parameter in run.definition(model).reported}
    return {name: run.outcomes(model, name)[:, :3] for name in _UNITS if name in stored}


def _of_each(run: Run, fits: dict[str, dict[str, Any]], loose: dict[str, Any]) -> Table:
    rows = {}
    for place, curve in enumerate(run.results["curve"].values.tolist()):
        for name, own in fits.items():
            if np.isfinite(own["tau"][place, 0]):
                rows[curve, name] = {"unconstrained": "yes" if loose[name][place] else "no"} | {
                    f"{quantity}{suffix}": value
                    for quantity, values in own.items()
                    for suffix, value in zip(("", "_low", "_high"), values[place], strict=True)
                }
    index = pd.MultiIndex.from_tuples(rows, names=["curve", "model"])
    frame = pd.DataFrame(list(rows.values()), index)
    headers = {name: name.rpartition("_")[2] for name in frame if name.endswith(("_low", "_high"))}
    note = (
        "Each value is the posterior median, and low to high holds 68%. An unconstrained tau is "
        "mostly its prior, or beyond the baseline."
    )
    formats = {name: ",.4g" for name in frame if name.startswith("tau")}
    return Table(
        "Time scales and amplitudes", frame, [_MEANING, note], formats=formats, headers=headers
    )


def _interval(median: float, low: float, high: float) -> str:
    """
    >>> _interval(1234.5, 456.7, 21345.0), _interval(0.01234, 0.0101, 0.015)
    ('1,230 (457 to 21,300)', '0.0123 (0.0101 to 0.015)')
    """
    return "{} ({} to {})".format(*(f"{float(f'{x:.3g}'):,.12g}" for x in (median, low, high)))
