"""Writing a curve store, a block of curves at a time."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import blake2b
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import zarr
from numpy.typing import NDArray

from qso_dask import __version__
from qso_dask.curves import quality
from qso_dask.curves.bands import Bands
from qso_dask.curves.curve import MIN_EPOCHS
from qso_dask.curves.rows import Block, Reason
from qso_dask.curves.store import FIELDS, FORMAT, block_digests, fields, hashed_bytes
from qso_dask.errors import InputError
from qso_dask.storage.chunks import TEXT, encoding
from qso_dask.storage.files import sync, sync_tree
from qso_dask.storage.metadata import consolidate

CHUNK = 2**15
SHARD = 2**21

RESERVED_NAMES = frozenset(
    {"id", "curve", "model", "models", "statistic", "status", "digest", "flags"}
    | {"log10_evidence", "log10_evidence_error", "max_log_likelihood"}
    | {"curve_digest", "model_class", "model_label", "n_parameters"}
)
"""Names that a run's results use, and that a source's own columns must therefore avoid."""


@contextmanager
def scratch_beside(out: Path) -> Iterator[Path]:
    """A temporary folder from which a store can be renamed to `out`, which must be free."""
    if out.is_symlink() or (out.exists() and (not out.is_dir() or any(out.iterdir()))):
        raise InputError(f"{out} already exists. Choose another --out, or remove it first.")
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".ingest-", dir=out.parent) as folder:
            yield Path(folder)
        sync(out.parent)
    except OSError as error:
        raise InputError(f"Cannot write {out}: {error.strerror or error}") from None


class StoreWriter:
    """Call `append` for each block, `add_column` for each of the source's columns, then `close`."""

    def __init__(self, path: Path, bands: Bands | None = None) -> None:
        self._path, self._bands = path, bands
        self._root = zarr.open_group(path, mode="w-", zarr_format=3)
        self._arrays: dict[str, _Appender] = {}
        self._columns = list(quality.COLUMNS)
        self._hashes = blake2b(digest_size=8), blake2b(digest_size=8)
        self._rows = dict.fromkeys(FIELDS, 0)
        self.counts: Counter[str] = Counter()
        self.dropped: Counter[str] = Counter()
        for group in FIELDS:
            self._append(f"{group}/offsets", np.zeros(1, np.int64))

    def append(self, ids: list[str], kept: Block, dropped: Block) -> NDArray[np.uint64]:
        """Add curves, and return their digests."""
        for group, block in (("epochs", kept), ("dropped", dropped)):
            self._append(f"{group}/offsets", self._rows[group] + block.stops)
            self._rows[group] += block.rows.size
            for name in fields(group, self._bands):
                self._append(f"{group}/{name}", block.rows[name].copy())
        digests = block_digests(kept, self._bands)
        labels = {"id": np.array(ids, TEXT), "digest": digests}
        for (name, values), half in zip(labels.items(), self._hashes, strict=True):
            self._append(name, values)
            half.update(hashed_bytes(values))
        measures = quality.measure(kept, dropped)
        for name, values in measures.items():
            self._append(f"objects/{name}", values, quality.COLUMNS[name])
        self._count(measures, dropped)
        return digests

    def add_column(self, name: str, values: NDArray[Any], attributes: dict[str, Any]) -> None:
        """Add one of the source's columns, under a name that is safe as a path and is not taken."""
        taken = RESERVED_NAMES | {column.lower() for column in self._columns}
        safe = re.sub(r"\W+", "_", name, flags=re.ASCII).strip("_")[:64] or "column"
        while safe.lower() in taken:
            safe = f"source_{safe}"
        self._columns.append(safe)
        self._append(f"objects/{safe}", values, attributes)
        self._arrays.pop(f"objects/{safe}").close()

    def close(self, attrs: dict[str, Any]) -> None:
        """Finish the store and sync it. What was counted here is added to `attrs["summary"]`."""
        for array in self._arrays.values():
            array.close()
        self._root.attrs.update(
            attrs
            | (self._bands.attributes if self._bands else {})
            | {
                "format": FORMAT.name,
                "format_version": FORMAT.version,
                "package_version": __version__,
                "digest": "".join(part.hexdigest() for part in self._hashes),
                "columns": self._columns,
                "summary": attrs["summary"] | self.counts | {"dropped_rows": dict(self.dropped)},
            }
        )
        consolidate(self._path, FORMAT)
        sync_tree(self._path)

    def _append(self, name: str, values: NDArray[Any], attributes: Any = None) -> None:
        if name not in self._arrays:
            self._arrays[name] = _Appender(self._root, name, attributes)
        self._arrays[name].add(values)

    def _count(self, measures: dict[str, NDArray[Any]], dropped: Block) -> None:
        self.counts.update(
            curves=dropped.n_curves,
            epochs=int(measures["n_epochs"].sum()),
            few_epochs=int((measures["n_epochs"] < MIN_EPOCHS).sum()),
            few_nights=int((measures["n_nights"] < quality.MIN_NIGHTS).sum()),
            error_bars_checked=int(np.isfinite(measures["error_ratio"]).sum()),
            error_bars_fail=int(measures["error_bars_fail"].sum()),
        )
        for code, count in enumerate(np.bincount(dropped.rows["reason"]).tolist()):
            if count:
                self.dropped[Reason(code).label] += count


class _Appender:
    """A growing array that is written in whole shards, each once."""

    def __init__(self, root: zarr.Group, name: str, attributes: dict[str, Any] | None) -> None:
        self._root, self._name, self._attributes = root, name, attributes
        self._array: zarr.Array[Any] | None = None
        self._pending: list[NDArray[Any]] = []

    def add(self, values: NDArray[Any]) -> None:
        self._pending.append(values)
        if (size := sum(map(len, self._pending))) >= SHARD:
            self._write(size - size % SHARD)

    def close(self) -> None:
        self._write(sum(map(len, self._pending)))

    def _write(self, size: int) -> None:
        values = np.concatenate(self._pending)
        self._pending = [values[size:].copy()]
        if self._array is not None:
            self._array.append(values[:size])
            return
        self._array = self._root.create_array(
            self._name,
            data=values[:size],
            chunks=(min(CHUNK, max(size, 1)),),
            shards=(min(SHARD, size - size % -CHUNK),) if size > CHUNK else None,
            attributes=self._attributes,
            **encoding(shuffle="shuffle"),
        )
