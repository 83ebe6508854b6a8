"""A scheduler that the user runs."""

import logging
import time

from distributed import Client

from qso_dask.engine.clusters.base import Cluster
from qso_dask.engine.internals import silenced_logs
from qso_dask.errors import InputError

_CONNECT_SECONDS = 10
_COUNT_SECONDS = 2.0


class Existing(Cluster):
    """Its workers, security and dashboard are the user's, and are left as they were."""

    def __init__(self, scheduler: Client | str) -> None:
        self._scheduler = scheduler
        self._cores, self._counted = 0, 0.0

    @property
    def planned_cores(self) -> int:
        return max(self._cores, 1)

    def describe(self) -> str:
        client = self._scheduler
        return f"the scheduler at {client if isinstance(client, str) else client.scheduler.address}"

    def _prepare(self) -> None:
        if not isinstance(self._scheduler, str):
            if self._scheduler.status != "running":
                raise InputError(f"The dask client is {self._scheduler.status}; make a new one")
            self.client = self._scheduler
        else:
            self._cleanup.enter_context(silenced_logs(logging.CRITICAL))
            try:
                client = Client(self._scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
            except (OSError, ValueError, TypeError, RuntimeError) as error:
                raise InputError(
                    f"Cannot reach a dask scheduler at {self._scheduler}: {error}"
                ) from None
            self.client = self._cleanup.enter_context(client)
        self.tend(0)

    def connect(self) -> None:
        """Fill numba's cache first, or workers that share it would each compile."""
        from qso_dask.inference.estimate import warm_up

        warm_up(self.models)

    def tend(self, partitions_left: int) -> None:
        if time.monotonic() - self._counted < _COUNT_SECONDS:
            return
        try:
            self._cores = sum(self.client.nthreads().values())
        except Exception as error:
            raise InputError(
                f"Lost the dask scheduler: {error}. The same command resumes the run"
            ) from None
        self._counted = time.monotonic()
        self.note = "" if self._cores else "Waiting: the scheduler has no workers"

    def cores(self) -> int:
        return self._cores

    def dashboard(self) -> str | None:
        return self.client.dashboard_link.removesuffix("/status") or None
