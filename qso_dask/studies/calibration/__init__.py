"""Priors by the paper's method."""

from qso_dask.study import Study

STUDY = Study(__name__, commands=("calibrate.calibrate",))
