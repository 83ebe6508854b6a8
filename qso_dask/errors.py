"""The one error that users are meant to read, and how messages name an option."""

import re
from collections.abc import Iterable
from contextvars import ContextVar
from difflib import get_close_matches
from pathlib import Path

on_command_line: ContextVar[bool] = ContextVar("on_command_line", default=False)

_WORDS = "mag|flux|log-flux|broad|learn|yr|d|random|even|id,mjd,mag,mag_err"
_NUMBER = r"\d+(?:\.\d+)?(?:e[+-]\d+)?"
_FLAG = re.compile(
    r"""(?<![^\s(])(?:`qso-dask [^`]*`|'[^'\n]*'|"[^"\n]*")"""
    rf"|(?<![^\s(])(?P<tick>`?)--(?P<name>[a-z]+(?:-[a-z]+)*)"
    rf"(?: (?P<word>{_WORDS})| (?P<numbers>{_NUMBER}(?: {_NUMBER})?))?"
    r"(?P=tick)(?![\w=/-]|\.\w)"
)


class InputError(ValueError):
    """Bad input. The message names the cause and, where there is one, the remedy.

    Examples
    --------
    >>> print(InputError("Give --id-column, or --unit flux"))
    Give `id_column`, or `unit="flux"`
    """

    damage: str | None = None
    """If the cause is a damaged store, which of its files, and what is wrong with it."""

    def __str__(self) -> str:
        return for_caller(super().__str__())


def for_caller(message: str) -> str:
    """Messages are written with the command line's flags; a caller in Python sees keywords."""
    return message if on_command_line.get() else as_keywords(message)


def as_keywords(message: str) -> str:
    """Quoted text and whole commands stay as they are.

    >>> as_keywords("Try `--period-range 0.5 900` on '--a', or `qso-dask run --retry`.")
    "Try `period_range=(0.5, 900)` on '--a', or `qso-dask run --retry`."
    """

    def keyword(found: re.Match[str]) -> str:
        if not found["name"]:
            return found[0]
        numbers = (found["numbers"] or "").replace(" ", ", ")
        value = f'"{found["word"]}"' if found["word"] else numbers
        value = f"({value})" if "," in numbers else value
        return f"`{found['name'].replace('-', '_')}{'=' * bool(value)}{value}`"

    return _FLAG.sub(keyword, message)


def damaged(folder: Path, fault: str, remedy: str) -> InputError:
    """The error for a `fault` of a file in `folder`, such as "zarr.json is missing"."""
    error = InputError(f"{folder} is damaged: {fault}. {remedy}")
    error.damage = fault
    return error


def did_you_mean(word: str, choices: Iterable[str], cutoff: float = 0.6) -> str:
    """A sentence to append to a message about an unknown name; empty if nothing is close.

    >>> did_you_mean("weiner", ["ou", "wiener"])
    " Did you mean 'wiener'?"
    """
    close = get_close_matches(word, list(choices), n=1, cutoff=cutoff)
    return f" Did you mean {close[0]!r}?" if close else ""


def cause_of(error: BaseException) -> str:
    """An error for a message, on one line. Only an unforeseen one needs its type.

    >>> cause_of(InputError("Too short")), cause_of(KeyError("tau"))
    ('Too short', "KeyError: 'tau'")
    """
    own = isinstance(error, InputError)  # its flags stay, as a cause may be stored
    text = " ".join(BaseException.__str__(error).split() if own else str(error).split())
    return text if own else f"{type(error).__name__}: {text}"
