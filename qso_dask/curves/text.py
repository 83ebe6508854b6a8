"""Delimited text and ECSV, read in blocks, with every cell kept as text."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Iterator, Set
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from qso_dask.curves import cells
from qso_dask.curves.dialect import COMMENT_MARKS, SPACES, Dialect, quoted_rows, sniff
from qso_dask.curves.rows import Indices, Mask
from qso_dask.curves.table import Table, list_lengths, lists_in_text, unique_names
from qso_dask.errors import InputError

BLOCK_CHARACTERS = 2**23
MAX_LINE_CHARACTERS = 2**27
HEAD_LINES = 2000
MAX_BAD_FRACTION = 0.2
MALFORMED = "with the wrong number of values"
NOT_DATA = "without data"

_REMARK = re.compile(r'(?<=\S) +# [^\n\t,;|"]*$', re.MULTILINE)
_TOTALS = re.compile(r'\n"?(totals?|sum)"?:?[\s,;|][^\n]*[\s,;]*$', re.IGNORECASE)


@dataclass(frozen=True)
class Text:
    """Whole lines from below the header of a file."""

    file: str
    dialect: Dialect
    content: str
    first_line: int
    whole_file: bool
    units: dict[str, str]


class TextReader:
    """Reads one file after another, and saves the search for the header where they are alike."""

    def __init__(self, known_names: Set[str]) -> None:
        self._known = known_names
        self._last: Dialect | None = None

    def blocks(self, stream: BinaryIO, start: bytes, file: str) -> Iterator[Text]:
        """The text of a file whose first bytes are `start`."""
        with io.TextIOWrapper(stream, json.detect_encoding(start), "backslashreplace") as reader:
            yield from self._blocks(reader, file)

    def _blocks(self, reader: io.TextIOWrapper, file: str) -> Iterator[Text]:
        content, more = _next_block(reader)
        if "\0" in content:
            raise InputError("It is not text, Parquet, FITS or VOTable. Save it as one of those.")
        dialect = self._dialect(content)
        *head, content = (content + "\n" * (dialect.start > 0)).split("\n", dialect.start)
        units = _ecsv_units(head) if head and head[0].startswith("# %ECSV") else {}
        line = dialect.start + 1
        yield Text(file, dialect, content, line, not more, units)
        while more:
            line += content.count("\n")
            content, more = _next_block(reader)
            yield Text(file, dialect, content, line, False, units)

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
    columns, malformed = _columns(fields, dialect)
    unread[MALFORMED] += int(malformed.sum())
    if unread[MALFORMED] > max(1, MAX_BAD_FRACTION * len(lines)):
        row = int(malformed.argmax())
        raise InputError(
            f"{unread[MALFORMED]:,} rows do not have {dialect.width} values. The first is line "
            f"{line_of_row[row] + texts[0].first_line}: {lines[row].as_py()[:80]!r}."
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
    )


def _next_block(reader: io.TextIOWrapper) -> tuple[str, bool]:
    """Whole lines that end outside quotes, and whether more may follow."""
    content = reader.read(BLOCK_CHARACTERS)
    if len(content) < BLOCK_CHARACTERS:
        return _without_remarks(content), False
    parts, quotes = [content], content.count('"')
    for _ in range(HEAD_LINES):
        parts.append(reader.readline(MAX_LINE_CHARACTERS))
        if len(parts[-1]) == MAX_LINE_CHARACTERS:
            raise InputError(f"It has a line of over {MAX_LINE_CHARACTERS:,} characters.")
        quotes += parts[-1].count('"')
        if quotes % 2 == 0:
            break
    return _without_remarks("".join(parts)), True


def _without_remarks(content: str) -> str:
    """Drop comments that follow a row, unless they could be the end of a cell or hold more."""
    return _REMARK.sub("", content) if " # " in content else content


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


def _ecsv_units(head: list[str]) -> dict[str, str]:
    from astropy.table.meta import YamlParseError, get_header_from_yaml

    try:
        header = get_header_from_yaml(line[2:] for line in head[2:] if line.startswith("# "))
    except YamlParseError:
        raise InputError("Its ECSV header is not valid YAML.") from None
    return {entry["name"]: str(entry["unit"]) for entry in header["datatype"] if "unit" in entry}
