"""The per-object columns that say what a simulated survey was drawn from."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from qso_dask.curves.rows import Floats
from qso_dask.models.model import Model


def curve_id(number: int, count: int) -> str:
    """Ids of one length, so that their order is that of the numbers.

    >>> curve_id(7, 200), curve_id(7, 10_000)
    ('sim007', 'sim0007')
    """
    return f"sim{number:0{max(3, len(str(count - 1)))}d}"


def parameter_columns(models: Iterable[Model]) -> dict[str, dict[str, str]]:
    """The column of each parameter that some model has, with its attributes."""
    return {
        f"true_{p.name}": {"description": f"True {p.description}", "units": p.units}
        for model in models
        for p in model.parameters
    }


def parameter_values(
    columns: Iterable[str], drawn: Sequence[tuple[Model, Mapping[str, float]]]
) -> dict[str, Floats]:
    """NaN where a curve's model lacks the parameter. Components are sorted as in the results."""
    table = {column: np.full(len(drawn), np.nan) for column in columns}
    members: dict[str, list[int]] = {}
    for row, (model, _) in enumerate(drawn):
        members.setdefault(model.name, []).append(row)
    for rows in members.values():
        model = drawn[rows[0]][0]
        values = np.array([[drawn[row][1][p.name] for row in rows] for p in model.parameters])
        model.sort_components(values)
        for parameter, own in zip(model.parameters, values, strict=True):
            table[f"true_{parameter.name}"][rows] = own
    return table
