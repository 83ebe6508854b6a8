"""Which models a run's cadences can tell apart."""

from qso_dask.study import Study

STUDY = Study(
    __name__,
    commands=("simulated_run.confusion",),
    analyses=("table.confusion_table",),
    tables={"confusion": ("The confusion matrix", "table.of_run")},
    figures={13: "figure.matrix"},
)
