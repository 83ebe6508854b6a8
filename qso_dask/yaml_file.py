"""Settings files: YAML, checked against a pydantic type."""

from pathlib import Path
from typing import Any

import pydantic
import yaml

from qso_dask.errors import InputError


class Strict(pydantic.BaseModel):
    """Immutable settings in which an unknown key is an error."""

    model_config = pydantic.ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class _Loader(yaml.CSafeLoader):
    """Refuses a repeated key, of which PyYAML would silently keep the last."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(
                        problem=f"the key {key.value!r} appears twice", problem_mark=key.start_mark
                    )
                seen.add(key.value)
        return super().construct_mapping(node, deep)


def validate[T](content: object, kind: type[T], what: str) -> T:
    """`content` as a `kind`, or an error that names each key at fault in `what`."""
    try:
        return pydantic.TypeAdapter(kind).validate_python(content)
    except pydantic.ValidationError as error:
        faults = "; ".join(_describe(fault) for fault in error.errors())
        raise InputError(f"{what}: {faults}") from None


def load_yaml[T](path: Path, kind: type[T], what: str) -> T:
    """Read the file at `path` as a `kind`; `what` names it in messages, as in "priors file"."""
    try:
        with path.open("rb") as stream:
            content = yaml.load(stream, _Loader)
    except OSError as error:
        raise InputError(f"Cannot read the {what} {path}: {error.strerror}") from None
    except yaml.YAMLError as error:
        problem = " ".join(str(error).split())
        raise InputError(f"The {what} {path} is not valid YAML: {problem}") from None
    if not isinstance(content, dict):
        raise InputError(f"The {what} {path} holds no 'key: value' settings")
    return validate(content, kind, f"In the {what} {path}")


def _describe(fault: Any) -> str:
    where = ".".join(str(part) for part in fault["loc"])
    if fault["type"] == "extra_forbidden":
        return f"unknown key {where!r}"
    message = fault["msg"].removeprefix("Value error, ")
    return f"{where}: {message}" if where else message
