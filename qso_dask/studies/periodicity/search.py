"""The search for periods: Bayes factors, their false-alarm probabilities, and completeness."""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
import xarray as xr

from qso_dask.analysis.run import Run
from qso_dask.curves.store import CurveStore
from qso_dask.engine.session import Session
from qso_dask.engine.trials import Outcomes, run_trials
from qso_dask.errors import InputError
from qso_dask.inference.result import Status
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
from qso_dask.runs.folder import RunFolder
from qso_dask.runs.method import Method
from qso_dask.runs.store import ResultStore
from qso_dask.studies.periodicity import STUDY, design
from qso_dask.studies.periodicity import results as saved
from qso_dask.studies.periodicity.aliases import alias_names
from qso_dask.studies.periodicity.design import FAMILIES, NOISE, PERIODIC, Floats, Observed
from qso_dask.studies.periodicity.evidences import finish_evidences, read_observed, search_methods
from qso_dask.studies.periodicity.experiments import Injections, Nulls, Rivals, trial_priors
from qso_dask.studies.periodicity.p_values import Tails, pool_tails, q_values
from qso_dask.studies.survey.compute import withdraw
from qso_dask.studies.survey.report import end_with_report
from qso_dask.text import counted

_KEPT_WORKERS = 64
"""At most this many wait between the stages; the simulations can use them in any survey."""


@public
def periodicity(
    run: RunPath,
    *,
    min_cycles: Annotated[
        float | None, Option("The fewest cycles that a period must make (default 3).", "N")
    ] = None,
    effort: Effort = 1.0,
    cluster: Cluster = "local",
    workers: Workers = None,
    client: Client = None,
    report: Report = True,
    progress: ShowProgress = True,
) -> xr.Dataset:
    """Test each curve for a period, against red noise. Repeat it to resume.

    Returns
    -------
    Dataset
        The columns of the run's periodicity.csv, over `curve`.

    Examples
    --------
    >>> found = qd.periodicity("runs/demo")  # doctest: +SKIP
    >>> candidates = found.curve[found.q_value < 0.05]  # doctest: +SKIP
    """
    from qso_dask.studies.periodicity.figures import save_search_figures

    check_effort(effort)
    session, folder = Session(cluster, workers, client, progress), RunFolder.find(run)
    methods, files = search_methods(ResultStore(folder), min_cycles), saved.Files.of(folder)
    with session.holding(folder, [method.model for method in methods.values()]):
        session.activity.note = "Preparing the search for periods"
        session.later, curves = min(session.cluster.planned_cores, _KEPT_WORKERS), Run(run).store
        withdraw(STUDY, folder)
        evidences = finish_evidences(session, curves, methods)
        results, search = _Test(session, ResultStore(folder), methods, effort).apply(evidences)
        session.activity.note = "Writing the results of the search for periods"
        save_search_figures(Run(folder.path), search)
        saved.save_search(files, results, search)
    session.display.conclude(f"\n{saved.leaders_table(search)}\n{saved.completeness_table(search)}")
    for caution in search.cautions:
        session.display.caution(caution)
    session.display.conclude(f"Table:   {files.table}\nFigures: {files.results}")
    end_with_report(folder.path, session.display, report)
    return results


@dataclass(frozen=True, eq=False)
class _Test:
    session: Session
    store: ResultStore
    methods: dict[str, Method]
    effort: float

    @property
    def seed(self) -> int:
        return self.methods[PERIODIC].settings.seed

    def apply(self, evidences: ResultStore) -> tuple[xr.Dataset, saved.Search]:
        observed, columns = read_observed(evidences)
        cautions = _evidence_cautions(evidences)
        if not observed.searched.size:
            raise InputError(" ".join(["No curve has a Bayes factor.", *cautions]))
        priors = trial_priors({name: method.priors for name, method in self.methods.items()})
        search_priors = self.methods[PERIODIC].describe()["priors"]

        (rivals,) = self._run([(Rivals(priors, self.seed), design.rival_trials(observed))])
        chance = _weigh_rivals(observed, columns, rivals.values)

        pools, nulls = design.pools(observed), Nulls(priors, self.seed)
        null_trials = [self._null_trials(nulls, observed, pool, chance) for pool in pools]
        grid = _injection_grid(observed, search_priors)
        injected = design.injection_trials(observed, *grid, self.effort, self._rng(0))
        self.session.later = 0
        *simulated, found = self._run(
            [*((nulls, t) for t in null_trials), (Injections(priors, self.seed), injected)]
        )
        cautions += _trial_cautions([rivals, *simulated, found])

        tails = pool_tails([*map(len, pools)], null_trials, [own.values for own in simulated])
        columns |= _significance(observed, pools, tails)
        columns["cycles"] = observed.baseline / columns["period"]
        columns["alias"] = alias_names(columns["period"], observed.baseline)
        results = saved.search_results(self.store.whole("curve"), observed, columns)
        threshold = saved.threshold(results)
        cautions += _resolution_cautions(results)
        recovered = _recovered(observed, columns["pool"], tails, injected, found.values, threshold)
        return results, saved.Search(
            input_digest=self.store.attrs["input_digest"],
            models=[NOISE, PERIODIC] if evidences.folder == self.store.folder else [],
            priors=search_priors,
            effort=self.effort,
            cautions=cautions,
            pools=saved.describe_pools(observed, pools, tails),
            completeness=saved.completeness(*grid, *recovered),
            **saved.overview(results, observed),
        )

    def _run(self, plans: list[Any]) -> list[Outcomes]:
        folder, labels = self.store.folder, dict.fromkeys(plan[0].label for plan in plans)
        task, curves = f"Computing the {' and '.join(labels)}", CurveStore.open(folder.curves)
        return run_trials(self.session, curves, saved.Files.of(folder).work, plans, task)

    def _rng(self, *keys: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, *keys])

    def _null_trials(self, nulls: Nulls, observed: Observed, pool: Any, chance: Floats) -> Any:
        seconds = nulls.seconds(observed.n_epochs[pool], observed.baseline[pool])[1].mean()
        count = design.null_count(observed, pool, seconds, self.effort)
        deepest = design.deepest_p(observed.searched.size)
        return design.null_trials(observed, pool, chance, count, deepest, self._rng(1, pool[0]))


def _weigh_rivals(observed: Observed, columns: dict[str, Any], rivals: Floats) -> Floats:
    """Each curve's chance of being periodic. Adds the column of its odds against the best noise."""
    rows, size = observed.favoured, len(observed.baseline)
    against = np.column_stack(
        (observed.log10_bayes_factor[rows], columns["log10_evidence"][rows, None] - rivals)
    )
    against = np.where(np.isnan(against), against[:, :1], against)
    chance, columns["log10_bayes_factor_worst"] = np.zeros(size), np.full(size, np.nan)
    chance[rows] = design.membership(-design.log10_mean(-against), 1, observed.searched.size)
    columns["log10_bayes_factor_worst"][rows] = against.min(axis=1)
    return chance


def _injection_grid(observed: Observed, priors: dict[str, Any]) -> tuple[Floats, Floats]:
    period = priors["period"]
    longest = np.median(observed.baseline[observed.searched]) / period["min_cycles"]
    scale = priors["amplitude"]["scale"]
    return design.injection_grid(period["low"], min(period["high"], longest), scale)


def _significance(
    observed: Observed, pools: list[design.Rows], tails: list[Tails | None]
) -> dict[str, Any]:
    p, error, resolution, number = np.full((4, len(observed.baseline)), np.nan)
    family = np.full(len(p), "", np.dtypes.StringDType())
    for k, (pool, tail) in enumerate(zip(pools, tails, strict=True), 1):
        number[pool] = k
        if tail:
            p[pool], error[pool], worst = tail.p_values(observed.log10_bayes_factor[pool])
            resolution[pool], family[pool] = tail.resolution, np.array(FAMILIES)[worst]
    columns = {"p_value": p, "q_value": q_values(p), "p_error": error, "p_resolution": resolution}
    family[saved.at_floor(columns)] = ""
    return columns | {"p_family": family, "pool": number}


def _recovered(
    observed: Observed,
    pool_numbers: Floats,
    tails: list[Tails | None],
    trials: design.Trials,
    found: Floats,
    threshold: float,
) -> tuple[Floats, Floats]:
    """For each injection, 1 if it would be a candidate; and 1 if, too, at the injected period."""
    detected, rows = np.full(len(trials), np.nan), trials["row"]
    for k, tail in enumerate(tails, 1):
        own = (pool_numbers[rows] == k) & ~np.isnan(found[:, 0])
        if tail:
            detected[own] = tail.p_values(found[own, 0]).value <= threshold
    miss = np.abs(found[:, 1] - 1 / trials["added"][:, 1]) * observed.baseline[rows]
    return detected, detected * (miss < 1)


def _evidence_cautions(store: ResultStore) -> list[str]:
    status = np.array([store.read("status", name, slice(None)) for name in (PERIODIC, NOISE)])
    sentences = []
    if (failed := np.argwhere(status == Status.FAILED)).size:
        model, row = (PERIODIC, NOISE)[failed[0, 0]], failed[0, 1]
        sentences.append(
            f"An evidence failed for {counted(len(set(failed[:, 1])), 'curve')}, such as {model} "
            f"on {store.curve_id(row)!r}: {store.read('failure', model, slice(row, row + 1))[0]}."
        )
    if rough := int((status == Status.NOT_CONVERGED).any(axis=0).sum()):
        sentences.append(
            f"An evidence did not converge for {counted(rough, 'curve')}; "
            "see log10_bayes_factor_error."
        )
    return sentences


def _resolution_cautions(results: xr.Dataset) -> list[str]:
    floored = saved.at_floor(results)
    if not (count := int((floored & (results["q_value"] >= saved.FALSE_DISCOVERY_RATE)).sum())):
        return []
    return [
        f"There are too few nulls to judge {counted(count, 'curve')}, whose p-value is only an "
        "upper limit and may hide a candidate. Repeat with a higher --effort."
    ]


def _trial_cautions(outcomes: list[Outcomes]) -> list[str]:
    if not (causes := [cause for outcome in outcomes for cause in outcome.causes]):
        return []
    return [
        f"{len(causes):,} of {sum(len(o.values) for o in outcomes):,} simulations and fits failed "
        f"and are left out, such as with {causes[0]}. A pool that lost half of its nulls has no "
        "p-values."
    ]
