"""The curve store: cleaned light curves in Zarr, as flat arrays and offsets.

docs/store.md gives the format. Workers import this module, so it stays free of table libraries.
"""

from collections.abc import Iterator, Mapping
from copy import deepcopy
from functools import cached_property, partial
from hashlib import blake2b
from itertools import pairwise
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from qso_dask.curves.bands import Bands
from qso_dask.curves.curve import LightCurve
from qso_dask.curves.rows import BLOCK_ROWS, ROW, Block, Indices, block_bounds
from qso_dask.errors import InputError
from qso_dask.storage.chunks import TEXT, Chunks
from qso_dask.storage.metadata import FILE, Format, Metadata

FORMAT = Format(
    "qso-dask curve store",
    version=2,
    checksum_group="objects",
    attributes=frozenset(
        {"source", "simulated", "band", "time_system", "cuts", "options"}
        | {"package_version", "digest", "columns", "summary"}
    ),
)
FIELDS = {"epochs": ("time", "mag", "mag_err"), "dropped": ("time", "mag", "mag_err", "reason")}
"""The two groups of ragged arrays; each also has `offsets`, and `band` if there are several."""

_REMEDY = "Copy it again, or remove it and repeat the `ingest` or `simulate` that made it"
_REMEDY_IN_RUN = (
    "Copy it again, or repeat the command that made the run, such as `qso-dask run`, "
    "on the original source"
)


def is_store(path: str | PathLike[str]) -> bool:
    """Whether `path` is a Zarr store, or what is left of a curve store that has lost its root."""
    signs = (FILE, f"digest/{FILE}", f"id/{FILE}", f"epochs/offsets/{FILE}")
    return any((Path(path) / sign).exists() for sign in signs)


def hashed_bytes(values: NDArray[Any]) -> bytes:
    """Ids, or curves' digests, as they enter their half of the store's attribute `digest`."""
    if values.dtype == TEXT:
        return "".join(f"{name}\0" for name in values.tolist()).encode()
    return values.tobytes()


def matches_digest(values: NDArray[Any], digest: str) -> bool:
    """Whether these are all the ids, or all the curves' digests, of the store with `digest`."""
    half = digest[:16] if values.dtype == TEXT else digest[16:]
    return blake2b(hashed_bytes(values), digest_size=8).hexdigest() == half


def fields(group: str, bands: Bands | None) -> tuple[str, ...]:
    return FIELDS[group] + ("band",) * bool(bands)


def block_digests(block: Block, bands: Bands | None = None) -> NDArray[np.uint64]:
    arrays = [block.rows[name] for name in fields("epochs", bands)]
    bounds = zip(block.starts.tolist(), block.stops.tolist(), strict=True)
    curves = (LightCurve.unchecked(*(x[a:b] for x in arrays), bands=bands) for a, b in bounds)
    return np.array([curve.digest for curve in curves], "<u8")


class CurveStore:
    """A store, open for reading. Nothing but its metadata is read until it is asked for.

    Whatever reads a damaged file raises an InputError that names it.
    """

    def __init__(self, metadata: Metadata) -> None:
        self.path, self.metadata = metadata.path, metadata

    @classmethod
    def open(cls, path: str | PathLike[str]) -> Self:
        """The store in the folder `path`, of format version 1 or 2."""
        path = Path(path)
        in_run = path.name == "curves.zarr" and (path.parent / "results.zarr").exists()
        remedy = _REMEDY_IN_RUN if in_run else _REMEDY
        if not is_store(path) or not (metadata := Metadata(path, FORMAT, remedy)).is_ours:
            raise InputError(f"{path} is not a curve store; `qso-dask ingest` makes one")
        if (version := metadata.attrs["format_version"]) > FORMAT.version:
            raise InputError(
                f"The curve store {path} has format version {version}, and this qso-dask reads "
                f"up to version {FORMAT.version}. Ingest its source again."
            )
        metadata.check_without_checksum()
        return cls(metadata)

    def __len__(self) -> int:
        return int(self.metadata.node("id")["shape"][0])

    @cached_property
    def attrs(self) -> dict[str, Any]:
        return deepcopy(self.metadata.attrs)

    @cached_property
    def bands(self) -> Bands | None:
        """None for a store of one band."""
        return Bands.in_attributes(self.metadata.attrs)

    @cached_property
    def ids(self) -> NDArray[Any]:
        """The ids, as strings exactly as they were written."""
        return self._in_digest("id")

    @cached_property
    def digests(self) -> NDArray[np.uint64]:
        """Each curve's `LightCurve.digest`."""
        return self._in_digest("digest")

    @property
    def objects(self) -> Mapping[str, NDArray[Any]]:
        """The per-object columns. Each look-up reads one from disk."""
        return _Columns(self)

    def curve_id(self, row: int) -> str:
        return str(self.values("id", row, row + 1)[0])

    def column_attributes(self, name: str) -> dict[str, Any]:
        """The `description` and, if it has any, the `units` of a per-object column."""
        return dict(self.metadata.node(f"objects/{name}")["attributes"])

    def values(self, name: str, start: int = 0, stop: int | None = None) -> NDArray[Any]:
        """The array `name`, such as `id` or `objects/redshift`, from `start` up to `stop`."""
        chunks = Chunks(self.metadata, name)
        return chunks.read(slice(start, stop), partial(self._may_lack, chunks))

    def read(self, start: int, stop: int) -> list[LightCurve]:
        """The curves from `start` up to `stop`, read as one slice and checked."""
        offsets, arrays = self._ragged("epochs", start, stop)
        curves = [
            LightCurve.unchecked(*(x[a:b] for x in arrays), bands=self.bands)
            for a, b in pairwise(offsets.tolist())
        ]
        self.check([curve.digest for curve in curves], start + np.arange(len(curves)))
        return curves

    def pick(self, rows: Indices) -> list[LightCurve]:
        """The curves at `rows`, which never decrease; those close together are read as one."""
        if not rows.size:
            return []
        ends = self.values("objects/n_epochs", rows[0], rows[-1] + 1).cumsum()[rows - rows[0]]
        picked = []
        for near in np.split(rows, np.flatnonzero(np.diff(ends // BLOCK_ROWS)) + 1):
            first, (once, places) = int(near[0]), np.unique(near, return_inverse=True)
            offsets, arrays = self._ragged("epochs", first, int(near[-1]) + 1)
            spans = zip(
                offsets[once - first].tolist(), offsets[once - first + 1].tolist(), strict=True
            )
            curves = [
                LightCurve.unchecked(*(x[a:b].copy() for x in arrays), bands=self.bands)
                for a, b in spans
            ]
            self.check([curve.digest for curve in curves], once)
            picked += [curves[place] for place in places.tolist()]
        return picked

    def check(self, digests: ArrayLike, rows: Indices) -> None:
        """Refuse the curves that were read at these rising `rows`, unless they have `digests`."""
        if rows.size:
            stored = self.values("digest", rows[0], rows[-1] + 1)[rows - rows[0]]
            if not np.array_equal(np.asarray(digests, np.uint64), stored):
                raise self.metadata.damaged("its epochs do not match their digests")

    def block(self, group: str, start: int, stop: int) -> Block:
        """The `epochs` or the `dropped` rows of the curves from `start` up to `stop`."""
        offsets, arrays = self._ragged(group, start, stop)
        rows = np.zeros(offsets[-1], ROW)
        for name, values in zip(fields(group, self.bands), arrays, strict=True):
            rows[name] = values
        counts = np.diff(offsets)
        block = Block(rows, np.arange(counts.size, dtype=np.uint16).repeat(counts), counts.size)
        if group == "epochs" and not self.metadata.has_checksums:
            self.check(block_digests(block), start + np.arange(counts.size))
        return block

    def verify(self) -> None:
        """Read every file of the store, and raise an InputError at the first that is damaged."""
        if faults := self.metadata.stray_files():
            raise self.metadata.damaged(faults[0])
        for name in ("id", "digest"):
            self._in_digest(name)
        for name in self.objects:
            self.values(f"objects/{name}")
        for start, stop in block_bounds(self.objects["n_epochs"] + self.objects["n_dropped"]):
            self.read(start, stop)
            self.block("dropped", start, stop)

    def _ragged(self, group: str, start: int, stop: int) -> tuple[NDArray[Any], list[NDArray[Any]]]:
        offsets = self.values(f"{group}/offsets", min(start, len(self)), stop + 1)
        first, last = int(offsets[0]), int(offsets[-1])
        if not self.metadata.has_checksums:
            counts = self.values(f"objects/n_{group}", start, stop)
            end = self.metadata.node(f"{group}/time")["shape"][0]
            if not np.array_equal(np.diff(offsets), counts) or not 0 <= first <= last <= end:
                raise self.metadata.damaged(f"{group}/offsets and objects/n_{group} disagree")
        return offsets - first, [
            self.values(f"{group}/{n}", first, last) for n in fields(group, self.bands)
        ]

    def _in_digest(self, name: str) -> NDArray[Any]:
        values = self.values(name)
        if not matches_digest(values, self.attrs["digest"]):
            raise self.metadata.damaged(f"{name} does not match the digest in {FILE}")
        return values

    def _may_lack(self, chunks: Chunks, number: int) -> bool:
        """Version 1 left out a file of nothing but zeros, and made no folder just for that."""
        if self.metadata.has_checksums:
            return False
        summary, folder = self.attrs["summary"], chunks.path(number).parent
        never_zero = chunks.name in ("id", "digest", "dropped/reason") or (
            chunks.name in ("objects/n_epochs", "objects/n_nights") and not number
        )
        if chunks.name in ("dropped/offsets", "objects/n_dropped") and chunks.size >= len(chunks):
            never_zero = bool(summary.get("dropped_rows"))
        emptied = folder.is_dir() and not any(folder.iterdir())
        return not (never_zero or emptied) and (folder.parent / FILE).exists()


class _Columns(Mapping[str, NDArray[Any]]):
    def __init__(self, store: CurveStore) -> None:
        self._store = store
        self._names: list[str] = store.attrs["columns"]

    def __getitem__(self, name: str) -> NDArray[Any]:
        if name not in self._names:
            raise KeyError(name)
        return self._store.values(f"objects/{name}")

    def __contains__(self, name: object) -> bool:
        return name in self._names

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)
