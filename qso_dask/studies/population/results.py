"""What a fit of the population leaves in its run's folder, and returns."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import xarray as xr

from qso_dask.analysis.output import output_file
from qso_dask.analysis.run import Run
from qso_dask.analysis.summary import Summary, open_summary
from qso_dask.analysis.table import Table
from qso_dask.errors import damaged
from qso_dask.studies.population import STUDY

Rows = list[dict[str, Any]]

_UNITS = {"sigma": "mag day-0.5", "tau": "day", "sf_inf": "mag"}
_COLUMNS = {
    "relations": "parameter term value error monte_carlo_error",
    "shares": "kind share low high",
    "structure_function": "column from to lag curves sf sf_low sf_high predicted predicted_low "
    "predicted_high",
    "power_spectrum": "frequency power power_error predicted predicted_error",
}


class Findings(Summary):
    """All that the tables and figures need; its size does not grow with the survey's."""

    model: str
    rest_frame: bool
    n_curves: int
    left_out: dict[str, int]
    pivots: dict[str, float]
    errors: dict[str, float]
    """The rms error of each column that has one."""
    photometry: dict[str, float]
    """The usual value of each parameter of the model's errors."""
    relations: Rows
    covariance: list[list[float]]
    offsets: Rows
    """From the relations, in bins of each column."""
    shares: Rows
    n_shared: int
    structure_function: Rows
    n_structured: int
    power_spectrum: Rows
    slopes: dict[str, float]

    def frame(self, name: str) -> pd.DataFrame:
        return pd.DataFrame(getattr(self, name), columns=_COLUMNS[name].split())

    @property
    def covariance_frame(self) -> pd.DataFrame:
        labels = [f"{row['parameter']}:{row['term']}" for row in self.relations]
        return pd.DataFrame(self.covariance, pd.Index(labels, name="term"), labels)


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """What `population` returns. Each table is also a file in the run's folder `population`."""

    relations: pd.DataFrame
    covariance: pd.DataFrame
    shares: pd.DataFrame
    structure_function: pd.DataFrame
    power_spectrum: pd.DataFrame
    tables: list[Table]
    folder: Path

    @property
    def objects(self) -> pd.DataFrame:
        """Each object's parameters under the fitted population."""
        return pd.read_parquet(self.folder / "objects.parquet").set_index("curve")

    def __repr__(self) -> str:
        return "\n".join(map(str, self.tables))

    def _repr_html_(self) -> str:
        return "".join(table.to_html() for table in self.tables)


def folder_of(run: Run) -> Path:
    return (run.folder.path / STUDY.outputs[0]).parent


def save(run: Run, findings: Findings, objects: dict[str, Any], tables: list[Table]) -> Result:
    """The summary is written last."""
    folder, frames = folder_of(run), {name: findings.frame(name) for name in _COLUMNS}
    indexed = {name: own.set_index(own.columns[0]) for name, own in frames.items() if len(own)}
    for name, frame in (indexed | {"covariance": findings.covariance_frame}).items():
        with output_file(folder / f"{name}.csv") as file:
            file.write(Table(name, frame).to_csv().encode())
    with output_file(folder / "objects.parquet") as file:
        table = pa.table({"curve": pa.array(run.results["curve"].values, pa.string()), **objects})
        pyarrow.parquet.write_table(table, file, use_dictionary=False, write_page_checksum=True)
    findings.save(run.folder.path / STUDY.outputs[0])
    return Result(**frames, covariance=findings.covariance_frame, tables=tables, folder=folder)


def open_findings(run: Run) -> Findings:
    path = run.folder.path / STUDY.outputs[0]
    return open_summary(run, path, Findings, "fit of its population", "population")


def catalogue_columns(run: Run) -> dict[str, xr.Variable]:
    if not (run.folder.path / STUDY.outputs[0]).exists():
        return {}
    model, path = open_findings(run).model, folder_of(run) / "objects.parquet"
    try:
        with path.open("rb") as file:
            table = pyarrow.parquet.read_table(file, page_checksum_verification=True)
    except OSError, pa.ArrowException:
        remedy = "Repeat `qso-dask population`, which resumes from its work"
        raise damaged(path.parent, f"{path.name} is missing or corrupt", remedy) from None
    columns: dict[str, xr.Variable] = {}
    for name in table.column_names[1:]:
        stem = next(stem for stem in _UNITS if name.startswith(stem))
        frame = ", in the rest frame" * ("_rest" in name)
        about = {"long_name": f"{stem} of {model} under the fitted population{frame}"}
        values = np.asarray(table[name])
        columns[f"population_{name}"] = xr.Variable(
            "curve", values, about | {"units": _UNITS[stem]}
        )
    return columns
