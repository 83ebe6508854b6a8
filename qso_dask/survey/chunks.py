"""An array of `results.zarr`, read and written one chunk of curves at a time.

Zarr takes a millisecond or two for each access, a sixth of a small run in all, and does not sync
what it writes. So numbers that are encoded as `schema` does it go straight to and from their files.
"""

import os
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from numcodecs import Blosc
from numpy.typing import NDArray
from zarr.codecs import BloscCodec, BytesCodec

from qso_dask.survey.folder import atomic_file

_CODEC = Blosc(cname="lz4", clevel=1)
_SIZE_IN_HEADER = slice(12, 16)


class Chunks:
    """Given a `column`, those of one model in an array over (curve, model)."""

    def __init__(self, store: Path, array: zarr.Array, column: tuple[int, ...] = ()) -> None:
        self.array: Any = array
        self.column = column
        self._folder = store / array.path
        self._shape = (array.chunks[0], *array.shape[1 + len(column) :])
        self._direct = (
            [type(codec) for codec in getattr(array.metadata, "codecs", ())]
            == [BytesCodec, BloscCodec]
            and array.chunks == (*self._shape, *(1 for _ in column))
            and array.metadata.encode_chunk_key((0,)) == "c.0"
        )

    def read(self, rows: slice) -> NDArray[Any]:
        """Raises RuntimeError, as Zarr does, if a file is damaged."""
        start, stop, _ = rows.indices(self.array.shape[0])
        if not self._direct or start >= stop:
            return np.asarray(self.array[rows, *self.column])
        size = self._shape[0]
        return np.concatenate(
            [
                self._decode(first // size)[max(start - first, 0) : stop - first]
                for first in range(start - start % size, stop, size)
            ]
        )

    def empty(self, n_rows: int) -> NDArray[Any]:
        """Rows as they read before anything is written."""
        return np.full((n_rows, *self._shape[1:]), self.array.fill_value, self.array.dtype)

    def write(self, start: int, values: NDArray[Any]) -> None:
        """Write the chunk that begins at the row `start`, and wait until it is on the disk."""
        path = self._path(start // self._shape[0])
        if not self._direct:
            self.array[start : start + len(values), *self.column] = values
            if path.exists():
                sync(path)
            return
        whole = self.empty(self._shape[0])
        whole[: len(values)] = values
        with atomic_file(path) as file:
            file.write(_CODEC.encode(whole))
            file.flush()
            os.fsync(file)

    def _decode(self, number: int) -> NDArray[Any]:
        try:
            encoded = self._path(number).read_bytes()
        except FileNotFoundError:
            return self.empty(self._shape[0])
        if not encoded or int.from_bytes(encoded[_SIZE_IN_HEADER], "little") != len(encoded):
            raise RuntimeError(f"a file of {self.array.path} is cut short")
        return np.frombuffer(_CODEC.decode(encoded), self.array.dtype).reshape(self._shape)

    def _path(self, number: int) -> Path:
        others = self.column or (0,) * (self.array.ndim - 1)
        return self._folder / self.array.metadata.encode_chunk_key((number, *others))


def sync(path: Path) -> None:
    """Wait until a file that Zarr has written is on the disk."""
    with path.open("rb") as file:
        os.fsync(file)
