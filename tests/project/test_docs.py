"""The examples of the README and of every page in docs/ run, and their links lead somewhere.

A page's `python` blocks and `$ qso-dask` lines run in order, in a folder that holds `runs/demo` and
`my_curves.csv`, with `qd` and one curve's `t`, `mag` and `mag_err` defined; see conftest.py.
Two comments may stand before a block:

    <!-- file: NAME -->         the block is saved under that name
    <!-- not run: REASON -->    it is only parsed, as is any command that needs a download or SLURM
"""

import re
import shlex
import subprocess
import sys
from itertools import takewhile
from pathlib import Path

import pytest
import typer.main

import qso_dask as qd
from qso_dask import analysis
from qso_dask.cli import build_app
from tests.survey.harness import invoke

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
NEEDS_MORE = {"stripe82", "ivezic2007", "cluster", "--cluster"}

BLOCK = re.compile(r"^(?:<!-- (file|not run): ([^\n]+) -->\n+)?```(\w*)\n(.*?)^```$", re.M | re.S)
COMMAND = re.compile(r"^\$ (?:nohup )?qso-dask (.*)$", re.M)


def commands(text):
    for line in COMMAND.findall(text.replace("\\\n", " ")):
        yield list(takewhile(lambda word: word not in (">", "|"), shlex.split(line, comments=True)))


def parse(arguments):
    """Raises on an unknown command or option, and on a missing one."""
    command = typer.main.get_command(build_app(arguments[0]))
    while hasattr(command, "commands"):
        command, arguments = command.commands[arguments[0]], arguments[1:]
    command.make_context("qso-dask", arguments)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page, example_names, capsys):
    for mark, name, language, text in BLOCK.findall(page.read_text("utf-8")):
        if mark == "file":
            Path(name).write_text(text)
        elif language == "python":
            code = compile(text, f"an example of {page.name}", "exec")
            if not mark:
                exec(code, example_names)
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


def test_the_site_builds_with_every_public_name(tmp_path):
    build = [sys.executable, "-m", "sphinx", "-q", "-W", "--keep-going", ROOT / "docs", tmp_path]
    done = subprocess.run(build, capture_output=True, text=True)
    assert not done.returncode, done.stderr
    page = (tmp_path / "api.html").read_text("utf-8")
    names = [f"qso_dask.{name}" for name in qd.__all__]
    names += [f"qso_dask.analysis.{name}" for name in analysis.__all__ if name != "Run"]
    assert not [name for name in names if f'id="{name}"' not in page]
