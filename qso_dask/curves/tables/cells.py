"""The values in a column, whether it holds numbers or the text that people and programs write."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from qso_dask.curves.rows import Floats, Mask
from qso_dask.curves.units import without_unit
from qso_dask.errors import InputError

EMPTY = ("", "-", "--", "...", "?", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "indef")
_UNSET = (*EMPTY, "0", "0.0", "0,0", "0x0", "false", "f", "no", "n")
_NUMBER = r"^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)$"


@dataclass(frozen=True)
class Numbers:
    """`values` is NaN where a cell is empty or `unreadable`. `limit` marks those like `>14`.

    The column is `plain` if each cell would be read alike in any other table.
    """

    values: Floats
    limit: Mask
    unreadable: Mask
    plain: bool = True


def is_text(values: pa.Array) -> bool:
    return pa.types.is_string(values.type) or pa.types.is_large_string(values.type)


def mask(values: pa.Array) -> Mask:
    return values.fill_null(False).to_numpy(zero_copy_only=False)


def among(text: pa.Array, choices: Iterable[str]) -> Mask:
    return mask(pc.is_in(text, pa.array(list(choices), pa.string())))


def as_text(values: pa.Array) -> pa.Array:
    """Strings without surrounding space, and "" for null."""
    return pc.utf8_trim_whitespace(values.cast(pa.string())).fill_null("")


def is_set(values: pa.Array) -> Mask:
    """Which cells of a column of flags are neither 0, false nor empty."""
    if is_text(values):
        return ~among(pc.utf8_lower(as_text(values)), _UNSET)
    return np.abs(as_numbers(values)) > 0


def as_numbers(values: pa.Array) -> Floats:
    return read_numbers([values])[0].values


def read_numbers(columns: list[pa.Array]) -> list[Numbers]:
    """Columns of one table as float64. One that leaves its decimal mark open follows the others."""
    plain = [_plain(column) for column in columns]
    if all(numbers is not None for numbers in plain):
        return [numbers for numbers in plain if numbers is not None]
    texts = [_normalised(column) for column in columns]
    votes = [_votes_for_comma(text) for text in texts]
    results = []
    for numbers, text, own in zip(plain, texts, votes, strict=True):
        vote = own or sum(votes)
        if numbers is None and not vote:
            _refuse_ambiguous(text)
        results.append(numbers if numbers and vote <= 0 else _spelled(text, comma=vote > 0))
    return results


def as_days(values: pa.Array) -> tuple[pa.Array, str] | None:
    """Timestamps, dates, ISO 8601 text or durations in days, and their unit; else None."""
    if is_text(values):
        text = as_text(values)
        if not mask(pc.match_substring_regex(text[:100], r"^\d{4}-\d\d-\d\d")).any():
            return None
        text = pc.if_else(among(pc.utf8_lower(text), (*EMPTY, "nat")), None, text)
        for zone in (None, "UTC"):
            with suppress(pa.ArrowInvalid):
                return as_days(text.cast(pa.timestamp("ns", zone)))
    if pa.types.is_timestamp(values.type) or pa.types.is_date(values.type):
        values = values.cast(pa.timestamp("us"), safe=False)
    elif not pa.types.is_duration(values.type):
        return None
    days, unit = without_unit(values.to_numpy(zero_copy_only=False))
    return pa.array(days), unit


def as_ids(values: pa.Array) -> pa.Array:
    """Ids as text, exactly as written, or an error if rounding may have made two of them one."""
    if pa.types.is_floating(values.type):
        largest = pc.max(pc.abs(values)).as_py() or 0
        if largest >= 2 ** (24 if values.type == pa.float32() else 53):
            raise InputError(
                f"The ids are floating-point numbers as large as {largest:g}, so their last "
                "digits are lost. Store them as integers or text."
            )
        values = pc.if_else(pc.is_nan(values), None, values)
        with suppress(pa.ArrowInvalid):
            values = values.cast(pa.int64())
    text = as_text(values)
    if is_text(values):
        if not pc.all(pc.string_is_ascii(text)).as_py():  # what no one can see must not split an id
            text = pc.replace_substring_regex(text, "[\u200b\ufeff]", "")
            text = pc.replace_substring_regex(text, "[\u00a0\u202f]", " ")
        rounded = text.filter(pc.match_substring_regex(text, r"^\d[.,]\d+[eE]\+\d\d$"))
        if len(rounded):
            raise InputError(
                f"The id {rounded[0].as_py()} was rounded, as a spreadsheet does to long numbers, "
                "so different objects may share it. Save the ids as text."
            )
    return text


def as_object_column(values: pa.Array) -> NDArray[Any]:
    """A per-object column as integers, floats with NaN, or else strings, with no digit lost."""
    if is_text(values):
        text = as_text(values)
        text = pc.if_else(among(pc.utf8_lower(text), EMPTY), None, text)
        values = _typed(text)
    if pa.types.is_integer(values.type) or pa.types.is_boolean(values.type):
        if not values.null_count:
            return values.to_numpy(zero_copy_only=False)
        if not (np.abs(as_numbers(values)) >= 2**53).any():
            return as_numbers(values)
    if pa.types.is_floating(values.type) or pa.types.is_decimal(values.type):
        return as_numbers(values)
    return np.array(as_text(values).to_pylist(), np.dtypes.StringDType())


def _typed(text: pa.Array) -> pa.Array:
    if mask(pc.match_substring_regex(text, r"^0[\dxX]|^\d{19,}$")).any():
        return text
    with suppress(pa.ArrowInvalid):
        return text.cast(pa.int64())
    # Nothing here says whether 1,234 is a redshift or a count, and redshifts are the usual case.
    numbers = _plain(text) or _spelled(t := _normalised(text), comma=_votes_for_comma(t) >= 0)
    return text if (numbers.unreadable | numbers.limit).any() else pa.array(numbers.values)


def _plain(values: pa.Array) -> Numbers | None:
    try:
        numbers = values.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None
    nowhere = np.zeros(len(values), bool)
    return Numbers(numbers, nowhere, nowhere)


def _normalised(values: pa.Array) -> pa.Array:
    text = as_text(values)
    if not pc.all(pc.string_is_ascii(text)).as_py():
        text = pc.replace_substring(pc.utf8_normalize(text, "NFKC"), "\u2212", "-")
    return pc.ascii_lower(text)


def _grouped(mark: str) -> str:
    """The pattern of digits in threes, as in 12,345,678."""
    return rf"^[<>]?[+-]?[1-9]\d{{0,2}}([{mark}]\d{{3}})+"


def _votes_for_comma(text: pa.Array) -> int:
    """Cells in which a comma can only be the decimal mark, less those where a point must be."""

    def decimal(mark: str) -> int:
        last = mask(pc.match_substring_regex(text, rf"^[<>]?[+-]?[\d.,' ]*[{mark}]\d+(e.*)?$"))
        return int((last & ~mask(pc.match_substring_regex(text, _grouped(mark) + "$"))).sum())

    return decimal(",") - decimal(".")


def _refuse_ambiguous(text: pa.Array) -> None:
    doubtful = text.filter(pc.match_substring_regex(text, _grouped(",") + "$"))
    if len(doubtful):
        raise InputError(
            f"The comma in {doubtful[0].as_py()} could mark decimals or thousands. Save the "
            "numbers with a decimal point and without thousands separators."
        )


def _spelled(text: pa.Array, comma: bool) -> Numbers:
    empty = among(text, (*EMPTY, "-nan"))
    limit = mask(pc.match_substring_regex(text, r"^[<>]=? *[+-]?[\d.]")) & ~empty
    if limit.any():
        text = pc.replace_substring_regex(text, r"^[<>]=? *", "")
    thousands = ".' " if comma else ",' "
    grouped = pc.match_substring_regex(text, _grouped(thousands) + r"([.,]\d*)?$")
    if mask(grouped).any():
        text = pc.if_else(grouped, pc.replace_substring_regex(text, f"[{thousands}]", ""), text)
    text = pc.replace_substring(pc.replace_substring(text, ",", "."), "d", "e")
    valid = pc.match_substring_regex(text, _NUMBER)
    values = pc.if_else(valid, text, None).cast(pa.float64()).to_numpy(zero_copy_only=False)
    unreadable = ~(mask(valid) | empty)
    return Numbers(
        values, limit, unreadable, not (comma or unreadable.any() or mask(grouped).any())
    )
