"""One row for each object: its own columns, its evidences, its best model and its parameters."""

import io
import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Annotated, Any, BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import xarray as xr

from qso_dask.analysis.blocks import model_names, row_blocks
from qso_dask.analysis.goodness import goodness_of_fit
from qso_dask.analysis.odds import best_model, model_probabilities
from qso_dask.analysis.output import output_file
from qso_dask.analysis.parameters import is_period, ou_parameters, period_parameters
from qso_dask.analysis.run import Run
from qso_dask.errors import InputError
from qso_dask.models.registry import BAND_MODELS
from qso_dask.options import (
    Models,
    OpenRun,
    Parameters,
    PathName,
    output,
    public,
)
from qso_dask.runs.schema import TASK_VARIABLES
from qso_dask.study import studies
from qso_dask.text import as_cell

_PROVENANCE = {
    "package_version": "VERSION",
    "estimator": "ESTIMATR",
    "seed": "SEED",
    "band": "BAND",
    "simulated": "SIMULATD",
    "input_digest": "DIGEST",
}
"""The run's attributes that a Parquet or FITS file keeps, with their FITS keywords."""
_USUAL = ("ou_robust", "ou", "sinusoid_ou", *BAND_MODELS)
_FITS_RECORD, _FITS_COLUMNS = 2880, 999
_FITS_UNITS = {"day": "d", "mag day-0.5": "mag d(-1/2)", "mag day-1": "mag d-1", "1": "", "dex": ""}

Columns = dict[str, xr.Variable]


@public
def object_catalogue(
    run: OpenRun, models: Models = None, parameters: Parameters = None
) -> pd.DataFrame:
    """Each object's own columns, evidences, best model and parameters.

    Returns
    -------
    DataFrame
        A row for each object.

    Examples
    --------
    >>> tau = object_catalogue(run)["ou_tau_median"]
    """
    tables = map(_arrow, _blocks(run, models, parameters))
    return pa.concat_tables(tables).to_pandas().set_index("curve")


@public
def write_catalogue(
    run: OpenRun,
    out: Annotated[PathName, output("A .csv, .parquet or .fits file.")],
    models: Models = None,
    parameters: Parameters = None,
) -> None:
    """Write `object_catalogue` to a file, a block of curves at a time.

    Examples
    --------
    >>> write_catalogue(run, "objects.parquet")
    """
    writers = {".csv": _write_csv, ".parquet": _write_parquet, ".fits": _write_fits}
    if (suffix := Path(out).suffix.lower()) not in writers:
        raise InputError(f"The catalogue's name must end in one of {', '.join(writers)}: {out}")
    with output_file(out) as file:
        writers[suffix](file, _blocks(run, models, parameters), run)


def _blocks(run: Run, models: Models, parameters: Models) -> Iterator[Columns]:
    names = model_names(run.results, models)
    usual = [name for name in _USUAL if name in run.models]
    fitted = usual if parameters is None else model_names(run.results, parameters)
    studied: Columns = {}
    for study in studies():
        studied |= study.load(study.columns)(run) if study.columns else {}
    for rows in row_blocks(run.results):
        results = run.results.isel(curve=rows).sel(model=names)
        for name in sorted(TASK_VARIABLES, key=lambda name: name != "status"):
            results.variables[name].load()
        columns: Columns = {str(n): v.variable for n, v in best_model(results).items()}
        by_model = results[list(TASK_VARIABLES)].assign(probability=model_probabilities(results))
        for name in names:
            one = by_model.sel(model=name)
            columns |= {f"{kind}_{name}": column.variable for kind, column in one.items()}
        for name in fitted:
            columns |= _parameters(name, run.fits(name).isel(curve=rows), results)
        if "ou" in fitted and run.folder.curves.exists():
            tests = goodness_of_fit(run.part(rows))
            columns |= {f"ou_fit_{name}": column.variable for name, column in tests.items()}
        columns |= {name: column[run.rows[rows]] for name, column in studied.items()}
        yield {"curve": results["curve"].variable, **_objects(results, columns), **columns}


def _objects(results: xr.Dataset, taken: Columns) -> Columns:
    own = {str(n): v.variable for n, v in results.items() if v.dims == ("curve",)}
    del own["curve_digest"]
    used, columns = {name.lower() for name in (*own, *taken)}, {}
    for name, column in own.items():
        if name.lower() in taken:
            while name.lower() in used:
                name = f"source_{name}"
        columns[name] = column
    return columns


def _parameters(model: str, fits: xr.Dataset, results: xr.Dataset) -> Columns:
    fits = fits.drop_vars("failure").load()
    if fits.attrs["parts"][0] == "OrnsteinUhlenbeck":
        fits = fits.assign(ou_parameters(fits, results).data_vars)
    if any(map(is_period, fits)):
        fits = fits.assign(period_parameters(fits, results).data_vars)
    for stem in [name for name in fits if "band" in fits[name].dims]:
        for band in fits["band"].values:
            fits[f"{stem}_{re.sub(r'\W', '_', band, flags=re.ASCII)}"] = fits[stem].sel(
                band=band, drop=True
            )
        del fits[stem]
    columns = {}
    for name, values in fits.items():
        if "statistic" not in values.dims:
            columns[f"{model}_{name}"] = values.variable
            continue
        for statistic in fits["statistic"].values:
            columns[f"{model}_{name}_{statistic}"] = values.sel(statistic=statistic).variable
    return columns


def _is_text(column: xr.Variable) -> bool:
    return column.dtype.kind in "OUT"


def _about(column: xr.Variable) -> dict[str, str]:
    meaning = column.attrs.get("long_name") or column.attrs.get("description")
    about = {"description": meaning, "units": column.attrs.get("units")}
    return {key: str(text) for key, text in about.items() if text}


def _arrow(columns: Columns, spell: Any = str) -> pa.Table:
    arrays = [
        pa.array(map(spell, column.values.tolist()), pa.string())
        if _is_text(column)
        else pa.array(column.values, from_pandas=True)
        for column in columns.values()
    ]
    fields = zip(columns.items(), arrays, strict=True)
    schema = [pa.field(name, a.type, metadata=_about(column)) for (name, column), a in fields]
    return pa.table(arrays, pa.schema(schema))


def _write_csv(file: BinaryIO, blocks: Iterator[Columns], _: Run) -> None:
    for number, columns in enumerate(blocks):
        options = pyarrow.csv.WriteOptions(include_header=not number)
        pyarrow.csv.write_csv(_arrow(columns, as_cell), file, options)


def _write_parquet(file: BinaryIO, blocks: Iterator[Columns], run: Run) -> None:
    first = _arrow(next(blocks))
    schema = first.schema.with_metadata({key: str(run.settings[key]) for key in _PROVENANCE})
    with pyarrow.parquet.ParquetWriter(file, schema, use_dictionary=False) as writer:
        for table in chain([first], map(_arrow, blocks)):
            writer.write_table(table)


def _write_fits(file: BinaryIO, blocks: Iterator[Columns], run: Run) -> None:
    """Astropy writes only whole tables, so each block's rows are taken from a table of its own."""
    from astropy.io import fits

    size, widths = 0, _text_widths(run)
    for number, columns in enumerate(blocks):
        if len(columns) > _FITS_COLUMNS:
            raise InputError(f"FITS holds {_FITS_COLUMNS} columns; name fewer models' parameters")
        table = _fits_table(columns, widths)
        whole = io.BytesIO()
        table.writeto(whole)
        if not number:
            header = table.header.copy()
            header["NAXIS2"], header["EXTNAME"] = len(run), "OBJECTS"
            for key, keyword in _PROVENANCE.items():
                value = run.settings[key]
                header[keyword] = _ascii(value) if isinstance(value, str) else value
            file.write((fits.PrimaryHDU().header.tostring() + header.tostring()).encode())
        start = _FITS_RECORD + len(table.header.tostring())
        size += file.write(whole.getbuffer()[start : start + table.size])
    file.write(bytes(-size % _FITS_RECORD))


def _text_widths(run: Run) -> dict[str, int]:
    """Over all the blocks, whose rows must have one length."""
    best = dict.fromkeys(["best_model", "runner_up"], run.results["model"].variable)
    columns = {"curve": run.results["curve"].variable, **_objects(run.results, best), **best}
    return {
        name: max([1, *(len(_ascii(text)) for text in column.values.tolist())])
        for name, column in columns.items()
        if _is_text(column)
    }


def _fits_table(columns: Columns, widths: dict[str, int]) -> Any:
    from astropy.io import fits

    arrays = {}
    for name, column in columns.items():
        if _is_text(column):
            width = widths[name] if name in widths else widths[name.removeprefix("source_")]
            arrays[name] = np.array([*map(_ascii, column.values.tolist())], f"S{width}")
        else:  # astropy would take a signed byte for a logical
            arrays[name] = column.values.astype("i2" if column.dtype == "i1" else column.dtype)
    layout = [(name, array.dtype) for name, array in arrays.items()]
    table = fits.BinTableHDU(np.rec.fromarrays(list(arrays.values()), layout))
    for number, column in enumerate(columns.values(), 1):
        about = _about(column)
        if units := about.get("units"):
            table.columns[number - 1].unit = _FITS_UNITS.get(units, _ascii(units))
        table.header[f"TCOMM{number}"] = _ascii(about.get("description", ""))
    return table


def _ascii(text: str) -> str:
    """FITS text is printable ASCII; `bytes.decode("unicode_escape")` gives the original back."""
    return text.encode("unicode_escape").decode()
