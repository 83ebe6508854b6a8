"""Tables as plain text, whole at any width of terminal."""

from collections.abc import Sequence


def aligned(rows: Sequence[Sequence[str]], text_columns: int = 1) -> list[str]:
    """The lines of a table whose first row is its header. Columns of numbers follow the text.

    >>> print(*aligned([["model", "best"], ["ou", "12"]]), sep="\\n")
    model  best
    -----  ----
    ou       12
    """
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rule = ["-" * width for width in widths]
    return [
        "  ".join(
            cell.ljust(width) if index < text_columns else cell.rjust(width)
            for index, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in (rows[0], rule, *rows[1:])
    ]
