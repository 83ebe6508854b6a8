"""A user's own models, through every command."""

import runpy
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import qso_dask as qd
from tests.survey.harness import curve_of, invoke, random_walks, thread_client, write_csv

TABLE = random_walks(4)


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """By real local workers, from a file that is then deleted."""
    folder = tmp_path_factory.mktemp("own")
    shutil.copy(Path(__file__).parents[1] / "models/own.py", mine := folder / "my models.py")
    write_csv(TABLE, folder / "curves.csv")
    qd.run(folder / "curves.csv", folder / "run", models=f"ou,{mine}", workers=1, progress=False)
    mine.rename(folder / "kept.txt")
    return folder


@pytest.fixture
def command(made, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(shutil.copytree(made, tmp_path / "here"))
    with thread_client() as client:

        def command(*words, computes=False):
            return invoke(capsys, *words, *["--cluster", client.scheduler.address] * computes)

        yield command


def test_a_run_gives_what_one_curve_does(made):
    names, curve = runpy.run_path(str(made / "kept.txt")), curve_of(TABLE, "002")
    models = [names["TWO_SCALES"], names["TREND"]]
    alone = qd.evidence(curve.time, curve.mag, curve.mag_err, models)
    run = qd.Run(made / "run")
    assert (run.results.status == 1).all()
    found = run.results.log10_evidence.sel(curve="002", model=alone.model)
    np.testing.assert_array_equal(found, alone.log10_evidence)
    ratio = run.fits("two_scales").ratio.sel(curve="002")
    np.testing.assert_array_equal(ratio, alone.ratio.sel(model="two_scales"))
    assert run.posterior("002", "two_scales").log10_evidence == found[0]


def test_the_commands_need_no_script(command):
    for words in (
        ("status", "run"),
        ("report", "run"),
        ("plot", "run", "001", "--model", "two_scales"),
        ("plot", "run", "001", "--model", "trend"),
        ("export", "run", "--out", "x.csv", "--parameters", "two_scales,trend"),
        ("simulate", "--fits", "run", "--models", "two_scales", "--out", "sim.zarr"),
    ):
        assert command(*words)[::2] == (0, ""), words
    assert {"two_scales_ratio_median", "trend_rate_low"} <= set(pd.read_csv("x.csv"))
    options = "--models", "ou,two_scales", "--per-model", "2"
    assert command("confusion", "run", *options, computes=True)[0] == 0
    assert pd.read_csv("run/confusion/confusion.csv")["curves"].tolist() == [2, 2]


def test_it_resumes_from_the_formula_and_asks_for_other_code(command):
    write_csv(random_walks(6), "more.csv")
    again = "run", "more.csv", "--out", "run", "--models"
    assert command(*again, "two_scales", computes=True)[0] == 0
    assert (qd.open_results("run").status.sel(model="two_scales") == 1).all()
    assert "needs the code of trend" in command(*again, "trend", computes=True)[2]
    shutil.copy("kept.txt", "mine.py")
    assert command(*again, "ou,mine.py", computes=True)[0] == 0
    assert (qd.open_results("run").status == 1).all()


@pytest.mark.parametrize(("old", "new"), [("tau / 4", "tau / 5"), ("t - 50_000", "t - 51_000")])
def test_changed_mathematics_is_not_mixed_with_the_old(command, old, new):
    Path("mine.py").write_text(Path("kept.txt").read_text().replace(old, new))
    status, _, error = command(
        "run", "curves.csv", "--out", "run", "--models", "mine.py", computes=True
    )
    assert status == 1
    assert "its code or its priors have changed" in error


def test_a_file_without_a_sound_model_is_refused(command):
    for text, message in (("1 / 0", "ZeroDivisionError"), ("x = 1", "defines no model")):
        Path("bad.py").write_text(text)
        assert message in command("run", "curves.csv", "--out", "new", "--models", "bad.py")[2]
    assert not Path("new").exists()
