"""Reading and checking light curves once, for many runs."""

from qso_dask.study import Study

STUDY = Study(__name__, commands=("sources.ingest",))
