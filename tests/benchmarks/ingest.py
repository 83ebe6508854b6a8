"""Time and peak memory of `qso-dask ingest`.

    python -m tests.benchmarks.ingest [CASE ...]

The inputs take up to 5 GB in the temporary folder.
"""

import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from tests.benchmarks.meter import measure
from tests.conftest import SHARED

GROUP_ROWS = 1_000_000


def long_table(folder, curves, epochs, interleaved=False, suffix=".parquet"):
    rng, path = np.random.default_rng(0), folder / f"curves{suffix}"
    schema = pa.schema({"id": pa.int64()} | dict.fromkeys(("mjd", "mag", "mag_err"), pa.float64()))
    ids = 10**18 + 1009 * rng.permutation(curves)
    writer = pyarrow.csv.CSVWriter if suffix == ".csv" else pyarrow.parquet.ParquetWriter
    with writer(path, schema) as stream:
        for start in range(0, curves * epochs, GROUP_ROWS):
            row = np.arange(start, min(start + GROUP_ROWS, curves * epochs))
            columns = [
                ids[row % curves if interleaved else row // epochs],
                rng.uniform(51000, 54500, row.size).round(5),
                rng.normal(20, 0.1, row.size).round(3),
                rng.uniform(0.01, 0.05, row.size).round(3),
            ]
            stream.write_table(pa.table(columns, schema))
    return [path]


def stripe82(folder, *options):
    return ["stripe82", "--data-dir", SHARED / "data" / "stripe82", *options]


def stripe82_pilot(folder):
    return stripe82(folder, "--limit", "100")


CASES = {
    "stripe82": stripe82,
    "stripe82-pilot": stripe82_pilot,
    "100k-curves": partial(long_table, curves=100_000, epochs=60),
    "100k-curves-csv": partial(long_table, curves=100_000, epochs=60, suffix=".csv"),
    "1m-curves": partial(long_table, curves=1_000_000, epochs=60),
    "50m-rows-interleaved": partial(long_table, curves=1_000_000, epochs=50, interleaved=True),
    "10m-objects": partial(long_table, curves=10_000_000, epochs=3),
    "too-long": partial(long_table, curves=1, epochs=20_000_000),
}


def report(name):
    with TemporaryDirectory() as scratch:
        arguments, out = CASES[name](Path(scratch)), Path(scratch) / "store.zarr"
        wall, cpu, peak = measure("ingest", *arguments, "--out", out, status=name == "too-long")
        files = sum(path.is_file() for path in out.rglob("*"))
    print(f"{name:22}{wall:7.1f} s wall{cpu:7.1f} s CPU{peak:6.0f} MB{files:5} files", flush=True)


if __name__ == "__main__":
    for case in sys.argv[1:] or CASES:
        report(case)
