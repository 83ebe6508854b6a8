"""From spooled rows to a finished store: select, clean, join the object table, and account."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from qso_dask.curves import cleaning
from qso_dask.curves.formats.description import ObjectTable
from qso_dask.curves.formats.object_columns import POSITION
from qso_dask.curves.formats.photometry import OTHER_BAND_IDS
from qso_dask.curves.ingest import selection
from qso_dask.curves.ingest.catalog import Entry
from qso_dask.curves.ingest.object_table import Objects, for_store
from qso_dask.curves.ingest.reader import Reader
from qso_dask.curves.ingest.selection import Curves, Offset
from qso_dask.curves.ingest.spool import Spool
from qso_dask.curves.ingest.summary import spelled_out
from qso_dask.curves.options import IngestOptions
from qso_dask.curves.rows import Block, Mask, Progress, Reason
from qso_dask.curves.store_writer import StoreWriter
from qso_dask.curves.tables import cells
from qso_dask.errors import InputError
from qso_dask.text import counted, some

MAX_LISTED = 20
NO_BAND_NOTE = "The source names no band"


@dataclass
class Assembly:
    """One source that has been read; `write` makes its store."""

    name: str
    entry: Entry
    options: IngestOptions
    reader: Reader
    spool: Spool
    objects: Objects | None
    notes: list[str] = field(default_factory=list)
    left_out: dict[str, int] = field(default_factory=dict)

    def write(self, path: Path, progress: Progress) -> None:
        curves = self._arranged(self._chosen())
        self._check_reference(curves)
        columns = self._columns(curves)
        writer = StoreWriter(path)
        offsets = self._write_curves(writer, curves, progress)
        columns |= self._merge_columns(curves, offsets)
        units = self.objects.units if self.objects else {}
        for column in for_store(columns, units, self._object_spec, self.options):
            writer.add_column(*column)
        writer.close(self._attrs())

    @property
    def _object_spec(self) -> ObjectTable:
        return self.reader.used_formats[0].objects if self.objects else ObjectTable()

    def _chosen(self) -> Mask:
        """The objects that the entry and `--ids` select, once the entry's count is checked."""
        ids, entry = self.spool.ids, self.entry
        if not len(ids):
            raise InputError(f"{self.name} holds no rows with an id, a time and a value.")
        chosen = np.ones(len(ids), bool)
        if entry.select:
            if self.objects is None:
                raise InputError(f"The entry {self.name} has 'select' but no 'objects' table.")
            chosen = cells.mask(pc.is_in(ids, self.objects.passing(entry.select).cast(ids.type)))
            self.left_out[f"where {' or '.join(map(str, entry.select))}"] = int((~chosen).sum())
        count = int(chosen.sum())
        if not count:
            raise InputError(f"The 'select' rules of the entry {self.name} leave no object.")
        if entry.count and abs(count - entry.count) > entry.count_tolerance:
            raise InputError(
                f"{self.name} should have {counted(entry.count, 'object')}, but its files "
                f"hold {count:,}. Remove them to download them anew, or give their paths as SOURCE "
                "and --objects to read them as they are."
            )
        if entry.count and count != entry.count:
            self.notes.append(f"{count:,} objects were found, where {entry.count:,} are expected")
        wanted, notes = selection.match_wanted(ids.filter(chosen), self.spool.wanted)
        self.notes += notes
        self.left_out["not in --ids"] = int((~wanted).sum())
        chosen[chosen] = wanted
        return chosen

    def _check_reference(self, curves: Curves) -> None:
        options = self.options
        if (options.reference_mag or options.reference_flux) and curves.first.size > 1:
            raise InputError(
                f"One reference cannot serve the {curves.first.size:,} objects of {self.name}. "
                "Choose one object with --ids, or add each one's reference flux to the table."
            )

    def _arranged(self, chosen: Mask) -> Curves:
        ids, every = self.spool.ids, np.arange(len(self.spool.ids))
        positions = self.spool.columns.of(every, POSITION)
        if self.objects and self.options.merge and not positions:
            positions = self.objects.at(self.objects.rows_of(ids, every))
        radius = max(survey.match_radius or 0 for survey in self.reader.used_formats)
        curves = selection.arrange(ids, chosen, positions, radius, self.options)
        self.left_out["beyond --limit"] = curves.n_beyond_limit
        return curves

    def _columns(self, curves: Curves) -> dict[str, pa.Array]:
        """The per-object columns of the curves' files and, with priority, of the object table."""
        columns = self.spool.columns.of(curves.first)
        if self.objects is None:
            return columns
        rows = self.objects.rows_of(self.spool.ids, curves.curve_of)
        if absent := self.spool.ids.take(curves.first[rows < 0]).to_pylist():
            self.notes.append(
                f"{self.objects.name} has no row for {counted(len(absent), 'curve')}: "
                f"{some(absent, 5)}"
            )
        self.reader.read_as[f"objects = {Path(self.objects.name).name}"] = None
        joined = self.objects.at(rows)
        replaced = {name.lower() for name in joined}
        return joined | {name: x for name, x in columns.items() if name.lower() not in replaced}

    def _write_curves(
        self, writer: StoreWriter, curves: Curves, progress: Progress
    ) -> list[Offset]:
        surveys, options = self.reader.used_formats, self.options
        cuts = options
        if all(survey.time_range for survey in surveys):
            cuts = options.model_copy(update={"max_gap": None})
        total_flux = options.reference_flux is not None or options.reference_mag is not None
        ids = self.spool.ids.take(curves.first)
        offsets, n_difference = [], 0
        for start, block in self.spool.blocks(curves.curve_of, ids, progress):
            if not total_flux:
                max_negative = min(survey.max_negative for survey in surveys)
                n_difference += int(cleaning.cut_difference_flux(block, max_negative).sum())
            cleaning.cut_curves(block, cuts, all(survey.one_row_a_time for survey in surveys))
            for curve in range(block.n_curves if curves.merged else 0):
                if members := curves.merged.get(start + curve):
                    offsets += selection.measure_offsets(block, curve, members, options.align)
            if options.align:
                block = Block.ordered(block.rows, block.curve, block.n_curves)
            names = ids[start : start + block.n_curves].to_pylist()
            writer.append(names, *cleaning.finish(block, options))
        if n_difference > len(ids) / 2:
            raise InputError(
                f"{self.name} has so many negative fluxes that it seems to be difference flux. "
                "Give the object's brightness in the reference image with --reference-mag or "
                "--reference-flux; or --reference-flux 0 if it is total flux. If the values are "
                "logarithms, give --unit log-flux instead."
            )
        if not writer.counts["epochs"]:
            self._refuse_empty(writer)
        return offsets

    def _refuse_empty(self, writer: StoreWriter) -> None:
        reasons = ", ".join(f"{count:,} {reason}" for reason, count in writer.dropped.most_common())
        remedies = {
            Reason.QUALITY_FLAG: " --keep-flagged keeps flagged rows.",
            Reason.ERROR_TOO_LARGE: " --max-error raises the limit on errors.",
            Reason.ERROR_NOT_POSITIVE: " --assume-error stands in for missing errors.",
            Reason.OUTSIDE_TIME_RANGE: f" Its times are {some(self.reader.time_systems)}.",
        }
        if self.reader.may_be_flux:
            remedies[Reason.ERROR_TOO_LARGE] = (
                " Give --unit flux if the values are fluxes, or --max-error."
            )
            remedies[Reason.MISSING_VALUE] = (
                " Check those columns; if the values are fluxes, give --unit flux."
            )
        hints = "".join(text for reason, text in remedies.items() if reason.label in writer.dropped)
        raise InputError(
            f"No row of {self.name} is usable ({reasons or 'there are none'}). It was read as "
            f"{next(iter(self.reader.read_as))}.{hints}"
        )

    def _merge_columns(self, curves: Curves, offsets: list[Offset]) -> dict[str, pa.Array]:
        if not curves.merged:
            return {}
        ids = self.spool.ids
        self.notes += _shortened([offset.describe(ids, self.options.align) for offset in offsets])
        largest = np.full(curves.first.size, np.nan)
        for offset in sorted(offsets, key=lambda offset: abs(offset.mag)):
            largest[curves.curve_of[offset.member]] = offset.mag
        members = [curves.merged.get(i, [int(first)]) for i, first in enumerate(curves.first)]
        return {
            "merged_ids": pa.array([" + ".join(ids[i].as_py() for i in own) for own in members]),
            "merge_offset": pa.array(largest),
        }

    def _attrs(self) -> dict[str, Any]:
        reader, unread = self.reader, dict(self.reader.unread)
        self.left_out[OTHER_BAND_IDS] = unread.pop(OTHER_BAND_IDS, 0)
        if varying := self.spool.columns.varying:
            self.notes.append(f"Other columns, not used: {some(varying, 8)}")
        if reader.band and not reader.bands:
            self.notes.append(f"{NO_BAND_NOTE}, so all of it is taken to be {reader.band}")
        if self.entry.credit:
            self.notes.append(f"Data: {self.entry.credit}")
        ranges = [survey.time_range for survey in reader.used_formats if survey.time_range]
        given = _without_paths(self.options)
        skipped = [f"{name}: {error}" for name, error in reader.skipped.items()]
        return {
            "source": self.name,
            "simulated": self.entry.simulated,
            "priors": self.entry.priors_for(reader.band),
            "band": reader.band,
            "time_system": "; ".join(sorted(reader.time_systems)),
            "cuts": self.options.cuts | {"survey_time_range": list(ranges[0]) if ranges else None},
            "options": given,
            "skipped_files": list(reader.skipped)[:10_000],
            "summary": {
                "read_as": _shortened(list(reader.read_as)),
                "options": [spelled_out(given)] if given else [],
                "unread_rows": unread,
                "left_out": {reason: count for reason, count in self.left_out.items() if count},
                "skipped_files": _shortened(skipped),
                "notes": self.notes,
            },
        }


def _without_paths(options: IngestOptions) -> dict[str, Any]:
    paths = ("ids", "catalog", "data_dir", "objects")
    return {name: value for name, value in options.given.items() if name not in paths}


def _shortened(lines: list[str]) -> list[str]:
    more = len(lines) - MAX_LISTED
    return [*lines[:MAX_LISTED], f"and {more:,} more"] if more > 0 else lines
