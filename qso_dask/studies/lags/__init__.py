"""The lag of each band behind the reference, and how many such detections are false."""

from qso_dask.study import Study

STUDY = Study(
    __name__,
    commands=("command.lags",),
    analyses=("figures.plot_lags",),
    section=("Lags", "figures.section"),
    outputs=("lags/lags.json", "lags.csv", "lags/posteriors.parquet", "lags/figures"),
)
