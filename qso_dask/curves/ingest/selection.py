"""Which objects become curves, in what order, and which ids are one source on the sky."""

import csv
import json
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from qso_dask.curves.options import IngestOptions
from qso_dask.curves.rows import Block, Floats, Indices, Mask, Reason
from qso_dask.curves.tables import cells
from qso_dask.curves.tables.names import key, usual
from qso_dask.errors import InputError
from qso_dask.text import counted, some

DEFAULT_MATCH_ARCSEC = 1.5
OFFSET_PAIR_DAYS = 30.0


def wanted_ids(options: IngestOptions) -> pa.Array | None:
    """The ids that `--ids` asks for: the first cell of each line, but for comments and a header."""
    if not isinstance(options.ids, Path):
        return None if options.ids is None else pa.array(options.ids, pa.large_string()).unique()
    try:
        data = options.ids.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read the list of ids {options.ids}: {error.strerror}") from None
    lines = data.decode(json.detect_encoding(data), "backslashreplace").splitlines()
    rows = csv.reader(
        re.sub(r"[\t;]|\s+#", ",", line) for line in lines if line.lstrip()[:1] != "#"
    )
    ids = [name for row in rows if row and (name := row[0].strip())]
    if ids and key(ids[0]) in usual().id and len(ids) > 1:
        del ids[0]
    return pa.array(ids, pa.large_string()).unique()


def match_wanted(ids: pa.Array, wanted: pa.Array | None) -> tuple[Mask, list[str]]:
    """Which of `ids` are wanted, and a note on wanted ones that the source lacks."""
    if wanted is None:
        return np.ones(len(ids), bool), []
    chosen = cells.mask(pc.is_in(ids, wanted))
    if not chosen.any():
        raise InputError(
            f"None of the {counted(len(wanted), 'id')} asked for ({some(wanted[:3].to_pylist())}) "
            f"is in the source, whose ids are written like {some(ids[:3].to_pylist())}."
        )
    absent = wanted.filter(pc.invert(pc.is_in(wanted, ids))).to_pylist()
    note = f"The source lacks {counted(len(absent), 'id')} asked for: {some(absent, 5)}"
    return chosen, [note] if absent else []


class Shortlist:
    """Tells from an id alone that it will not be selected, so that its file need not be parsed."""

    def __init__(self, wanted: pa.Array | None, limit: int | None) -> None:
        self._wanted = None if wanted is None else set(wanted.to_pylist())
        self._limit = limit
        self._first: list[tuple[int, str]] = []

    def add(self, ids: list[str]) -> None:
        """Note ids that have been read."""
        if self._limit:
            places = (_place(name) for name in ids if not self.excludes(name))
            self._first = sorted({*self._first, *places})[: self._limit]

    def excludes(self, name: str) -> bool:
        if self._wanted is not None and name not in self._wanted:
            return True
        return len(self._first) == self._limit and _place(name) > self._first[-1]


def _place(name: str) -> tuple[int, str]:
    """The key by which `arrange` orders ids."""
    return len(name.encode()), name


@dataclass(frozen=True)
class Curves:
    """`curve_of` gives each object's curve, or -1. `first` is the object that names each curve."""

    curve_of: Indices
    first: Indices
    merged: dict[int, list[int]]
    n_beyond_limit: int


def arrange(
    ids: pa.Array,
    chosen: Mask,
    positions: dict[str, pa.Array],
    survey_radius: float | None,
    options: IngestOptions,
) -> Curves:
    """Order ids by length and then by character, which puts whole numbers in numerical order."""
    keys = pa.table({"length": pc.binary_length(ids), "id": ids})
    order = pc.sort_indices(keys, [(name, "ascending") for name in keys.column_names]).to_numpy()
    order = order[chosen[order]].astype(np.int64)
    leader = np.arange(order.size)
    radius = options.match_radius or survey_radius or (options.merge and DEFAULT_MATCH_ARCSEC)
    if radius and not options.split and order.size > 1:
        if "ra" in positions and "dec" in positions:
            ra, dec = (cells.as_numbers(positions[name])[order] for name in ("ra", "dec"))
            leader = leaders(ra, dec, radius)
        elif options.merge:
            raise InputError("--merge needs positions in degrees, in columns named ra and dec.")
    follows = leader != np.arange(order.size)
    if follows.any() and not options.merge:
        example = ids.take(order[leader == leader[follows][0]]).to_pylist()
        raise InputError(
            f"Several ids share a sky position to within {radius:g} arcsec, such as "
            f"{some(example, 4)} ({counted(np.unique(leader[follows]).size, 'position')} in all). "
            "Give --merge to make one curve of them, or --split to keep them apart."
        )
    curve = ((~follows).cumsum() - 1)[leader]
    first = order[~follows][: options.limit]
    curve_of = np.full(len(ids), -1)
    curve_of[order] = np.where(curve < first.size, curve, -1)
    merged: dict[int, list[int]] = {}
    for i in np.flatnonzero(follows & (curve < first.size)):
        merged.setdefault(int(curve[i]), [int(first[curve[i]])]).append(int(order[i]))
    return Curves(curve_of, first, merged, int((curve >= first.size).sum()))


def leaders(ra: Floats, dec: Floats, arcsec: float) -> Indices:
    """For each position, the first that it is linked to by steps of at most `arcsec`."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components
    from scipy.spatial import KDTree

    known = np.flatnonzero(np.isfinite(ra + dec))
    a, d = np.radians(ra[known]), np.radians(dec[known])
    points = np.column_stack((np.cos(d) * np.cos(a), np.cos(d) * np.sin(a), np.sin(d)))
    # Equal positions are searched once, or a column of zeros would make a pair of every two ids.
    points, place = np.unique(points, axis=0, return_inverse=True)
    pairs = KDTree(points).query_pairs(np.radians(arcsec / 3600), output_type="ndarray")
    links = coo_array((np.ones(len(pairs)), tuple(pairs.T)), shape=(len(points),) * 2)
    group = connected_components(links, directed=False)[1][place]
    leader = np.arange(ra.size)
    leader[known] = known[np.unique(group, return_index=True)[1]][group]
    return leader


@dataclass(frozen=True)
class Offset:
    """How much fainter the object `member` is than `main`, from `n_pairs` pairs of epochs."""

    member: int
    main: int
    mag: float
    n_pairs: int

    def describe(self, ids: pa.Array, aligned: bool) -> str:
        basis = f"median of {counted(self.n_pairs, 'pair')} of nearby epochs"
        basis = basis if self.n_pairs else "difference of medians, as they do not overlap in time"
        fate = "subtracted" if aligned and self.n_pairs else "not subtracted"
        return (
            f"Merged: {ids[self.member].as_py()} is offset by {self.mag:+.3f} mag from "
            f"{ids[self.main].as_py()} ({basis}; {fate})"
        )


def measure_offsets(block: Block, curve: int, members: list[int], align: bool) -> list[Offset]:
    """The offsets from the member with most epochs; `align` subtracts those measured by pairs."""
    rows = block.rows[block.stops[curve] - block.counts[curve] : block.stops[curve]]
    own = {
        m: np.flatnonzero((rows["object"] == m) & (rows["reason"] == Reason.KEPT)) for m in members
    }
    main = max(members, key=lambda member: own[member].size)
    base = rows[own.pop(main)]
    midpoints = (base["time"][1:] + base["time"][:-1]) / 2
    offsets = []
    for member, index in own.items():
        if index.size:
            other = rows[index]
            nearest = base[np.searchsorted(midpoints, other["time"])]
            near = np.abs(nearest["time"] - other["time"]) <= OFFSET_PAIR_DAYS
            if near.any():
                mag = np.median((other["mag"] - nearest["mag"])[near])
                rows["mag"][index] -= mag * align
            else:
                mag = np.median(other["mag"]) - np.median(base["mag"])
            offsets.append(Offset(member, main, float(mag), int(near.sum())))
    return offsets
