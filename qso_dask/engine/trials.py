"""Jobs whose tasks are trials on a run's curves, such as simulations, and are kept to resume."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from hashlib import blake2b
from pathlib import Path
from typing import Any, Protocol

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
        """The numbers named in `outputs`. An array of float32 is kept as such."""


class Outcomes:
    """The finished trials of one experiment. A trial that failed has NaN for its outputs."""

    def __init__(self, job: Job, order: NDArray[np.intp], n_outputs: int) -> None:
        """`order` sorts the trials by their curves, which is how the journal holds them."""
        self.job, self._order, self._n_outputs = job, order, n_outputs

    @property
    def values(self) -> Floats:
        """A row of outputs for each trial."""
        return self._gathered[0]

    @property
    def causes(self) -> list[str]:
        """One for each trial that failed."""
        return self._gathered[1]

    def blocks(self, size: int) -> Iterator[tuple[NDArray[np.intp], Floats, list[str]]]:
        """So many trials at a time, however they were partitioned: places, values and causes."""
        spans = {p: (journal.first_row(p), journal.last_row(p)) for p in _paths(self.job)}
        held: dict[Path, journal.Entry | None] = {}
        for start in range(0, len(self._order), size):
            places = self._order[start : start + size]
            near = (p for p, (low, high) in spans.items() if low < start + size and high >= start)
            held = {path: held.get(path) or _read(path) for path in near}
            values = np.full((len(places), self._n_outputs), np.nan)
            failures = np.full(len(places), "", np.dtypes.StringDType())
            status = np.full(len(places), Status.PENDING)
            for entry in filter(None, held.values()):
                for name, block in (("values", values), ("failure", failures), ("status", status)):
                    entry.overlay(name, block, start)
            if (status == Status.PENDING).any():
                fault = "files of finished trials are missing or corrupt"
                raise damaged(self.job.journal, fault, "The same command computes them again")
            yield places, values, failures[status == Status.FAILED].tolist()

    @cached_property
    def _gathered(self) -> tuple[Floats, list[str]]:
        """Leaves one file in place of the partitions' many."""
        job, size = self.job, len(self._order)
        _, values, causes = next(self.blocks(size or 1), (0, np.empty((0, self._n_outputs)), []))
        if len(paths := _paths(job)) > 1:
            whole = journal.Entry(np.arange(size), _with_status(values), causes)
            for path in {*paths} - {journal.write(job.journal, job.fingerprint, whole)}:
                path.unlink(missing_ok=True)
        return values[np.argsort(self._order)], causes


@dataclass(frozen=True, eq=False)
class _Trials:
    """An experiment as a `Computation`."""

    experiment: Experiment

    @property
    def label(self) -> str:
        return self.experiment.label

    def __call__(self, curve: LightCurve, trial: np.void) -> Floats:
        return np.asarray_chkfinite(self.experiment(curve, trial))

    def tabulate(self, outcomes: Sequence[Any]) -> dict[str, NDArray[Any]]:
        missing = np.full(len(self.experiment.outputs), np.nan, np.float32)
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
        everything.append(Outcomes(job, order, len(experiment.outputs)))
        rows_of[job.fingerprint] = trials["row"][order]
        places = _left(len(trials), job)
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
    return everything


def _with_status(values: Floats) -> dict[str, NDArray[Any]]:
    failed = np.isnan(values).any(axis=1)
    return {"values": values, "status": np.where(failed, Status.FAILED, Status.OK)}


def forget_others(work: Path, kept: Sequence[Outcomes]) -> None:
    """Delete the trials in `work` that are not these."""
    wanted = {own.job.fingerprint for own in kept}
    for fingerprint, paths in journal.paths_by_fingerprint(work).items():
        for path in paths * (fingerprint not in wanted):
            path.unlink(missing_ok=True)


def _paths(job: Job) -> list[Path]:
    return journal.paths_by_fingerprint(job.journal).get(job.fingerprint, [])


def _read(path: Path) -> journal.Entry | None:
    entry = journal.read_if_whole(path)
    return entry if entry and "values" in entry.values else None


def _left(n_trials: int, job: Job) -> NDArray[np.int64]:
    left = np.ones(n_trials, bool)
    for entry in filter(None, map(_read, _paths(job))):
        left[entry.rows] = False
    return np.flatnonzero(left)
