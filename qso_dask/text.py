"""Users' text and counts, as they go into messages and files."""

from typing import Any


def printable(text: str) -> str:
    r"""`text` with control characters spelled out, so that a name cannot steer a terminal.

    >>> print(printable("a\x1b[0m"))
    a\x1b[0m
    """
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def as_cell(text: str) -> str:
    """`text` for a CSV file, marked as text if a spreadsheet would take it for a formula.

    >>> as_cell("=1+1"), as_cell("J0012+34")
    ("'=1+1", 'J0012+34')
    """
    return "'" * text.startswith(("=", "+", "-", "@")) + printable(text)


def counted(count: int, noun: str) -> str:
    """
    >>> counted(1, "row"), counted(1200, "row")
    ('1 row', '1,200 rows')
    """
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def some(names: Any, most: int = 12) -> str:
    """The first few of `names`, for a message.

    >>> some("abc", 2)
    'a, b and 1 more'
    """
    names = list(names)
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return printable(", ".join(names[:most])) + more


def duration(seconds: float) -> str:
    """
    >>> [duration(seconds) for seconds in (4.2, 59.7, 3725, 200_000)]
    ['4 s', '1 min 00 s', '1 h 02 min', '55 h 33 min']
    """
    minutes, seconds = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    if hours:
        return f"{hours} h {minutes:02} min"
    return f"{minutes} min {seconds:02} s" if minutes else f"{seconds} s"
