"""What a study declares of itself, so that its folder is all that it needs.

Each folder of `qso_dask.studies` has a `STUDY` in its `__init__.py`. The package's top level, the
command line, the tables and the report look there. Code is named as "module.name" within the
folder, and imported only when it is used.
"""

import pkgutil
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Study:
    package: str
    _: KW_ONLY
    commands: tuple[str, ...] = ()
    """Public functions, each of which is both `qd.NAME` and `qso-dask NAME`."""
    functions: tuple[str, ...] = ()
    """Those that are only `qd.NAME`."""
    analyses: tuple[str, ...] = ()
    """Those that are `analysis.NAME`."""
    tables: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    """For each name that `--table` takes, a title and a function of a Run and some models."""
    figures: Mapping[int, str] = field(default_factory=dict)
    """By number, functions of a Run."""
    section: tuple[str, str] | None = None
    """A title in the report, and a function from a Run to its `Section`."""
    columns: str | None = None
    """A function from a Run to further columns of its catalogue, over all the stored curves."""
    outputs: tuple[str, ...] = ()
    """What it writes within a run, and is removed when what it rests on changes. The first is a
    JSON file that gives the `input_digest` and the `models` of the run that it used."""

    def homes(self, references: tuple[str, ...]) -> dict[str, str]:
        """The module of each name."""
        parts = (reference.rpartition(".") for reference in references)
        return {name: f"{self.package}.{module}" for module, _, name in parts}

    def load(self, reference: str) -> Any:
        ((name, module),) = self.homes((reference,)).items()
        return getattr(import_module(module), name)


@cache
def studies() -> tuple[Study, ...]:
    folders = pkgutil.iter_modules([str(Path(__file__).with_name("studies"))])
    return tuple(import_module(f"qso_dask.studies.{own.name}").STUDY for own in folders)


def lazy_names(
    package: str, modules: Mapping[str, str], of_study: Callable[[Study], tuple[str, ...]]
) -> tuple[list[str], Callable[[str], Any], Callable[[], list[str]]]:
    """`__all__`, `__getattr__` and `__dir__` of a package whose names are imported on first use.

    They are those listed for each of its `modules`, and those that `of_study` gives.
    """
    homes = {name: f"{package}.{own}" for own, names in modules.items() for name in names.split()}
    for study in studies():
        homes |= study.homes(of_study(study))

    def load(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(import_module(homes[name]), name)

    return list(homes), load, lambda: sorted({*vars(import_module(package)), *homes})
