"""The run folder: what is where, and how its parts are replaced together."""

import os
import shutil
import socket
import time
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING
from uuid import uuid4

import psutil
from pydantic import BaseModel, Field

from qso_dask.errors import InputError
from qso_dask.storage.files import sync, sync_tree

if TYPE_CHECKING:
    from qso_dask.curves.store import CurveStore

SILENCE_SECONDS = 60.0
"""A driver on another host is taken for dead when its heartbeat is older than this."""


class Activity(BaseModel):
    """What a live driver says of itself in `driver.json`."""

    host: str = Field(default_factory=socket.gethostname)
    pid: int = Field(default_factory=os.getpid)
    updated: float = 0.0
    note: str = "Reading the light curves"
    cores: int = 0
    tasks_per_second: float | None = None
    seconds_left: float | None = None
    dashboard: str | None = None
    tunnel: str | None = None


@dataclass(frozen=True)
class RunFolder:
    path: Path
    borrowed_curves: Path | None = None
    """For further results on the curves of another run."""

    @classmethod
    def at(cls, path: str | os.PathLike[str]) -> RunFolder:
        return cls(Path(path).expanduser().resolve())

    @classmethod
    def find(cls, path: str | os.PathLike[str]) -> RunFolder:
        """The run at `path`, which may also be that of its `results.zarr`."""
        folder = cls.at(path)
        within = folder.path.name == folder.results.name and not folder.results.exists()
        return cls(folder.path.parent) if within else folder

    @property
    def curves(self) -> Path:
        return self.borrowed_curves or self.path / "curves.zarr"

    @property
    def results(self) -> Path:
        return self.path / "results.zarr"

    @property
    def spare_metadata(self) -> Path:
        """A copy of the results' metadata, so that no one file's loss takes settings or priors."""
        return self.path / "metadata_copy.json"

    @property
    def has_results(self) -> bool:
        """Whether a run has begun here, however much of it has been lost since."""
        return self.results.exists() or self.spare_metadata.exists()

    @property
    def is_results_alone(self) -> bool:
        """Whether `results.zarr` was copied without the rest of its run."""
        return not any(path.exists() for path in (self.curves, self.spare_metadata, self.lock))

    @property
    def is_being_prepared(self) -> bool:
        """Whether a live driver has yet to put its stores in place."""
        return bool(self.driver()) and (self.staging.path.exists() or self.committed.exists())

    @property
    def journal(self) -> Path:
        return self.path / "journal"

    @property
    def tables(self) -> Path:
        return self.path / "tables"

    @property
    def confidence(self) -> tuple[Path, Path]:
        """The confidence table as CSV, and as text."""
        return self.tables / "confidence.csv", self.tables / "confidence.txt"

    @property
    def report(self) -> Path:
        return self.path / "report.html"

    @property
    def logs(self) -> Path:
        return self.path / "logs"

    @property
    def calibrated_priors(self) -> Path:
        return self.path / "calibrated_priors.yaml"

    @property
    def learned_priors(self) -> Path:
        return self.path / "learned_priors.yaml"

    @property
    def priors_files(self) -> tuple[Path, Path]:
        return self.calibrated_priors, self.learned_priors

    @property
    def staging(self) -> RunFolder:
        """Where new stores are built, until `commit` puts them in place together."""
        return RunFolder(self.path / ".staging")

    @property
    def committed(self) -> Path:
        return self.path / ".committed"

    @property
    def lock(self) -> Path:
        return self.path / "qso-dask.lock"

    @property
    def heartbeat(self) -> Path:
        return self.path / "driver.json"

    def open_curves(self) -> CurveStore:
        from qso_dask.curves.store import CurveStore

        if not self.curves.exists():
            raise InputError(
                f"The run lacks its light curves: {self.curves} is missing. Copy it too, or repeat "
                "the command that made the run, such as `qso-dask run`, on the original source"
            )
        return CurveStore.open(self.curves)

    def commit(self) -> None:
        """Replace parts of the run by those in `staging`: all of them, even across a crash."""
        sync_tree(self.staging.path)
        self.staging.path.rename(self.committed)
        sync(self.path)
        self.finish_commit()

    def finish_commit(self) -> None:
        if not self.committed.exists():
            return
        self.staging.path.mkdir(exist_ok=True)
        for new in sorted(self.committed.iterdir()):
            old = self.path / new.name
            if old.exists():
                old.rename(self.staging.path / uuid4().hex)
            new.rename(old)
        sync(self.path)
        self.committed.rmdir()
        self.discard_staging()

    def discard_staging(self) -> None:
        shutil.rmtree(self.staging.path, ignore_errors=True)

    def driver(self) -> Activity | None:
        """The driver that is working on this run, if one is."""
        try:
            activity = Activity.model_validate_json(self.heartbeat.read_bytes())
        except OSError, ValueError:
            return None
        if activity.host == socket.gethostname() and not _is_running(activity.pid):
            return None
        return activity if time.time() - activity.updated < SILENCE_SECONDS else None


def _is_running(pid: int) -> bool:
    try:
        return bool(psutil.Process(pid).status() != psutil.STATUS_ZOMBIE)
    except psutil.Error as error:
        return isinstance(error, psutil.AccessDenied)
