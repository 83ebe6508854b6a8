import csv
import io

import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt

from qso_dask import InputError
from qso_dask.analysis.table import Table
from tests.analysis.conftest import AWKWARD

TEXTS = [*AWKWARD, "[a](b)", "`x` **y** _z_ ~~w~~", "^~#\\", "&amp;", "--"]


@pytest.fixture
def table():
    values = {"n": np.arange(len(TEXTS)) * 1000, "x": [np.nan, *[-1 / 3] * (len(TEXTS) - 1)]}
    frame = pd.DataFrame(values, pd.Index(TEXTS, name="id"))
    return Table("A <b>title", frame, ["100% of *all*"], totals={"curves": 7})


def test_markdown_shows_text_as_text(table):
    tokens = MarkdownIt().enable(["table", "strikethrough"]).parse(table.to_markdown())
    _, *cells, note = (token.children for token in tokens if token.type == "inline")
    assert {part.type for cell in (*cells, note) for part in cell} == {"text"}
    shown = ["".join(part.content for part in cell) for cell in (*cells, note)]
    assert shown[3:-1:3] == TEXTS
    assert (shown[4:6], shown[7:9], shown[-1]) == (["0", "-"], ["1,000", "-0.333"], "100% of *all*")


def test_csv_keeps_precision_and_holds_no_formula(table):
    rows = list(csv.DictReader(io.StringIO(table.to_csv())))
    assert [row["id"] for row in rows] == ["'" * (text[0] in "=-") + text for text in TEXTS]
    assert (rows[0]["x"], rows[1]["x"], rows[1]["curves"]) == ("", "-0.33333333", "7")


def test_latex_escapes_every_special_character(table):
    lines = [" ".join(line.split()) for line in table.to_latex().splitlines()]
    assert lines[1] == r"\caption{A \textless{}b\textgreater{}title. 100\% of {*}all{*}}"
    assert lines[8] == r"\$\textbackslash{}frac\{\$ 5\% a\_b \& \{c\} & 1,000 & $-$0.333 \\"
    assert lines[13].startswith("{[}a{]}(b) & ")
    assert lines[15].startswith(r"\textasciicircum{}\textasciitilde{}\#\textbackslash{} & ")


def test_control_characters_cannot_steer_a_terminal():
    table = Table("\x1b[2J", pd.DataFrame({"a": ["\x1b[31m\n"]}).rename_axis("k"), ["\x07"])
    for format in ("text", "csv", "markdown", "latex"):
        assert table.render(format).replace("\n", "").isprintable()
    with pytest.raises(InputError, match="choose from text, csv, markdown, latex"):
        table.render("tex")
