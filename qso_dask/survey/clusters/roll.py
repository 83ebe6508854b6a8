"""Which jobs have workers."""

from typing import Any

from distributed import Scheduler, SchedulerPlugin
from distributed.scheduler import WorkerState


class Roll(SchedulerPlugin):
    """Written in the scheduler's thread and read in the driver's."""

    def __init__(self) -> None:
        self.workers: dict[str, WorkerState] = {}
        self.ever_connected: set[str] = set()

    def add_worker(self, scheduler: Scheduler, worker: str) -> None:
        self.workers[worker] = scheduler.workers[worker]
        self.ever_connected.add(_job(self.workers[worker]))

    def remove_worker(self, scheduler: Scheduler, worker: str, **_: Any) -> None:
        self.workers.pop(worker, None)

    def connected(self) -> set[str]:
        return {_job(worker) for worker in self.workers.copy().values()}

    def busy(self) -> set[str]:
        return {_job(worker) for worker in self.workers.copy().values() if worker.processing}


def _job(worker: WorkerState) -> str:
    """The launcher names its workers JOB-NUMBER."""
    return str(worker.name).rpartition("-")[0]
