"""The wall time, CPU time and peak memory of a command with all its processes, on Linux."""

import ctypes
import json
import os
import resource
import subprocess
import sys
import time
from contextlib import suppress
from typing import NamedTuple

PR_SET_CHILD_SUBREAPER = 36


class Cost(NamedTuple):
    wall: float
    cpu: float
    peak: float
    """The MB of the largest process."""


def measure(*arguments, status=0, env=None):
    """The cost of `qso-dask` with these arguments."""
    return measure_python("-m", "qso_dask.cli", *arguments, status=status, env=env)


def measure_python(*arguments, status=0, env=None):
    """A small process starts it, as a child's peak memory begins at its parent's."""
    command = [sys.executable, __file__, sys.executable, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, env=env)
    ended, *cost = json.loads(done.stdout)
    if ended != status:
        raise RuntimeError(f"{' '.join(command[2:])} exited with {ended}:\n{done.stderr[-2000:]}")
    return Cost(*cost)


if __name__ == "__main__":
    # Workers outlive their parent for a moment, and count only if somebody waits for them.
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    start = time.perf_counter()
    ended = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL).returncode
    wall = time.perf_counter() - start
    with suppress(ChildProcessError):
        while True:
            os.wait()
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(json.dumps([ended, wall, used.ru_utime + used.ru_stime, used.ru_maxrss * 1024 / 1e6]))
