"""An array of a store, read so that no damage passes for a value.

Zarr reads a missing file as fill values, takes a millisecond or two for each access, and does not
sync what it writes. So a chunk that has a file to itself goes straight to and from that file.
"""

import math
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from numcodecs import Blosc, VLenUTF8
from numpy.typing import NDArray
from zarr.codecs import BloscCodec, Crc32cCodec
from zarr.storage import LocalStore, StorePath

from qso_dask.storage.files import read_if_present, with_checksum, without_checksum, write_synced
from qso_dask.storage.metadata import Metadata

TEXT = np.dtypes.StringDType()

_BLOSC = Blosc(cname="lz4", clevel=1)
_SIZE_IN_HEADER = slice(12, 16)
_CORRUPT = "is cut short or corrupt"


def encoding(**blosc: Any) -> dict[str, Any]:
    """Arguments of Zarr's `create_array`: each chunk has a checksum, and none is left out."""
    compressors = BloscCodec(cname="lz4", **blosc), Crc32cCodec()
    return {"compressors": compressors, "config": {"write_empty_chunks": True}}


class Chunks:
    """The array `name`, cut along its first dimension; or, given a `column`, that column of it."""

    def __init__(self, store: Metadata, name: str, column: tuple[int, ...] = ()) -> None:
        self._store, self.name, self._column = store, name, column
        self._node = node = store.node(name)
        self.shape: tuple[int, ...] = (node["shape"][0], *node["shape"][1 + len(column) :])
        self.size: int = node["chunk_grid"]["configuration"]["chunk_shape"][0]
        """Rows in a file."""
        self.dtype = TEXT if node["data_type"] == "string" else np.dtype(node["data_type"])
        self._sharded = node["codecs"][0]["name"] == "sharding_indexed"

    def __len__(self) -> int:
        return self.shape[0]

    def read(
        self, rows: slice = slice(None), may_lack: Callable[[int], bool] = lambda number: False
    ) -> NDArray[Any]:
        """Raises an InputError that names a damaged file.

        A missing file is damage too, unless `may_lack` allows it, given the file's number.
        """
        start, stop, _ = rows.indices(len(self))
        parts = [self.empty(0)]
        for first in range(start - start % self.size, stop * (start < stop), self.size):
            number, own = first // self.size, slice(max(start, first), min(stop, first + self.size))
            part = self._read_file(number, own)
            if part is None:
                # A live driver may have written the file just before what `may_lack` looks at.
                allowed = may_lack(number)
                part = self.empty(own.stop - own.start) if allowed else self._read_file(number, own)
            if part is None:
                raise self._store.damaged(f"{self.key(number)} is missing")
            parts.append(part)
        return np.concatenate(parts)

    def empty(self, n_rows: int) -> NDArray[Any]:
        """Rows as they read before anything is written."""
        fill = np.array(self._node["fill_value"]).astype(self.dtype)
        return np.full((n_rows, *self.shape[1:]), fill, self.dtype)

    def write(self, number: int, values: NDArray[Any]) -> None:
        """Write one chunk, with its checksum, and wait until it is on the disk."""
        write_synced(self.path(number), self.encode(values))

    def encode(self, values: NDArray[Any]) -> bytes:
        """The content of the file of a chunk that begins with `values`."""
        whole = self.empty(self.size)
        whole[: len(values)] = values
        plain = VLenUTF8().encode(whole.astype(object).ravel()) if self.dtype == TEXT else whole
        return with_checksum(_BLOSC.encode(plain))

    def key(self, number: int) -> str:
        """The path of a file within the store."""
        others = self._column or (0,) * (len(self.shape) - 1)
        separator = self._node["chunk_key_encoding"]["configuration"]["separator"]
        return f"{self.name}/{separator.join(map(str, ('c', number, *others)))}"

    def path(self, number: int) -> Path:
        return self._store.path / self.key(number)

    def _read_file(self, number: int, rows: slice) -> NDArray[Any] | None:
        path, first = self.path(number), number * self.size
        try:
            if self._sharded:
                return self._read_shard(path, rows) if path.is_file() else None
            if (content := read_if_present(path)) is None:
                return None
            return self._decode(content)[rows.start - first : rows.stop - first]
        except ValueError, RuntimeError, SystemError:
            raise self._store.damaged(f"{self.key(number)} {_CORRUPT}") from None

    def _read_shard(self, path: Path, rows: slice) -> NDArray[Any]:
        if not path.stat().st_size:
            raise ValueError("Zarr would take an empty file for fill values")
        return np.asarray(self._array[rows])

    @cached_property
    def _array(self) -> zarr.Array[Any]:
        store = LocalStore(self._store.path, read_only=True)
        return zarr.Array.from_dict(StorePath(store, self.name), self._node)

    def _decode(self, content: bytes) -> NDArray[Any]:
        if self._store.has_checksums:
            content = without_checksum(content)
        if not content or int.from_bytes(content[_SIZE_IN_HEADER], "little") != len(content):
            raise ValueError("Blosc would read beyond the end")
        plain, shape = _BLOSC.decode(content), (self.size, *self.shape[1:])
        if self.dtype != TEXT:
            return np.frombuffer(plain, self.dtype).reshape(shape)
        if int.from_bytes(plain[:4], "little") != math.prod(shape):
            raise ValueError("the count of strings is wrong")
        return np.asarray(VLenUTF8().decode(plain), TEXT).reshape(shape)
