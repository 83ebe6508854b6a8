"""Priors by the paper's method: from the best fits to some of a survey's curves."""

import json
import shlex
import sys
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import numpy as np

from qso_dask import __version__
from qso_dask.curves.curve import MIN_EPOCHS
from qso_dask.curves.options import Reading, reading
from qso_dask.curves.rows import Progress
from qso_dask.curves.store import CurveStore
from qso_dask.engine.display import Display
from qso_dask.errors import InputError
from qso_dask.inference.settings import EstimatorSettings
from qso_dask.models.priors import Priors, survey_priors
from qso_dask.options import (
    Option,
    PathName,
    PeriodRange,
    Seed,
    ShowProgress,
    Source,
    public,
)
from qso_dask.studies.calibration.fits import PASSES, calibrated_priors
from qso_dask.studies.ingest.sources import write_store

SAMPLE, MIN_SAMPLE = 100, 20


_OUT = Option(
    "The priors file to write.", "PRIORS.yaml", takes="str or path", kind=Path, required=True
)


@public
def calibrate(
    source: Source,
    seed: Seed = 0,
    period_range: PeriodRange = None,
    *,
    out: Annotated[PathName | None, _OUT] = None,
    progress: ShowProgress = True,
    **reading_options: Reading,
) -> Priors:
    """Make priors by the paper's method, from best fits to 100 random curves.

    Returns
    -------
    Priors
        For `priors` of `run` or `evidence`.

    Examples
    --------
    >>> priors = qd.calibrate("stripe82", out="priors.yaml")  # doctest: +SKIP
    """
    EstimatorSettings.of(seed=seed)
    survey_priors(period_range)
    options, display = reading(reading_options), Display(progress)
    if out is not None and Path(out).exists():
        raise InputError(f"{out} already exists; choose another --out, or remove it")
    with TemporaryDirectory() as folder, display.stages() as advance:
        store = write_store(source, Path(folder) / "curves.zarr", options, advance)
        priors = calibrate_store(store, seed, period_range, advance)
    if out is not None:
        Path(out).parent.mkdir(parents=True, exist_ok=True)
        # Escaped, so that no argument can end the comment.
        command = json.dumps(shlex.join([Path(sys.argv[0]).name, *sys.argv[1:]]))[1:-1]
        with Path(out).open("x") as file:
            file.write(f"# Written by version {__version__} of\n#   {command}\n{priors}\n")
        use = f"qso-dask run ... --priors {shlex.quote(str(out))}"
        display.conclude(f"{priors}\n\nWrote {out}. Use it with `{use}`.")
    return priors


def calibrate_store(
    store: CurveStore,
    seed: int,
    period_range: tuple[float, float] | None = None,
    progress: Progress | None = None,
) -> Priors:
    usable = np.flatnonzero(store.objects["n_epochs"] >= MIN_EPOCHS)
    if len(usable) < MIN_SAMPLE:
        raise InputError(
            f"Calibration needs {MIN_SAMPLE} curves of at least {MIN_EPOCHS} epochs, but there are "
            f"{len(usable)}. Leave --priors out, or give a priors file"
        )
    chosen = np.sort(np.random.default_rng(seed).choice(usable, min(SAMPLE, len(usable)), False))
    curves = [store.read(index, index + 1)[0] for index in chosen.tolist()]
    done = count(1)

    def advance() -> None:
        if progress:
            progress("Fitting", next(done), PASSES * len(curves))

    return calibrated_priors(curves, survey_priors(period_range), seed, advance)
