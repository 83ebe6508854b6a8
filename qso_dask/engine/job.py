"""The one kind of job: a computation on some of a run's curves, cut into partitions."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray

import qso_dask
from qso_dask.curves.curve import LightCurve
from qso_dask.curves.rows import Floats
from qso_dask.curves.store import CurveStore
from qso_dask.errors import InputError, cause_of
from qso_dask.runs import journal

MAX_EPOCHS = 1_000_000
"""A partition's curves hold about this many epochs at most, which bounds a worker's memory."""

_WAVE_SECONDS, _MOST_WAVES = 8.0, 8


class Computation(Protocol):
    """What a task does to its curve, such as one model's evidence."""

    @property
    def label(self) -> str:
        """The name of its bar on the dashboard."""

    def __call__(self, curve: LightCurve, trial: Any) -> Any:
        """The outcome of one task. An exception fails that task alone."""

    def tabulate(self, outcomes: Sequence[Any]) -> Mapping[str, NDArray[Any]]:
        """Arrays over some tasks, `status` among them. The outcome of a failed task is None."""


@dataclass(frozen=True, eq=False)
class Job:
    """What the partitions of one computation share."""

    computation: Computation
    curves: Path
    input_digest: str
    journal: Path
    """The folder that takes the results."""
    fingerprint: str
    """Of all that they depend on. Only results under this one count as done."""
    package_version: str = qso_dask.__version__


@dataclass(frozen=True, eq=False)
class Receipt:
    """What the driver needs to know of a partition whose results are in the journal."""

    label: str
    path: Path
    n_tasks: int
    expected_seconds: float
    compute_seconds: float

    def entry(self) -> journal.Entry:
        try:
            return journal.read(self.path)
        except FileNotFoundError:
            raise InputError(
                f"A worker wrote {self.path}, but it is not there. The run folder must stay in "
                "place, on a file system that the workers share with this host"
            ) from None


@dataclass(frozen=True, eq=False)
class Partition:
    """Some tasks of a job, worth seconds of work together. Running one twice does no harm."""

    job: Job
    places: range | NDArray[np.int64]
    """Rising; where the job's results hold these tasks."""
    seconds: float
    trials: NDArray[np.void] | None = None
    """A record for each, whose `row` names its curve. Without these, the places do."""

    @property
    def label(self) -> str:
        return self.job.computation.label

    @property
    def rows(self) -> range | NDArray[np.int64]:
        return self.places if self.trials is None else self.trials["row"]

    def __len__(self) -> int:
        return len(self.places)

    def run(self) -> Receipt:
        """On a worker. An exception from here, unlike one from a task, ends the run."""
        curves, outcomes, causes = self._read(), [], []
        start = time.perf_counter()
        for k, curve in enumerate(curves):
            try:
                trial = None if self.trials is None else self.trials[k]
                outcomes.append(self.job.computation(curve, trial))
            except (Exception, SystemExit) as error:
                outcomes.append(None)
                causes.append(cause_of(error))
        return self._save(outcomes, causes, time.perf_counter() - start)

    def part(self, which: slice, seconds: float) -> Self:
        places, trials = self.places[which], None if self.trials is None else self.trials[which]
        unbroken = range(int(places[0]), int(places[-1]) + 1)
        places = unbroken if len(unbroken) == len(places) else places
        return replace(self, places=places, trials=trials, seconds=seconds)

    def split(self, pieces: int) -> list[Self]:
        ends = np.linspace(0, len(self), min(pieces, len(self)) + 1).astype(int).tolist()
        each = self.seconds / len(self)
        return [
            self.part(slice(start, stop), each * (stop - start)) for start, stop in pairwise(ends)
        ]

    def give_up(self, cause: str) -> Receipt:
        """On the driver: save the tasks as failed."""
        return self._save([None] * len(self), [cause] * len(self), 0.0)

    def _read(self) -> list[LightCurve]:
        """The curves, provided that they and the code are the driver's."""
        job = self.job
        if job.package_version != qso_dask.__version__:
            raise InputError(
                f"qso-dask is version {qso_dask.__version__}, but {job.package_version} "
                "where the run was started; install the same version on both"
            )
        store = CurveStore.open(job.curves)
        if store.attrs["digest"] != job.input_digest:
            raise InputError(f"{job.curves} is not the one that the run was started on")
        return store.pick(np.asarray(self.rows))

    def _save(self, outcomes: list[Any], causes: list[str], seconds: float) -> Receipt:
        job = self.job
        entry = journal.Entry(np.asarray(self.places), job.computation.tabulate(outcomes), causes)
        path = journal.write(job.journal, job.fingerprint, entry)
        return Receipt(self.label, path, len(self), self.seconds, seconds)


class Pending(NamedTuple):
    """Tasks that may share a partition, and the expected seconds of each."""

    tasks: Partition
    seconds: Floats


def plan(
    pending: Callable[[], Iterable[Pending]], n_epochs: NDArray[Any], cores: int, longest: float
) -> list[Partition]:
    """Partitions in the order of the curves, which have `n_epochs`.

    `pending` is called twice, so that a large survey's tasks need not all be in memory.
    """
    total = sum(own.seconds.sum() for own in pending())
    target = partition_seconds(total, cores, longest)
    # Even cheap models go in several waves, so that some curves have all their models early.
    waves, partitions = int(np.clip(total / _WAVE_SECONDS, 1, _MOST_WAVES)), []
    for tasks, seconds in pending():
        rows = np.asarray(tasks.rows)
        groups = np.cumsum(n_epochs[rows]) // MAX_EPOCHS + rows * waves // n_epochs.size
        for part in _cut(seconds, target, groups):
            partitions.append(tasks.part(part, float(seconds[part].sum())))
    return sorted(partitions, key=lambda partition: partition.rows[0])


def partition_seconds(total_seconds: float, cores: int, longest: float) -> float:
    """How much work a partition should hold.

    Short partitions lose little at a kill and balance a small run. A large run needs long ones,
    to spare the scheduler.

    >>> [partition_seconds(*run, longest=60) for run in [(4, 2), (740, 2), (8e5, 2000)]]
    [0.5, 2.0, 50.0]
    """
    large = max(2.0, total_seconds / 4_000, cores / 100)
    return min(max(0.5, total_seconds / (8 * cores)), large, longest)


def _cut(seconds: Floats, target: float, groups: NDArray[np.int64]) -> list[slice]:
    """Slices of about equal time, none much above `target` or across a change in `groups`."""
    edges = [0, *(np.flatnonzero(np.diff(groups)) + 1), seconds.size]
    starts: list[int] = []
    for first, end in pairwise(edges):
        group = seconds[first:end]
        share = group.sum() / np.ceil(group.sum() / target)
        parts = (np.cumsum(group) - group / 2) // share
        starts += (first + np.flatnonzero(np.diff(parts, prepend=-1))).tolist()
    return [slice(*ends) for ends in pairwise([*starts, seconds.size])]
