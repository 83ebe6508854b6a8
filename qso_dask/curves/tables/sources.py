"""The tables in a file, a folder or an archive."""

import shutil
from collections.abc import Callable, Iterator, Set
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any
from urllib.parse import unquote

import pyarrow as pa

from qso_dask.curves.tables import containers
from qso_dask.curves.tables.files import Member, archive_kind
from qso_dask.curves.tables.table import Table
from qso_dask.curves.tables.text import Text, TextReader, parse
from qso_dask.errors import InputError


class TableReader:
    """Tells a file's container from its first bytes. Small texts are left to be batched."""

    def __init__(self, known_names: Set[str], choice: str | None, scratch: Path) -> None:
        self._known, self._choice, self._scratch = known_names, choice, scratch
        self._text = TextReader(known_names)

    def parts(self, member: Member) -> Iterator[Table | Text]:
        with as_input_error(), member.open() as (stream, start, ordinary), ExitStack() as stack:
            if archive_kind(start) or start.startswith(b"\xd0\xcf\x11\xe0"):
                raise InputError(
                    "It is a spreadsheet, a damaged archive or an archive within an archive. "
                    "Save a spreadsheet as CSV."
                )
            if (reader := self._binary_reader(start)) is None:
                yield from self._text.parts(stream, start, member.name)
                return
            if not ordinary:  # these readers seek
                copy = stack.enter_context(TemporaryFile(dir=self._scratch))
                shutil.copyfileobj(stream, copy)
                copy.seek(0)
                stream = stack.enter_context(open(copy.fileno(), "rb", closefd=False))
            yield from reader(stream, member.name)

    def whole(self, path: Path) -> list[Table]:
        """All the tables of one file."""
        parts = self.parts(Member(path.name, partial(path.open, "rb"), on_disk=True))
        return [parse([part]) if isinstance(part, Text) else part for part in parts]

    def _binary_reader(self, start: bytes) -> Callable[[Any, str], Iterator[Table]] | None:
        if start.startswith(b"PAR1"):
            return containers.parquet_tables
        if start.startswith(b"SIMPLE  ="):
            reader = containers.fits_tables
        elif start.lstrip(b"\xef\xbb\xbf \r\n").startswith((b"<?xml", b"<VOTABLE")):
            reader = containers.votable_tables
        else:
            return None
        return lambda stream, file: reader(stream, file, self._choice, self._known)


def folder_keys(file: str) -> dict[str, str]:
    """The columns that a partitioned data set keeps in the names of its folders.

    >>> folder_keys("Norder=1/band=g/part-0.parquet")
    {'band': 'g'}
    """
    pairs = (folder.split("=", 1) for folder in file.split("/")[:-1] if "=" in folder)
    return {name: unquote(value) for name, value in pairs if name not in ("Norder", "Dir", "Npix")}


def with_folder_keys(table: Table) -> Table:
    keys = folder_keys(table.files[0])
    added = {name: pa.repeat(value, len(table)) for name, value in keys.items()}
    return replace(table, columns=added | table.columns) if added else table


@contextmanager
def as_input_error() -> Iterator[None]:
    """The libraries have no one error for a damaged file."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        cause = getattr(error, "strerror", None) or " ".join(str(error).split())
        raise InputError(f"It cannot be read: {cause.rstrip('.')}.") from None
