"""Finished partitions, one small file each, until the driver moves them into `results.zarr`.

Workers never write to the Zarr store: two writers in one chunk lose values silently.
"""

import io
import json
from collections.abc import Mapping
from dataclasses import dataclass
from hashlib import blake2b
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qso_dask.errors import InputError, damaged
from qso_dask.inference.result import Status
from qso_dask.storage.files import with_checksum, without_checksum, write_synced

_LONGEST_CAUSE = 300
_SUFFIX = ".crc.npy"
"""Format version 1 has plain `.npy` files, without a checksum."""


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
    """The file is one record in numpy's format, with an array in each field; then a checksum."""
    causes = np.array([cause[:_LONGEST_CAUSE] for cause in entry.causes], str)
    columns = {"_rows": entry.rows, "_causes": causes, **entry.values}
    record = np.empty(1, [(name, column.dtype, column.shape) for name, column in columns.items()])
    for name, column in columns.items():
        record[name][0] = column
    path, content = folder / f"{fingerprint}-{_span(entry)}{_SUFFIX}", io.BytesIO()
    np.save(content, record)
    write_synced(path, with_checksum(content.getvalue()))
    return path


def read(path: Path) -> Entry:
    """Raises an InputError if the file is damaged."""
    content = path.read_bytes()
    try:
        if path.name.endswith(_SUFFIX):
            content = without_checksum(content)
        record = np.load(io.BytesIO(content))
        values = {name: record[name][0] for name in record.dtype.names}
        entry = Entry(values.pop("_rows"), values, values.pop("_causes").tolist())
        if _is_consistent(entry) and f"-{_span(entry)}." in path.name:
            return entry
    except Exception:  # numpy parses the header as Python, which can fail in many ways.
        pass
    remedy = "The same command computes its tasks again"
    raise damaged(path.parent, f"{path.name} is cut short or corrupt", remedy)


def read_if_whole(path: Path) -> Entry | None:
    """None for a file that the driver has just absorbed, or whose tasks must be done again."""
    try:
        return read(path)
    except FileNotFoundError, InputError:
        return None


def _span(entry: Entry) -> str:
    return f"{entry.rows[0]}-{entry.rows[-1]}"


def _is_consistent(entry: Entry) -> bool:
    status = entry.values["status"]
    return bool(
        (np.diff(entry.rows) > 0).all()
        and all(len(column) == entry.rows.size for column in entry.values.values())
        and Status.PENDING < status.min() <= status.max() <= Status.FAILED
        and (status == Status.FAILED).sum() == len(entry.causes)
    )


def paths_by_fingerprint(folder: Path) -> dict[str, list[Path]]:
    found: dict[str, list[Path]] = {}
    for path in sorted(folder.glob("*-*-*.npy")):
        found.setdefault(fingerprint_of(path), []).append(path)
    return found


def fingerprint_of(path: Path) -> str:
    return path.name.split("-")[0]


def first_row(path: Path) -> int:
    return int(path.stem.split("-")[1])


def last_row(path: Path) -> int:
    return int(path.name.split(".")[0].split("-")[2])


def clear(folder: Path) -> None:
    for path in (*folder.glob("*.npy"), *folder.glob(".*.partial")):
        path.unlink(missing_ok=True)
