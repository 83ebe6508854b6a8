"""Every table, the catalogue and the report, for a million curves by 23 models.

python -m tests.benchmarks.analysis [million RUN]
"""

from pathlib import Path

import numpy as np
import pandas as pd

import qso_dask as qd
from tests.benchmarks.meter import measure
from tests.benchmarks.survey import instant_run, main, write_random_walks


def timed(label, *arguments):
    wall, cpu, peak = measure(*arguments)
    print(f"{label:<20}{wall:5.1f} s ({cpu:.1f} s of CPU), peak {peak:.0f} MB", flush=True)


def million(scratch, run=None):
    """The curves have 10 epochs and the results are random. `run` keeps them for another time."""
    run = Path(run or scratch / "run")
    if not run.exists():
        n, rng = 1_000_000, np.random.default_rng(0)
        objects = {"id": np.arange(n), "redshift": rng.gamma(5, 0.3, n), "gr": rng.normal(size=n)}
        pd.DataFrame(objects).to_parquet(scratch / "objects.parquet")
        source = write_random_walks(scratch / "curves.parquet", n, n_epochs=10)
        qd.ingest(
            source, scratch / "curves.zarr", objects=scratch / "objects.parquet", progress=False
        )
        instant_run(scratch / "curves.zarr", run, seconds_a_partition=300)
    for name in ("1", "2", "4", "ou", "periods", "trends", "checks"):
        timed(f"tables --table {name}", "tables", run, "--table", name)
    timed("export", "export", run, "--out", scratch / "objects.parquet")
    timed("report", "report", run, "--out", scratch / "report.html")
    print(f"{(scratch / 'report.html').stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    main(__doc__, million)
