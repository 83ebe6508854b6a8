"""Two questions that the paper's models cannot answer alone."""

from qso_dask.study import Study

STUDY = Study(
    __name__,
    commands=("ask.photometry", "ask.oscillator"),
    analyses=("tables.photometry_table", "tables.oscillator_table"),
    tables={
        "photometry": ("The check for bad photometry", "tables.photometry_of_run"),
        "oscillator": ("The damped harmonic oscillator", "tables.oscillator_of_run"),
    },
)
