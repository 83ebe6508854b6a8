"""`run`, and the commands that look at a run."""

import json
import os
import subprocess
import sys

import pandas as pd
import pytest

from qso_dask.models.registry import MODELS
from tests.survey.harness import COMMAND, contents, invoke, random_walks, write_csv


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    out = tmp_path_factory.mktemp("demo") / "[red] runé"
    arguments = ["run", "demo", "--out", out, "--models", "constant,wiener,drw", "--limit", "40"]
    ascii_only = os.environ | {"PYTHONIOENCODING": "ascii"}
    done = subprocess.run([*COMMAND, *arguments], env=ascii_only, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "Warning" not in done.stderr
    return out, arguments, done.stdout


def test_a_run_ends_with_its_table(demo, capsys):
    out, _, output = demo
    assert "Dashboard:   http://127.0.0.1:" in output
    assert "Model comparison on 40 of 40 simulated curves" in output
    assert f"Results: {out.parent}/[red] run\\xe9/results.zarr" in output
    saved = pd.read_csv(out / "tables" / "confidence.csv", index_col="model")
    assert saved["parameters"].to_dict() == {"constant": 1, "wiener": 2, "ou": 3}
    assert saved["best"].sum() == 40
    assert saved["probability_sum"].sum() == pytest.approx(40, abs=0.01)

    _, text, _ = invoke(capsys, "tables", out)
    assert text in output
    assert text == (out / "tables" / "confidence.txt").read_text()
    _, pair, _ = invoke(capsys, "tables", out, "--models", "drw,constant", "--csv")
    assert [line.split(",")[0] for line in pair.splitlines()] == ["model", "ou", "constant"]

    progress = json.loads(invoke(capsys, "status", out, "--json")[1])
    assert progress["state"] == "finished"
    assert {model["name"]: model["best"] for model in progress["models"]} == saved["best"].to_dict()
    assert f"{out}: finished\n120 of 120 tasks done" in invoke(capsys, "status", out)[1]


def test_a_dry_run_counts_what_is_left_and_writes_nothing(demo, capsys, tmp_path):
    out, arguments, _ = demo
    before = contents(out)
    profile = tmp_path / "slurm.yaml"
    profile.write_text('slurm: {cores: 4, memory: 4GiB, walltime: "00:10:00", jobs: 2}')
    more = ["--limit", "50", "--models", "ou,car2", "--cluster", profile, "--dry-run"]
    status, output, _ = invoke(capsys, *arguments, *more)
    assert status == 0
    assert "#SBATCH --cpus-per-task=4" in output
    assert "50 curves x 2 models = 100 tasks" in output
    assert "To do:   60 tasks" in output
    assert contents(out) == before
    assert invoke(capsys, "run", "demo", "--out", tmp_path / "new", "--dry-run")[0] == 0
    assert not (tmp_path / "new").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run absent.csv --out run", "absent.csv"),
        ("run curves.csv --out run --models ou,weiner", "Did you mean 'wiener'?"),
        ("run curves.csv --out run --priors absent.yaml", "Cannot read the priors file"),
        ("run curves.csv --out run --priors short.yaml", "The priors have none for"),
        ("run curves.csv --out run --estimator best", "'adaptive' or 'prior'"),
        ("run curves.csv --out run --models ou --fit wiener", "--fit names none of the run's"),
        ("run curves.csv --out run --workers 0", "at least 1"),
        ("run curves.csv --out run --cluster slurm", "--cluster takes 'local'"),
        ("run curves.csv --out run --cluster absent.yaml", "Cannot read the cluster profile"),
        ("run curves.csv --out run --cluster htp://127.0.0.1:1", "Cannot reach a dask scheduler"),
        ("run curves.csv --out .", "holds files that are not a qso-dask run"),
        ("run curves.csv --out curves.csv", "is a file"),
        ("run curves.csv --out curves.csv/run", "Cannot write to"),
        ("status run", "no such folder"),
        ("tables .", "no readable results.zarr"),
    ],
)
def test_bad_input_gives_one_line_and_touches_nothing(
    arguments, message, capsys, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    write_csv(random_walks(2), tmp_path / "curves.csv")
    (tmp_path / "short.yaml").write_text("parameters: {mean: {family: normal_about_median, sd: 1}}")
    before = contents(tmp_path)
    status, _, error = invoke(capsys, *arguments.split())
    assert status == 1
    assert message in error
    assert error.count("\n") == 1
    assert contents(tmp_path) == before
    assert not (tmp_path / "run").exists()


def test_models_lists_every_model(capsys):
    lines = invoke(capsys, "models")[1].splitlines()
    assert [line.split()[0] for line in lines[2 : 2 + len(MODELS)]] == list(MODELS)


def test_help_imports_nothing_slow():
    script = "import sys; from qso_dask.cli import build_app; build_app(); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "typer" in modules
    assert not {"numpy", "pydantic", "dask", "zarr"} & set(modules)
