"""Delimited text and ECSV, read in blocks, with every cell kept as text."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Iterator, Set
from dataclasses import dataclass, replace
from itertools import chain, takewhile
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from qso_dask.curves.rows import Indices, Mask
from qso_dask.curves.tables import cells
from qso_dask.curves.tables.astropy_tables import Header, read_with_astropy
from qso_dask.curves.tables.dialect import (
    COMMENT_MARKS,
    HEAD_LINES,
    SPACES,
    Dialect,
    quoted_rows,
    sniff,
)
from qso_dask.curves.tables.table import Table, list_lengths, lists_in_text, unique_names
from qso_dask.errors import InputError

BLOCK_CHARACTERS = 2**23
MAX_LINE_CHARACTERS = 2**27
MAX_IDLE_LINES = 10_000_000
"""Lines without a row, such as blank ones, that a file may have beyond `IDLE_LINES_A_ROW`."""
IDLE_LINES_A_ROW = 10
MAX_BAD_FRACTION = 0.2
MALFORMED = "with the wrong number of values"
NOT_DATA = "without data"

_COUNT = r"^ *(\d+)(?:[ \t,;]+0)* ?$"
_REMARK = r'(?m)(\S) +# [^\n\t,;|"]*$'  # for Arrow, whose search takes linear time
_TOTALS = re.compile(r'\n"?(totals?|sum)"?:?[\s,;|][^\n]*[\s,;]*$', re.IGNORECASE)


@dataclass(frozen=True)
class Text:
    """Whole lines from below the header of a file, not yet parsed."""

    file: str
    dialect: Dialect
    content: str
    first_line: int
    units: dict[str, str]


class TextReader:
    """Reads one file after another, and saves the search for the header where they are alike."""

    def __init__(self, known_names: Set[str]) -> None:
        self._known = known_names
        self._last: Dialect | None = None

    def parts(self, stream: BinaryIO, start: bytes, file: str) -> Iterator[Text | Table]:
        """The rows of a file whose first bytes are `start`; if it is small, its text."""
        with io.TextIOWrapper(stream, json.detect_encoding(start), "backslashreplace") as reader:
            blocks = _blocks(reader)
            content, more = next(blocks)
            if "\0" in content:
                raise InputError(
                    "It is not text, Parquet, FITS or VOTable. Save it as one of those."
                )
            head = _ecsv_head(content)
            header = Header.from_yaml([line[2:] for line in head[2:-1]]) if head else Header()
            encoded = Dialect(SPACES, 0, start=len(head)) if header.encoded else None
            dialect = encoded or self._dialect(content)
            content = "".join(content.split("\n", dialect.start)[dialect.start :])
            first = Text(file, dialect, content, dialect.start + 1, header.units)
            if more or encoded:
                yield from _tables(first, (c for c, _ in blocks), head if encoded else [])
            else:
                yield first

    def _dialect(self, content: str) -> Dialect:
        last = self._last
        if not (last and last.fits(content.split("\n", last.start + 1)[: last.start + 1])):
            last = self._last = sniff(content.split("\n", HEAD_LINES)[:HEAD_LINES], self._known)
        return last


def parse(texts: list[Text]) -> Table:
    """One table from texts of one dialect."""
    dialect = texts[0].dialect
    contents = [text.content for text in texts]
    unread: Counter[str] = Counter()
    for i, content in enumerate(contents):
        if totals := _TOTALS.search(content, max(0, len(content) - 300)):
            contents[i] = content[: totals.start()]
            unread[NOT_DATA] += 1
    by_file = pc.split_pattern(pa.array(contents, pa.string()), "\n")
    lines, file_of_line = by_file.flatten(), by_file.value_parent_indices().to_numpy()
    filled, comment = _classify(lines, dialect)
    unread["commented out"] += int(comment.sum())
    line_of_row = np.flatnonzero(filled & ~comment)
    lines = lines.take(line_of_row)

    if any('"' in content for content in contents):
        fields, starts = _split_quoted(lines, dialect, line_of_row + texts[0].first_line)
        line_of_row, lines = line_of_row[starts], lines.take(starts)
    elif dialect.separator == SPACES:
        fields = pc.utf8_split_whitespace(pc.utf8_trim_whitespace(lines))
    else:
        fields = pc.split_pattern(lines, dialect.separator)
    _check_sparse(fields, dialect)
    columns, malformed = _columns(fields, dialect)
    numbers = line_of_row + texts[0].first_line
    count_row = _count_row(lines, file_of_line[line_of_row])
    unread[MALFORMED] += int(malformed.sum())
    if unread[MALFORMED] > max(1, MAX_BAD_FRACTION * len(lines)):
        row = int(malformed.argmax())
        raise InputError(
            f"{unread[MALFORMED]:,} rows do not have {dialect.width} values. The first is line "
            f"{numbers[row]}: {lines[row].as_py()[:80]!r}."
        )
    names = unique_names(dialect.names or [""] * dialect.width)
    first_row = " ".join(column[0].as_py() or "" for column in columns if len(column))
    return Table(
        columns=dict(zip(names, map(lists_in_text, columns), strict=True)),
        files=[text.file for text in texts],
        file_of_row=file_of_line[line_of_row[~malformed]],
        units=texts[0].units or dict(zip(names, dialect.units, strict=False)),
        first_row=None if dialect.names else first_row,
        unread=+unread,
        line_of_row=numbers[~malformed],
        count_line=None if count_row is None else int(numbers[count_row]),
    )


def _tables(first: Text, rest: Iterator[str], astropy_head: list[str]) -> Iterator[Table]:
    """The blocks of one file, parsed here or, below `astropy_head`, by astropy.

    Each waits for the next that has rows, so that a short curve above endless blank lines is
    refused before any of it is taken, and does not end the reading of other files.
    """
    line, n_rows, waiting = first.first_line, 0, list[Table]()
    for content in chain([first.content], rest):
        if astropy_head:
            lines = [*astropy_head, *content.split("\n")]
            tables = list(read_with_astropy(lines, "ascii.ecsv", first.file))
        else:
            tables = [parse([replace(first, content=content, first_line=line)])]
        line, n_rows = line + content.count("\n"), n_rows + sum(map(len, tables))
        if line - n_rows > MAX_IDLE_LINES + IDLE_LINES_A_ROW * n_rows:
            raise InputError(
                f"It has over {MAX_IDLE_LINES:,} blank lines or comments, which is the limit. "
                "Remove them."
            )
        if any(tables):
            yield from waiting
            waiting = tables
    if not waiting:
        raise InputError("It holds no rows.")
    yield from waiting


def _blocks(reader: io.TextIOWrapper) -> Iterator[tuple[str, bool]]:
    """Whole lines that end outside quotes, and whether more may follow."""
    while len(content := reader.read(BLOCK_CHARACTERS)) == BLOCK_CHARACTERS:
        parts, quotes, room = [content], content.count('"'), MAX_LINE_CHARACTERS
        for _ in range(HEAD_LINES):
            parts.append(reader.readline(room))
            if not (room := room - len(parts[-1])):
                raise InputError(f"It has a line of over {MAX_LINE_CHARACTERS:,} characters.")
            quotes += parts[-1].count('"')
            if quotes % 2 == 0:
                break
        yield _without_remarks("".join(parts)), True
    yield _without_remarks(content), False


def _ecsv_head(content: str) -> list[str]:
    """The comments at the top of an ECSV file and its line of names; nothing for other text."""
    if not content.startswith("# %ECSV"):
        return []
    lines = content.split("\n")
    n_above = len(list(takewhile(lambda line: line.startswith("#") or not line.strip(), lines)))
    return [*lines, ""][: n_above + 1]


def _check_sparse(fields: pa.Array, dialect: Dialect) -> None:
    """Short rows are filled out to the width of the header, which must not take all memory."""
    if len(fields) * dialect.width > 2 * len(fields.values) + 2**24:
        raise InputError(f"Most of its rows have far fewer than {dialect.width:,} values.")


def _count_row(lines: pa.Array, file_of_line: Indices) -> int | None:
    """The first line below a row with only the number of rows after it, and perhaps zeros."""
    short = np.flatnonzero(pc.binary_length(lines).to_numpy() < 16)
    lone = short[cells.mask(pc.match_substring_regex(lines.take(short), _COUNT))]
    counts = pc.replace_substring_regex(lines.take(lone), _COUNT, r"\1").cast(pa.int64()).to_numpy()
    file_starts, file_stops = (
        np.searchsorted(file_of_line, file_of_line[lone], side) for side in ("left", "right")
    )
    stops = np.minimum(np.append(lone[1:], len(lines)), file_stops)
    found = lone[(counts == stops - lone - 1) & (counts > 1) & (lone > file_starts)]
    return int(found[0]) if found.size else None


def _without_remarks(content: str) -> str:
    """Drop comments that follow a row, unless they could be the end of a cell or hold more."""
    if " # " not in content:
        return content
    return pc.replace_substring_regex(content, _REMARK, r"\1").as_py()


def _classify(lines: pa.Array, dialect: Dialect) -> tuple[Mask, Mask]:
    """Which lines hold anything but a repeat of the header, and which of those are comments."""
    repeats = [mark + line for line in dialect.heading for mark in ("", "\ufeff")]
    bare = pc.ascii_ltrim(lines, ' \t,;|"\x1a')
    filled = cells.mask(pc.not_equal(bare, "")) & ~cells.among(lines, repeats)
    # In an id or a spreadsheet's "#N/A", a mark that follows a quote or a separator is data.
    bare = pc.ascii_ltrim(lines, " ")
    marked = [cells.mask(pc.starts_with(bare, mark)) for mark in COMMENT_MARKS]
    return filled, filled & np.logical_or.reduce(marked)


def _split_quoted(lines: pa.Array, dialect: Dialect, numbers: Indices) -> tuple[pa.Array, Indices]:
    """The fields of each row, and the line that it starts on; a quoted cell may span lines."""
    reader = quoted_rows(lines.to_pylist(), dialect.separator)
    rows, starts = [], [0]
    try:
        for row in reader:
            rows.append(row)
            starts.append(reader.line_num)
    except csv.Error:
        raise InputError(
            f"A quotation mark on line {numbers[starts[-1]]} is not closed where its cell ends."
        ) from None
    return pa.array(rows, pa.list_(pa.string())), np.array(starts[:-1], np.int64)


def _columns(fields: pa.Array, dialect: Dialect) -> tuple[list[pa.Array], Mask]:
    """The columns of the well-formed rows, and which rows are not.

    Between separators, a row may lack its last cells or have empty ones to spare.
    """
    flat, lengths = fields.flatten(), list_lengths(fields)
    starts = lengths.cumsum() - lengths
    malformed = lengths != dialect.width
    if dialect.separator != SPACES:
        flat = pc.utf8_trim_whitespace(flat)
        if malformed.any():
            filled = np.append(0, cells.mask(pc.not_equal(flat, "")).cumsum())
            spare = starts + np.minimum(lengths, dialect.width)
            malformed = filled[starts + lengths] > filled[spare]
    starts, lengths = starts[~malformed], lengths[~malformed]
    columns = [flat.take(pa.array(starts + i, mask=lengths <= i)) for i in range(dialect.width)]
    return columns, malformed
