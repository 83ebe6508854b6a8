"""The cost of every command and public function, on small and large inputs.

    python -m tests.benchmarks.product [--inputs 1x60 ...] [--only REGEX] [--first] [--keep DIR]

--inputs  curves x epochs; by default all of `cases.INPUTS`
--only    the rows to time, such as '^(run|report)$'; the rows of functions end in `()`
--first   time commands as the first after installation, each with empty caches
--keep    keeps the inputs, which saves making them again, and adds to the timings kept there

A command's cell is wall seconds / CPU seconds of all its processes / peak MB of the largest.
A function's is the CPU time of the first call after the imports / of later calls / peak MB.
"""

import argparse
import json
import multiprocessing
import os
import re
import resource
import shutil
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import qso_dask as qd
from qso_dask import analysis
from tests.benchmarks.cases import INPUTS, WHOLE_JOBS, Input, commands, functions
from tests.benchmarks.meter import measure
from tests.benchmarks.survey import instant_run

LIMIT = 3600
"""Seconds after which a command is stopped."""
WITH_WORKERS = ("run,", "add_models,", "confusion,", "periodicity,")
"""The functions whose wall time is taken."""


def apart(function, *arguments):
    """In a fork of this process, which has imported everything and has loaded no kernel."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        return pool.submit(function, *arguments).result()


def prepare(i):
    shutil.rmtree(i.folder, ignore_errors=True)
    i.folder.mkdir(parents=True)
    i.write_csv()
    qd.ingest(i.csv, i.store, progress=False)
    for out, models in ((i.results, "standard"), (i.extended, "dho,ou_jitter,ou_outliers")):
        if out == i.extended:
            shutil.copytree(i.results, out)
        if i.large:
            instant_run(i.store, out, seconds_a_partition=300, models=models)
        else:
            qd.run(i.store, out, models=models, report=False, progress=False)
    if i.name == WHOLE_JOBS:
        qd.periodicity(i.extended, report=False, progress=False)


def copier(i):
    return lambda: shutil.copytree(i.results, i.new())


def time_command(i, name, first):
    caches = {"NUMBA_CACHE_DIR": str(i.new()), "XDG_CACHE_HOME": str(i.new())} if first else {}
    try:
        cost = measure(*commands(i, copier(i))[name](), env=os.environ | caches, limit=LIMIT)
    except TimeoutError:
        return f"over {LIMIT}"
    except RuntimeError as error:
        if "\nError: " not in str(error):
            raise
        print(error)
        return "refused"
    return f"{cost.wall:.{1 + (cost.wall < 1)}f} / {cost.cpu:.1f} / {cost.peak:.0f}"


def time_function(i, name):
    call, times = functions(i, copier(i))[name], []
    clock = time.perf_counter if name.startswith(WITH_WORKERS) else time.process_time
    while len(times) < 100 and (not times or sum(times[1:]) < 0.2) and sum(times) < 5:
        start = clock()
        try:
            call()
        except qd.InputError as error:
            print(error)
            return "refused"
        times.append(clock() - start)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6
    later = duration(median(times[1:])) if times[1:] else "-"
    return f"{duration(times[0])} / {later} / {peak:.0f}"


def duration(seconds):
    return f"{seconds:.1f} s" if seconds >= 0.9995 else f"{seconds * 1e3:.3g} ms"


def cells(i, only, first):
    """Each row's name and cost."""
    for name in commands(i, None):
        if re.search(only, name):
            yield name, time_command(i, name, first)
    for name in () if first else functions(i, None):
        if re.search(only, f"{name}()"):
            yield f"{name}()", apart(time_function, i, name)


def markdown(table):
    columns = [c for name in INPUTS for c in (name, f"{name}, first")]
    columns = [c for c in columns if any(c in row for row in table.values())]
    rows = [["", *columns], ["---", *("--:" for _ in columns)]]
    for name in sorted(table, key=lambda name: name.endswith("()")):
        rows.append([f"`{name}`", *(table[name].get(column, "") for column in columns)])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def main(folder, inputs, only, first):
    for package in (qd, analysis):
        for name in package.__all__:
            getattr(package, name)
    saved = folder / "timings.json"
    table = json.loads(saved.read_text()) if saved.exists() else {}
    for i in (Input(name, folder / name) for name in inputs):
        if not (i.extended / "tables/confidence.csv").exists():
            apart(prepare, i)
        (i.folder / "scratch").mkdir(exist_ok=True)
        for name, cell in cells(i, only, first):
            print(f"{i.name:>10}  {name:<28}{cell}", flush=True)
            table.setdefault(name, {})[i.name + ", first" * first] = cell
            saved.write_text(json.dumps(table))
        shutil.rmtree(i.folder / "scratch")
    print(f"\n{markdown(table)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--inputs", nargs="*", choices=INPUTS, default=INPUTS)
    parser.add_argument("--only", default="")
    parser.add_argument("--first", action="store_true")
    parser.add_argument("--keep", type=Path)
    options = parser.parse_args()
    with TemporaryDirectory() as scratch:
        main(options.keep or Path(scratch), options.inputs, options.only, options.first)
