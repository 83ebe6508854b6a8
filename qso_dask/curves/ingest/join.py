"""Joining stores of one band each into a store of several bands."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from qso_dask.curves import quality
from qso_dask.curves.bands import Bands
from qso_dask.curves.curve import MAX_EPOCHS, MIN_BAND_EPOCHS
from qso_dask.curves.formats.photometry import OTHER_BAND_IDS
from qso_dask.curves.ingest.assembly import NO_BAND_NOTE
from qso_dask.curves.ingest.selection import leaders
from qso_dask.curves.ingest.summary import spelled_out
from qso_dask.curves.rows import ROW, Block, Indices, Progress, block_bounds
from qso_dask.curves.store import FIELDS, CurveStore
from qso_dask.curves.store_writer import StoreWriter
from qso_dask.errors import InputError
from qso_dask.text import counted, some


def join(
    parts: Sequence[CurveStore],
    bands: Bands,
    path: Path,
    radius: float | None,
    selected: bool,
    progress: Progress,
) -> None:
    """Objects are matched by id; or, given a `radius` in arcseconds, by position.

    Each takes its id and columns from the first band that has it. If the reference's objects were
    `selected`, no others are added.
    """
    _check_times(parts)
    rows = _matched(parts, radius)
    rows = rows[:, rows[0] >= 0] if selected else rows
    first, counts = (rows >= 0).argmax(axis=0), _of_each(parts, rows, "n_epochs")
    if (total := counts.sum(axis=0)).max() > MAX_EPOCHS:
        raise InputError(f"A curve has over {MAX_EPOCHS:,} epochs in all its bands, the limit")
    usable = (counts[0] >= MIN_BAND_EPOCHS) & (counts[1:] >= MIN_BAND_EPOCHS).any(axis=0)
    if not usable.any():
        like = (f"{own.curve_id(0)!r} in {own.attrs['band']}" for own in parts)
        raise InputError(
            f"No object has epochs in {bands.names[0]} and in another band. The ids are written "
            f"like {some(like)}"
        )
    ids, writer = _first_values([own.ids for own in parts], rows, first), StoreWriter(path, bands)
    for start, stop in block_bounds(total + _of_each(parts, rows, "n_dropped").sum(axis=0)):
        blocks = (_gathered(parts, group, rows[:, start:stop]) for group in FIELDS)
        writer.append(ids[start:stop].tolist(), *blocks)
        progress("Joining the bands", stop, len(ids))
    for name in (name for name in parts[0].objects if name not in quality.COLUMNS):
        values = _first_values([own.objects.get(name) for own in parts], rows, first)
        writer.add_column(name, values, parts[0].column_attributes(name))
    for name, own in zip(bands.names, counts, strict=True):
        if f"n_epochs_{name}" not in parts[0].objects:
            writer.add_column(f"n_epochs_{name}", own, {"description": f"Epochs used in {name}"})
    writer.close(_attributes(parts, bands, int((~usable).sum())))


def _check_times(parts: Sequence[CurveStore]) -> None:
    if len(systems := {own.attrs["time_system"] for own in parts}) > 1:
        raise InputError(
            f"The bands' times are in different systems ({some(sorted(systems))}), which would "
            "pass for a lag. If they are on one scale, give --time-system"
        )


def _matched(parts: Sequence[CurveStore], radius: float | None) -> Indices:
    """Over (band, object): its row in that band's store, or -1."""
    keys = np.concatenate([own.ids for own in parts])
    if radius:
        if not all("ra" in own.objects and "dec" in own.objects for own in parts):
            raise InputError(
                "This survey gives each band its own id, so joining them needs positions in "
                "degrees, in columns named ra and dec"
            )
        ra, dec = (np.concatenate([own.objects[name] for own in parts]) for name in ("ra", "dec"))
        keys = leaders(ra, dec, radius)
    objects, names = pd.factorize(keys.astype(object))
    rows = np.full((len(parts), len(names)), -1)
    ends = np.cumsum([len(own) for own in parts])
    for row, own, part in zip(rows, np.split(objects, ends[:-1]), parts, strict=True):
        row[own] = np.arange(len(own))
        if (twice := row[own] != np.arange(len(own))).any():
            raise InputError(
                f"Several ids in {part.attrs['band']} are at one position, such as "
                f"{part.curve_id(int(twice.argmax()))!r}. To join bands, give --merge"
            )
    return rows


def _of_each(parts: Sequence[CurveStore], rows: Indices, count: str) -> Indices:
    return np.array(
        [own.objects[count][at] * (at >= 0) for own, at in zip(parts, rows, strict=True)]
    )


def _first_values(columns: Sequence[Any], rows: Indices, first: Indices) -> Any:
    """Each object's value in the `first` band that has the object; blank if that lacks it."""
    values = columns[0][rows[0]]
    for k, own in enumerate(columns[1:], 1):
        if own is not None and own.dtype.kind == values.dtype.kind:
            values[first == k] = own[rows[k, first == k]]
        elif (first == k).any():
            values = values if values.dtype.kind == "T" else values.astype(float)
            values[first == k] = "" if values.dtype.kind == "T" else np.nan
    return values


def _gathered(parts: Sequence[CurveStore], group: str, rows: Indices) -> Block:
    found, curves = [np.zeros(0, ROW)], [np.zeros(0, int)]
    for band, (part, own) in enumerate(zip(parts, rows, strict=True)):
        if not (present := np.flatnonzero(own >= 0)).size:
            continue
        low, high = int(own[present].min()), int(own.max()) + 1
        place = np.full(high - low, -1)
        place[own[present] - low] = present
        for start, stop in block_bounds(part.values(f"objects/n_{group}", low, high)):
            if (place[start:stop] >= 0).any():
                block = part.block(group, low + start, low + stop)
                block.rows["band"], curve = band, place[start:stop][block.curve]
                found.append(block.rows[curve >= 0])
                curves.append(curve[curve >= 0])
    return Block.ordered(np.concatenate(found, dtype=ROW), np.concatenate(curves), rows.shape[1])


def _attributes(parts: Sequence[CurveStore], bands: Bands, n_lacking: int) -> dict[str, Any]:
    attrs, summaries = parts[0].attrs, [own.attrs["summary"] for own in parts]
    summary = dict(summaries[0])
    for key in ("read_as", "skipped_files", "notes"):
        lines = dict.fromkeys(line for own in summaries for line in own[key])
        summary[key] = [line for line in lines if not line.startswith(NO_BAND_NOTE)]
    read = {f"in band {own.attrs['band']}" for own in parts}
    summary["unread_rows"] = {k: n for k, n in summary["unread_rows"].items() if k not in read}
    summary["left_out"] = {k: n for k, n in summary["left_out"].items() if k != OTHER_BAND_IDS}
    options = attrs["options"] | {"band": bands.attributes["band"]}
    summary["options"] = [spelled_out(options)]
    if n_lacking:
        lacking = counted(n_lacking, "object")
        summary["notes"].append(
            f"No evidence for {lacking} without {bands.names[0]} or a second band"
        )
    return attrs | {"summary": summary, "options": options, "priors": None}
