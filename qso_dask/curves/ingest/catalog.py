"""The catalogue: sources known by name, and the formats of surveys' files."""

from functools import cache
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    Field,
    NonNegativeInt,
    PositiveInt,
    StringConstraints,
    field_validator,
    model_validator,
)

from qso_dask.curves.formats.description import Format, Rule
from qso_dask.curves.options import IngestOptions
from qso_dask.yaml_file import Strict, load_yaml

Name = Annotated[str, StringConstraints(pattern=r"^\w[\w.+-]*$")]


class DataFile(Strict):
    """A file to download from `url`, or a file or folder at `path`."""

    url: Annotated[str, StringConstraints(pattern=r"^https?://.+/[^/?.][^/]*$")] | None = None
    path: Path | None = None
    sha256: Annotated[str, StringConstraints(pattern=r"^[0-9a-fA-F]{64}$")] | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        return {"url" if "://" in value else "path": value}

    @model_validator(mode="after")
    def _one_place(self) -> Self:
        if (self.url is None) == (self.path is None):
            raise ValueError("give either url or path")
        return self


class Entry(Strict):
    """A source known by name; docs/catalog.md describes each key."""

    description: str = ""
    credit: str = ""
    simulated: bool = False
    curves: DataFile | None = None
    objects: DataFile | None = None
    select: tuple[Rule, ...] = ()
    count: PositiveInt | None = None
    count_tolerance: NonNegativeInt = 0
    options: IngestOptions = IngestOptions()
    priors: str | None = None

    def priors_for(self, band: str | None) -> str | None:
        """Its priors describe the band of its `options` alone."""
        return self.priors if self.options.band in (None, band) else None

    @field_validator("options")
    @classmethod
    def _no_paths(cls, options: IngestOptions) -> IngestOptions:
        if paths := [name for name, value in options if isinstance(value, Path)]:
            raise ValueError(f"{paths[0]} is a path, which an entry's options cannot hold")
        return options


class Catalog(Strict):
    sources: dict[Name, Entry] = Field(default_factory=dict)
    formats: dict[Name, Format] = Field(default_factory=dict)


def load_catalog(own: Path | None = None) -> Catalog:
    """The built-in catalogue and, with priority over it, the user's `own`."""
    built_in = _built_in()
    if own is None:
        return built_in
    added = load_yaml(own, Catalog, "catalogue file")
    formats = {n: f.model_copy(update={"label": f.label or n}) for n, f in added.formats.items()}
    formats |= {name: survey for name, survey in built_in.formats.items() if name not in formats}
    sources = {name: _with_priors_beside(own, entry) for name, entry in added.sources.items()}
    return Catalog(sources=built_in.sources | sources, formats=formats)


def _with_priors_beside(catalog: Path, entry: Entry) -> Entry:
    """A priors file counts from the catalogue's folder. Any other name is that of a set."""
    if not entry.priors or not Path(entry.priors).suffix:
        return entry
    path = catalog.parent / Path(entry.priors).expanduser()
    return entry.model_copy(update={"priors": str(path.resolve())})


@cache
def _built_in() -> Catalog:
    here = Path(__file__).parents[1]
    # A wheel has the catalogue inside the package, a checkout beside it.
    sources = here.parent / "data_catalog.yaml"
    if not sources.exists():
        sources = here.parent.parent / "data_catalog.yaml"
    return Catalog(
        sources=load_yaml(sources, Catalog, "built-in catalogue").sources,
        formats=load_yaml(here / "formats/formats.yaml", Catalog, "list of formats").formats,
    )
