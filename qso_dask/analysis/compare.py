"""What changed between two runs: of two bands, priors or estimators, say."""

from dataclasses import replace
from typing import Annotated, Any

import numpy as np
import pandas as pd
import xarray as xr

from qso_dask.analysis import provenance
from qso_dask.analysis.blocks import Evidences, model_names
from qso_dask.analysis.confidence import confidence_table
from qso_dask.analysis.odds import bayes_factor, best_model
from qso_dask.analysis.parameters import best_fits, centre_and_spread, log10, ou_parameters
from qso_dask.analysis.run import Run
from qso_dask.analysis.table import Table
from qso_dask.errors import InputError
from qso_dask.options import (
    Models,
    OpenRun,
    keyword,
    public,
)
from qso_dask.text import counted, some

_MOST_ROWS = 10


@public
def compare_runs(
    a: OpenRun, b: Annotated[Any, keyword("Another.", "Run")], models: Models = None
) -> dict[str, Table]:
    """What changed between two runs, on their common models and the ids that have those.

    Returns
    -------
    dict of Table
        `settings`, `counts`, `evidences`, `moves` and, if both runs have that model, `ou`.

    Examples
    --------
    >>> tables = compare_runs(run, qd.Run("runs/demo"))
    """
    names = [
        name for name in model_names(a.results, models) if name in model_names(b.results, models)
    ]
    if not names:
        raise InputError(f"The runs share no model: A has {some(a.models)}; B has {some(b.models)}")
    first, second = xr.align(a.results.sel(model=names), b.results.sel(model=names), copy=False)
    if not (shared := first.sizes["curve"]):
        ids = [some(run.results["curve"].values[:3]) for run in (a, b)]
        raise InputError(f"The runs share no id: A's are like {ids[0]}, and B's like {ids[1]}")
    complete = Evidences(first).complete() & Evidences(second).complete()
    first, second = first.isel(curve=complete), second.isel(curve=complete)
    extent = (
        f"A has {counted(len(a), 'curve')} and B has {len(b):,}. They share "
        f"{counted(shared, 'id')}, of which {complete.sum():,} have every evidence in both."
    )
    notes = [f"A is {a.folder.path.name} and B is {b.folder.path.name}. {extent}"]
    if others := [name for name in dict.fromkeys([*a.models, *b.models]) if name not in names]:
        notes.append(f"Models not compared: {some(others)}.")
    tables = {
        "settings": replace(_settings(a, b, names), notes=notes),
        "counts": _counts(first, second),
        "evidences": _evidences(first, second, _level(a) == _level(b)),
        "moves": _moves(first, second),
    }
    if "ou" in a.models and "ou" in b.models:
        tables["ou"] = _ou(a, b, first, second)
    totals = {"curves_compared": int(complete.sum()), "curves_left_out": int((~complete).sum())}
    on = f", on {counted(int(complete.sum()), 'curve')}"
    return {name: replace(t, title=t.title + on, totals=totals) for name, t in tables.items()}


def _differences(first: dict[str, str], second: dict[str, str]) -> dict[str, tuple[str, str]]:
    pairs = {key: (first.get(key, "-"), second.get(key, "-")) for key in first | second}
    return {key: pair for key, pair in pairs.items() if pair[0] != pair[1]}


def _settings(a: Run, b: Run, names: list[str]) -> Table:
    overall = _differences(provenance.settings(a), provenance.settings(b))
    by_model = {m: _differences(provenance.methods(a, m), provenance.methods(b, m)) for m in names}
    rows: list[tuple[str, ...]] = [(key, *pair, "all") for key, pair in overall.items()]
    for (key, pair), models in provenance.grouped(by_model).items():
        rows.append((key, *pair, some(models.split(", "), 2)))
    frame = pd.DataFrame(rows, columns=["setting", "A", "B", "models"]).set_index("setting")
    return Table("Settings that differ" if rows else "No setting differs", frame)


def _counts(first: xr.Dataset, second: xr.Dataset) -> Table:
    frames = {"A": confidence_table(first).frame, "B": confidence_table(second).frame}
    columns = {
        f"{column}_{side}": frame[column]
        for column in ("survives_3", "best", "best_by_1dex", "probability_sum")
        for side, frame in frames.items()
    }
    note = "The columns are those of `qso-dask tables`, for each run."
    formats = dict.fromkeys(columns, ",.1f")
    return Table("Survivals and wins", pd.DataFrame(columns), [note], formats=formats)


def _level(run: Run) -> str:
    return str(run.attributes(run.models[0])["priors"]["mean"]["family"])


def _evidences(first: xr.Dataset, second: xr.Dataset, same_level: bool) -> Table:
    """Evidences of other data, or another family of prior on the mean, do not compare.

    Their Bayes factors do.
    """
    names = model_names(first)
    same_data = (first["curve_digest"].values == second["curve_digest"].values).all()
    if same_data and same_level:
        title, note = "Change in log10 evidence", "The two runs have the same data."
    else:
        reference = "ou" if "ou" in names else names[0]
        names.remove(reference)
        title = f"Change in log10 Bayes factor against {reference}"
        cause = "families of prior on mean" if same_data else "data"
        note = f"The two runs' {cause} differ, so their evidences themselves do not compare."

    def values(results: xr.Dataset, model: str) -> tuple[np.ndarray, np.ndarray]:
        if len(names) < results.sizes["model"]:
            factor = bayes_factor(results, model, reference)
            return factor["log10_bayes_factor"].values, factor["error"].values
        own = results.sel(model=model)
        return own["log10_evidence"].values, own["log10_evidence_error"].values

    rows = []
    for model in names if first.sizes["curve"] else ():
        (old, old_error), (new, new_error) = values(first, model), values(second, model)
        change, size = new - old, np.abs(new - old)
        beyond = size > np.maximum(0.1, 3 * np.hypot(old_error, new_error))
        most = int(size.argmax())
        spread = np.quantile(change, [0.16, 0.5, 0.84])
        rows.append((model, *spread, beyond.sum(), change[most], str(first["curve"].values[most])))
    columns = ["model", "16%", "median", "84%", "changed", "largest", "on_curve"]
    meaning = (
        "Changes are B less A, in dex. changed counts the curves on which it exceeds both 0.1 dex "
        "and three times the stated error."
    )
    frame = pd.DataFrame(rows, columns=columns).set_index("model")
    return Table(title, frame, [note, meaning], formats=dict.fromkeys(columns, "z,.2f"))


def _moves(first: xr.Dataset, second: xr.Dataset) -> Table:
    old, new = best_model(first), best_model(second)
    pairs = pd.DataFrame(
        {
            "best_in_A": old["best_model"].values,
            "best_in_B": new["best_model"].values,
            "curves": 1,
            "both_by_1dex": (old["margin"].values >= 1) & (new["margin"].values >= 1),
        }
    )
    moved = pairs[pairs["best_in_A"] != pairs["best_in_B"]]
    counts = moved.groupby(["best_in_A", "best_in_B"]).sum()
    frame = counts.sort_values("curves", ascending=False, kind="stable").head(_MOST_ROWS)
    note = (
        f"The best model changes on {counted(len(moved), 'curve')}, and on "
        f"{moved['both_by_1dex'].sum():,} of them it leads by 1 dex or more in both runs."
    )
    return Table("Commonest changes of the best model", frame, [note])


def _ou(a: Run, b: Run, first: xr.Dataset, second: xr.Dataset) -> Table:
    old = best_fits(ou_parameters, a.fits("ou"), first)
    new = best_fits(ou_parameters, b.fits("ou"), second)
    rows = {}
    for name in ("sigma", "tau", "rms"):
        before, after = log10(old[name]), log10(new[name])
        medians = [centre_and_spread(values)[1] for values in (before, after)]
        rows[f"log10 {name}"] = [*medians, *centre_and_spread(after - before)[1:]]
    columns = ["median_A", "median_B", "median_change", "spread_of_change"]
    frame = pd.DataFrame.from_dict(rows, "index", columns=columns).rename_axis("quantity")
    note = "In the observer's frame. The spread is 1.48 times the median absolute deviation."
    return Table("Best fits of ou", frame, [note], formats=dict.fromkeys(columns, "z.3f"))
