"""Workers on this machine."""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from uuid import uuid4

from qso_dask.engine.clusters import launcher
from qso_dask.engine.clusters.base import LOOPBACK, STARTING, OwnCluster, log_tail, web_options
from qso_dask.errors import InputError

_STARTS = 3


class Local(OwnCluster):
    """The keys reach the workers through a pipe, and are in no file of the run."""

    _process: subprocess.Popen[bytes]
    _directed: bool
    """Whether the launcher has been told where to connect."""

    def __init__(self, workers: int | None = None) -> None:
        self._workers = workers
        self._failed_starts = 0

    @property
    def planned_cores(self) -> int:
        from dask.system import CPU_COUNT

        return self._workers or CPU_COUNT

    @property
    def _log(self) -> Path:
        return self.folder.logs / "local.log"

    def describe(self) -> str:
        return f"{self.planned_cores} local worker{'s' * (self.planned_cores > 1)}"

    def _prepare(self) -> None:
        self.folder.logs.mkdir(exist_ok=True)
        self._launch()
        self._cleanup.callback(self._end_launcher)

    def connect(self) -> None:
        from distributed import LocalCluster

        from qso_dask.engine.clusters import tls

        self._start_scheduler(
            LocalCluster,
            n_workers=0,
            host=LOOPBACK,
            protocol="tls://",
            security=tls.Keys.temporary(),
            scheduler_kwargs=web_options(),
        )
        self._cleanup.callback(self._end_launcher)

    def tend(self, partitions_left: int) -> None:
        if self._process.poll() is not None:
            self._end_launcher()
            connected = self._name in self.roll.ever_connected
            self._failed_starts = 0 if connected else self._failed_starts + 1
            if self._failed_starts == _STARTS:
                raise InputError(f"The local workers do not start. {log_tail(self._log)}")
            self._launch()
        if not self._directed:
            workers = min(self.planned_cores, partitions_left)
            address, security = self._dask.scheduler_address, self._dask.security
            self._order(launcher.connection_orders(address, security, workers))
            self._directed = True
        self.note = "" if self.cores() else STARTING

    def _launch(self) -> None:
        self._name, self._directed, self._ended = f"local{uuid4().hex[:6]}", False, False
        with self._log.open("ab") as log:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", launcher.MODULE, "--name", self._name],
                env=os.environ | {"PYTHONPATH": os.pathsep.join(launcher.import_path())},
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                # Out of reach of Ctrl-C, which is the driver's to handle.
                start_new_session=True,
            )
        self._order(launcher.loading_orders(self.models))

    def _order(self, line: bytes) -> None:
        assert self._process.stdin
        with suppress(BrokenPipeError):
            self._process.stdin.write(line)
            self._process.stdin.flush()

    def _end_launcher(self) -> None:
        if self._ended:
            return
        self._ended = True
        assert self._process.stdin
        self._process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(2)
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)
        with suppress(BrokenPipeError):
            self._process.stdin.close()
        self._process.wait()
