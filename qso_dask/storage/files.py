"""Writing files whole, syncing them to the disk, and their checksums."""

import errno
import json
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO
from uuid import uuid4

import google_crc32c

_SYNCS_AT_ONCE = 16
"""A file system commits the syncs that wait together in one go."""


@contextmanager
def atomic_file(path: Path) -> Iterator[BinaryIO]:
    """Write `path` so that readers see all of it or none."""
    partial = path.with_name(f".{uuid4().hex}.partial")
    try:
        with partial.open("wb") as file:
            yield file
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_synced(path: Path, content: bytes) -> None:
    """As `atomic_file`, and wait until the content is on the disk."""
    with atomic_file(path) as file:
        file.write(content)
        file.flush()
        os.fsync(file)


def read_if_present(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except FileNotFoundError, NotADirectoryError, IsADirectoryError:
        return None


def sync(path: str | Path) -> None:
    """Wait until a file, or the names in a folder, are on the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.EOPNOTSUPP):  # Some cannot sync a folder.
            raise
    finally:
        os.close(descriptor)


def sync_tree(folder: Path) -> None:
    paths = [Path(at, name) for at, _, names in os.walk(folder) for name in (*names, "")]

    def sync_share(first: int) -> None:
        for path in paths[first::_SYNCS_AT_ONCE]:
            sync(path)

    with ThreadPoolExecutor(_SYNCS_AT_ONCE) as threads:
        list(threads.map(sync_share, range(_SYNCS_AT_ONCE)))


def with_checksum(content: bytes) -> bytes:
    """As Zarr's codec `crc32c` writes it."""
    return content + google_crc32c.value(content).to_bytes(4, "little")


def without_checksum(stored: bytes) -> bytes:
    """Undo `with_checksum`, or raise ValueError."""
    content = stored[:-4]
    if len(stored) < 4 or google_crc32c.value(content) != int.from_bytes(stored[-4:], "little"):
        raise ValueError("the checksum differs")
    return content


def json_checksum(data: Any) -> str:
    """The same however the data are spaced and ordered in their file."""
    return f"{google_crc32c.value(json.dumps(data, sort_keys=True).encode()):08x}"
