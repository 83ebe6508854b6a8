"""The paper's Figures 1 to 11 and two more, by number, from a run's own data."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated

from qso_dask.analysis.figures import checks, examples, population
from qso_dask.analysis.figures.style import Captioned, save_figure, style
from qso_dask.analysis.output import output_file
from qso_dask.analysis.run import Run
from qso_dask.errors import InputError
from qso_dask.options import (
    ImageFormat,
    OpenRun,
    PathName,
    keyword,
    output,
    public,
)
from qso_dask.study import studies

PAPERS_OWN = 11
FIGURES: dict[int, Callable[[Run], Captioned]] = {
    1: examples.processes,
    2: population.sample,
    3: examples.winners,
    4: examples.ou_fits,
    5: partial(examples.ou_fits, zoom=True),
    6: population.ou_plane,
    7: population.ou_distributions,
    8: population.periods,
    9: partial(population.preference, against="redshift"),
    10: partial(population.preference, against="epochs"),
    11: examples.stable_laws,
    12: checks.fit_p_values,
    **{n: study.load(name) for study in studies() for n, name in study.figures.items()},
}
_WITHOUT_DATA = (1, 11)


@public
def paper_figure(
    run: OpenRun, number: Annotated[int, keyword("1 to 11 are the paper's.")]
) -> Captioned:
    """One figure, from the run's data. An InputError says what the run lacks for it.

    Returns
    -------
    Figure, str
        The figure and its caption.

    Examples
    --------
    >>> figure, caption = paper_figure(run, 7)
    """
    if number not in FIGURES:
        raise InputError(f"There are Figures 1 to {len(FIGURES)}, not {number!r}")
    with style():
        figure, caption = FIGURES[number](run)
    notes = [*run.notes, *["The curves are simulated."] * run.results.attrs["simulated"]]
    notes += ["The paper has no such figure."] * (number > PAPERS_OWN)
    return Captioned(figure, " ".join([caption, *notes * (number not in _WITHOUT_DATA)]))


@public
def save_figures(
    run: OpenRun, out: Annotated[PathName, output("The folder.")], format: ImageFormat = "pdf"
) -> dict[int, str]:
    """Save each figure, and `captions.txt`.

    Returns
    -------
    dict
        By number, each one's path, or why it was not made.

    Examples
    --------
    >>> outcomes = save_figures(run, "figures", "png")  # doctest: +SKIP
    """
    outcomes, captions = {}, []
    for number in FIGURES:
        path = Path(out) / f"figure{number:02}.{format}"
        try:
            figure, caption = paper_figure(run, number)
        except InputError as error:
            if error.damage:
                raise
            outcomes[number] = caption = f"Not made. {error}"
        else:
            save_figure(figure, path)
            outcomes[number] = str(path)
        captions.append(f"Figure {number}. {caption}\n")
    with output_file(Path(out) / "captions.txt") as file:
        file.write("\n".join(captions).encode())
    return outcomes
