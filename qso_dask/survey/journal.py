"""Finished partitions, one small file each, until the driver moves them into `results.zarr`.

Workers never write to the Zarr store: two writers in one chunk lose values silently.
"""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from hashlib import blake2b
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qso_dask.evidence.result import Status
from qso_dask.survey.folder import atomic_file

_LONGEST_CAUSE = 300


@dataclass(frozen=True, eq=False)
class Entry:
    """One model's results for the ascending `rows` of the store, all within one chunk."""

    rows: NDArray[np.int64]
    values: Mapping[str, NDArray[Any]]
    """By variable of the store, `failure` aside."""
    causes: list[str]
    """One for each failed task."""

    def column(self, variable: str) -> NDArray[Any]:
        if variable != "failure":
            return self.values[variable]
        failure = np.full(self.rows.size, "", np.dtypes.StringDType())
        failure[self.values["status"] == Status.FAILED] = self.causes
        return failure

    def overlay(self, variable: str, block: NDArray[Any], start: int) -> None:
        """Put this entry's values into `block`, whose first row is the store's row `start`."""
        low, high = np.searchsorted(self.rows, [start, start + len(block)])
        if low < high:
            rows = self.rows[low:high] - start
            unbroken = rows[-1] - rows[0] + 1 == rows.size
            block[slice(rows[0], rows[-1] + 1) if unbroken else rows] = self.column(variable)[
                low:high
            ]


def fingerprint(*facts: object) -> str:
    """The first part of an entry's name: a hash of all that its rows and values depend on.

    A worker that outlives its driver thus cannot add to a run that has changed since.
    """
    return blake2b(json.dumps(facts, sort_keys=True).encode(), digest_size=8).hexdigest()


def write(folder: Path, fingerprint: str, entry: Entry) -> Path:
    """The file is one record in numpy's format, with a whole array in each field."""
    causes = np.array([cause[:_LONGEST_CAUSE] for cause in entry.causes], str)
    columns = {"_rows": entry.rows, "_causes": causes, **entry.values}
    record = np.empty(1, [(name, column.dtype, column.shape) for name, column in columns.items()])
    for name, column in columns.items():
        record[name][0] = column
    path = folder / f"{fingerprint}-{entry.rows[0]}-{entry.rows[-1]}.npy"
    with atomic_file(path) as file:
        np.save(file, record)
        file.flush()
        os.fsync(file)
    return path


def read(path: Path) -> Entry:
    record = np.load(path)
    values = {name: record[name][0] for name in record.dtype.names}
    return Entry(values.pop("_rows"), values, values.pop("_causes").tolist())


def read_if_whole(path: Path) -> Entry | None:
    """None for a file that the driver has just absorbed, or that a copy of the run cut short."""
    try:
        return read(path)
    except (FileNotFoundError, EOFError, ValueError):
        return None


def paths_by_fingerprint(folder: Path) -> dict[str, list[Path]]:
    found: dict[str, list[Path]] = {}
    for path in sorted(folder.glob("*-*-*.npy")):
        found.setdefault(path.name.split("-")[0], []).append(path)
    return found


def first_row(path: Path) -> int:
    return int(path.stem.split("-")[1])


def clear(folder: Path) -> None:
    for path in (*folder.glob("*.npy"), *folder.glob(".*.partial")):
        path.unlink(missing_ok=True)
