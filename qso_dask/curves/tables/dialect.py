"""Finding the separator, the header and the first row of a text table."""

import csv
import re
from collections import Counter
from collections.abc import Set
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

from qso_dask.curves.tables.names import key
from qso_dask.curves.tables.table import check_width
from qso_dask.errors import InputError

SPACES = " "
SEPARATORS = ("\t", ";", "|", ",", SPACES)
COMMENT_MARKS = ("#", "\\", "%", "//", "```")
HEAD_LINES = 2000
SAMPLE_ROWS = 12
MAX_ROW_CHARACTERS = 100_000

_NUMBER = re.compile(
    r"[<>]?[-+\u2212]?(\d{1,3}([.,' \u00a0\u202f]\d{3})+([.,]\d+)?|\d+([.,]\d*)?|[.,]\d+)"
    r"(?<!,)([ed][-+]?\d+)?|-?(nan|inf)|[(\[]\s*(-?\d|nan).*[)\]]",
    re.IGNORECASE | re.DOTALL,
)
_DAYS = re.compile(r"(?i)[(\[]?(d|days?|[hbm]*jd)[)\]]?")
_ENCLOSED = re.compile(r'"[^"]*"|\[[^\[\]]*\]')
_WORD_AND_UNIT = re.compile(r'"[^"]*"|\S+(?:\s+[(\[][^)\]]*[)\]]|\s+-\s*\d\S*)?')


@dataclass(frozen=True)
class Dialect:
    """How a file is laid out. Dialects are equal if their rows can be read together.

    `names` is empty without a header; `start` is the number of lines before the first row.
    """

    separator: str
    width: int
    names: tuple[str, ...] = ()
    heading: tuple[str, ...] = ()
    units: tuple[str, ...] = ()
    start: int = field(default=0, compare=False)

    def fits(self, head: list[str]) -> bool:
        """Whether a file that starts with these lines is laid out like the last: a quick test."""
        if len(head) <= self.start:
            return False
        fields = split(head[self.start], self.separator)
        if len(fields) != self.width or not any(map(_NUMBER.fullmatch, fields)):
            return False
        if self.names:
            return tuple(head[self.start - len(self.heading) : self.start]) == self.heading
        return self.start == 0 and _NUMBER.fullmatch(fields[0]) is not None


def split(line: str, separator: str) -> list[str]:
    """The fields of one line."""
    if '"' not in line:
        return line.split() if separator == SPACES else [f.strip() for f in line.split(separator)]
    return [cell.strip() for cell in next(quoted_rows([line], separator, strict=False), [])]


def quoted_rows(lines: list[str], separator: str, strict: bool = True) -> Any:
    csv.field_size_limit(2**31 - 1)
    if separator == SPACES:
        lines = [line.replace("\t", " ").strip() for line in lines]
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def sniff(head: list[str], known: Set[str]) -> Dialect:
    """The dialect of a file that starts with the lines `head`; `known` are keys of column names."""
    body = [i for i, line in enumerate(head) if _has_content(line) and not _is_comment(line)]
    if not body:
        where = f" in its first {HEAD_LINES:,} lines" if len(head) == HEAD_LINES else ""
        raise InputError(f"It holds no rows{where}.")
    if any(
        len(_ENCLOSED.sub("", line)) > MAX_ROW_CHARACTERS
        for line in head
        if len(line) > MAX_ROW_CHARACTERS
    ):
        raise InputError(f"It has a line of over {MAX_ROW_CHARACTERS:,} characters, lists apart.")
    sample = [head[i] for i in body[:: -max(1, len(body) // SAMPLE_ROWS)]]
    guesses = [_Guess(head, body, sample, separator, known) for separator in SEPARATORS]
    best = max(guesses, key=_Guess.score)
    if best.header is None and (misfit := best.misfit()):
        raise InputError(misfit)
    check_width((dialect := best.dialect()).width)
    return dialect


class _Guess:
    """A file's layout, supposing one separator."""

    def __init__(
        self, head: list[str], body: list[int], sample: list[str], separator: str, known: Set[str]
    ) -> None:
        self.head, self.body, self.separator, self.known = head, body, separator, known
        rows = [split(line, separator) for line in sample]
        self.most_cells = max(map(len, [row for row in rows if _count_numbers(row)] or rows))
        rows = [_trimmed(row) for row in rows]
        counts = [_count_numbers(row) for row in rows]
        weights: Counter[int] = Counter()
        for row, count in zip(rows, counts, strict=True):
            weights[len(row)] += count
        self.width, self.weight = weights.most_common(1)[0]
        self.numbers = max(n for row, n in zip(rows, counts, strict=True) if len(row) == self.width)
        self.first = next((i for i in body if self._is_typical(i)), len(head))
        headers = [h for i in range(self.first) if (h := self._header_at(i))]
        self.header = max(headers, default=None)

    def score(self) -> tuple[int, int]:
        """A header decides; then the order of SEPARATORS does, or without one the numbers found."""
        if self.header is None:
            return 0, self.weight
        n_known, _, own_separator, _ = self.header
        return min(n_known, 2) + 2 * (self.weight > 0) + own_separator, 0

    def dialect(self) -> Dialect:
        if self.header is None:
            if self.width < 2 or not self.weight:
                raise InputError("It holds no table of numbers.")
            start = next(i for i in self.body if self._is_typical(i, least=2))
            return Dialect(self.separator, self.width, start=start)
        _, line, _, names = self.header
        below = [i for i in self.body if i > line]
        start = next(chain((i for i in below if self._numbers(i)), below), len(self.head))
        heading = tuple(self.head[line:start])
        return Dialect(self.separator, len(names), names, heading, self._units(heading), start)

    def _units(self, heading: tuple[str, ...]) -> tuple[str, ...]:
        """From the lines between the header, which is the first, and the rows."""
        lines = [line for line in heading[1:] if _has_content(line)]
        if self.separator == SPACES and heading[0].startswith("|"):  # IPAC: types, and then units
            return tuple(split(lines[1], "|")[1:]) if len(lines) > 1 else ()
        for line in lines:
            found = split(line.lstrip("#% "), self.separator)
            # A comment is taken for units only if it has one for each column, and one of days.
            if not _is_comment(line) or (
                len(found) == self.width and any(map(_DAYS.fullmatch, found))
            ):
                return tuple(re.sub(r"^[(\[](.*)[)\]]$", r"\1", unit) for unit in found)
        return ()

    def misfit(self) -> str | None:
        """Why a line that looks like the header cannot be it."""
        for i in reversed([i for i in self.body if i < self.first < len(self.head)]):
            for separator in SEPARATORS:
                names = _trimmed(split(self.head[i], separator))
                if self._count_known(names) > max(1, len(names) // 2):
                    return (
                        f"Line {i + 1} names {len(names)} columns, but line {self.first + 1} has "
                        f"{self.width} values: {self.head[self.first][:80]!r}. Make them agree; "
                        "decimal commas need quotes or another separator."
                    )
        return None

    def _numbers(self, line: int) -> int:
        return _count_numbers(split(self.head[line], self.separator))

    def _is_typical(self, line: int, least: int | None = None) -> bool:
        fields = _trimmed(split(self.head[line], self.separator))
        enough = max(1, min(self.numbers, least or self.numbers))
        return len(fields) == self.width and _count_numbers(fields) >= enough

    def _count_known(self, names: list[str]) -> int:
        return len({key(name) for name in names} & self.known)

    def _header_at(self, line: int) -> tuple[int, int, bool, tuple[str, ...]] | None:
        """Known names, line, whether split as the rows are, and names; if it can be the header."""
        text, comment = self.head[line], _is_comment(self.head[line])
        if comment:
            text = re.sub(r"^[\s#%/\\]+(?i:columns?\s*:)?", "", text)
        for own_separator, names in self._spellings(text):
            padded = own_separator and self.separator != SPACES and not comment
            # Between separators the last columns may be empty, but the rows still have cells.
            roomy = max(self.width, 2) <= len(names) < 2 * self.most_cells
            fits = roomy if padded else len(names) == self.width
            n_known = self._count_known(names) if fits else 0
            if n_known > comment and _count_numbers(names) < n_known:
                return n_known, line, own_separator, tuple(names)
        return None

    def _spellings(self, text: str) -> list[tuple[bool, list[str]]]:
        own = [(True, _trimmed(split(text, self.separator)))]
        if self.separator != SPACES:
            return own
        others = [split(text, separator) for separator in (",", "|", "\t")]
        others += [re.split(r"\s{2,}", text.strip()), _WORD_AND_UNIT.findall(text)]
        spellings = [(False, [name.strip('"') for name in names if name]) for names in others]
        if text.startswith('"'):  # R leaves its column of row names unnamed
            own.append((True, ["", *own[0][1]]))
        return spellings + own if "," in text or "|" in text else own + spellings


def _has_content(line: str) -> bool:
    return bool(line.strip(' \t,;|"'))


def _is_comment(line: str) -> bool:
    return line.lstrip().startswith(COMMENT_MARKS)


def _trimmed(fields: list[str]) -> list[str]:
    while fields and not fields[-1]:
        fields.pop()
    return fields


def _count_numbers(fields: list[str]) -> int:
    return sum(1 for cell in fields if _NUMBER.fullmatch(cell))
