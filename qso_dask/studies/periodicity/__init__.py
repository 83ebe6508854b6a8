"""The search for periods, and how often noise alone gives so large a Bayes factor."""

from qso_dask.study import Study

STUDY = Study(
    __name__,
    commands=("search.periodicity",),
    analyses=("results.periodicity_tables", "figures.periodicity_figures"),
    section=("Periodicity", "figures.section"),
    outputs=("periodicity/search.json", "periodicity.csv", "periodicity/results"),
)
