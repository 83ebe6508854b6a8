"""A run's tables, figures, cuts, failures and provenance, as one page that needs no other file."""

import base64
import io
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import jinja2

from qso_dask import __version__
from qso_dask.analysis import provenance
from qso_dask.analysis.advice import advice
from qso_dask.analysis.figures.paper import FIGURES, paper_figure
from qso_dask.analysis.figures.style import Captioned, style
from qso_dask.analysis.output import output_file
from qso_dask.analysis.study import TABLES, study_table
from qso_dask.analysis.table import Table
from qso_dask.analysis.trends import named_column
from qso_dask.curves.ingest.summary import describe
from qso_dask.errors import InputError, cause_of
from qso_dask.options import (
    Colour,
    Magnitude,
    OpenRun,
    PathName,
    output,
    public,
)
from qso_dask.study import studies
from qso_dask.text import printable

_DPI = 150
_SHOWN_DPI = 125


class Section(NamedTuple):
    """A study's part of the report."""

    cautions: list[str]
    tables: list[Table]
    figures: dict[str, Captioned]


@public
def write_report(
    run: OpenRun,
    out: Annotated[
        PathName | None, output("Where, if not report.html in the run's folder.")
    ] = None,
    *,
    magnitude: Magnitude = None,
    colour: Colour = None,
) -> Path:
    """Write one page with a run's tables, figures and provenance, and what it is too small for.

    Returns
    -------
    Path
        That of the page.

    Examples
    --------
    >>> page = write_report(run)  # doctest: +SKIP
    """
    if out is None and len(run) < run.n_stored:
        raise InputError(
            "report.html is for the whole run; give the report of a selection an --out"
        )
    target = Path(out or run.folder.report)
    if target.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"The report's name must end in .html: {target}")
    for column in filter(None, {magnitude, colour} - {"median_mag"}):
        named_column(run.results, column)  # a wrong name is an error, not an omitted table
    omitted: list[tuple[str, str]] = []

    def attempt(what: str, make: Callable[..., Any], *arguments: Any, **options: Any) -> list[Any]:
        try:
            return [make(run, *arguments, **options)]
        except InputError as error:
            if error.damage:
                raise
            omitted.append((what, cause_of(error)))
            return []

    tasks = provenance.task_tables(run)
    tables, figures = [], []
    for name, what in TABLES.items():
        tables += attempt(what, study_table, name, magnitude=magnitude, colour=colour)
    if any(table.frame.equals(tables[0].frame) for table in tables[1:]):
        del tables[0]  # one of the paper's tables already holds all the run's models
    for number in FIGURES:
        for made in attempt(f"Figure {number}", paper_figure, number):
            figures.append(_embedded(f"Figure {number}", made))
    sections = []
    for study, (title, function) in ((own, own.section) for own in studies() if own.section):
        for cautions, own_tables, drawn in attempt(title, study.load(function)):
            pictures = [_embedded(n.replace("-", " ").capitalize(), f) for n, f in drawn.items()]
            sections.append((title, cautions, own_tables, pictures))
    page = _template().render(
        name=printable(run.folder.path.name),
        run=run,
        counts=tasks[0].frame.sum(),
        cautions=advice(run),
        tables=tables,
        figures=figures,
        sections=sections,
        data=attempt("The account of the data", lambda run: describe(run.store.attrs)),
        tasks=tasks,
        provenance=[
            provenance.settings_table(run),
            provenance.priors_table(run),
            provenance.history_table(run),
        ],
        omitted=omitted,
        version=__version__,
        written=datetime.now(UTC).strftime("%Y-%m-%d %H:%M UTC"),
    )
    with output_file(target) as file:
        file.write(page.encode(errors="backslashreplace"))
    return target


def _embedded(title: str, made: Captioned) -> dict[str, Any]:
    (figure, caption), image = made, io.BytesIO()
    with style():
        figure.savefig(image, format="png", dpi=_DPI)
    png, width = base64.b64encode(image.getvalue()).decode(), figure.get_figwidth() * _SHOWN_DPI
    return {"title": title, "caption": caption, "png": png, "width": round(width)}


def _template() -> jinja2.Template:
    source = Path(__file__).with_name("report.html").read_text(encoding="utf-8")
    return jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined).from_string(source)
