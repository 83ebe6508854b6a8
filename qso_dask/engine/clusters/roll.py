"""Which jobs have workers."""

from typing import Any

from distributed import Scheduler, SchedulerPlugin

from qso_dask.engine import internals


class Roll(SchedulerPlugin):
    """Written in the scheduler's thread and read in the driver's."""

    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self.workers: dict[str, str] = {}
        """The job of each, by its address."""
        self.ever_connected: set[str] = set()

    def add_worker(self, scheduler: Scheduler, worker: str) -> None:
        # The launcher names its workers JOB-NUMBER.
        self.workers[worker] = job = internals.worker_name(scheduler, worker).rpartition("-")[0]
        self.ever_connected.add(job)

    def remove_worker(self, scheduler: Scheduler, worker: str, **_: Any) -> None:
        self.workers.pop(worker, None)

    def connected(self) -> set[str]:
        return set(self.workers.copy().values())

    def busy(self) -> set[str]:
        workers = self.workers.copy().items()
        return {job for worker, job in workers if internals.is_busy(self._scheduler, worker)}
