"""From any source of light curves to a curve store."""

from os import PathLike, fspath
from pathlib import Path
from typing import Annotated, Any

from qso_dask.curves.bands import Bands, band_names
from qso_dask.curves.formats.description import ObjectTable
from qso_dask.curves.ingest.assembly import NO_BAND_NOTE, Assembly
from qso_dask.curves.ingest.band_files import by_band
from qso_dask.curves.ingest.catalog import Catalog, Entry, load_catalog
from qso_dask.curves.ingest.download import fetch
from qso_dask.curves.ingest.join import join
from qso_dask.curves.ingest.object_table import Objects
from qso_dask.curves.ingest.reader import Reader, plain_errors
from qso_dask.curves.ingest.selection import Shortlist, wanted_ids
from qso_dask.curves.ingest.spool import Spool
from qso_dask.curves.ingest.subset import copy_store
from qso_dask.curves.ingest.summary import describe
from qso_dask.curves.options import IngestOptions, reading
from qso_dask.curves.rows import Progress
from qso_dask.curves.store import CurveStore, is_store
from qso_dask.curves.store_writer import scratch_beside
from qso_dask.curves.tables.in_memory import IN_MEMORY, memory_tables
from qso_dask.engine.display import Display
from qso_dask.errors import InputError, did_you_mean
from qso_dask.options import (
    NewStore,
    Option,
    ShowProgress,
    Source,
    public,
)
from qso_dask.text import some

BANDS_CLIP = 5.0
"""The models of several bands have no outliers, so those are clipped by default."""


@public
def ingest(
    source: Source,
    out: NewStore,
    *,
    progress: ShowProgress = True,
    **reading_options: Annotated[Any, Option("", group=IngestOptions)],
) -> CurveStore:
    """Read and check light curves once, for many runs.

    If anything fails, nothing is left at `out`.

    Returns
    -------
    CurveStore

    Examples
    --------
    >>> len(qd.ingest("my_curves.csv", "nightly.zarr", bin=1, progress=False))
    3
    """
    return read_source(source, Path(out), reading(reading_options), Display(progress))


def read_source(source: Any, out: Path, options: IngestOptions, display: Display) -> CurveStore:
    """Write the store, and say what was read as what and what was dropped."""
    with display.stages() as progress:
        store = write_store(source, out, options, progress)
    display.say(describe(store.attrs))
    return store


def write_store(source: Any, out: Path, options: IngestOptions, progress: Progress) -> CurveStore:
    catalog = load_catalog(options.catalog)
    is_entry = isinstance(source, str) and source in catalog.sources
    if isinstance(source, str | PathLike) and not is_entry and not _exists(source):
        raise InputError(
            f"{fspath(source)!r} is neither a file, a folder nor a catalogue entry "
            f"({', '.join(catalog.sources)}).{did_you_mean(fspath(source), catalog.sources)}"
        )
    entry = catalog.sources[source] if is_entry else None
    stored = isinstance(source, str | PathLike) and not is_entry and is_store(source)
    store = CurveStore.open(source) if stored else None
    names = band_names(options.band or (entry.options.band if entry else None))
    with plain_errors(), scratch_beside(out) as scratch:
        if store is not None and (len(names) < 2 or ",".join(names) == store.attrs["band"]):
            copy_store(store, scratch / "store", options, progress)
        elif len(names) < 2:
            _read(source, entry, catalog, options, scratch, progress).write(
                scratch / "store", progress
            )
        else:
            _write_bands(
                source if store is None else store,
                entry,
                catalog,
                names,
                options,
                scratch,
                progress,
            )
        (scratch / "store").rename(out)
    return CurveStore.open(out)


def _write_bands(
    source: Any,
    entry: Entry | None,
    catalog: Catalog,
    names: list[str],
    options: IngestOptions,
    scratch: Path,
    progress: Progress,
) -> None:
    """Each band is read and cleaned by itself, and then they are joined."""
    Bands.of(names, None)
    is_path = isinstance(source, str | PathLike) and not entry
    files = by_band(Path(source), names) if is_path else None
    selected, radius, survey, parts = bool(options.ids or options.limit), None, "", []
    given = (entry.options.wavelengths if entry else None) or {}
    for k, name in enumerate(names):
        (folder := scratch / str(k)).mkdir()
        changes: dict[str, Any] = {"band": name}
        if radius or (k and files):  # the ids of this band need not be those of the reference
            changes |= {"limit": None} | ({"ids": None} if radius else {})
        if isinstance(source, CurveStore):
            copy_store(source, folder / "store", _overlay(options, changes), progress)
            given = dict(zip(*source.bands or ((), ()), strict=True))
        else:
            if "clip" not in options.model_fields_set and not (entry and entry.options.clip):
                changes["clip"] = BANDS_CLIP
            own = _overlay(options, changes)
            assembly = _read(source, entry, catalog, own, folder, progress, files and files[k])
            assembly.write(folder / "store", progress)
            used = assembly.reader.used_formats[0]
            radius = (options.match_radius or used.match_radius) if used.ids_per_band else None
            survey = used.label or ""
        parts.append(CurveStore.open(folder / "store"))
    named = [own.attrs["band"] for own in parts]
    notes = (note for own in parts for note in own.attrs["summary"]["notes"])
    if not files and any(note.startswith(NO_BAND_NOTE) for note in notes):
        raise InputError(
            f"{parts[0].attrs['source']} has no column of bands, and no file that is named after "
            f"each of {some(names)}. Give --band-column, or one --band"
        )
    bands = Bands.of(named, given | (options.wavelengths or {}), survey)
    join(parts, bands, scratch / "store", radius, selected, progress)


def _read(
    source: Any,
    entry: Entry | None,
    catalog: Catalog,
    options: IngestOptions,
    scratch: Path,
    progress: Progress,
    only: Any = None,
) -> Assembly:
    name = fspath(source) if isinstance(source, str | PathLike) else IN_MEMORY
    objects: Any = options.objects
    wanted = wanted_ids(options)
    if entry:
        options = _overlay(entry.options, options.model_dump(exclude_unset=True))
        source, own_objects = _entry_sources(name, entry, options, progress)
        objects = objects or own_objects
    if options.format and options.format not in catalog.formats:
        raise InputError(
            f"There is no format {options.format!r}; the formats are {', '.join(catalog.formats)}."
            f"{did_you_mean(options.format, catalog.formats)}"
        )
    if isinstance(objects, Path) and not objects.is_file():
        raise InputError(f"The object table {objects} does not exist, or is not a file.")

    spool = Spool(scratch, wanted)
    # Which ids come first is not known from the ids alone if some are merged or deselected later.
    limit = None if options.merge or (entry and entry.select) else options.limit
    reader = Reader(name, catalog.formats, options, spool, scratch, Shortlist(wanted, limit))
    if isinstance(source, str | PathLike):
        reader.read_path(
            Path(source), objects if isinstance(objects, Path) else None, progress, only
        )
    else:
        reader.read_tables(memory_tables(source))
    reader.finish()
    if objects is None or isinstance(objects, Path):
        table = reader.object_table(objects)
    else:
        table = Objects.of(name, list(memory_tables(objects)), ObjectTable(), None)
    return Assembly(name, entry or Entry(), options, reader, spool, table)


def _entry_sources(
    name: str, entry: Entry, options: IngestOptions, progress: Progress
) -> tuple[Any, Any]:
    """An entry's curves, and its table of objects or None."""
    if entry.curves:
        files = [entry.curves, *([entry.objects] if entry.objects else [])]
        curves, *objects = fetch(name, files, options, progress)
        return curves, next(iter(objects), None)
    if name != "demo":
        raise InputError(f"The catalogue entry {name} lacks the key 'curves'.")
    from qso_dask.models.demo import simulate_demo

    return simulate_demo()


def _overlay(options: IngestOptions, changes: dict[str, Any]) -> IngestOptions:
    return reading(options.model_dump(exclude_unset=True) | changes)


def _exists(path: str | PathLike[str]) -> bool:
    return bool(fspath(path)) and Path(path).exists()
