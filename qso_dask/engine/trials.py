"""Jobs whose tasks are trials on a run's curves, such as simulations, and are kept to resume."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import blake2b
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from qso_dask.curves.curve import LightCurve
from qso_dask.curves.rows import Floats
from qso_dask.curves.store import CurveStore
from qso_dask.engine.job import Job, Partition, Pending, Receipt
from qso_dask.engine.session import Session
from qso_dask.errors import damaged
from qso_dask.inference.result import Status
from qso_dask.runs import journal
from qso_dask.runs.progress import Tally


class Experiment(Protocol):
    @property
    def label(self) -> str: ...

    @property
    def outputs(self) -> Sequence[str]: ...

    def describe(self) -> Any:
        """As plain data, all that the results depend on besides the curves and the trials."""

    def seconds(self, n_epochs: Floats, baseline: Floats) -> tuple[Floats, Floats]:
        """The time that each curve takes once, and the time of each of its trials."""

    def __call__(self, curve: LightCurve, trial: np.void) -> Any:
        """The numbers named in `outputs`."""


class Outcomes(NamedTuple):
    values: Floats
    """A row of outputs for each trial; NaN for one that failed."""
    causes: list[str]


@dataclass(frozen=True, eq=False)
class _Trials:
    """An experiment as a `Computation`."""

    experiment: Experiment

    @property
    def label(self) -> str:
        return self.experiment.label

    def __call__(self, curve: LightCurve, trial: np.void) -> Floats:
        return np.asarray_chkfinite(self.experiment(curve, trial), float)

    def tabulate(self, outcomes: Sequence[Any]) -> dict[str, NDArray[Any]]:
        missing = np.full(len(self.experiment.outputs), np.nan)
        return _with_status(np.array([missing if own is None else own for own in outcomes]))


def run_trials(
    session: Session,
    curves: CurveStore,
    work: Path,
    plans: Sequence[tuple[Experiment, NDArray[np.void]]],
    stage: str,
) -> list[Outcomes]:
    """Do each experiment's trials, whose field `row` names a curve, unless `work` holds them.

    `stage` says in the progress what they are for.
    """
    work.mkdir(parents=True, exist_ok=True)
    n_epochs, baseline = curves.objects["n_epochs"], curves.objects["baseline"]
    digest, pending, everything, rows_of = curves.attrs["digest"], [], [], {}
    sizes, done = Counter[str](), Counter[str]()
    for experiment, trials in plans:
        order = np.argsort(trials["row"], kind="stable")
        facts = digest, experiment.describe(), blake2b(trials.tobytes()).hexdigest()
        job = Job(_Trials(experiment), curves.path, digest, work, journal.fingerprint(*facts))
        everything.append((job, order, len(experiment.outputs)))
        rows_of[job.fingerprint] = trials["row"][order]
        places = _left(len(trials), _entries(job))
        sizes[experiment.label] += len(trials)
        done[experiment.label] += len(trials) - len(places)
        if (left := trials[order[places]]).size:
            once, each = experiment.seconds(n_epochs[left["row"]], baseline[left["row"]])
            seconds = each + once * (np.diff(left["row"], prepend=-1) > 0)
            pending.append(Pending(Partition(job, places, seconds.sum(), left), seconds))

    tally = Tally(session.folder, curves, sizes, done, stage)

    def receive(receipt: Receipt) -> None:
        entry, rows = receipt.entry(), rows_of[journal.fingerprint_of(receipt.path)]
        tally.add(receipt.label, journal.Entry(rows[entry.rows], entry.values, entry.causes))

    session.compute(session.plan(lambda: pending, n_epochs), tally, receive)
    return [_gather(*own) for own in everything]


def _with_status(values: Floats) -> dict[str, NDArray[Any]]:
    failed = np.isnan(values).any(axis=1)
    return {"values": values, "status": np.where(failed, Status.FAILED, Status.OK)}


def _entries(job: Job) -> dict[Path, journal.Entry]:
    paths = journal.paths_by_fingerprint(job.journal).get(job.fingerprint, [])
    whole = {path: journal.read_if_whole(path) for path in paths}
    return {path: entry for path, entry in whole.items() if entry and "values" in entry.values}


def _left(n_trials: int, done: dict[Path, journal.Entry]) -> NDArray[np.int64]:
    finished = np.concatenate([[], *(entry.rows for entry in done.values())])
    return np.setdiff1d(np.arange(n_trials), finished)


def _gather(job: Job, order: NDArray[np.intp], n_outputs: int) -> Outcomes:
    """Leaves one file in place of the partitions' many."""
    values, entries = np.full((len(order), n_outputs), np.nan), _entries(job)
    failures = np.full(len(order), "", np.dtypes.StringDType())
    if _left(len(order), entries).size:
        remedy = "The same command computes them again"
        raise damaged(job.journal, "files of finished trials are missing or corrupt", remedy)
    for entry in entries.values():
        entry.overlay("values", values, 0)
        entry.overlay("failure", failures, 0)
    causes = failures[failures != ""].tolist()
    if len(entries) > 1:
        whole = journal.Entry(np.arange(len(order)), _with_status(values), causes)
        for path in entries.keys() - {journal.write(job.journal, job.fingerprint, whole)}:
            path.unlink(missing_ok=True)
    return Outcomes(values[np.argsort(order)], causes)
