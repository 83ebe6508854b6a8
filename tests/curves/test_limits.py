"""Files that are very wide, or nearly empty, are read or refused by name."""

import gzip

import numpy as np
import pandas as pd
import pytest

from qso_dask.curves.tables import text
from tests.curves.helpers import assert_curves, expected, one_curve, refused

ONE = one_curve()


def widened(n_columns, values):
    more = pd.DataFrame(np.repeat(values[:, None], n_columns, axis=1)).add_prefix("c")
    return pd.concat([ONE, more], axis=1)


def test_thousands_of_columns_are_read(ingest, write):
    path = write("one.csv", widened(5000, np.arange(12)).to_csv(index=False))
    assert_curves(ingest(path), expected(ONE))


def test_too_many_columns_are_refused(ingest, write):
    table = widened(9998, np.arange(12))
    for source in (table, write("a.csv", table.to_csv(index=False))):
        with refused("10,001 columns, and the limit is 10,000"):
            ingest(source)
    with refused("2,001 columns with one value an object.*at most 2,000"):
        ingest(widened(2001, np.ones(12)))


def test_a_long_run_of_digits_is_no_number(ingest, write):
    with refused("no header with known names"):
        ingest(write("a.csv", ("1" * 90_000 + "x,2\n") * 5))


def test_short_rows_are_not_filled_out_without_end(ingest, write):
    content = widened(2000, np.arange(12)).to_csv(index=False) + "1,2\n" * 10_000
    with refused("far fewer than 2,003 values"):
        ingest(write("a.csv", content))


@pytest.mark.parametrize("line", ["\n", ",,\r\n", "# none\n"])
def test_blank_lines_up_to_the_limit(ingest, write, monkeypatch, line):
    monkeypatch.setattr(text, "BLOCK_CHARACTERS", 1000)
    monkeypatch.setattr(text, "MAX_IDLE_LINES", 5000)
    content = ONE.to_csv(index=False)
    good = write("in/one.csv", content + line * 5000)
    # It is cut short, which would be the fault if it were read to its end.
    endless = write("in/endless.csv.gz", gzip.compress((content + line * 10**6).encode())[:-9])
    with refused("over 5,000 blank lines or comments"):
        ingest(endless)
    store = ingest(good.parent)
    assert_curves(store, expected(ONE))
    assert store.attrs["skipped_files"] == [endless.name]


def test_an_open_quotation_does_not_take_in_lines_without_end(ingest, write, monkeypatch):
    monkeypatch.setattr(text, "BLOCK_CHARACTERS", 1000)
    monkeypatch.setattr(text, "MAX_LINE_CHARACTERS", 5000)
    with refused("over 5,000 characters"):
        ingest(write("a.csv", ONE.to_csv(index=False) + '"' + ("x" * 2000 + "\n") * 9))
