"""The wall time, CPU time and peak memory of a command with all its processes, on Linux."""

import ctypes
import json
import math
import os
import resource
import signal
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


def measure(*arguments, status=0, env=None, limit=math.inf):
    """The cost of `qso-dask` with these arguments. After `limit` seconds it raises TimeoutError.

    A small process starts the command, as a child's peak memory begins at its parent's.
    """
    command = [sys.executable, "-m", "qso_dask.cli", *map(str, arguments)]
    meter = [sys.executable, __file__, str(limit), *command]
    done = subprocess.run(meter, capture_output=True, text=True, env=env)
    ended, *cost = json.loads(done.stdout)
    if cost[0] >= limit:
        raise TimeoutError
    if ended != status:
        raise RuntimeError(f"{' '.join(command[3:])} exited with {ended}:\n{done.stderr[-2000:]}")
    return Cost(*cost)


if __name__ == "__main__":
    # Workers outlive their parent for a moment, and count only if somebody waits for them.
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    start = time.perf_counter()
    child = subprocess.Popen(sys.argv[2:], stdout=subprocess.DEVNULL)
    signal.signal(signal.SIGALRM, lambda *_: child.terminate())
    signal.setitimer(signal.ITIMER_REAL, min(float(sys.argv[1]), 1e6))
    ended = child.wait()
    wall = time.perf_counter() - start
    with suppress(ChildProcessError):
        while True:
            os.wait()
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(json.dumps([ended, wall, used.ru_utime + used.ru_stime, used.ru_maxrss * 1024 / 1e6]))
