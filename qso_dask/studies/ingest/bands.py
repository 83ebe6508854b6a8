"""Which bands a source will give. This is asked before the slow readers are imported."""

from os import PathLike
from pathlib import Path
from typing import Any

from qso_dask.curves.bands import Bands, band_names
from qso_dask.curves.options import IngestOptions


def bands_in(source: Any, options: IngestOptions) -> Bands | None:
    """None for one band. A survey's own wavelengths may yet replace those of the usual letters."""
    names, given = band_names(options.band), options.wavelengths or {}
    if isinstance(source, str | PathLike) and Path(source, "epochs", "band").is_dir():
        from qso_dask.curves.store import CurveStore

        if stored := CurveStore.open(source).bands:
            names, given = names or list(stored.names), dict(zip(*stored, strict=True)) | given
    elif options.catalog and isinstance(source, str):
        from qso_dask.curves.ingest.catalog import load_catalog

        if entry := load_catalog(options.catalog).sources.get(source):
            own = entry.options
            names, given = names or band_names(own.band), (own.wavelengths or {}) | given
    return Bands.of(names, given) if len(names) > 1 else None
