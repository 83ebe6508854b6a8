"""The curve store: cleaned light curves in Zarr, as flat arrays and offsets.

docs/store.md gives the format. Workers import this module, so it stays free of table libraries.
"""

from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import pairwise
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import zarr
from numpy.typing import NDArray

from qso_dask.curves.curve import LightCurve
from qso_dask.curves.rows import ROW, Block
from qso_dask.errors import InputError

FORMAT = "qso-dask curve store"
FORMAT_VERSION = 1
FIELDS = {"epochs": ("time", "mag", "mag_err"), "dropped": ("time", "mag", "mag_err", "reason")}
"""The two groups of ragged arrays; each also has `offsets`."""


class CurveStore:
    """A store, open for reading. Nothing but its metadata is read until it is asked for."""

    def __init__(self, path: Path, group: zarr.Group) -> None:
        self.path = path
        self._group = group

    @classmethod
    def open(cls, path: str | PathLike[str]) -> Self:
        path = Path(path)
        try:
            group = zarr.open_group(path, mode="r", zarr_format=3)
        except (OSError, ValueError):
            group = None
        if group is None or group.attrs.get("format") != FORMAT:
            raise InputError(f"{path} is not a curve store; `qso-dask ingest` makes one")
        if (version := group.attrs.get("format_version")) != FORMAT_VERSION:
            raise InputError(
                f"The curve store {path} has format version {version}, and this qso-dask reads "
                f"version {FORMAT_VERSION}. Ingest its source again."
            )
        return cls(path, group)

    def __len__(self) -> int:
        return self.array("id").shape[0]

    @cached_property
    def attrs(self) -> dict[str, Any]:
        return self._group.attrs.asdict()

    @cached_property
    def ids(self) -> NDArray[Any]:
        """The ids, as strings exactly as they were written."""
        return self._slice("id")

    @cached_property
    def digests(self) -> NDArray[np.uint64]:
        """Each curve's `LightCurve.digest`."""
        return self._slice("digest")

    @property
    def objects(self) -> Mapping[str, NDArray[Any]]:
        """The per-object columns. Each look-up reads one from disk."""
        return _Columns(self)

    def column_attributes(self, name: str) -> dict[str, Any]:
        """The `description` and, if it has any, the `units` of a per-object column."""
        return self.array(f"objects/{name}").attrs.asdict()

    def array(self, name: str) -> "zarr.Array[Any]":
        """One of the store's arrays, such as `id` or `objects/redshift`, unread."""
        array = self._group[name]
        assert isinstance(array, zarr.Array)
        return array

    def read(self, start: int, stop: int) -> list[LightCurve]:
        """The curves from `start` up to `stop`, read as one slice and checked."""
        offsets, arrays = self._ragged("epochs", start, stop)
        curves = [LightCurve(*(x[a:b] for x in arrays)) for a, b in pairwise(offsets.tolist())]
        self.check([curve.digest for curve in curves], slice(start, stop))
        return curves

    def check(self, digests: list[int], where: slice | NDArray[Any]) -> None:
        """Refuse curves that were read wrongly: Zarr takes a missing file for a file of zeros."""
        if digests != np.asarray(self.array("digest").oindex[where]).tolist():
            raise self._damaged("its curves do not match their digests")

    def block(self, group: str, start: int, stop: int) -> Block:
        """The `epochs` or the `dropped` rows of the curves from `start` up to `stop`."""
        offsets, arrays = self._ragged(group, start, stop)
        rows = np.zeros(offsets[-1], ROW)
        for name, values in zip(FIELDS[group], arrays, strict=True):
            rows[name] = values
        counts = np.diff(offsets)
        return Block(rows, np.arange(counts.size, dtype=np.uint16).repeat(counts), counts.size)

    def _ragged(self, group: str, start: int, stop: int) -> tuple[NDArray[Any], list[NDArray[Any]]]:
        offsets = self._slice(f"{group}/offsets", min(start, len(self)), stop + 1)
        first, last = int(offsets[0]), int(offsets[-1])
        return offsets - first, [self._slice(f"{group}/{n}", first, last) for n in FIELDS[group]]

    def _slice(self, name: str, start: int = 0, stop: int | None = None) -> NDArray[Any]:
        try:
            return np.asarray(self.array(name)[start:stop])
        except (RuntimeError, ValueError) as error:
            raise self._damaged(f"{name}: {error}") from None

    def _damaged(self, cause: str) -> InputError:
        return InputError(
            f"The curve store {self.path} is damaged ({cause}). Copy or ingest it again."
        )


class _Columns(Mapping[str, NDArray[Any]]):
    def __init__(self, store: CurveStore) -> None:
        self._store = store
        self._names: list[str] = store.attrs["columns"]

    def __getitem__(self, name: str) -> NDArray[Any]:
        if name not in self._names:
            raise KeyError(name)
        return self._store._slice(f"objects/{name}")

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)
