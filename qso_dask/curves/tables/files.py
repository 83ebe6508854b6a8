"""The files of a source: one file, or those in a folder or an archive. Nothing is unpacked."""

import bz2
import gzip
import io
import lzma
import os
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from qso_dask.errors import InputError

READ_ERRORS = (
    ValueError,
    NotImplementedError,
    OSError,
    EOFError,
    zlib.error,
    lzma.LZMAError,
    tarfile.TarError,
    zipfile.BadZipFile,
)

_DECOMPRESSORS: dict[bytes, Callable[[Any], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
# Hidden files, documents, pictures, and the metadata of Parquet and HATS folders.
_NOT_DATA = re.compile(
    r"(^|/)(\.(?!\.?/)|__MACOSX/|_(common_)?metadata$|_SUCCESS$|readme[^/]*$|licen[cs]e[^/]*$)"
    r"|\.(md|rst|pdf|png|jpe?g|html?|py|ipynb|ya?ml|crc)$|(^|[/.])properties$"
    r"|(^|/)(partition_(join_)?info\.csv|(point_map|skymap[.\d]*)\.fits"
    r"|(data_thumbnail|per_(pixel|partition)_statistics)\.parquet)$",
    re.IGNORECASE,
)
_EXTENSIONS = re.compile(
    r"(\.(csv|tsv|txt|dat|data|ecsv|tab|tbl|lc|ascii|fits?|vot|votable|xml|parquet|parq|pq))?"
    r"(\.(gz|bz2|xz))?$",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Member:
    """A file to read, which must be opened before the next is asked for.

    `name` is its path within the source. `on_disk` says that `raw` gives an ordinary file.
    """

    name: str
    raw: Callable[[], Any]
    on_disk: bool = False

    @contextmanager
    def open(self) -> Iterator[tuple[Any, bytes, bool]]:
        """The decompressed stream, its first bytes, and whether it is an ordinary file."""
        with ExitStack() as stack:
            stream = stack.enter_context(self.raw())
            start, ordinary = stream.peek(512)[:512], self.on_disk
            for magic, decompressor in _DECOMPRESSORS.items():
                if start.startswith(magic):
                    stream = stack.enter_context(io.BufferedReader(decompressor(stream), 2**16))
                    start, ordinary = stream.peek(512)[:512], False
                    break
            yield stream, start, ordinary


class Files:
    """Iterates over the members of `path`, and knows how many of its bytes have been passed."""

    def __init__(self, path: Path, ignore: Path | None = None) -> None:
        self._is_folder = path.is_dir()
        self._root = path if self._is_folder else path.parent
        self._paths = list(_walk(path)) if self._is_folder else [str(path)]
        if ignore and self._is_folder:
            same = (p for p in self._paths if p.endswith(ignore.name) and ignore.samefile(p))
            for name in list(same):
                self._paths.remove(name)
        self.size = sum(map(_size, self._paths))
        self._passed = 0
        self._current: Any = None

    @property
    def position(self) -> int:
        reading = self._current is not None and not self._current.closed
        return self._passed + (self._current.tell() if reading else 0)

    def __iter__(self) -> Iterator[Member]:
        for path in map(Path, self._paths):
            name = path.relative_to(self._root).as_posix()
            yield from self._members(Member(name, partial(self._open, path), on_disk=True))
            self._passed += _size(str(path))

    def _open(self, path: Path) -> Any:
        if path.exists() and not path.is_file():
            raise InputError("It is not an ordinary file.")
        self._current = path.open("rb")
        return self._current

    def _members(self, file: Member) -> Iterator[Member]:
        """Those of an archive; else the file itself, whose reader reports what is wrong with it."""
        begun, seen = False, set[str]()
        prefix = f"{file.name}/" if self._is_folder else ""
        try:
            with file.open() as (stream, start, _):
                if kind := archive_kind(start):
                    for member in _in_zip(stream) if kind == "zip" else _in_tar(stream):
                        begun = True
                        if member.name in seen:
                            raise InputError(f"it holds {member.name} twice")
                        if not _NOT_DATA.search(member.name):
                            seen.add(member.name)
                            yield Member(prefix + member.name, member.raw)
                    return
        except READ_ERRORS as error:
            if begun:
                raise InputError(
                    f"The archive {file.name} is damaged or cut short ({error}). Fetch it again."
                ) from None
        yield file


def archive_kind(start: bytes) -> str | None:
    if start.startswith(b"PK\x03\x04"):
        return "zip"
    return "tar" if start[257:262] == b"ustar" else None


def stem(name: str) -> str:
    """A file's name without its folder and usual extensions.

    >>> stem("lc/1.4418.1930.dat.gz"), stem("001346.65+004205.4")
    ('1.4418.1930', '001346.65+004205.4')
    """
    return _EXTENSIONS.sub("", name.rpartition("/")[2], count=1)


def _size(path: str) -> int:
    try:
        return Path(path).stat().st_size
    except OSError:
        return 0


def _walk(root: Path) -> Iterator[str]:
    def refuse(error: OSError) -> None:
        raise InputError(f"Cannot list {error.filename}: {error.strerror}")

    seen = set()
    for folder, folders, names in os.walk(root, onerror=refuse, followlinks=True):
        real = os.path.realpath(folder)
        if real in seen or "zarr.json" in names:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not _NOT_DATA.search(f"{name}/"))
        yield from (f"{folder}/{name}" for name in sorted(names) if not _NOT_DATA.search(name))


def _in_zip(stream: Any) -> Iterator[Member]:
    with zipfile.ZipFile(stream) as archive:
        if {"[Content_Types].xml", "mimetype"} & set(archive.namelist()):
            raise InputError("It is a spreadsheet.")
        for entry in archive.infolist():
            if not entry.is_dir():
                yield Member(entry.filename, partial(archive.open, entry))


def _in_tar(stream: Any) -> Iterator[Member]:
    with tarfile.open(fileobj=stream, mode="r:") as archive:
        while entry := archive.next():
            archive.members.clear()  # type: ignore[attr-defined]
            if not entry.isdir():
                yield Member(entry.name.removeprefix("./"), partial(_extract, archive, entry))
        # tarfile takes a damaged or missing header for the end; the true end is blocks of zeros.
        stream.seek(archive.offset)
        if (end := stream.read(512)) != bytes(512):
            raise tarfile.ReadError("a bad header" if end else "no end mark")
    while stream.read(2**20):  # gzip checks its checksum at the end
        pass


def _extract(archive: tarfile.TarFile, entry: tarfile.TarInfo) -> Any:
    if not entry.isfile():
        raise InputError("It is a link or a device, not a file.")
    return archive.extractfile(entry)
