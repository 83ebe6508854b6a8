"""How a launcher comes by the kernels of its models, which the first one has to compile."""

import multiprocessing
from collections.abc import Sequence
from pathlib import Path

from qso_dask.inference.estimate import warm_up
from qso_dask.kernels.jit import TARGET, awaits_caching
from qso_dask.kernels.kalman import kalman_filter
from qso_dask.models.likelihood import log_likelihood
from qso_dask.models.model import Model
from qso_dask.models.parts import StableWalk
from qso_dask.runs.claim import lock_file


def in_turn(models: Sequence[Model], shared: Path) -> None:
    """The first job on each type of CPU fills numba's cache, while the others wait."""
    compiled = shared / f"compiled-{TARGET}"
    with (shared / "compiling.lock").open("ab") as lock:
        if not compiled.exists():
            lock_file(lock, wait=True)
        if compiled.exists():
            lock.close()
        warm_up(models)
        compiled.touch()


def on_two_cores(models: Sequence[Model]) -> None:
    """The Gaussian filter takes as long to compile as all that the stable walks need."""
    walks = [model for model in models if isinstance(model.process, StableWalk)]
    if 0 < len(walks) < len(models) and awaits_caching(kalman_filter):
        helper = multiprocessing.get_context("spawn").Process(target=_compile_filter, daemon=True)
        helper.start()
        warm_up(walks)
        helper.join()
    warm_up(models)


def _compile_filter() -> None:
    log_likelihood("constant", [0], [0], [1], mean=0)
