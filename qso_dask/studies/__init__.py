"""Whole jobs, one in each folder. `qso_dask.study` says what a folder declares."""
