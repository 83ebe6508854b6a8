"""Text files as people and spreadsheets save them."""

import re

import numpy as np
import pytest

from qso_dask.curves.tables import text
from tests.curves.helpers import assert_curves, dropped, expected, one_curve, refused, survey


def csv(table, **options):
    return table.to_csv(index=False, lineterminator="\n", **options)


def with_thousands(table, mark, decimal):
    times = [f"{t:_.3f}".replace(".", decimal).replace("_", mark) for t in table["mjd"]]
    return csv(table.assign(mjd=times), sep=";", decimal=decimal)


def below_header(table, line):
    return csv(table).replace("\n", f"\n{line}\n", 1)


STYLES = {
    "clean": csv,
    "semicolons": lambda t: csv(t, sep=";"),
    "tabs": lambda t: csv(t, sep="\t"),
    "bars": lambda t: csv(t, sep="|"),
    "spaces": lambda t: csv(t, sep=" "),
    "aligned": lambda t: t.to_string(index=False),
    "doubled tabs": lambda t: csv(t, sep="\t").replace("\t", "\t\t"),
    "space after comma": lambda t: csv(t).replace(",", ", "),
    "decimal comma": lambda t: csv(t, sep=";", decimal=","),
    "decimal comma, tabs": lambda t: csv(t, sep="\t", decimal=","),
    "decimal comma, spaces": lambda t: csv(t, sep=" ", decimal=","),
    "decimal comma, quoted": lambda t: csv(t, decimal=","),
    "thousands commas": lambda t: with_thousands(t, ",", "."),
    "thousands points": lambda t: with_thousands(t, ".", ","),
    "thousands spaces": lambda t: with_thousands(t, "\u00a0", ","),
    "exponents": lambda t: csv(t, float_format="%.9E"),
    "all quoted": lambda t: csv(t, quoting=1),
    "capitals": lambda t: csv(t.rename(columns=str.upper)),
    "words": lambda t: csv(t.rename(columns={"mjd": "MJD (days)", "mag_err": "Magnitude error"})),
    "units, spaces": lambda t: csv(t, sep=" ").replace("mjd", "MJD (d)"),
    "reversed": lambda t: csv(t.iloc[::-1, ::-1]),
    "pandas index": lambda t: t.to_csv(),
    "byte-order mark": lambda t: csv(t).encode("utf-8-sig"),
    "utf-16": lambda t: csv(t, sep="\t").encode("utf-16"),
    "latin-1 title": lambda t: ("Données à 5°\n" + csv(t)).encode("latin-1"),
    "crlf": lambda t: csv(t).replace("\n", "\r\n"),
    "cr": lambda t: csv(t).replace("\n", "\r"),
    "blank rows": lambda t: "\n\n" + csv(t).replace("\n", "\n\n,,\n  \n"),
    "title": lambda t: "Quasar mag and time, 2001 to 2005\nExported,2024,,\n\n" + csv(t),
    "title, spaces": lambda t: "Observed 2001 2005\n" + csv(t, sep=" "),
    "separator line": lambda t: "sep=;\n" + csv(t, sep=";"),
    "header in a comment": lambda t: "# time and mag\n#" + csv(t, sep=" "),
    "comment with commas": lambda t: f"# Columns: {', '.join(t)}\n" + csv(t, sep=" ", header=False),
    "ipac": lambda t: f"\\fixlen = T\n|{'|'.join(t)}|\n|char|\n" + csv(t, sep=" ", header=False),
    "row of units": lambda t: below_header(t, "," * (t.shape[1] - 3) + "d,mag,mag"),
    "trailing separators": lambda t: csv(t).replace("\n", ",,\n"),
    "trailing in rows only": lambda t: csv(t).replace("\n", ",\n").replace(",\n", "\n", 1),
    "R's row names": lambda t: t.to_csv(sep=" ", quoting=2, index_label=False),
    "remarks": lambda t: csv(t, sep=" ").replace("\n", " # checked\n"),
    "totals": lambda t: csv(t) + "Total,1.5,2.5,3.5\n",
    "joined files": lambda t: csv(t[:5]).encode("utf-8-sig") + csv(t[5:]).encode("utf-8-sig"),
    "notes": lambda t: csv(
        t.assign(notes=['cloud, "thin"\nlater clear', "", "ok"] * (len(t) // 3))
    ),
}


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("table", [survey(), one_curve()], ids=["long", "one object"])
def test_saved_in_any_style_gives_the_clean_result(ingest, write, table, style):
    assert_curves(ingest(write("one.csv", STYLES[style](table))), expected(table))


@pytest.mark.parametrize("separator", ["\t", ",", " ", ";"])
def test_ids_with_spaces(ingest, write, separator):
    table = survey(["NGC 5548", "3C 273", "[HB89] 0123+456", "(1)", "Field #2"])
    assert_curves(ingest(write("a.txt", csv(table, sep=separator))), expected(table))


@pytest.mark.parametrize("style", ["clean", "all quoted", "notes", "decimal comma", "spaces"])
def test_blocks_may_end_anywhere(ingest, write, monkeypatch, style):
    monkeypatch.setattr(text, "BLOCK_CHARACTERS", 333)
    table = survey()
    assert_curves(ingest(write("a.csv", STYLES[style](table))), expected(table))


def test_decimal_commas_that_look_like_thousands_follow_the_other_columns(ingest, write):
    store = ingest(write("a.csv", "mjd;mag;err\n52000;20,123;0,02\n52001;20,456;0,03\n"))
    assert store.read(0, 1)[0].mag.tolist() == [20.123, 20.456]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("mjd;flux;err\n52000;1,234;12\n52001;1,250;12\n", "comma in 1,234"),
        ("id,mjd,mag,mag_err\na,52000,5,20,1,0,02\n", "names 4 columns, but line 2 has 7"),
        ("id,mjd,mag,mag_err\n5.5011E+14,52000.5,20.1,0.02\n", "was rounded"),
        ('id,mjd,mag,mag_err\na,1.5,20.1,0.1\n"b,2.5,20.1,0.1\nb,3.5,20,0.1\n', "mark on line 3"),
        ("mjd,mag,err\n1.5,20,0.1\n2.5,faint,0.1\n3.5,bright,0.1\n", "such as 'faint'"),
        ("mjd,mag,mag,err\n1.5,20,21,0.1\n", "alike. Choose with --mag-column"),
        ("id,mjd,mag,mag_err\n", "no rows"),
        ("", "no rows"),
        pytest.param("1.5," * 30_000, "over 100,000 characters", id="wide"),
        ("Dear colleague,\nhere are the data.\n", "no table"),
        (b"\x89HDF\r\n\x1a\n\0\0\0\0", "not text"),
        ('id,mjd,mag,mag_err\na,"[1. 2. ... 9.]","[1. 2. ... 9.]",0.1\n', "cut short"),
    ],
)
def test_what_cannot_be_read_surely_is_refused(ingest, write, content, message):
    with refused(re.escape(message)):
        ingest(write("a.csv", content))


def test_odd_rows_and_cells_are_counted(ingest, write):
    table = one_curve(epochs=30)
    odd = "53000 20.1\n#53001 20.1 0.1\n53002 null 0.1\n53003 2O.1 0.1\n53004 >21.5 0.1\n"
    store = ingest(write("one.dat", csv(table, sep=" ") + odd))
    assert_curves(store, expected(table))
    assert dropped(store) == {"missing value": 1, "unreadable value": 1, "upper limit": 1}
    assert store.attrs["summary"]["unread_rows"] == {text.MALFORMED: 1, "commented out": 1}


def test_a_footnote_is_not_an_object(ingest, write):
    table = survey()
    store = ingest(write("a.csv", csv(table) + "Source: the archive,,,\n"))
    assert_curves(store, expected(table))


def test_invisible_characters_do_not_split_an_id(ingest, write):
    table = survey(["Mrk 335"])
    content = csv(table).replace("Mrk 335", "Mrk\u00a0335\u200b", 1)
    assert_curves(ingest(write("a.csv", content)), expected(table))


def test_every_digit_of_a_number_is_kept(ingest, write):
    table = one_curve().assign(mjd=52000 + np.random.default_rng(1).uniform(0, 900, 12))
    assert_curves(ingest(write("one.csv", csv(table, float_format="%.17g"))), expected(table))


class TestWithoutAHeader:
    table = one_curve()

    @pytest.mark.parametrize("options", [{"sep": " "}, {}, {"sep": " ", "decimal": ","}])
    def test_the_unit_must_be_said(self, ingest, write, options):
        path = write("one.dat", "OGLE 12\n" + csv(self.table, header=False, **options))
        with refused("--unit mag"):
            ingest(path)
        assert_curves(ingest(path, unit="mag"), expected(self.table))

    def test_other_widths_need_names(self, ingest, write):
        path = write("a.dat", csv(survey(), header=False, sep=" "))
        with refused("--columns"):
            ingest(path, unit="mag")
        with refused("4 columns, but 3 are named"):
            ingest(path, columns="mjd,mag,err")
        assert_curves(ingest(path, columns="id,mjd,mag,err"), expected(survey()))
