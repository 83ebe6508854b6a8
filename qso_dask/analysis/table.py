"""A table with its caption, for a terminal, a spreadsheet, Markdown, LaTeX or a page."""

import html
import re
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from textwrap import fill
from typing import Any

import pandas as pd
from tabulate import tabulate

from qso_dask.analysis.text import aligned
from qso_dask.errors import InputError
from qso_dask.text import as_cell, printable

FORMATS = {"text": ".txt", "csv": ".csv", "markdown": ".md", "latex": ".tex"}

_LATEX = str.maketrans(
    {character: rf"\{character}" for character in "&%$#_{}"}
    | {character: f"{{{character}}}" for character in "[]*`"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
    }
)
# An underscore within a word, as in the models' names, is no emphasis.
_MARKDOWN = re.compile(r"[\\`*\[\]<>|#$&~@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)")


@dataclass(frozen=True, eq=False, repr=False)
class Table:
    """A table with its caption. It prints as text, and shows as HTML in a notebook.

    Parameters
    ----------
    title : str
    frame : DataFrame
        The values at full precision. Its index is the first column.
    notes : list of str
        Paragraphs to be published with the table. They say what is left out of it.
    formats : dict
        How to print a column of floats, if not to three significant digits.
    headers : dict
        Shorter names for printing.
    unprinted : list of str
        Columns that only the frame and the CSV file have.
    totals : dict
        Counts from the notes that a CSV file, which has no caption, repeats in every row.

    Examples
    --------
    >>> print(Table("Wins", pd.DataFrame({"best": [12]}, pd.Index(["ou"], name="model"))))
    Wins
    <BLANKLINE>
    model  best
    -----  ----
    ou       12
    <BLANKLINE>
    """

    title: str
    frame: pd.DataFrame
    notes: Sequence[str] = ()
    _: KW_ONLY
    formats: Mapping[str, str] = field(default_factory=dict)
    headers: Mapping[str, str] = field(default_factory=dict)
    unprinted: Sequence[str] = ()
    totals: Mapping[str, int] = field(default_factory=dict)

    def render(self, format: str = "text") -> str:
        """In one of the formats text, csv, markdown and latex."""
        if format not in FORMATS:
            raise InputError(f"Unknown format {format!r}; choose from {', '.join(FORMATS)}")
        return str(getattr(self, f"to_{format}")())

    def to_text(self) -> str:
        """For a terminal."""
        notes = "\n".join(fill(printable(note), 92, subsequent_indent="  ") for note in self.notes)
        return "\n\n".join([printable(self.title), "\n".join(self._lines()), notes]).strip() + "\n"

    def to_csv(self) -> str:
        """At full precision, and safe to open in a spreadsheet."""
        frame = self.frame.reset_index().assign(**self.totals).rename(columns=as_cell)
        frame = frame.map(lambda value: as_cell(value) if isinstance(value, str) else value)
        return str(frame.to_csv(index=False, float_format=self._csv_float, lineterminator="\n"))

    def to_markdown(self) -> str:
        """With its caption."""
        header, *body = ([_markdown(cell) for cell in row] for row in self._cells())
        table = self._laid_out(header, body, "pipe")
        parts = [f"**{_markdown(self.title)}**", table, *map(_markdown, self.notes)]
        return "\n\n".join(parts) + "\n"

    def to_latex(self) -> str:
        """A `table*` that needs no package."""
        header, *body = (
            [_latex(cell, k >= self._text_columns) for k, cell in enumerate(row)]
            for row in self._cells()
        )
        header = [_stacked(*name.split(" ")) for name in header]
        title = re.sub(r"^Table \d+\. ", "", self.title)  # LaTeX numbers it
        lines = [
            r"\begin{table*}",
            rf"\caption{{{_latex(' '.join([f'{title}.', *self.notes]))}}}",
            r"\centering\footnotesize\setlength{\tabcolsep}{4pt}",
            self._laid_out(header, body, "latex_raw"),
            r"\end{table*}",
        ]
        return "\n".join(lines) + "\n"

    def to_html(self) -> str:
        """With its caption."""
        header, *body = self._cells()
        notes = "".join(f'<p class="note">{html.escape(printable(n))}</p>' for n in self.notes)
        return (
            f'<h3>{html.escape(printable(self.title))}</h3>\n<div class="scroll">'
            f"{self._laid_out(header, body, 'html')}</div>\n{notes}"
        )

    _repr_html_ = to_html

    def __repr__(self) -> str:
        return self.to_text()

    @staticmethod
    def _csv_float(value: float) -> str:
        return f"{value:.8g}"

    @property
    def _text_columns(self) -> int:
        numeric = [pd.api.types.is_numeric_dtype(dtype) for dtype in self.frame.dtypes]
        return int(self.frame.index.nlevels + [*numeric, True].index(True))

    def _laid_out(self, header: list[str], body: list[list[str]], kind: str) -> str:
        sides = ["left" if k < self._text_columns else "right" for k in range(len(header))]
        return tabulate(body, header, kind, disable_numparse=True, colalign=sides if body else None)

    def _lines(self) -> list[str]:
        return aligned(self._cells(), self._text_columns)

    def _cells(self) -> list[list[str]]:
        frame = self.frame.drop(columns=list(self.unprinted), errors="ignore").reset_index()
        columns = [
            [printable(self.headers.get(name, name))]
            + [_cell(value, self.formats.get(name, "#.3g")) for value in frame[name].tolist()]
            for name in frame
        ]
        return [list(row) for row in zip(*columns, strict=True)]


def _cell(value: Any, float_format: str) -> str:
    if isinstance(value, str):
        return printable(value)
    if pd.isna(value):
        return "-"
    return f"{value:,}" if isinstance(value, int) else f"{value:{float_format}}".rstrip(".")


def _stacked(*words: str) -> str:
    return words[0] if len(words) == 1 else r"\shortstack[r]{" + r"\\".join(words) + "}"


def _markdown(text: str) -> str:
    r"""
    >>> print(_markdown("ou_x2 *a*|_b_"))
    ou_x2 \*a\*\|\_b\_
    """
    return _MARKDOWN.sub(r"\\\g<0>", printable(text))


def _latex(text: str, number: bool = False) -> str:
    r"""
    >>> print(_latex(r"\input{a_b} 5%"), _latex("-1.5", number=True))
    \textbackslash{}input\{a\_b\} 5\% $-$1.5
    """
    escaped = re.sub("-(?=-)", "-{}", printable(text).translate(_LATEX))
    return re.sub(r"^-(?=\d)", "$-$", escaped) if number else escaped
