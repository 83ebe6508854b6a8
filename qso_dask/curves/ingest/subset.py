"""Copying a curve store, or some of its curves."""

from pathlib import Path

import numpy as np
import pyarrow as pa

from qso_dask.curves import quality
from qso_dask.curves.bands import Bands
from qso_dask.curves.ingest import selection
from qso_dask.curves.ingest.summary import spelled_out
from qso_dask.curves.options import IngestOptions
from qso_dask.curves.rows import Block, Mask, Progress, block_bounds
from qso_dask.curves.store import FIELDS, CurveStore
from qso_dask.curves.store_writer import StoreWriter
from qso_dask.errors import InputError
from qso_dask.text import some


def copy_store(store: CurveStore, path: Path, options: IngestOptions, progress: Progress) -> None:
    """Write the curves that `ids` and `limit` select to a new store at `path`.

    Of several bands, `band` may choose one.
    """
    _refuse_other_options(store, options)
    bands, attrs, place = store.bands, dict(store.attrs), None
    if bands and options.band and options.band != attrs["band"]:
        if options.band not in bands.names:
            raise InputError(f"{store.path} has no band {options.band}, only {some(bands.names)}")
        attrs["band"], place, bands = options.band, bands.names.index(options.band), None
        del attrs["wavelengths"]
    elif bands and options.wavelengths:
        bands = Bands.of(bands.names, dict(zip(*bands, strict=True)) | options.wavelengths)
    wanted = np.ones(len(store), bool)
    notes: list[str] = []
    if options.ids is not None:
        ids = pa.array(store.ids.tolist(), pa.large_string())
        wanted, notes = selection.match_wanted(ids, selection.wanted_ids(options))
    chosen = wanted & (wanted.cumsum() <= (options.limit or len(store)))

    writer = StoreWriter(path, bands)
    for start, stop in block_bounds(store.objects["n_epochs"] + store.objects["n_dropped"]):
        if (own := chosen[start:stop]).any():
            names = store.ids[start:stop][own].tolist()
            blocks = [_only(store.block(group, start, stop), own) for group in FIELDS]
            if place is None:
                store.check(writer.append(names, *blocks), start + np.flatnonzero(own))
            else:  # stores of several bands all have checksums
                writer.append(
                    names, *(block.where(block.rows["band"] == place) for block in blocks)
                )
        progress("Copying", stop, len(store))
    for name in store.objects:
        if name not in quality.COLUMNS:
            writer.add_column(name, store.objects[name][chosen], store.column_attributes(name))

    summary = store.attrs["summary"]
    left_out = dict(summary["left_out"])
    for reason, out in (("not in --ids", ~wanted), ("beyond --limit", wanted & ~chosen)):
        if out.any():
            left_out[reason] = left_out.get(reason, 0) + int(out.sum())
    changes = {"left_out": left_out, "notes": summary["notes"] + notes}
    writer.close(attrs | {"summary": summary | changes})


def _refuse_other_options(store: CurveStore, options: IngestOptions) -> None:
    fixed = store.attrs["options"] | {"band": store.attrs["band"]}
    free = ("ids", "limit", "catalog", "data_dir", *("band", "wavelengths") * bool(store.bands))
    changed = {n: x for n, x in options.given.items() if n not in free and x != fixed.get(n)}
    if changed:
        raise InputError(
            f"The curve store {store.path} is already read and cleaned, so {spelled_out(changed)} "
            f"cannot apply. Give that with its source, {store.attrs['source']}."
        )


def _only(block: Block, curves: Mask) -> Block:
    kept = block.where(curves[block.curve])
    renumbered = (curves.cumsum() - 1).astype(np.uint16)
    return Block(kept.rows, renumbered[kept.curve], int(curves.sum()))
