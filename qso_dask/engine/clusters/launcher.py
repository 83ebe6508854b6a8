"""The program that a job runs: load the kernels once, fork the workers, and restart any that die.

    python -m qso_dask.engine.clusters.launcher --name JOB [ORDERS]

It takes two lines of orders, from a private file or, on the driver's own host, from a pipe. The
first says what to load and the second where to connect, so that it can begin before the scheduler
exists. Unlike dask's nanny, it never imports the user's script, which thus needs no guard.
"""

import argparse
import faulthandler
import gc
import json
import logging
import multiprocessing
import os
import pickle
import signal
import sys
from base64 import b64decode, b64encode
from collections.abc import Sequence
from contextlib import suppress
from itertools import count
from multiprocessing.connection import wait
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from qso_dask import __version__
from qso_dask.errors import cause_of

MODULE = "qso_dask.engine.clusters.launcher"

_ONE_THREAD = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMBA_NUM_THREADS")
_DISMISSED, _UNCONNECTED = 75, 76
"""A worker's exit statuses when the scheduler let it go, and when it never reached one."""
_CRASHES_BEFORE_CONNECTING = 3


def import_path() -> list[str]:
    """Where the driver found this package, and any modules with the user's own models."""
    return [str(Path(entry).absolute()) for entry in sys.path]


def loading_orders(models: Sequence[Any]) -> bytes:
    import cloudpickle

    pickled = b64encode(cloudpickle.dumps(tuple(models))).decode()
    return _line(version=__version__ if models else None, path=import_path(), models=pickled)


def connection_orders(address: str, security: Any, workers: int) -> bytes:
    key, certificate = security.tls_worker_key, security.tls_worker_cert
    return _line(address=address, key=key, certificate=certificate, workers=workers)


def _line(**orders: Any) -> bytes:
    return json.dumps(orders).encode() + b"\n"


def main() -> int:
    parser = argparse.ArgumentParser(prog=f"python -m {MODULE}")
    parser.add_argument("orders", nargs="?", type=Path)
    parser.add_argument("--name", required=True)
    parser.add_argument("--interface")
    parser.add_argument("--death-timeout", type=float, default=60.0)
    parser.add_argument("--local-directory")
    options = parser.parse_args()
    os.environ.update(dict.fromkeys(_ONE_THREAD, "1"))
    faulthandler.enable()

    lines = iter(options.orders.read_bytes().splitlines() if options.orders else sys.stdin.buffer)
    _load(json.loads(next(lines)), options.orders.parent if options.orders else None)
    if not (line := next(lines, None)):
        return 0
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    parent = options.local_directory and os.path.expandvars(options.local_directory)
    scratch = TemporaryDirectory(prefix="qso-dask-", dir=parent, ignore_cleanup_errors=True)
    with suppress(KeyboardInterrupt), scratch:
        return _supervise(options, json.loads(line), scratch.name)
    return 128 + signal.SIGTERM


def _load(orders: dict[str, Any], shared: Path | None) -> None:
    """Import and compile all that the workers need, so that they inherit it."""
    if orders["version"] not in (None, __version__):
        sys.exit(
            f"{sys.executable} has qso-dask {__version__}, but the driver has {orders['version']}"
        )
    gc.disable()
    sys.path += [entry for entry in orders["path"] if entry not in sys.path]
    if models := pickle.loads(b64decode(orders["models"])):
        import qso_dask.engine.driver
        import qso_dask.engine.evidences  # noqa: F401
        from qso_dask.engine.clusters import compiling

        if shared:
            compiling.in_turn(models, shared)
        else:
            compiling.on_two_cores(models)
    from qso_dask.engine.internals import import_what_workers_do

    import_what_workers_do()
    gc.freeze()
    gc.enable()


def _supervise(options: argparse.Namespace, orders: dict[str, Any], scratch: str) -> int:
    context: Any = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    workers: dict[Any, tuple[Any, Any]] = {}
    numbers = count()

    def start() -> None:
        name, connected = f"{options.name}-{next(numbers)}", context.RawValue("b")
        process = context.Process(target=_work, args=(name, options, orders, scratch, connected))
        process.start()
        workers[process.sentinel] = process, connected

    driver: list[Any] = [] if options.orders else [sys.stdin]
    any_connected, early_crashes = False, 0
    try:
        for _ in range(orders["workers"]):
            start()
        while workers:
            for ready in wait([*workers, *driver]):
                if ready is sys.stdin:
                    return 0
                process, connected = workers.pop(ready)
                process.join()
                any_connected |= bool(connected.value)
                if process.exitcode in (_DISMISSED, _UNCONNECTED):
                    continue
                code = process.exitcode
                ending = signal.strsignal(-code) if code < 0 else f"exit status {code}"
                print(f"A worker died: {ending}", file=sys.stderr, flush=True)
                early_crashes = 0 if connected.value else early_crashes + 1
                if early_crashes < _CRASHES_BEFORE_CONNECTING * orders["workers"]:
                    start()
        return 0 if any_connected else 1
    finally:
        for process, _ in workers.values():
            process.kill()


def _work(
    name: str, options: argparse.Namespace, orders: dict[str, Any], scratch: str, connected: Any
) -> None:
    import asyncio

    import dask
    from distributed import Worker

    from qso_dask.engine.clusters.tls import Keys
    from qso_dask.engine.internals import own_address_towards

    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    # dask's watch on itself would take a few per cent of the core from the task.
    dask.config.set(
        {
            "distributed.worker.profile.enabled": False,
            "distributed.admin.tick.interval": "500ms",
            "distributed.admin.system-monitor.interval": "2s",
        }
    )

    async def serve() -> None:
        try:
            worker = await Worker(
                orders["address"],
                name=name,
                nthreads=1,
                # A worker with a limit pauses near it, for ever. Without one it dies, and the
                # driver finds the task at fault.
                memory_limit=0,
                interface=options.interface,
                # Given neither, a worker would listen on every interface.
                host=None if options.interface else own_address_towards(orders["address"]),
                death_timeout=options.death_timeout,
                local_directory=scratch,
                dashboard_address="127.0.0.1:0",
                silence_logs=logging.WARNING,
                security=Keys(
                    require_encryption=True,
                    tls_ca_file=orders["certificate"],
                    tls_worker_cert=orders["certificate"],
                    tls_worker_key=orders["key"],
                ),
            )
        except Exception as error:
            address, cause = orders["address"], cause_of(error.__cause__ or error)
            print(
                f"Cannot connect to the driver at {address}: {cause}", file=sys.stderr, flush=True
            )
            os._exit(_UNCONNECTED)
        connected.value = 1
        await worker.finished()
        os._exit(_DISMISSED)

    asyncio.run(serve())


if __name__ == "__main__":
    status = main()
    sys.stderr.flush()
    os._exit(status)  # the driver waits, and unloading the libraries takes a sixth of a second
