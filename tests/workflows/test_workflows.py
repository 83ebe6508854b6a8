"""The scripts under workflows/, on small input."""

import re
import runpy
import shutil
from pathlib import Path

import pandas as pd
import pytest

import qso_dask as qd
from qso_dask import analysis
from qso_dask.models.priors import load_priors
from qso_dask.studies.calibration import calibrate
from tests.survey.harness import thread_client

ROOT = Path(__file__).parents[2]


def script(name):
    return runpy.run_path(str(ROOT / "workflows" / f"{name}.py"))["main"]


def test_the_paper_and_the_worked_analysis(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(calibrate, "SAMPLE", 8)
    options = ["--out", str(tmp_path), "--limit", "20", "--models", "wiener,ou,ou_x2"]
    with thread_client() as client:
        script("paper")(["demo", *options, "--cluster", client.scheduler.address])
    runs = {name: analysis.Run(tmp_path / name) for name in ("adaptive", "prior", "narrow", "wide")}
    learned = load_priors(tmp_path / "adaptive" / "calibrated_priors.yaml").parameters["tau"]
    widths = [run.priors("ou").parameters["tau"].log10_sd for run in runs.values()]
    assert widths == pytest.approx([learned.log10_sd * k for k in (1, 1, 0.5, 2)])
    assert runs["prior"].results.attrs["estimator"] == "prior"
    assert pd.read_csv(tmp_path / "tables" / "table3.csv")["best"].sum() == 20
    assert (tmp_path / "figures" / "figure06.pdf").exists()
    compared = (tmp_path / "adaptive_against_prior.md").read_text()
    assert re.search(r"\| estimator +\| adaptive +\| prior +\|", compared)

    capsys.readouterr()
    script("worked_analysis")(tmp_path / "adaptive")
    assert "SF_inf = 0." in capsys.readouterr().out


def test_the_study_page_is_refreshed_from_real_data(shared, tmp_path):
    data, page = shared / "data" / "stripe82", shutil.copy(ROOT / "docs" / "stripe82.md", tmp_path)
    ids, study = data / "paper_sample_ids.txt", tmp_path / "study"
    with thread_client() as client:
        options = {"models": "all", "client": client, "progress": False}
        qd.run("stripe82", study / "adaptive", data_dir=data, ids=ids, limit=2, **options)
        qd.confusion(
            study / "adaptive", study / "confusion", per_model=1, **options | {"models": "ou"}
        )
    for name in ("prior", "narrow", "wide", "noise"):
        (study / name).symlink_to("adaptive")
    script("stripe82_page")([str(study), str(data), "--page", page])
    text = Path(page).read_text()
    assert text.count("Curves: paper 6,304, prior 2, adaptive 2") == 4
    assert text.count("Curves: 2 quasars, 2 OU noise") == 2
    sigma = next(line for line in text.splitlines() if line.startswith("| log10 sigma |"))
    assert abs(float(sigma.split("|")[3].split()[0])) < 0.03
