"""The two evidences behind a run's Bayes factors for a period, and the priors of the whole test."""

import json
import math
from dataclasses import replace
from typing import Any

import numpy as np

from qso_dask.curves.curve import MIN_EPOCHS
from qso_dask.curves.store import CurveStore
from qso_dask.engine.session import Session
from qso_dask.errors import InputError
from qso_dask.inference.result import STATISTICS
from qso_dask.models.priors import Priors, load_priors
from qso_dask.runs import journal
from qso_dask.runs.claim import claim
from qso_dask.runs.folder import RunFolder
from qso_dask.runs.method import Method
from qso_dask.runs.resume import method_differences, open_run
from qso_dask.runs.store import ResultStore
from qso_dask.studies.periodicity.design import FAMILIES, NOISE, PERIODIC, Observed
from qso_dask.studies.periodicity.results import Files
from qso_dask.studies.survey.compute import compute
from qso_dask.studies.survey.extend import run_methods
from qso_dask.studies.survey.tables import update_table

_ALL = slice(None)


def search_methods(store: ResultStore, min_cycles: float | None) -> dict[str, Method]:
    """The run's own, but always by the adaptive estimator, and with a least number of cycles."""
    if min_cycles is not None and not 0 < min_cycles < math.inf:
        raise InputError(f"--min-cycles must be a positive number, not {min_cycles}")
    methods = {
        m.model.name: replace(m, settings=m.settings.model_copy(update={"estimator": "adaptive"}))
        for m in run_methods(store, [PERIODIC, *FAMILIES])
    }
    periodic = methods[PERIODIC]
    priors = periodic.priors.describe(periodic.model)
    period = load_priors().describe(periodic.model)["period"]
    period |= {key: value for key, value in priors["period"].items() if key != "family"}
    period["min_cycles"] = float(min_cycles or period["min_cycles"])
    needed = period["low"] * period["min_cycles"]
    if not ((store.whole("n_epochs") >= MIN_EPOCHS) & (store.whole("baseline") > needed)).any():
        raise InputError(
            f"No curve can be searched: that takes {MIN_EPOCHS} epochs, over more than {needed:g} "
            f"days for {period['min_cycles']:g} cycles of the shortest period. Lower --min-cycles, "
            "or give a new run a shorter --period-range"
        )
    changed = Priors.only(periodic.model, priors | {"period": period})
    return methods | {PERIODIC: replace(periodic, priors=changed)}


def finish_evidences(
    session: Session, curves: CurveStore, methods: dict[str, Method]
) -> ResultStore:
    """The store that holds both, for every curve.

    It is the run's own if the run would compute them just so. Otherwise it is a store among the
    search's work, so that evidences of different priors never take each other's place.
    """
    folder, pair = session.folder, [methods[NOISE], methods[PERIODIC]]
    store = ResultStore(folder)

    def is_the_runs(method: Method) -> bool:
        name, (usual,) = method.model.name, run_methods(store, method.model)
        stored = store.model_attributes(name) if name in store.models else usual.describe()
        return method.settings == usual.settings and not method_differences(
            json.loads(json.dumps(stored)), method
        )

    if all(map(is_the_runs, pair)):
        compute(session, work := open_run(folder, curves, pair))
        if not folder.confidence[0].exists():
            update_table(folder)
        return work.store
    facts = [[method.describe(), method.settings.model_dump()] for method in pair]
    name = f"evidences-{journal.fingerprint(facts)}"
    aside = RunFolder(Files.of(folder).work / name, borrowed_curves=folder.curves)
    with claim(aside):
        compute(session, work := open_run(aside, curves, pair))
    return work.store


def read_observed(store: ResultStore) -> tuple[Observed, dict[str, Any]]:
    """What the trials need, and more of each curve's columns."""

    def statistic(name: str, which: str) -> Any:
        return store.read(name, PERIODIC, _ALL)[:, STATISTICS.index(which)].copy()

    with_wave, without = (store.read("log10_evidence", name, _ALL) for name in (PERIODIC, NOISE))
    errors = (store.read("log10_evidence_error", name, _ALL) for name in (PERIODIC, NOISE))
    wave = np.column_stack([statistic(n, "best_fit") for n in ("amplitude", "period", "phase")])
    observed = Observed(with_wave - without, wave, store.whole("n_epochs"), store.whole("baseline"))
    return observed, {
        "log10_evidence": with_wave,
        "log10_bayes_factor_error": np.hypot(*errors),
        "period": statistic("period", "median"),
        "amplitude": statistic("amplitude", "median"),
        "period_probability": store.read("mode_probability", PERIODIC, _ALL),
    }
