"""dask's own dashboard, loaded when somebody first asks for it.

Importing bokeh takes as long as the evidences of a small run, and most runs are never watched.
"""

import socket
from typing import Any

from distributed import Scheduler
from tornado.web import Application

from qso_dask.survey.clusters.base import LOOPBACK


def scheduler_options() -> dict[str, Any]:
    """A web server without the dashboard: on dask's usual port if that is free, else on any."""
    port = 8787
    try:
        socket.create_server((LOOPBACK, port)).close()
    except OSError:
        port = 0
    return {"dashboard": False, "dashboard_address": f"{LOOPBACK}:{port}"}


class OnDemand(Application):
    """Is offered the requests that no route takes, and at the first one adds the dashboard."""

    def __init__(self, scheduler: Scheduler) -> None:
        super().__init__()
        self._scheduler, self._loaded = scheduler, False

    def find_handler(self, request: Any, **kwargs: Any) -> Any:
        if not self._loaded:
            from distributed.dashboard.scheduler import connect

            self._loaded = True
            connect(self._scheduler.http_application, self._scheduler.http_server, self._scheduler)
        return None
