"""The results of a search for periods: each curve's row, the summary, and their tables."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import xarray as xr
from numpy.typing import NDArray

from qso_dask.analysis.output import output_file
from qso_dask.analysis.run import Run
from qso_dask.analysis.summary import Summary, open_summary
from qso_dask.analysis.table import Table
from qso_dask.options import (
    OpenRun,
    public,
)
from qso_dask.runs.folder import RunFolder
from qso_dask.studies.periodicity import STUDY
from qso_dask.studies.periodicity.design import FAMILIES, NOISE, PERIODIC, Floats, Observed, Rows
from qso_dask.studies.periodicity.p_values import Tails
from qso_dask.text import as_cell, counted

FALSE_DISCOVERY_RATE = 0.05
"""A candidate is a curve whose `q_value` is below this."""

COLUMNS = {
    "log10_bayes_factor": f"of {PERIODIC} against {NOISE}",
    "period": "posterior median within the strongest mode, in days",
    "cycles": "periods in the baseline",
    "p_value": "chance that noise gives so large a Bayes factor, under the worst family of noise",
    "q_value": "false-discovery rate among the curves with a p-value this small",
    "p_error": "standard error from the finite number of nulls, which p_value includes once",
    "p_resolution": "the smallest p-value that the curve's pool can give",
    "p_family": "the family of noise that set the p-value",
    "alias": "the rhythm of observing that the period is near",
    "amplitude": "posterior median within the strongest mode, in mag",
    "period_probability": "posterior probability of the strongest mode",
    "log10_bayes_factor_error": "standard error of the integration",
    "log10_bayes_factor_worst": "the same against the best family of noise, where it is above 0",
    "pool": "the group of similar curves whose nulls it shares",
}
"""After `curve`, in the order of periodicity.csv."""

_FEWEST_LEADERS, _MOST_LEADERS = 5, 24
_BLOCK = 2**18
_SHOWN = {
    "log10_bayes_factor": ("log10 B", ".2f"),
    "log10_bayes_factor_worst": ("worst", ".2f"),
    "period": ("period", "#.5g"),
    "cycles": ("cycles", ",.1f"),
    "amplitude": ("amplitude", ".3f"),
    "p_value": ("p", ".1e"),
    "q_value": ("q", "#.2g"),
}


class Files(NamedTuple):
    """Those of a run's search."""

    summary: Path
    """Written last, and removed first."""
    table: Path
    results: Path
    """Tables and figures."""
    work: Path
    """What lets a search resume."""

    @classmethod
    def of(cls, folder: RunFolder) -> Files:
        return cls(*(folder.path / name for name in (*STUDY.outputs, "periodicity/work")))


class Search(Summary):
    """All that the tables and figures need; its size does not grow with the survey's."""

    priors: dict[str, dict[str, Any]]
    effort: float
    n_curves: int
    n_tested: int
    n_under_1_percent: int
    n_candidates: int
    n_aliases: int
    """Among the candidates."""
    threshold: float
    leaders: list[dict[str, Any]]
    """The rows with the smallest p-values, and the `wave` of each one's best fit."""
    pools: list[dict[str, Any]]
    completeness: list[dict[str, Any]]

    def headline(self) -> str:
        found = f"{counted(self.n_candidates, 'candidate')} at q < {FALSE_DISCOVERY_RATE}"
        aliases = f", {self.n_aliases:,} of them near an alias" if self.n_aliases else ""
        untested = self.n_curves - self.n_tested
        return (
            f"{found} among {counted(self.n_tested, 'curve')}{aliases}. "
            f"{self.n_under_1_percent:,} with p < 0.01, where noise alone would give up to "
            f"{self.n_tested / 100:,.{2 * (self.n_tested < 1000)}f}."
            + (f" {untested:,} more could not be tested." if untested else "")
        )


def search_results(ids: NDArray[Any], observed: Observed, columns: Mapping[str, Any]) -> xr.Dataset:
    """A curve without a Bayes factor has no other value either."""
    columns = {**columns, "log10_bayes_factor": observed.log10_bayes_factor}
    lacking = np.isnan(observed.log10_bayes_factor)
    for values in columns.values():
        values[lacking] = np.nan if values.dtype.kind == "f" else ""
    # xarray's `where` cannot mask numpy's own strings.
    columns |= {
        n: values.astype(object) for n, values in columns.items() if values.dtype.kind == "T"
    }
    variables = {n: ("curve", columns[n], {"long_name": about}) for n, about in COLUMNS.items()}
    return xr.Dataset(variables, {"curve": ids.astype(object)})


def at_floor(columns: Any) -> Any:
    """Of one row or of many: whether the p-value is only an upper limit."""
    return columns["p_value"] <= columns["p_resolution"]


def threshold(results: xr.Dataset) -> float:
    """The p-value that would make one more curve a candidate."""
    q = results["q_value"].values
    rank = np.count_nonzero(q < FALSE_DISCOVERY_RATE) + 1
    return FALSE_DISCOVERY_RATE * min(1.0, rank / max(1, int(np.count_nonzero(~np.isnan(q)))))


def overview(results: xr.Dataset, observed: Observed) -> dict[str, Any]:
    p, chosen = results["p_value"].values, results["q_value"].values < FALSE_DISCOVERY_RATE
    tested = np.count_nonzero(~np.isnan(p))
    count = min(tested, np.clip(chosen.sum(), _FEWEST_LEADERS, _MOST_LEADERS))
    leaders = [
        {
            "curve": str(results["curve"].values[row]),
            **{name: results[name].values.item(row) for name in COLUMNS},
            "wave": observed.wave[row].tolist(),
        }
        for row in np.lexsort((-observed.log10_bayes_factor, p))[:count]
    ]
    return {
        "n_curves": len(p),
        "n_tested": tested,
        "n_under_1_percent": np.count_nonzero(p < 0.01),
        "n_candidates": np.count_nonzero(chosen),
        "n_aliases": np.count_nonzero(results["alias"].values[chosen] != ""),
        "threshold": threshold(results),
        "leaders": leaders,
    }


def describe_pools(
    observed: Observed, pools: Sequence[Rows], tails: Sequence[Tails | None]
) -> list[dict[str, Any]]:
    def span(values: NDArray[Any]) -> str:
        return " to ".join(dict.fromkeys(f"{end:,.0f}" for end in (values.min(), values.max())))

    return [
        {
            "pool": number,
            "epochs": span(observed.n_epochs[pool]),
            "baseline": span(observed.baseline[pool]),
            "curves": len(pool),
            "nulls": len(tail.families[0].weight) if tail else 0,
            "resolution": tail.resolution if tail else None,
            **{n: float(tail.families[k].share(2.0)[0]) for k, n in enumerate(FAMILIES) if tail},
        }
        for number, (pool, tail) in enumerate(zip(pools, tails, strict=True), 1)
    ]


def completeness(
    edges: Floats, amplitudes: Floats, detected: Floats, right_period: Floats
) -> list[dict[str, Any]]:
    """From the injections in the order of their design. Those that failed are NaN."""
    counts = np.array([~np.isnan(detected), detected == 1, right_period == 1])
    counts = counts.reshape(3, len(edges) - 1, len(amplitudes), -1).sum(axis=-1)
    return [
        {
            "period_low": float(edges[k]),
            "period_high": float(edges[k + 1]),
            "amplitude": float(amplitudes[j]),
            **dict(
                zip(("injected", "detected", "right_period"), counts[:, k, j].tolist(), strict=True)
            ),
        }
        for k, j in np.ndindex(counts.shape[1:])
    ]


def save_search(files: Files, results: xr.Dataset, search: Search) -> None:
    with output_file(files.table) as file:
        file.write(",".join(["curve", *COLUMNS]).encode() + b"\n")
        for start in range(0, results.sizes["curve"], _BLOCK):
            block = results.isel(curve=slice(start, start + _BLOCK))
            cells = pa.table({name: _cells(block[name].values) for name in ("curve", *COLUMNS)})
            pyarrow.csv.write_csv(cells, file, pyarrow.csv.WriteOptions(include_header=False))
    for name in ("completeness", "pools"):
        frame = pd.DataFrame(getattr(search, name))
        with output_file(files.results / f"{name}.csv") as file:
            file.write(frame.to_csv(index=False, float_format="%.6g").encode())
    search.save(files.summary)


def _cells(values: NDArray[Any]) -> pa.Array:
    if values.dtype.kind == "f":
        return pa.array(values, from_pandas=True)
    return pa.array([as_cell(text) or None for text in values.tolist()], pa.string())


def open_search(run: Run) -> Search:
    """The run's finished search for periods, provided that it was made on these curves."""
    path = Files.of(run.folder).summary
    return open_summary(run, path, Search, "search for periods", "periodicity")


def leaders_table(search: Search) -> Table:
    frame = pd.DataFrame(search.leaders, columns=["curve", "alias", *_SHOWN]).set_index("curve")
    frame = frame.astype(dict.fromkeys(_SHOWN, float))
    floored = [*map(at_floor, search.leaders)]
    if any(floored):
        frame["p and q are"] = np.where(floored, "upper limits", "")
    period = search.priors["period"]
    notes = [
        search.headline(),
        f"B is the Bayes factor of {PERIODIC} against {NOISE}, for the periods from "
        f"{period['low']:g} to {period['high']:,g} days that make {period['min_cycles']:g} cycles "
        "or more; worst is "
        f"the same against the best of {', '.join(FAMILIES)}. p is the chance that noise gives so "
        "large a B, in the least favourable of those families, and q the false-discovery rate. "
        "periodicity.csv has every curve.",
    ]
    return Table(
        "The curves most likely to be periodic",
        frame,
        notes,
        headers={name: header for name, (header, _) in _SHOWN.items()},
        formats={name: spelling for name, (_, spelling) in _SHOWN.items()},
    )


def completeness_table(search: Search) -> Table:
    cells = pd.DataFrame(search.completeness)
    cells["share"] = 100 * cells["detected"] / cells["injected"]
    frame = cells.pivot_table("share", ["period_low", "period_high"], "amplitude", dropna=True)
    labels = [" to ".join(f"{float(f'{end:.3g}'):g}" for end in ends) for ends in frame.index]
    frame = frame.set_axis(pd.Index(labels, name="period (days)")).rename(columns="{:g} mag".format)
    detected = cells["detected"].sum()
    note = (
        f"Each cell has {cells['injected'].max()} sinusoids of that amplitude, added to the "
        f"survey's own curves. One is found if its p is under {search.threshold:.2g}, which would "
        f"make it the next candidate. Of the {detected:,} found, "
        f"{cells['right_period'].sum():,} have the injected period."
    )
    formats = dict.fromkeys(frame.columns, ".0f")
    return Table(
        "Completeness, in per cent", frame.rename_axis(columns=None), [note], formats=formats
    )


def pools_table(search: Search) -> Table:
    frame = pd.DataFrame(search.pools).set_index("pool").astype({"resolution": float})
    note = (
        "Curves of similar epochs and baseline (in days) share their nulls. The last four columns "
        "give the chance that each family of noise has a Bayes factor over 100."
    )
    formats = dict.fromkeys(["resolution", *FAMILIES], ".1e")
    return Table("The simulated noise", frame, [note], formats=formats)


@public
def periodicity_tables(run: OpenRun) -> list[Table]:
    """The tables of the run's search for periods.

    Returns
    -------
    list of Table
        The leading curves, the completeness and the nulls.

    Examples
    --------
    >>> leaders, completeness, pools = periodicity_tables(run)  # doctest: +SKIP
    """
    search = open_search(run)
    return [table(search) for table in (leaders_table, completeness_table, pools_table)]
