"""Every use of what dask, distributed and dask-jobqueue keep private or leave undocumented.

tests/project/test_libraries.py fails when a new version changes any of it.
"""

import asyncio
import signal
from collections.abc import Callable, Mapping
from importlib import import_module
from types import ModuleType
from typing import Any

from dask.bag import Bag
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import Task
from distributed import Client, Scheduler
from distributed.comm import get_address_host
from distributed.utils import get_ip, silence_logging_cmgr
from distributed.versions import get_versions
from tornado.web import Application

HEARTBEATS_PER_SECOND = 40

silenced_logs = silence_logging_cmgr


def bag_of(name: str, function: Callable[[Any], list[Any]], partitions: list[Any]) -> Bag:
    """A bag whose partitions wait on the scheduler, not in the first worker that connects."""
    layer: Mapping[Any, Task] = {
        (name, k): Task((name, k), function, partition, _data_producer=True)
        for k, partition in enumerate(partitions)
    }
    return Bag(HighLevelGraph.from_collections(name, layer), name, len(layer))


def event_loop(client: Client) -> asyncio.AbstractEventLoop:
    loop: Any = client.loop
    return loop.asyncio_loop


def worker_name(scheduler: Scheduler, address: str) -> str:
    return str(scheduler.workers[address].name)


def is_busy(scheduler: Scheduler, address: str) -> bool:
    return bool((worker := scheduler.workers.get(address)) and worker.processing)


def own_address_towards(scheduler_address: str) -> str:
    """That of the interface by which this host reaches the scheduler."""
    return str(get_ip(get_address_host(scheduler_address)))


def import_what_workers_do() -> None:
    """A new worker imports many packages, just to report their versions."""
    get_versions()


def space_heartbeats(scheduler: Scheduler) -> None:
    """dask allows 200 a second, which on a large cluster take a third of the driver's core."""
    handle = scheduler.handlers["heartbeat_worker"]

    def heartbeat(**message: Any) -> dict[str, Any]:
        reply: dict[str, Any] = handle(**message)
        if "heartbeat-interval" in reply:
            spaced = min(len(scheduler.workers) / HEARTBEATS_PER_SECOND, 60)
            reply["heartbeat-interval"] = max(reply["heartbeat-interval"], spaced)
        return reply

    scheduler.handlers["heartbeat_worker"] = heartbeat


def web_port(scheduler: Scheduler) -> int:
    return int(scheduler.http_server.port)


def add_page(scheduler: Scheduler, route: str, handler: Any, key: str) -> None:
    """Serve `handler`, once; it gets as `runs` what clients set under the metadata `key`."""
    if key not in scheduler.task_metadata:
        runs = scheduler.task_metadata[key] = {}
        scheduler.http_application.add_handlers(".*", [(route, handler, {"runs": runs})])


def load_dashboard_on_demand(scheduler: Scheduler) -> None:
    """Importing bokeh takes as long as a small run's evidences, and most runs are never watched."""

    class OnDemand(Application):
        """Is offered the requests that no route takes, and at the first one adds the dashboard."""

        loaded = False

        def find_handler(self, request: Any, **kwargs: Any) -> Any:
            if not self.loaded:
                from distributed.dashboard.scheduler import connect

                self.loaded = True
                connect(scheduler.http_application, scheduler.http_server, scheduler)

    scheduler.http_application.add_application(OnDemand())


def import_jobqueue() -> ModuleType:
    """Its import sets a handler that makes Ctrl-C exit with 0, and raises off the main thread."""
    real, signal.signal = signal.signal, lambda *_: None
    try:
        return import_module("dask_jobqueue.slurm")
    finally:
        signal.signal = real


def asked_jobs(cluster: Any) -> int:
    """How many jobs a dask-jobqueue cluster has been scaled to."""
    return len(cluster.worker_spec)


def started_jobs(cluster: Any) -> dict[str, Any]:
    """Those that it has tried to submit, by its names for them."""
    return dict(cluster.workers.copy())


def remove_jobs(cluster: Any, names: list[str]) -> None:
    if names:
        cluster.sync(cluster.scale_down, names)
