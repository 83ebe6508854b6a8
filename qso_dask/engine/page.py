"""The survey page, which the dask scheduler serves beside its own dashboard."""

from contextlib import suppress
from functools import cache
from importlib.resources import files
from typing import Any

from distributed import Client, Scheduler
from tornado.web import RequestHandler

from qso_dask.engine import internals
from qso_dask.runs.progress import Progress

ROUTE = "/survey"
_KEY = "qso-dask"


def install(client: Client) -> bool:
    """Add the page to the client's scheduler; False if that scheduler will not have it."""
    try:
        client.run_on_scheduler(_add_route)
    except Exception:
        return False
    return True


def publish(client: Client, progress: Progress) -> None:
    """Several runs may share a scheduler. A scheduler that has gone is the driver's to report."""
    with suppress(OSError, RuntimeError):
        if client.status == "running":
            client.set_metadata([_KEY, progress.run], progress.model_dump_json())


def _add_route(dask_scheduler: Scheduler) -> None:
    internals.add_page(dask_scheduler, ROUTE, _Page, _KEY)


class _Page(RequestHandler):
    def initialize(self, runs: dict[str, str]) -> None:
        self.runs = runs

    def get(self) -> None:
        self.set_header("Cache-Control", "no-store")
        runs = [Progress.model_validate_json(run) for run in reversed(self.runs.values())]
        self.write(_template().render(runs=runs))


@cache
def _template() -> Any:
    from jinja2 import Environment, StrictUndefined

    environment = Environment(autoescape=True, undefined=StrictUndefined)
    environment.filters["n"] = "{:,}".format
    return environment.from_string((files(__package__) / "page.html").read_text("utf-8"))
