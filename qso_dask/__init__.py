"""Bayesian model comparison for every light curve in a quasar survey."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_HOMES = {
    "InputError": "errors",
    "ingest": "pipeline.ingest",
    "log_likelihood": "models.likelihood",
    "open_results": "survey.results",
    "run": "pipeline.run",
}
__all__ = ["evidence", *_HOMES]


def __getattr__(name: str) -> Any:
    if name == "evidence":
        return import_module(f"{__name__}.evidence")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
