"""Reading every table of a source into a spool, and keeping the account of it."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from qso_dask.curves.formats import photometry
from qso_dask.curves.formats.description import PLAIN, Format
from qso_dask.curves.formats.doubts import SourceDoubts
from qso_dask.curves.formats.layout import (
    Layout,
    NeedsOptionError,
    band_name,
    lay_out,
    several_bands,
)
from qso_dask.curves.formats.recognition import recognise
from qso_dask.curves.ingest.object_table import Objects
from qso_dask.curves.ingest.selection import Shortlist
from qso_dask.curves.ingest.spool import Spool, TooLongError
from qso_dask.curves.options import IngestOptions
from qso_dask.curves.rows import ROW, Progress
from qso_dask.curves.tables import cells, text
from qso_dask.curves.tables.files import Files, Member
from qso_dask.curves.tables.names import error_names, key, usual
from qso_dask.curves.tables.sources import TableReader, folder_keys, with_folder_keys
from qso_dask.curves.tables.table import Table
from qso_dask.curves.tables.text import Text
from qso_dask.errors import InputError
from qso_dask.text import counted, printable, some

MAX_SPARE_FILES = 20
"""Files that are not curves are kept at hand, as one may be the survey's object table."""

GIVE_UP_AFTER_FILES = 200
"""So many files that need an option, and none that could be read, end the ingest at once."""


class _FatalError(InputError):
    """A fault of the source as a whole, which skipping a file does not mend."""


@contextmanager
def plain_errors() -> Iterator[None]:
    """The kinds of `InputError` that steer the reading are of no use to a caller."""
    try:
        yield
    except (_FatalError, NeedsOptionError, TooLongError) as error:
        raise InputError(str(error)) from None


class Reader:
    """Call `read_path` or `read_tables`, and then `finish`."""

    def __init__(
        self,
        name: str,
        formats: Mapping[str, Format],
        options: IngestOptions,
        spool: Spool,
        scratch: Path,
        shortlist: Shortlist,
    ) -> None:
        self._name, self._formats, self._options, self._spool = name, formats, options, spool
        self._tables = TableReader(known_names(formats, options), options.table, scratch)
        self.used_formats: list[Format] = []
        self.read_as: dict[str, None] = {}
        self.time_systems: dict[str, None] = {}
        self.unread: Counter[str] = Counter()
        self.skipped: dict[str, InputError] = {}
        self.band: str | None = None
        self._spare: list[Text] = []
        self.bands: dict[str, None] = {}
        self._read_files: set[str] = set()
        self._file_of_id: dict[str, str] = {}
        self._layouts: dict[object, Layout] = {}
        self._doubts = SourceDoubts(options)
        self._shortlist = shortlist
        self._named_by: Format | None = None
        self._passed_over: list[str] = []
        self._batch: list[Text] = []
        self._batch_size = 0

    def read_tables(self, tables: Iterable[Table]) -> None:
        """Read the stretches of one table, of which none may be left out."""
        with self._skipping(self._name):
            for table in filter(len, tables):
                self._add(table)

    def read_path(
        self,
        path: Path,
        ignore: Path | None,
        progress: Progress,
        only: Mapping[str, str] | None = None,
    ) -> None:
        """Read all the files at `path` but for the file `ignore`; or `only` some, by new names."""
        files = Files(path, ignore)
        for member in files:
            if only is not None:
                if member.name not in only:
                    continue
                member = replace(member, name=only[member.name])
            name = self._named_by.id_in(member.name) if self._named_by else None
            if name and self._shortlist.excludes(name):
                self._passed_over.append(name)
                continue
            with self._skipping(member.name):
                self._read_member(member, lambda: progress("Reading", files.position, files.size))
        self._flush_batch()
        self._spool.add(pa.array(self._passed_over, pa.string()), np.zeros(0, ROW), {})
        progress("Reading", files.size, files.size)

    def finish(self) -> None:
        """Check the source as a whole, and settle which band was read."""
        self._spool.flush()
        asking = [name for name, e in self.skipped.items() if isinstance(e, NeedsOptionError)]
        if len(asking) > len(self._read_files) or (self.skipped and not self._read_files):
            raise self._failure(next(iter(asking or self.skipped)))
        if not self._read_files:
            raise InputError(f"{self._name} holds no rows.")
        self._doubts.check(self._name)
        asked, found = self._options.band, [b for b in self.bands if b != photometry.NO_BAND]
        if asked is None:
            self.band = next(iter(found), None)
            return
        names = [
            layout.band_label or band_name(asked, layout.format)
            for layout in self._layouts.values()
        ]
        self.band = next((name for name in names if name in found), asked)
        if self.bands and self.band not in self.bands:
            raise InputError(
                f"{self._name} has no band {asked}, only {some(sorted(self.bands))}. "
                "Give another --band."
            )

    @property
    def may_be_flux(self) -> bool:
        """Whether values were taken for magnitudes on no better ground than their name."""
        layouts = self._layouts.values()
        return any(x.format is PLAIN and x.scale == "mag" and not x.unit for x in layouts)

    def object_table(self, path: Path | None) -> Objects | None:
        """The table at `path`, or else the survey's own if it was among the curves' files."""
        spec, id_column = self.used_formats[0].objects, self._options.objects_id_column
        if path:
            try:
                return Objects.of(str(path), self._tables.whole(path), spec, id_column)
            except InputError as error:
                raise InputError(f"The object table {path}: {error}") from None
        for part in self._spare if spec.id and spec.redshift else []:
            with suppress(InputError):
                objects = Objects.of(part.file, [text.parse([part])], spec, spec.id)
                shared = cells.among(self._spool.ids, objects.ids.to_pylist()).any()
                if shared and spec.redshift in objects.columns:
                    del self.skipped[part.file]
                    return objects
        return None

    def _read_member(self, member: Member, report: Callable[[], None]) -> None:
        for part in self._tables.parts(member):
            if isinstance(part, Text):
                self._queue(part)
            else:
                self._add(part)
            report()

    def _queue(self, part: Text) -> None:
        """Small files with one header are parsed together, which is many times faster."""
        if self._batch and _batch_key(part) != _batch_key(self._batch[0]):
            self._flush_batch()
        self._batch.append(part)
        self._batch_size += len(part.content)
        if self._batch_size >= text.BLOCK_CHARACTERS:
            self._flush_batch()

    def _flush_batch(self) -> None:
        batch, self._batch, self._batch_size = self._batch, [], 0
        if batch:
            self._read_batch(batch)

    def _read_batch(self, batch: list[Text]) -> None:
        """Halve the batch until each file that is out of the ordinary is judged on its own."""
        if len(batch) == 1:
            with self._skipping(batch[0].file):
                self._add(text.parse(batch))
            if batch[0].file in self.skipped and len(self._spare) < MAX_SPARE_FILES:
                self._spare += batch
            return
        try:
            reading = self._interpret(text.parse(batch))
        except InputError:
            reading = None
        if reading is None or reading.irregular:
            self._read_batch(batch[: len(batch) // 2])
            self._read_batch(batch[len(batch) // 2 :])
        else:
            self._keep(reading)

    @contextmanager
    def _skipping(self, file: str) -> Iterator[None]:
        """Record a fault in one file, and go on with the next."""
        try:
            yield
        except _FatalError, TooLongError:
            raise
        except InputError as error:
            self.skipped[file] = type(error)(str(error))  # a traceback would hold its table
            asking = isinstance(error, NeedsOptionError) and not self._read_files
            # Rows already spooled cannot be taken back, and part of a file must not pass for all.
            if file in self._read_files or (asking and len(self.skipped) >= GIVE_UP_AFTER_FILES):
                raise self._failure(file) from None

    def _failure(self, file: str) -> InputError:
        where = self._name if Path(self._name).name == file else f"{file} in {self._name}"
        others = len(self.skipped) - 1
        more = f" ({counted(others, 'other file')} could not be read either.)" if others else ""
        return _FatalError(printable(f"{where}: {self.skipped[file]}{more}"))

    def _add(self, table: Table) -> None:
        if len(table):
            self._keep(self._interpret(table))
        elif table.files[0] not in self._read_files:
            raise InputError("It holds no rows.")

    def _interpret(self, table: Table) -> photometry.Reading:
        try:
            table, survey = recognise(table, self._formats, self._options)
            table = with_folder_keys(table)
            columns = tuple((n, table.is_list(n), table.units.get(n)) for n in table.columns)
            shape = id(survey), columns
            if shape not in self._layouts:
                self._layouts[shape] = lay_out(table, survey, self._options)
            return photometry.read(table, self._layouts[shape], self._options)
        except pa.ArrowException as error:
            raise InputError(f"A column is not of the type that it needs: {error}") from None

    def _keep(self, reading: photometry.Reading) -> None:
        self.bands.update(dict.fromkeys(reading.bands))
        if self._options.band is None and len(self.bands) > 1:
            raise _FatalError(f"{self._name}: {several_bands(sorted(self.bands))}")
        for name, file in reading.file_of_id:
            if (other := self._file_of_id.setdefault(name, file)) != file:
                raise _FatalError(
                    f"The files {other} and {file} in {self._name} would both be the object "
                    f"{name!r}. Read their folders one at a time, or rename one."
                )
        self._doubts.add(reading.table, reading.layout, reading.open_scales)
        survey = reading.layout.format
        if not any(survey is used for used in self.used_formats):
            self.used_formats.append(survey)
        label = f"{survey.label}: " if survey.label else ""
        self.read_as[label + "; ".join(reading.read_as)] = None
        if reading.rows.size:
            self.time_systems[reading.time_system] = None
        self._named_by = survey if survey.id_pattern and not reading.layout.id else None
        if self._named_by:
            self._shortlist.add(reading.ids.to_pylist())
        self.unread += reading.unread
        self._read_files.update(reading.table.files)
        self._spool.add(reading.ids, reading.rows, reading.columns)


def known_names(formats: Mapping[str, Format], options: IngestOptions) -> set[str]:
    """The keys of the column names that mark a line as a header."""
    names = usual()
    known = {*names.id, *names.time, *names.mag, *names.flux, *names.error, *names.band}
    known |= {*names.log_flux}
    known |= {*names.ra, *names.dec, *names.redshift, *error_names("mag"), *error_names("flux")}
    known |= {key(name) for survey in formats.values() for name in survey.column_names()}
    given = options.given.items()
    return known | {key(name) for option, name in given if option.endswith("_column")}


def _batch_key(part: Text) -> object:
    return part.dialect, part.units, folder_keys(part.file)
