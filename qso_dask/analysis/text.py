"""Tables as plain text, whole at any width of terminal."""

from collections.abc import Sequence

from tabulate import tabulate


def aligned(rows: Sequence[Sequence[str]], text_columns: int = 1) -> list[str]:
    """The lines of a table whose first row is its header. Columns of numbers follow the text.

    >>> print(*aligned([["model", "best"], ["ou", "12"]]), sep="\\n")
    model  best
    -----  ----
    ou       12
    """
    sides = ["left" if k < text_columns else "right" for k in range(len(rows[0]))]
    # As a header, the first row would be padded by two more spaces in each column.
    rule, *lines, _ = tabulate(rows, (), "simple", disable_numparse=True, colalign=sides).split(
        "\n"
    )
    return [lines[0], rule, *lines[1:]]
