"""Every public name is documented, and its arguments and messages read as Python's."""

import inspect
import re
from annotationlib import Format
from collections import defaultdict

import pytest

import qso_dask as qd
from qso_dask import analysis
from qso_dask.errors import as_keywords
from qso_dask.options import declared
from tests.survey.harness import invoke, random_walks, write_csv

PUBLIC = {name: getattr(home, name) for home in (analysis, qd) for name in home.__all__}
FUNCTIONS = {name: own for name, own in PUBLIC.items() if inspect.isfunction(own)}


@pytest.mark.parametrize("name", PUBLIC)
def test_a_public_name_has_a_docstring_with_its_parameters_and_an_example(name):
    text = inspect.getdoc(PUBLIC[name])
    assert re.search(r"^Examples\n-+\n>>> ", text, re.M)
    assert not re.search(r"(?<![\w`-])--[a-z]", re.sub(r"`qso-dask [^`]*`|>>> .*", "", text))
    if name in FUNCTIONS:
        for parameter in inspect.signature(PUBLIC[name]).parameters:
            listed = re.search(rf"^(\*\*|\w+, )*{parameter}\b.*\n    \S", text, re.M)
            assert listed or (name, parameter) == ("ingest", "reading_options"), parameter
        returns = inspect.get_annotations(PUBLIC[name], format=Format.STRING)["return"]
        assert ("\nReturns\n" in text) == (returns != "None")


def test_an_argument_name_takes_one_kind_of_value():
    kinds = defaultdict(set)
    for function in (f for name, f in FUNCTIONS.items() if name != "load_priors"):
        for parameter, _ in declared(function):
            if parameter.annotation in (bool, int, float):
                kinds[parameter.name].add(parameter.annotation)
    assert {"seed", "report"} <= kinds.keys()
    assert all(len(own) == 1 for own in kinds.values())
    names = {name for f in FUNCTIONS.values() for name in inspect.signature(f).parameters}
    assert not names & {"path", "folder", "window", "options", "width"}


def test_one_fault_names_a_flag_on_the_command_line_and_a_keyword_in_python(tmp_path, capsys):
    source = write_csv(random_walks(2).assign(band=lambda t: t.index % 2), tmp_path / "a --b.csv")
    assert "Choose one with --band." in invoke(capsys, "ingest", source, "--out", tmp_path / "s")[2]
    with pytest.raises(qd.InputError, match=r"Choose one with `band`\.") as error:
        qd.ingest(source, tmp_path / "s")
    assert "a --b.csv" in str(error.value)


def test_users_text_is_not_taken_for_a_flag():
    for text in ("the curve '--seed'", "a--b", "/data/x --y/z", "sbatch: --qos=normal", "1 -- 2"):
        assert as_keywords(text) == text


def test_a_command_has_the_options_of_its_function(capsys):
    said = invoke(capsys, "periodicity", "--help")[1]
    flags = {f"--{name.replace('_', '-')}" for name in inspect.signature(qd.periodicity).parameters}
    expected = flags - {"--run", "--client", "--progress"} | {"--no-report", "--help"}
    assert set(re.findall(r"--[a-z-]+", said)) == expected


@pytest.mark.parametrize("name", PUBLIC)
def test_a_notebook_can_show_every_signature(name):
    """An annotation whose class is imported only for type checking would raise NameError."""
    own = PUBLIC[name]
    methods = [f for n, f in vars(own).items() if inspect.isfunction(f) and n[0] != "_"]
    assert all(str(inspect.signature(f)) for f in [own] * (name != "InputError") + methods)
