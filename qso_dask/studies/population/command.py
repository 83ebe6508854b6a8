"""The whole job of fitting a run's population."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Annotated, Any

import numpy as np

from qso_dask.analysis.run import Run
from qso_dask.engine.session import Session
from qso_dask.engine.trials import Outcomes, forget_others, run_trials
from qso_dask.errors import InputError
from qso_dask.inference.learning import FIRST_CURVES
from qso_dask.models.model import Model
from qso_dask.models.parts import JitterAndLaterOutliers
from qso_dask.models.priors import OU_STEMS
from qso_dask.models.registry import MODELS, select_for, usual_for
from qso_dask.options import (
    Client,
    Cluster,
    Effort,
    Option,
    Report,
    RunPath,
    ShowProgress,
    Workers,
    check_effort,
    public,
)
from qso_dask.runs.store import ResultStore
from qso_dask.studies.population import STUDY, findings, spectrum
from qso_dask.studies.population.columns import Design, column
from qso_dask.studies.population.draws import Draws
from qso_dask.studies.population.relations import fit_relations
from qso_dask.studies.population.results import Findings, Result, folder_of, save
from qso_dask.studies.population.shares import PANEL, Shares, fit_shares
from qso_dask.studies.population.structure import Ensemble
from qso_dask.studies.population.tables import tables
from qso_dask.studies.survey.compute import withdraw
from qso_dask.studies.survey.learning import shuffled_rows
from qso_dask.studies.survey.priors import run_priors
from qso_dask.studies.survey.report import end_with_report


def _text(help: str, metavar: str, takes: str) -> Option:
    return Option(help, metavar, takes=takes, kind=str)


@public
def population(
    run: RunPath,
    against: Annotated[
        Any,
        _text(
            "Per-object columns to fit slopes against, each with any pivot (default: its median).",
            "A:PIVOT,B,...",
            "str, list or dict",
        ),
    ] = None,
    model: Annotated[
        Any,
        _text(
            "Any with a sigma and a tau (default ou_robust; of several bands, bands_disc).",
            "NAME",
            "str or Model",
        ),
    ] = None,
    *,
    errors: Annotated[
        Any,
        _text("The errors of those columns: sizes, or other columns.", "A=0.3,B=C", "str or dict"),
    ] = None,
    bins: Annotated[
        str | None,
        Option("Divide the structure function by this column (default: by each).", "COLUMN"),
    ] = None,
    shares: Annotated[bool, Option("Also find the share of each kind of variability.")] = True,
    effort: Effort = 1.0,
    cluster: Cluster = "local",
    workers: Workers = None,
    client: Client = None,
    report: Report = True,
    progress: ShowProgress = True,
) -> Result:
    """Fit the survey as a whole: scaling relations and shares. Repeat it to resume.

    Returns
    -------
    Result
        It prints as tables, and has the DataFrames `relations`, `covariance`, `shares`, `objects`,
        `structure_function` and `power_spectrum`.

    Examples
    --------
    >>> found = qd.population("runs/s82", against={"M_i": -25, "log_M_BH": 9})  # doctest: +SKIP
    >>> found.relations.set_index(["parameter", "term"]).loc["log10_tau"]  # doctest: +SKIP
    """
    check_effort(effort)
    session, opened = Session(cluster, workers, client, progress), Run(run)
    store, curves, folder = ResultStore(opened.folder), opened.store, opened.folder
    chosen, design = _model(model, store), Design.of(opened.results, against, errors)
    divided = {
        n: column(opened.results, n)[design.rows] for n in ([bins] if bins else design.names)
    }
    priors = run_priors(store, chosen)
    if chosen.name == "ou_robust":  # its own filter would overstate the scatter of tau
        chosen = replace(chosen, errors=JitterAndLaterOutliers())
    seed, work = store.attrs["seed"], folder_of(opened) / "work"
    shuffled = shuffled_rows(curves, seed)
    places = np.searchsorted(design.rows, shuffled[np.isin(shuffled, design.rows)])

    def compute(plans: Sequence[Any], stage: str, within: str = "draws") -> list[Outcomes]:
        return run_trials(session, curves, work / within, plans, stage)

    with session.holding(folder, [chosen, *PANEL * shares]):
        withdraw(STUDY, folder)
        with session.keeping_workers():
            session.activity.note = "Fitting the population"
            draws = Draws(design, chosen.for_bands(design.bands), priors, seed, compute)
            fit, kinds = fit_relations(draws, places, math.ceil(effort)), Shares([], 0, [])
            if shares:
                periodic, first = MODELS["sinusoid_ou_jitter"], np.sort(shuffled[:FIRST_CURVES])
                period = run_priors(store, periodic).scanned_periods(periodic)
                error = float(np.median([np.median(own.mag_err) for own in curves.pick(first)]))
                kinds = fit_shares(
                    partial(compute, within="kinds"),
                    shuffled,
                    period,
                    error,
                    seed,
                    effort,
                )
        session.cluster.close()
        session.activity.note = "Writing the results of the population"
        fields = findings.relations(fit, curves.objects["baseline"][design.rows])
        ensemble = Ensemble(fit, curves, places, seed, effort)
        bands, slopes = spectrum.describe(*ensemble.binned())
        found = Findings(
            **fields | {"cautions": fields["cautions"] + kinds.cautions},
            input_digest=store.attrs["input_digest"],
            models=[],
            shares=kinds.rows,
            n_shared=kinds.n_curves,
            structure_function=list(ensemble.rows(divided)),
            n_structured=len(ensemble.places),
            power_spectrum=bands,
            slopes=slopes,
        )
        _save_figures(opened, found)
        result = save(opened, found, findings.objects(fit, len(opened)), tables(found))
        forget_others(work / "draws", [own.outcomes for own in draws.rounds])
    session.display.conclude(f"\n{result}")
    for caution in found.cautions:
        session.display.caution(caution)
    session.display.conclude(f"Results: {result.folder}")
    end_with_report(folder.path, session.display, report)
    return result


def _model(given: Any, store: ResultStore) -> Model:
    if given is None:
        given = usual_for(store.bands) if store.bands else "ou_robust"
    model, *others = select_for(given, store.bands, store.definitions())
    if others or not {*OU_STEMS} <= {*model.process.names}:
        raise InputError(
            f"--model must be one model that has a sigma and a tau, such as ou_robust, ou or dho; "
            f"{'these are several' if others else f'{model.name} has {", ".join(model.names)}'}"
        )
    return model


def _save_figures(run: Run, found: Findings) -> None:
    from qso_dask.analysis.figures.style import save_figure
    from qso_dask.studies.population.figures import figures

    for name, (figure, _) in figures(found).items():
        save_figure(figure, folder_of(run) / "figures" / f"{name}.png", dpi=150)
