"""The order of the layers, and what a built wheel holds."""

import ast
import os
import re
import shutil
import subprocess
import sys
import tomllib
from collections import defaultdict
from graphlib import TopologicalSorter
from pathlib import Path

import yaml

import qso_dask as qd

ROOT = Path(__file__).parents[2]
PACKAGE = ROOT / "qso_dask"
LAYERS = [
    *("errors", "text", "study", "options", "yaml_file", "storage"),
    *("curves", "kernels", "models", "inference", "runs", "engine", "analysis", "studies", "cli"),
]
DISTRIBUTIONS = {
    "yaml": "pyyaml",
    "dask_jobqueue": "dask-jobqueue",
    "google_crc32c": "google-crc32c",
}
PRIVATE = {
    "engine/internals.py": "dask.highlevelgraph dask.task_spec distributed.comm distributed.core "
    "distributed.dashboard distributed.scheduler distributed.utils distributed.versions "
    "dask_jobqueue",
    "kernels/jit.py": "numba llvmlite",
    "storage/chunks.py": "zarr.storage zarr.core zarr.codecs",
    "engine/clusters/tls.py": "ssl",
    None: "unittest",
}


def imports(node):
    """The dotted names that code imports, inside functions and for its types too."""
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        assert not node.level, "Imports are absolute"
        yield from (f"{node.module}.{alias.name}" for alias in node.names)
    else:
        for child in ast.iter_child_nodes(node):
            yield from imports(child)


def all_imports():
    """(file, its layer, the parts of an imported name)"""
    for path in sorted(set(PACKAGE.rglob("*.py")) - {PACKAGE / "__init__.py"}):
        file = path.relative_to(PACKAGE)
        for name in imports(ast.parse(path.read_text("utf-8"))):
            yield str(file), file.parts[0].removesuffix(".py"), name.split(".")


def test_imports_point_up_the_list_of_layers():
    wrong = [
        (file, ".".join(name))
        for file, layer, name in all_imports()
        if name[0] == "qso_dask"
        and name[1:] not in ([], ["__version__"])
        and name[1] not in LAYERS[: LAYERS.index(layer) + 1]
    ]
    assert not wrong


def test_imports_form_no_circle():
    modules = {tuple(Path("qso_dask", file).with_suffix("").parts) for file, *_ in all_imports()}
    needs = defaultdict(set)
    for file, _, name in all_imports():
        candidates = {tuple(name), tuple(name[:-1]), (*name[:-1], "__init__")}
        needs[Path("qso_dask", file).with_suffix("").parts] |= candidates & modules
    TopologicalSorter(needs).prepare()


def test_only_the_engine_knows_dask_and_it_knows_no_study():
    dask = ("dask", "distributed", "dask_jobqueue")
    assert {layer for _, layer, name in all_imports() if name[0] in dask} == {"engine"}
    for path in (*PACKAGE.glob("engine/**/*.py"), *PACKAGE.glob("runs/*.py")):
        assert not re.search("periodicity|confusion", path.read_text("utf-8")), path


def test_each_librarys_internals_have_one_module():
    for home, modules in PRIVATE.items():
        prefixes = tuple(f"{module}." for module in modules.split())
        users = {
            file for file, _, name in all_imports() if f"{'.'.join(name)}.".startswith(prefixes)
        }
        assert users <= {home}


def test_every_library_that_is_imported_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    declared = {re.match(r"[\w-]+", line)[0] for line in project["dependencies"]}
    imported = {name[0] for *_, name in all_imports()} - sys.stdlib_module_names - {"qso_dask"}
    assert {DISTRIBUTIONS.get(name, name) for name in imported} <= declared


def test_a_new_study_is_one_folder(tmp_path):
    package = shutil.copytree(
        PACKAGE, tmp_path / "qso_dask", ignore=shutil.ignore_patterns("__py*")
    )
    (folder := package / "studies/greeting").mkdir()
    (folder / "__init__.py").write_text(
        "from qso_dask.study import Study\nSTUDY = Study(__name__, commands=('say.greet',))"
    )
    (folder / "say.py").write_text(
        "from qso_dask.options import Seed, public\n"
        "@public\ndef greet(seed: Seed = 0):\n    'Say the seed.'\n    print(seed + 1)"
    )
    script = "import qso_dask as qd, qso_dask.cli as c; qd.greet(1); "
    script += "c.main(['greet', '--seed=4'])"
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    assert subprocess.check_output([sys.executable, "-Pc", script], env=environment) == b"2\n5\n"


def test_help_imports_no_slow_library():
    script = "import sys, qso_dask.cli; qso_dask.cli.build_app(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"numpy", "pydantic", "dask", "rich"} & set(loaded)


def test_the_citation_names_this_version():
    assert yaml.safe_load((ROOT / "CITATION.cff").read_text("utf-8"))["version"] == qd.__version__


def test_a_wheel_holds_the_whole_package_and_finds_its_catalogue(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    shutil.unpack_archive(next(tmp_path.glob("*.whl")), tmp_path / "site", "zip")

    def files(package):
        paths = (path for path in package.rglob("*") if path.is_file())
        return {str(p.relative_to(package)) for p in paths if "__pycache__" not in p.parts}

    assert files(tmp_path / "site/qso_dask") == files(PACKAGE) | {"data_catalog.yaml"}
    script = "from qso_dask.curves.ingest import catalog as c; "
    script += "print(c.__file__, *c.load_catalog().sources)"
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    said = subprocess.check_output([sys.executable, "-P", "-c", script], env=environment, text=True)
    assert said.startswith(str(tmp_path))
    assert {"demo", "stripe82"} <= set(said.split())


def test_every_benchmark_can_be_imported():
    names = [f"tests.benchmarks.{path.stem}" for path in ROOT.glob("tests/benchmarks/*.py")]
    subprocess.run([sys.executable, "-c", f"import {', '.join(names)}"], cwd=ROOT, check=True)
