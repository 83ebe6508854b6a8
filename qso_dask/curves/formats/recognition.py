"""Which survey a table is from, and which of its nested tables holds the light curves."""

from collections import Counter
from collections.abc import Mapping
from itertools import chain

from qso_dask.curves.formats.description import PLAIN, Format
from qso_dask.curves.formats.doubts import check_counted_blocks
from qso_dask.curves.formats.layout import NeedsOptionError, time_column
from qso_dask.curves.options import IngestOptions
from qso_dask.curves.tables.names import key, usual
from qso_dask.curves.tables.table import Table, leaf, parent


def recognise(
    table: Table, formats: Mapping[str, Format], options: IngestOptions
) -> tuple[Table, Format]:
    """The table's format, and the table with named columns and one list of epochs at most."""
    chosen = formats[options.format] if options.format else None
    if options.columns:
        table = table.renamed(options.columns)
    elif (row := table.first_row) is not None:
        fitting = (f for f in formats.values() if f.first_row and f.first_row.fullmatch(row))
        chosen = chosen or next(fitting, None)
        if chosen and chosen.columns:
            table = table.renamed(chosen.columns)
        elif not options.time_column:
            table = table.renamed(_default_names(table, formats, options))
    named = (options.time_column, options.mag_column, options.flux_column)
    table = _only_nest_of(table, [name for name in named if name])
    if chosen is None:
        keys = {key(part) for name in table.columns for part in (name, leaf(name))}
        chosen = next((survey for survey in formats.values() if _fits(survey, keys)), PLAIN)
    if not chosen.time:
        table = _only_nest_of(table, list(chain(*chosen.marks)))
    if any(map(table.is_list_of_lists, table.columns)):
        while table.is_list_of_lists(time := time_column(table, chosen.time, options)):
            table = table.unnested(time)
    return table, PLAIN if chosen == PLAIN else chosen


def _fits(survey: Format, keys: set[str]) -> bool:
    marked = all(keys.intersection(map(key, names)) for names in survey.marks)
    return bool(survey.recognise) and marked and keys.isdisjoint(map(key, survey.unless))


def _only_nest_of(table: Table, names: list[str]) -> Table:
    """Of several nested tables of epochs, keep the one that has most of `names`, if one does.

    A name such as psfFlux means one thing in Rubin's forced photometry and another beside it.
    """
    lists = [name for name in table.columns if table.is_list(name)]
    nests = {parent(name) for name in lists if key(leaf(name)) in usual().time}
    votes = Counter(parent(column) for name in names for column in table.matches(name, lists))
    best = [nest for nest in nests if votes[nest] == max(votes[other] for other in nests)]
    if len(nests) < 2 or len(best) > 1:
        return table
    others = {nest for nest in nests if not f"{best[0]}.".startswith(f"{nest}.")}
    return table.without({name for name in lists if parent(name) in others})


def _default_names(
    table: Table, formats: Mapping[str, Format], options: IngestOptions
) -> list[str]:
    width = len(table.columns)
    if width != 3 - (options.assume_error is not None):
        raise NeedsOptionError(
            f"It has no header with known names; its first row is {table.first_row!r:.80}. Name "
            f"its {width} columns in order, as in --columns id,mjd,mag,mag_err, or give "
            "--time-column."
        )
    check_counted_blocks(table)
    if options.unit is None:
        fitting = [name for name, f in formats.items() if f.columns and len(f.columns) == width]
        raise NeedsOptionError(
            "It has no header, so its second column could be magnitude or flux. Give --unit mag, "
            f"--unit flux or --unit log-flux; or name the survey with --format "
            f"({', '.join(fitting)})."
        )
    return ["time", options.unit, "error"][:width]
