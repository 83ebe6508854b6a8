"""`qso-dask ingest` and `qso-dask dropped`."""

import pytest

from qso_dask.cli import main
from qso_dask.curves.options import IngestOptions, flag
from qso_dask.curves.store import CurveStore
from tests.curves.helpers import survey


@pytest.fixture
def command(capsys):
    def command(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return stop.value.code, *capsys.readouterr()

    return command


@pytest.fixture
def source(tmp_path):
    table = survey(["=1+1", "[bold]q"]).assign(**{"odd\x1b[2J": range(24)})
    table.loc[[0, 12], "mag_err"] = 2.0
    table.to_csv(tmp_path / "[red]a.csv", index=False)
    return tmp_path / "[red]a.csv"


def test_every_reading_option_is_on_the_command_line(command):
    said = command("ingest", "--help")[1].split()
    assert {flag(name) for name in IngestOptions.model_fields} <= set(said)


def test_ingest_prints_names_as_text_and_records_options(command, source, tmp_path):
    options = ("--time-range", "52000,53000", "--bin", "1", "--keep-repeats")
    code, out, _ = command("ingest", source, "--out", tmp_path / "s.zarr", *options)
    assert code == 0
    assert "[red]a.csv: 2 curves, 22 epochs" in out
    assert "2 error too large" in out
    assert "\x1b" not in out
    cuts = CurveStore.open(tmp_path / "s.zarr").attrs["cuts"]
    assert (cuts["time_range"], cuts["bin"], cuts["keep_repeats"]) == ([52000, 53000], 1, True)


def test_a_log_gets_lines_of_progress(command, source, tmp_path, monkeypatch):
    monkeypatch.setattr("qso_dask.engine.display._LOG_SECONDS", (0, 0))
    monkeypatch.setattr("qso_dask.engine.display._STAGE_SECONDS", 0)
    log = command("ingest", source, "--out", tmp_path / "s.zarr")[1]
    assert {"Reading: 100%", "Cleaning: 100%"} <= {
        line.partition("] ")[2] for line in log.splitlines()
    }


def test_dropped_lists_rows_that_are_safe_in_a_spreadsheet(command, source, tmp_path):
    command("ingest", source, "--out", tmp_path / "run" / "curves.zarr")
    lines = command("dropped", tmp_path / "run")[1].splitlines()
    assert [line.split(",")[0] for line in lines] == ["id", "'=1+1", "[bold]q"]
    assert lines[1].endswith(",2.0,error too large")
    assert command("dropped", tmp_path / "run", "[bold]q")[1].splitlines() == lines[::2]
    code, out, error = command("dropped", tmp_path / "run", "ghost")
    assert (code, out) == (1, "")
    assert "'ghost'" in error


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--bin", "0"], "--bin"),
        (["--time-range", "9,1"], "earlier time first"),
        (["--time-range", "9"], "--time-range"),
        (["--unit", "counts"], "'mag', 'flux' or 'log-flux'"),
        (["--ids", "absent.txt"], "absent.txt"),
        (["--objects", "absent.txt"], "absent.txt"),
        (["--catalog", "absent.yaml"], "absent.yaml"),
        (["--mag-column", "absent"], "absent"),
    ],
)
def test_bad_options_give_one_line_and_no_store(command, source, tmp_path, options, message):
    code, _, error = command("ingest", source, "--out", tmp_path / "s.zarr", *options)
    assert code == 1
    assert message in error
    assert error.count("\n") == 1
    assert "\x1b" not in error
    assert list(tmp_path.iterdir()) == [source]
