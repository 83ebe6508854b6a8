"""`qso-dask oscillator`."""

from qso_dask.cli.computing import Cluster, Report, Workers
from qso_dask.cli.photometry import answer
from qso_dask.cli.tables import Run


def oscillator(
    run: Run, cluster: Cluster = "local", workers: Workers = None, report: Report = True
) -> None:
    """Ask whether the damped harmonic oscillator beats the damped random walk."""
    answer(run, "oscillator", cluster, workers, report)
