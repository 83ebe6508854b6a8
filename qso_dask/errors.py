"""The one error that users are meant to read."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Bad input. The message names the cause and, where there is one, the remedy."""


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence to append to a message about an unknown name; empty if nothing is close.

    >>> did_you_mean("weiner", ["ou", "wiener"])
    " Did you mean 'wiener'?"
    """
    close = get_close_matches(word, list(choices), n=1)
    return f" Did you mean {close[0]!r}?" if close else ""


def cause_of(error: BaseException) -> str:
    """An error for a message, on one line. Only an unforeseen one needs its type.

    >>> cause_of(InputError("Too short")), cause_of(KeyError("tau"))
    ('Too short', "KeyError: 'tau'")
    """
    text = " ".join(str(error).split())
    return text if isinstance(error, InputError) else f"{type(error).__name__}: {text}"
