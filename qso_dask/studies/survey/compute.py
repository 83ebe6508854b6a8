"""Computing the evidences that a run lacks."""

import json
import shutil
from contextlib import closing, suppress
from functools import partial

from qso_dask.engine.evidences import efforts, pending
from qso_dask.engine.job import Receipt
from qso_dask.engine.session import Session
from qso_dask.runs.folder import RunFolder
from qso_dask.runs.progress import Progress, ResultsTally
from qso_dask.runs.resume import Work
from qso_dask.runs.store import ResultStore
from qso_dask.studies.survey.compactor import Compactor
from qso_dask.study import Study, studies


def compute(session: Session, work: Work, retry: bool = False) -> Progress:
    """Finish the tasks of the methods of `work`."""
    store = work.store
    if work.damage.faults:
        session.display.say(f"Repairing {store.folder.results}, where {work.damage}")
    left = partial(pending, store, work.methods, retry, work.only)
    names = (method.model.name for method in work.methods)
    tally = ResultsTally(store, {name: efforts(retry and name not in work.only) for name in names})
    if partitions := session.plan(left, store.whole("n_epochs")):
        # Lost results come back as they were.
        restored = set() if retry else {model for model, _ in work.damage.lost}
        _remove_stale(store, {partition.label for partition in partitions} - restored)

        def receive(receipt: Receipt) -> None:
            tally.add(receipt.label, receipt.entry())
            compactor.add(receipt)

        with closing(Compactor(store, partitions)) as compactor:
            session.compute(partitions, tally, receive, retry)
    return tally.progress(None)


def withdraw(study: Study, folder: RunFolder) -> None:
    """Remove a study's results, which no longer hold, and the report. Its work stays."""
    for path in (*(folder.path / name for name in study.outputs), folder.report):
        if path.is_dir():
            shutil.rmtree(path, ignore_errors=True)
        else:
            path.unlink(missing_ok=True)


def _remove_stale(store: ResultStore, changing: set[str]) -> None:
    for stale in (*store.folder.confidence, store.folder.report):
        stale.unlink(missing_ok=True)
    for study in (own for own in studies() if own.outputs):
        with suppress(OSError, ValueError, KeyError):
            used = json.loads((store.folder.path / study.outputs[0]).read_bytes())
            if used["input_digest"] != store.attrs["input_digest"] or changing & {*used["models"]}:
                withdraw(study, store.folder)
