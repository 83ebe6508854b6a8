"""A run of simulated curves at another run's cadences, for its confusion matrix."""

import shutil
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np

from qso_dask.analysis.output import output_file
from qso_dask.analysis.run import Run
from qso_dask.analysis.table import Table
from qso_dask.curves.store import CurveStore
from qso_dask.engine.session import Session
from qso_dask.errors import InputError
from qso_dask.models.forecasts import can_forecast
from qso_dask.models.registry import TRUE_MODEL
from qso_dask.options import (
    Client,
    Cluster,
    Models,
    Option,
    PathName,
    Report,
    RunPath,
    ShowProgress,
    Workers,
    output,
    public,
)
from qso_dask.runs.folder import RunFolder
from qso_dask.runs.store import ResultStore
from qso_dask.studies.confusion.table import FOLDER, confusion_table
from qso_dask.studies.simulation.simulate import simulate
from qso_dask.studies.survey.extend import add_methods, run_methods
from qso_dask.studies.survey.priors import run_origin
from qso_dask.studies.survey.report import end_with_report

_UNSIMULATED = "they can run away or are only a likelihood"
_TRUTHS = Option(
    "The models to simulate, if not those fitted.", "A,B,...", takes="str or list", kind=str
)


@public
def confusion(
    run: RunPath,
    out: Annotated[
        PathName | None, output("The simulated run, if not RUN/confusion.", "DIR")
    ] = None,
    *,
    models: Models = None,
    truths: Annotated[Any, _TRUTHS] = None,
    per_model: Annotated[int, Option("Curves of each true model.", "N")] = 100,
    cluster: Cluster = "local",
    workers: Workers = None,
    client: Client = None,
    report: Report = True,
    progress: ShowProgress = True,
) -> Table:
    """Find which models a run's cadences can tell apart. Repeat it to resume.

    Returns
    -------
    Table
        How often each true model is recovered, under the run's priors and settings.

    Examples
    --------
    >>> table = qd.confusion("runs/demo", models="ou,wiener", per_model=5, progress=False)
    >>> table.frame["curves"].tolist()
    [5, 5]
    """
    session = Session(cluster, workers, client, progress)
    table, folder = _fit_simulations(run, out, models, truths, per_model, session)
    session.display.conclude(f"\n{table}\nTable:   {folder / 'confusion.csv'}")
    if table.frame["curves"].any():
        session.display.conclude(f"Figure:  {folder / 'confusion.png'}")
    end_with_report(run, session.display, report and out is None)
    return table


def _fit_simulations(
    run: PathName, out: PathName | None, models: Any, truths: Any, per_model: int, session: Session
) -> tuple[Table, Path]:
    """The table, and the folder of the simulated run, which holds it as CSV and as a figure."""
    real = Run(run)
    folder = RunFolder.at(real.folder.path / FOLDER if out is None else out)
    if folder == real.folder:
        raise InputError("--out is for the simulated run, so it cannot be the run itself")
    if not isinstance(per_model, int | np.integer) or per_model < 1:
        raise InputError(f"--per-model must be at least 1, but is {per_model}")
    store = ResultStore(real.folder)
    methods = run_methods(store, real.definitions(models))
    named = methods if truths is None else run_methods(store, real.definitions(truths))
    true = [m for m in named if can_forecast(m.model) and not m.model.process.can_run_away]
    if not true:
        raise InputError(f"No model here can be simulated, as {_UNSIMULATED}; name other --truths")
    if left_out := [method.model.name for method in named if method not in true]:
        session.display.say(f"Fitted but not simulated, as {_UNSIMULATED}: {', '.join(left_out)}")

    with session.holding(folder, [method.model for method in methods]):
        curves = simulate(
            folder.staging.curves,
            [method.model for method in true],
            count=per_model * len(true),
            priors={method.model.name: method.priors for method in true},
            cadence=real.store.path,
            seed=store.attrs["seed"],
            progress=False,
        )
        if folder.has_results and _has_sound_curves(folder):
            _check_same(folder, curves)
            shutil.rmtree(curves.path)
        summary = f"those of the run {real.folder.path.name}"
        origin = replace(run_origin(store), summary=summary)
        add_methods(session, methods, origin)
    return _save(Run(folder.path)), folder.path


def _has_sound_curves(folder: RunFolder) -> bool:
    try:
        folder.open_curves().verify()
    except InputError:
        return False
    return True


def _check_same(folder: RunFolder, curves: CurveStore) -> None:
    """The design is compared, not the magnitudes, whose last bits differ between types of CPU."""
    earlier = CurveStore.open(folder.curves).objects
    for name in (TRUE_MODEL, "cadence_of"):
        if name not in earlier or not np.array_equal(earlier[name], curves.objects[name]):
            raise InputError(
                f"{folder.path} holds other curves than these --truths, --models and --per-model "
                "give. Repeat its own options, remove it, or give --out another folder"
            )


def _save(simulated: Run) -> Table:
    from qso_dask.analysis.figures.style import save_figure, style
    from qso_dask.studies.confusion.figure import matrix

    table, path = confusion_table(simulated.results), simulated.folder.path
    with output_file(path / "confusion.csv") as file:
        file.write(table.to_csv().encode())
    if table.frame["curves"].any():
        with style():
            save_figure(matrix(simulated).figure, path / "confusion.png")
    return table
