"""How far a run is: the counts behind the terminal, the survey page and `qso-dask status`."""

import os
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
from pydantic import BaseModel, computed_field

from qso_dask.curves.store import CurveStore
from qso_dask.errors import InputError
from qso_dask.inference.result import Status
from qso_dask.runs.damage import check_run
from qso_dask.runs.folder import Activity, RunFolder
from qso_dask.runs.journal import Entry
from qso_dask.runs.store import ResultStore
from qso_dask.text import counted, duration

_MOST_FAILURES = 10


class ModelProgress(BaseModel):
    name: str
    pending: int
    ok: int
    not_converged: int
    too_few_epochs: int
    failed: int
    best: int
    """Among the curves that have an evidence for every model."""

    @property
    def tasks(self) -> int:
        return sum(getattr(self, status.name.lower()) for status in Status)


class Failure(BaseModel):
    """The tasks of one model that failed for one cause."""

    model: str
    cause: str
    first_curve: str
    count: int = 0


class Progress(BaseModel):
    run: str
    simulated: bool
    n_curves: int
    models: list[ModelProgress]
    failures: list[Failure]
    """The first few kinds."""
    driver: Activity | None
    stage: str = ""
    """What the tasks are for, unless they are the run's evidences."""

    def total(self, count: str) -> int:
        return sum(getattr(model, count) for model in self.models)

    @property
    def tasks(self) -> int:
        return sum(model.tasks for model in self.models)

    @property
    def done(self) -> int:
        return self.tasks - self.total("pending")

    @computed_field  # type: ignore[prop-decorator]
    @property
    def state(self) -> str:
        if self.models and self.done == self.tasks and not self.stage:
            return "finished"
        return "running" if self.driver else "stopped"

    @property
    def pace(self) -> str:
        """The cores, rate and time remaining of a live driver, as far as they are known."""
        if not (driver := self.driver) or self.done == self.tasks:
            return ""
        parts = [counted(driver.cores, "core")]
        if driver.tasks_per_second is not None:
            parts.append(f"{driver.tasks_per_second:,.0f} tasks/s")
        if driver.seconds_left is not None:
            parts.append(f"{duration(driver.seconds_left)} remaining")
        return ", ".join(parts)


def read_progress(run: str | os.PathLike[str]) -> Progress:
    """From the run's folder alone. It has no models until its driver has made or mended its stores.

    Unless a driver is still computing, every file is read, and damage raises an InputError.
    """
    folder = RunFolder.find(run)
    driver, preparing = folder.driver(), folder.is_being_prepared
    try:
        store = ResultStore(folder, to_repair=True)
        progress = ResultsTally(store).progress(driver)
        if progress.state != "running":
            check_run(store)
    except InputError:
        if not (preparing or folder.is_being_prepared or (driver and not folder.has_results)):
            raise
        nothing: dict[str, Any] = {"simulated": False, "n_curves": 0, "models": [], "failures": []}
        return Progress(run=str(folder.path), driver=driver or folder.driver(), **nothing)
    return progress


class Tally:
    """Running counts of some jobs' tasks, to which each is added once."""

    def __init__(
        self,
        folder: RunFolder,
        curves: CurveStore | ResultStore,
        sizes: Mapping[str, int],
        done: Mapping[str, int] = {},
        stage: str = "",
    ) -> None:
        """`sizes` gives the number of tasks under each label, and `done` those already finished."""
        self._folder, self._curves, self.stage, self._labels = folder, curves, stage, list(sizes)
        self._counts = np.zeros((len(sizes), len(Status)), np.int64)
        self._counts[:, Status.OK] = [done.get(label, 0) for label in sizes]
        self._counts[:, Status.PENDING] = [*sizes.values()] - self._counts[:, Status.OK]
        self._wins = np.zeros(len(sizes), np.int64)
        self._failures: dict[tuple[str, str], Failure] = {}

    def add(self, label: str, entry: Entry) -> None:
        index, status = self._labels.index(label), entry.values["status"]
        self._counts[index] += np.bincount(status, minlength=len(Status))
        self._counts[index, Status.PENDING] -= status.size
        for row, cause in zip(entry.rows[status == Status.FAILED], entry.causes, strict=True):
            if (label, cause) not in self._failures and len(self._failures) < _MOST_FAILURES:
                first = self._curves.curve_id(row)
                self._failures[label, cause] = Failure(model=label, cause=cause, first_curve=first)
            if failure := self._failures.get((label, cause)):
                failure.count += 1

    def progress(self, driver: Activity | None) -> Progress:
        names = [status.name.lower() for status in Status]
        rows = zip(self._labels, self._counts.tolist(), self._wins.tolist(), strict=True)
        return Progress(
            run=str(self._folder.path),
            simulated=bool(self._curves.attrs["simulated"]),
            n_curves=len(self._curves),
            models=[
                ModelProgress(name=label, best=wins, **dict(zip(names, counts, strict=True)))
                for label, counts, wins in rows
            ],
            failures=list(self._failures.values()),
            driver=driver,
            stage=self.stage,
        )


class ResultsTally(Tally):
    """Of a run's evidences, with each model's wins. It holds 12 bytes a curve."""

    def __init__(self, store: ResultStore, redone: Mapping[str, Collection[Status]] = {}) -> None:
        """Count what is stored, except a model's tasks with a status that is to be `redone`."""
        super().__init__(store.folder, store, dict.fromkeys(store.models, store.n_curves))
        self._highest = np.full(store.n_curves, -np.inf)
        self._leader = np.zeros(store.n_curves, np.int16)
        self._n_evidences = np.zeros(store.n_curves, np.int16)

        journalled = store.journalled()
        for model in store.models:
            for block in store.blocks():
                status = store.read("status", model, block, journalled)
                kept = ~np.isin(status, [Status.PENDING, *redone.get(model, ())])
                if not kept.any():
                    continue
                evidence = store.read("log10_evidence", model, block, journalled)
                causes = []
                if (failed := kept & (status == Status.FAILED)).any():
                    causes = store.read("failure", model, block, journalled)[failed].tolist()
                values = {"status": status[kept], "log10_evidence": evidence[kept]}
                self.add(model, Entry(block.start + np.flatnonzero(kept), values, causes))

    def add(self, label: str, entry: Entry) -> None:
        """A tie goes to the earlier model, as in the tables."""
        super().add(label, entry)
        status, evidence = entry.values["status"], entry.values["log10_evidence"]
        known = ((status == Status.OK) | (status == Status.NOT_CONVERGED)) & ~np.isnan(evidence)
        index, rows, evidence = self._labels.index(label), entry.rows[known], evidence[known]
        highest = self._highest[rows]
        ahead = (evidence > highest) | ((evidence == highest) & (index < self._leader[rows]))
        self._highest[rows[ahead]], self._leader[rows[ahead]] = evidence[ahead], index
        self._n_evidences[rows] += 1
        complete = rows[self._n_evidences[rows] == self._wins.size]
        self._wins += np.bincount(self._leader[complete], minlength=self._wins.size)
