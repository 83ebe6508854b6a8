"""Timings of the analysis: `python -m tests.benchmarks.analysis NAME [RUN]`, on a quiet machine.

report RUN   the time and size of a run's report
million      every table and the catalogue, for a million curves by 23 models
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import qso_dask as qd
from tests.benchmarks.meter import measure
from tests.benchmarks.survey import instant_run, write_random_walks


def timed(label, *arguments):
    wall, cpu, peak = measure(*arguments)
    print(f"{label:<20}{wall:5.1f} s ({cpu:.1f} s of CPU), peak {peak:.0f} MB", flush=True)


def report(scratch, run):
    timed("report", "report", run, "--out", scratch / "report.html")
    print(f"{(scratch / 'report.html').stat().st_size / 1e6:.1f} MB")


def million(scratch, run=None):
    """The curves have 10 epochs and the results are random. `run` keeps them for another time."""
    run = Path(run or scratch / "run")
    if not run.exists():
        n, rng = 1_000_000, np.random.default_rng(0)
        objects = {"id": np.arange(n), "redshift": rng.gamma(5, 0.3, n), "gr": rng.normal(size=n)}
        pd.DataFrame(objects).to_parquet(scratch / "objects.parquet")
        source = write_random_walks(scratch / "curves.parquet", n, n_epochs=10)
        qd.ingest(source, scratch / "curves.zarr", objects=scratch / "objects.parquet")
        instant_run(scratch / "curves.zarr", run, seconds_a_partition=300)
    for name in ("1", "2", "4", "ou", "periods", "trends", "checks"):
        timed(f"tables --table {name}", "tables", run, "--table", name)
    timed("export", "export", run, "--out", scratch / "objects.parquet")
    report(scratch, run)


if __name__ == "__main__":
    benchmarks = {"report": report, "million": million}
    if len(sys.argv) < 2 or sys.argv[1] not in benchmarks:
        sys.exit(__doc__)
    with TemporaryDirectory() as folder:
        benchmarks[sys.argv[1]](Path(folder), *sys.argv[2:])
