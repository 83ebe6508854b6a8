"""What the driver needs of any cluster."""

import os
import resource
import socket
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from getpass import getuser
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from distributed import Client

    from qso_dask.engine.clusters.roll import Roll
    from qso_dask.models.model import Model
    from qso_dask.runs.folder import RunFolder

LOOPBACK = "127.0.0.1"
STARTING = "Starting workers (the first run after installation also compiles, for about 20 s)"
_LOG_LINES = 15


class Cluster:
    """Used as `with cluster.reserve(...)`, then `connect`, then `tend` again and again.

    Making one starts nothing and imports little.
    """

    longest_partition = 60.0
    """In seconds."""
    client: Client
    note = ""
    """What the cluster is waiting for, if anything."""

    @property
    def planned_cores(self) -> int:
        raise NotImplementedError

    @contextmanager
    def reserve(self, folder: RunFolder, models: Sequence[Model]) -> Iterator[None]:
        """Begin what can overlap with reading the curves. Leaving stops all that was started."""
        self.folder, self.models = folder, tuple(models)
        with ExitStack() as self._cleanup:
            self._prepare()
            yield

    def _prepare(self) -> None:
        pass

    def connect(self) -> None:
        """Set `client`."""
        raise NotImplementedError

    def tend(self, partitions_left: int) -> None:
        """Replace and release workers. Raises InputError when there is no hope of having any."""
        raise NotImplementedError

    def cores(self) -> int:
        """How many are connected now."""
        raise NotImplementedError

    def close(self) -> None:
        """Stop all that was started, ahead of leaving `reserve`."""
        self._cleanup.close()

    def dashboard(self) -> str | None:
        raise NotImplementedError

    def tunnel(self) -> str | None:
        """The command that makes the dashboard's link work from the user's own computer."""
        return None

    def describe(self) -> str:
        raise NotImplementedError

    def job_script(self, folder: RunFolder) -> str | None:
        return None


class OwnCluster(Cluster):
    """A cluster whose scheduler lives in the driver, behind the run's own TLS keys."""

    roll: Roll

    def _start_scheduler(self, kind: Any, **options: Any) -> None:
        """Make `kind(**options)`, a dask cluster with no worker yet, and a client of it."""
        import dask
        from distributed import Client

        from qso_dask.engine import internals
        from qso_dask.engine.clusters.roll import Roll

        _raise_file_limit()
        routes = dask.config.get("distributed.scheduler.http.routes")
        settings = {
            # Other users of the host can reach the dashboard, so it must not relay requests.
            "distributed.scheduler.http.routes": [r for r in routes if not r.endswith(".proxy")],
            "distributed.scheduler.allowed-failures": 1,
            "distributed.scheduler.work-stealing": False,
            "distributed.scheduler.idle-timeout": None,
            "distributed.scheduler.no-workers-timeout": None,
            "distributed.worker.profile.enabled": False,
        }
        # `silence_logs` ends before the event loop, which can still log a dead worker's connection.
        self._cleanup.enter_context(internals.silenced_logs("critical"))
        with dask.config.set(settings), warnings.catch_warnings():
            # Another run may take the dashboard's port first. The link that is printed is right.
            warnings.filterwarnings("ignore", r"Port \d+ is already in use")
            self._dask = self._cleanup.enter_context(kind(silence_logs="critical", **options))
            self.client = self._cleanup.enter_context(Client(self._dask, set_as_default=False))
        scheduler = self._dask.scheduler
        self.roll = Roll(scheduler)
        scheduler.add_plugin(self.roll)
        internals.load_dashboard_on_demand(scheduler)
        internals.space_heartbeats(scheduler)
        self._web_port = internals.web_port(scheduler)

    def cores(self) -> int:
        return len(self.roll.workers)

    def dashboard(self) -> str:
        return f"http://{LOOPBACK}:{self._web_port}"

    def tunnel(self) -> str:
        port, user = self._web_port, getuser()
        host, login = socket.gethostname(), os.environ.get("SLURM_SUBMIT_HOST")
        if login and login != host:
            route = f"-J {user}@{_full_name(login)} {user}@{host}"
        else:
            route = f"{user}@{_full_name(host) if 'SSH_CONNECTION' in os.environ else host}"
        return f"ssh -N -L {port}:{LOOPBACK}:{port} {route}"


def log_tail(log: Path) -> str:
    """A log's last lines, for an error message."""
    lines = log.read_text(errors="replace").splitlines()[-_LOG_LINES:]
    if not lines:
        return f"Its log, {log}, is empty."
    return "\n".join([f"The end of {log}:", *(f"  {line}" for line in lines)])


def web_options() -> dict[str, Any]:
    """A web server without the dashboard: on dask's usual port if that is free, else on any."""
    port = 8787
    try:
        socket.create_server((LOOPBACK, port)).close()
    except OSError:
        port = 0
    return {"dashboard": False, "dashboard_address": f"{LOOPBACK}:{port}"}


def _full_name(host: str) -> str:
    name = socket.getfqdn(host)
    return name if name.startswith(f"{host}.") else host


def _raise_file_limit() -> None:
    """The scheduler holds a few sockets for each worker, and 1,024 is a common soft limit."""
    with suppress(ValueError, OSError):
        hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
