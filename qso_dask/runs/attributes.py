"""The attributes of results, which netCDF must be able to hold: no dict, no bool and no None."""

import json
from collections.abc import Mapping
from copy import deepcopy
from numbers import Number
from typing import Any

import numpy as np
import yaml
from numpy.typing import NDArray

_ROOT_DICTS = frozenset({"cuts"})
_GROUP_DICTS = frozenset({"priors", "definition", "table", "files"})


def to_stored(attributes: Mapping[str, Any]) -> dict[str, Any]:
    """As they are written to `results.zarr`.

    >>> to_stored({"cuts": {"clip": None}, "band": None, "simulated": True})
    {'cuts': '{"clip": null}', 'band': '', 'simulated': 1}
    """
    flat = _flat(attributes)
    return {n: json.dumps(value) if isinstance(value, dict) else value for n, value in flat.items()}


def from_stored(attributes: Mapping[str, Any], root: bool = False) -> dict[str, Any]:
    """A copy of the root's or a group's, in Python's own types, as format version 1 has them."""
    plain = deepcopy(dict(attributes))
    for name in plain.keys() & (_ROOT_DICTS if root else _GROUP_DICTS):
        if isinstance(plain[name], str):
            plain[name] = json.loads(plain[name])
    if root:
        plain |= {"band": plain["band"] or None, "simulated": bool(plain["simulated"])}
    return plain


def for_dataset(attributes: Mapping[str, Any]) -> dict[str, Any]:
    """As `to_stored`, but each dict is still one."""
    flat = _flat(attributes)
    return {n: JsonDict(value) if isinstance(value, dict) else value for n, value in flat.items()}


def _flat(attributes: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: "" if value is None else int(value) if isinstance(value, bool) else value
        for name, value in attributes.items()
    }


class JsonDict(dict[str, Any]):
    """A dict that `to_netcdf` saves as JSON text, and that equals that text.

    The netCDF engines turn each attribute into an array, which gives the text.

    >>> JsonDict(clip=None) == {"clip": None}, JsonDict(clip=None) == '{"clip": null}'
    (True, True)
    """

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(json.dumps(self).encode(), dtype)

    def __eq__(self, other: object) -> bool:
        return json.dumps(self) == other if isinstance(other, str) else super().__eq__(other)

    def __ne__(self, other: object) -> bool:
        return not self == other


# xarray lets only text, sequences and numbers reach an engine. Of these, a dict can be a Number.
Number.register(JsonDict)
yaml.SafeDumper.add_representer(JsonDict, yaml.SafeDumper.represent_dict)
