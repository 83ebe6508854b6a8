"""Timings of whole runs: `python -m tests.benchmarks.survey [NAME]`, on a quiet machine.

small    the time from the command to the tables, for a small run
share    the share of workers' time that goes to evidences; Stripe 82, or the arguments of `run`
scale    time and peak memory of ingest, run and tables on 100,000 and 1,000,000 curves
driver   the driver's cost, and from it the number of cores that it can keep busy
tables   the table of a million curves by 23 models

Like the tests, they leave out the report with which a run ends.
"""

import json
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import qso_dask as qd
from qso_dask.engine import evidences, job
from qso_dask.engine.clusters.local import Local
from qso_dask.engine.internals import HEARTBEATS_PER_SECOND
from qso_dask.inference.result import STATISTICS, Status
from qso_dask.models.registry import select_models
from qso_dask.runs import journal, schema
from qso_dask.runs.folder import RunFolder
from tests.benchmarks.meter import measure
from tests.conftest import SHARED

CURVE_SECONDS = 0.04
"""What the paper's 23 models take on a typical curve, which the driver's cost is set against."""


def history(run):
    return json.loads((run / "logs" / "history.jsonl").read_text().splitlines()[-1])


def count_files(folder):
    return sum(1 for _ in folder.rglob("*"))


def write_random_walks(path, n_curves, n_epochs=60):
    random, block = np.random.default_rng(0), 20_000
    columns = {"id": pa.int64(), "mjd": pa.float64(), "mag": pa.float64(), "mag_err": pa.float64()}
    with pq.ParquetWriter(path, pa.schema(columns)) as writer:
        for start in range(0, n_curves, block):
            ids = np.arange(start, min(start + block, n_curves))
            steps = random.exponential(3000 / n_epochs, (ids.size, n_epochs))
            errors = random.uniform(0.02, 0.06, steps.shape)
            mag = 20 + np.cumsum(random.normal(0, 0.006 * np.sqrt(steps)), axis=1)
            values = ids.repeat(n_epochs), 52000 + steps.cumsum(axis=1), random.normal(mag, errors)
            writer.write_table(pa.table([x.ravel() for x in (*values, errors)], list(columns)))
    return path


def small(scratch):
    for models, limit in (("ou,wiener", 200), ("paper", 10)):
        options = ["--models", models, "--limit", limit]
        runs = [
            measure("run", "demo", "--out", scratch / f"{limit}-{i}", *options) for i in range(4)
        ]
        wall, cpu, _ = np.median(runs[1:], axis=0)
        print(f"{limit} curves, {models}: {wall:.1f} s ({cpu:.1f} s of CPU), median of 3")


def share(scratch, *arguments):
    arguments = arguments or ("stripe82", "--data-dir", SHARED / "data/stripe82")
    wall, cpu, _ = measure("run", *arguments, "--out", scratch / "run")
    used = history(scratch / "run")
    print(f"{used['tasks']:,} tasks on {used['cluster']}: {wall:.0f} s ({cpu:.0f} s of CPU)")
    computing = used["compute_seconds"]
    print(f"Evidences took {computing / used['core_seconds']:.1%} of the workers' time")
    print(f"and {computing / (wall * Local().planned_cores):.1%} of all cores' during the command")


def scale(scratch, *sizes):
    for n in map(int, sizes or (100_000, 1_000_000)):
        source = write_random_walks(scratch / f"{n}.parquet", n)
        store, run = scratch / f"{n}.zarr", scratch / str(n)
        for arguments in (
            ["ingest", source, "--out", store],
            ["run", store, "--out", run, "--models", "constant,wiener"],
            ["tables", run],
        ):
            wall, cpu, peak = measure(*arguments)
            print(
                f"{n:>9,} curves, {arguments[0]:<6} {wall:6.1f} s, {wall / n * 1e6:.1f} us each "
                f"({cpu / n * 1e6:.1f} of CPU), peak {peak:.0f} MB",
                flush=True,
            )
        print(f"{count_files(run):,} files and folders, {count_files(store):,} for the curves")


class InstantTasks(job.Partition):
    """Random results at once, so that the driver has all of its work and the workers none."""

    def run(self):
        model, rows = self.job.computation.method.model, np.asarray(self.rows)
        random = np.random.default_rng([rows[0], *model.name.encode()])
        values = {name: random.random(rows.size) for name in schema.group_scalars(model)}
        values |= {p.name: random.random((rows.size, len(STATISTICS))) for p in model.reported}
        values["flags"] = np.zeros(rows.size, "u1")
        values["log10_evidence_error"] = random.uniform(1e-4, 0.02, rows.size)
        values["log10_evidence"] = random.normal(100, 3, rows.size)
        values["status"] = np.full(rows.size, Status.OK, "i1")
        entry = journal.Entry(rows, values, [])
        path = journal.write(self.job.journal, self.job.fingerprint, entry)
        return job.Receipt(model.name, path, rows.size, 1.0, 0.0)


def instant_run(source, out, seconds_a_partition, models="paper"):
    def even_cost(method, n_epochs, baseline):
        return np.full(n_epochs.shape, CURVE_SECONDS / 23)

    # As in a very large run, the scheduler holds only some of the partitions at a time.
    with (
        patch.object(evidences, "Partition", InstantTasks),
        patch.object(evidences.Evidence, "seconds", even_cost),
        patch.object(job, "partition_seconds", lambda *_: seconds_a_partition),
        patch("qso_dask.engine.driver.WINDOW", 500),
    ):
        qd.run(source, out, models=models, workers=1, progress=False)
    return history(out)


def heartbeat_seconds(scratch, workers=50):
    """The driver's CPU time for one heartbeat of an idle worker."""
    cluster = Local(workers)
    with cluster.reserve(RunFolder(scratch), ()):
        cluster.connect()
        while cluster.cores() < workers:
            cluster.tend(workers)
            time.sleep(0.1)
        time.sleep(3)
        handlers, beats = cluster.client.cluster.scheduler.handlers, []
        handle = handlers["heartbeat_worker"]
        handlers["heartbeat_worker"] = lambda **message: beats.append(1) or handle(**message)
        start = time.process_time()
        time.sleep(10)
        return (time.process_time() - start) / len(beats)


def driver(scratch):
    idle = HEARTBEATS_PER_SECOND * heartbeat_seconds(scratch)
    n = 4 * schema.CHUNK
    source = write_random_walks(scratch / "curves.parquet", n, n_epochs=10)
    size = job.partition_seconds(10_000_000 * CURVE_SECONDS, 2000, Local.longest_partition)
    used = instant_run(source, scratch / "run", seconds_a_partition=size)
    cpu, work = used["driver_cpu_seconds"], n * CURVE_SECONDS
    print(
        f"{used['tasks']:,} tasks in {used['partitions']:,} partitions, standing for {work:,.0f} s "
        f"of work, took the driver {cpu:.1f} s of CPU ({used['seconds']:.1f} s in all)"
    )
    print(f"Heartbeats take {idle:.0%} of a core")
    print(f"One core of driver keeps {(1 - idle) * work / cpu:,.0f} cores busy")
    chunks = sum(1 for _ in (scratch / "run" / "results.zarr").rglob("c.1*"))
    fixed = count_files(scratch / "run" / "results.zarr") - 4 * chunks
    print(
        f"results.zarr: {fixed:,} files and folders, and {chunks} for each {schema.CHUNK:,} curves"
    )


def tables(scratch):
    source = write_random_walks(scratch / "curves.parquet", 1_000_000, n_epochs=10)
    instant_run(source, scratch / "run", seconds_a_partition=300)
    for command in ("tables", "status"):
        wall, cpu, peak = measure(command, scratch / "run")
        n_models = len(select_models())
        print(
            f"{command}, {n_models} models: {wall:.1f} s ({cpu:.1f} s of CPU), peak {peak:.0f} MB"
        )


def main(usage, *functions):
    """Run the benchmark that the command line names, or else each."""
    benchmarks = {function.__name__: function for function in functions}
    for name in sys.argv[1:2] or benchmarks:
        if name not in benchmarks:
            sys.exit(usage)
        with TemporaryDirectory() as folder:
            benchmarks[name](Path(folder), *sys.argv[2:])


if __name__ == "__main__":
    main(__doc__, small, share, scale, driver, tables)
