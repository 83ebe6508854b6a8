"""Simulated surveys, with their truth."""

from qso_dask.study import Study

STUDY = Study(__name__, commands=("simulate.simulate",))
