"""Finding a catalogue entry's files, and downloading those that are missing."""

import hashlib
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

import platformdirs

from qso_dask.curves.ingest.catalog import DataFile
from qso_dask.curves.options import IngestOptions
from qso_dask.curves.rows import Progress
from qso_dask.curves.tables.files import READ_ERRORS, Member
from qso_dask.errors import InputError

TIMEOUT_SECONDS = 30


def fetch(
    name: str, files: list[DataFile], options: IngestOptions, progress: Progress
) -> list[Path]:
    """Where the files of the entry `name` are. No file that is already there is replaced."""
    paths = [_place(name, file, options) for file in files]
    missing = [(file, path) for file, path in zip(files, paths, strict=True) if not path.exists()]
    for file, path in zip(files, paths, strict=True):
        if path.exists() and (fault := _checksum_fault(file, path)):
            raise InputError(f"{path} is not the file that {name} needs: {fault}. Remove it.")
    for done, (file, path) in enumerate(missing):
        if file.url is None:
            raise InputError(f"The catalogue entry {name} needs {path}, which does not exist.")
        try:
            _download(file, file.url, path, progress)
        except READ_ERRORS as error:
            wanted = " and ".join(file.url for file, _ in missing[done:] if file.url)
            raise InputError(
                f"Could not download {path.name}: {_cause(error)}. Fetch {wanted} by other means "
                f"into the folder {path.parent}, or name a folder that has them with --data-dir."
            ) from None
    return paths


def _place(name: str, file: DataFile, options: IngestOptions) -> Path:
    if file.path:
        base = options.data_dir or (options.catalog or Path()).parent
        return base / file.path.expanduser()
    folder = options.data_dir or platformdirs.user_cache_path("qso-dask") / name
    return folder / Path(urlsplit(file.url or "").path).name


def _download(file: DataFile, url: str, path: Path, progress: Progress) -> None:
    import pooch

    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".download-", dir=path.parent) as folder:
        part = Path(folder) / path.name
        bar = _Bar(partial(progress, f"Downloading {path.name}"))
        pooch.HTTPDownloader(bar, chunk_size=2**16, timeout=TIMEOUT_SECONDS)(url, str(part), None)
        if fault := _checksum_fault(file, part):
            raise InputError(fault)
        with Member(path.name, partial(part.open, "rb")).open() as (stream, start, _):
            if not start or start.lstrip().lower().startswith((b"<!doctype html", b"<html")):
                raise InputError("the server sent a web page or nothing")
            while stream.read(2**20):  # a compressed file carries its own checksum
                pass
        part.rename(path)


def _checksum_fault(file: DataFile, path: Path) -> str | None:
    if file.sha256 is None:
        return None
    with path.open("rb") as stream:
        found = hashlib.file_digest(stream, "sha256").hexdigest()
    return None if found == file.sha256.lower() else f"its SHA-256 is {found}, not {file.sha256}"


def _cause(error: Exception) -> str:
    import requests

    if isinstance(error, requests.HTTPError) and error.response is not None:
        error.response.close()  # pooch leaves its connection open
        return f"the server answered {error.response.status_code} {error.response.reason}"
    if isinstance(error, requests.ConnectionError | requests.Timeout):
        return "the server cannot be reached"
    if isinstance(error, requests.RequestException | EOFError):
        return "the transfer broke off"
    return str(getattr(error, "strerror", None) or error)


class _Bar:
    """As much of a tqdm bar as pooch uses."""

    def __init__(self, show: partial[None]) -> None:
        self.total = self._done = 0
        self._show = show

    def update(self, size: int) -> None:
        self._done += size
        self._show(min(self._done, self.total or self._done), self.total)

    def reset(self) -> None:
        self._done = 0

    def close(self) -> None:
        """The caller owns the display."""
