"""The examples of the README and of every page in docs/ run, and their links lead somewhere.

A page's `python` blocks and `$ qso-dask` lines run in order, in a folder that holds `runs/demo` and
`my_curves.csv`, with `qd` and one curve's `t`, `mag` and `mag_err` defined. The demo survey is cut
short, and the workers are threads. Two comments may stand before a block:

    <!-- file: NAME -->         the block is saved under that name
    <!-- not run: REASON -->    it is only parsed, as is any command that needs a download or SLURM
"""

import re
import shlex
import shutil
from contextlib import contextmanager
from itertools import takewhile
from pathlib import Path
from unittest.mock import patch

import pandas as pd
import pytest
import typer.main

import qso_dask as qd
from qso_dask.cli import build_app
from qso_dask.pipeline.demo import simulate_demo
from qso_dask.survey.clusters.existing import Existing
from tests.survey.harness import invoke, thread_client

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
N_CURVES = 20
NEEDS_MORE = {"stripe82", "ivezic2007", "cluster", "--cluster"}

BLOCK = re.compile(r"^(?:<!-- (file|not run): ([^\n]+) -->\n+)?```(\w*)\n(.*?)^```$", re.M | re.S)
COMMAND = re.compile(r"^\$ (?:nohup )?qso-dask (.*)$", re.M)


@contextmanager
def quick_runs(demo):
    with (
        thread_client(threads=1) as client,
        patch("qso_dask.pipeline.demo.simulate_demo", lambda: demo),
        patch("qso_dask.survey.clusters.local.Local", lambda workers: Existing(client)),
    ):
        yield


@pytest.fixture(scope="module")
def start(tmp_path_factory):
    """The folder in which each page starts."""
    folder, (rows, objects) = tmp_path_factory.mktemp("docs"), simulate_demo()
    objects = objects[:N_CURVES]
    rows = rows[rows["id"].isin(objects["id"])]
    rows[rows["id"].isin(objects["id"][:3])].to_csv(folder / "my_curves.csv", index=False)
    rows.to_parquet(folder / "my_survey.parquet")
    objects[["id", "redshift"]].to_csv(folder / "redshifts.csv", index=False)
    with quick_runs((rows, objects)):
        qd.run("demo", folder / "runs/demo", progress=False)
        yield folder


def commands(text):
    for line in COMMAND.findall(text.replace("\\\n", " ")):
        yield list(takewhile(lambda word: word not in (">", "|"), shlex.split(line, comments=True)))


def parse(arguments):
    """Raises on an unknown command or option, and on a missing one."""
    command = typer.main.get_command(build_app())
    while hasattr(command, "commands"):
        command, arguments = command.commands[arguments[0]], arguments[1:]
    command.make_context("qso-dask", arguments)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page, start, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(shutil.copytree(start, tmp_path / "here"))
    first = pd.read_csv("my_curves.csv").query("id == 'sim000'")
    names = {"qd": qd, "t": first["mjd"].values} | {n: first[n].values for n in ("mag", "mag_err")}
    for mark, name, language, text in BLOCK.findall(page.read_text("utf-8")):
        if mark == "file":
            Path(name).write_text(text)
        elif language == "python":
            code = compile(text, f"an example of {page.name}", "exec")
            if not mark:
                exec(code, names)
        for arguments in commands(text):
            if mark or NEEDS_MORE & set(arguments):
                parse(arguments)
            else:
                status, _, errors = invoke(capsys, *arguments)
                assert status == 0, (arguments, errors)


def prose(page):
    return BLOCK.sub("", page.read_text("utf-8"))


def anchors(page):
    headings = re.findall(r"^#+ (.*)$", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_lead_somewhere_and_the_readme_lists_every_page():
    broken = []
    for page in [*PAGES, ROOT / "CHANGELOG.md"]:
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
            target = page.parent / file if file else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append((page.name, file, anchor))
    assert not broken
    assert not [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in prose(PAGES[0])]
