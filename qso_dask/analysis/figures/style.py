"""The look that all figures share, and how they are saved."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import matplotlib.style
import numpy as np
from matplotlib.figure import Figure
from matplotlib.font_manager import findfont, get_font

from qso_dask.analysis.output import output_file
from qso_dask.analysis.run import Run
from qso_dask.errors import InputError
from qso_dask.options import (
    PathName,
    keyword,
    output,
    public,
)
from qso_dask.text import printable

BLUE, VERMILION, GREEN, GREY = "#0072B2", "#D55E00", "#009E73", "#999999"
"""From Okabe and Ito's palette, whose colours stay apart under each kind of colour blindness."""
SHADES = {3: "#E1EEF6", 2: "#BBD9EB", 1: "#86BCDB"}
"""Of the bands of 3, 2 and 1 sigma."""
DENSE_EPOCHS = 3000
"""More than this are drawn small, as pixels, and without their error bars."""
COLUMN, PAGE = 3.5, 7.2
"""The widths of a journal's column and page, in inches."""
IMAGE_FORMATS = ("pdf", "png", "svg")

_FONT = "DejaVu Sans"
_STYLE: dict[str, Any] = {
    "font.family": _FONT,
    "font.size": 8,
    "axes.titlesize": 9,
    "axes.linewidth": 0.6,
    "axes.formatter.useoffset": False,
    "lines.linewidth": 1.0,
    "legend.frameon": False,
    "legend.fontsize": 7,
    "xtick.direction": "in",
    "ytick.direction": "in",
    "pdf.fonttype": 42,
}


class Captioned(NamedTuple):
    figure: Figure
    caption: str


@contextmanager
def style() -> Iterator[None]:
    """Also sets aside a user's matplotlibrc, whose `text.usetex` would hand ids to TeX."""
    with matplotlib.style.context(["default", _STYLE]):
        yield


class Margins(NamedTuple):
    """Around and between a grid of panels, in inches."""

    left: float
    bottom: float
    gap: float
    top: float = 0.06
    right: float = 0.15


def new_figure(width: float, height: float) -> Figure:
    return Figure((width, height), layout="constrained")


def panels(
    width: float, height: float, shape: tuple[int, int], margins: Margins, **sharing: Any
) -> tuple[Figure, Any]:
    """A figure and its grid of axes. With many panels, a fitted layout would double the time."""
    figure, (left, bottom, gap, top, right) = Figure((width, height)), margins
    room = np.array([height - bottom - top, width - left - right])
    hspace, wspace = gap / ((room + gap) / shape - gap)
    edges = {"left": left / width, "right": 1 - right / width, "bottom": bottom / height}
    grid = {**edges, "top": 1 - top / height, "hspace": hspace, "wspace": wspace}
    return figure, figure.subplots(*shape, squeeze=False, gridspec_kw=grid, **sharing)


def dots(n_epochs: int) -> dict[str, Any]:
    return {"ms": 0.4, "rasterized": True} if n_epochs > DENSE_EPOCHS else {"ms": 2}


def literal(text: Any, most: int = 48) -> str:
    r"""A user's text as matplotlib will show it: never as a formula, and with no missing glyph.

    >>> print(literal("$x^2$ 星"))
    \$x^2\$ \u661f
    """
    shown = "".join(c if ord(c) in _glyphs() else ascii(c)[1:-1] for c in printable(str(text)))
    if len(shown) > most:
        shown = f"{shown[: most // 2]}…{shown[-most // 2 + 1 :]}"
    return shown.replace("$", r"\$")


@cache
def _glyphs() -> frozenset[int]:
    return frozenset(get_font(findfont(_FONT)).get_charmap())


def time_label(run: Run) -> str:
    system = run.results.attrs["time_system"]
    return f"{literal(system)} (days)" if system and len(system) < 24 else "time (days)"


def mag_label(run: Run) -> str:
    return f"{literal(run.results.attrs['band'] or 'magnitude', 20)} (mag)"


@public
def save_figure(
    figure: Annotated[Figure, keyword("Any matplotlib figure.")],
    out: Annotated[PathName, output("A .pdf, .png or .svg file.")],
    dpi: Annotated[int, keyword("Dots an inch, of what is not drawn as vectors.")] = 300,
) -> None:
    """Save a figure in the style in which it was drawn.

    Examples
    --------
    >>> save_figure(qd.analysis.paper_figure(run, 1).figure, "one.pdf")
    """
    if (kind := Path(out).suffix.lower()[1:]) not in IMAGE_FORMATS:
        raise InputError(f"A figure's format must be one of {', '.join(IMAGE_FORMATS)}: {out}")
    with output_file(out) as file, style():
        figure.savefig(file, format=kind, dpi=dpi)
