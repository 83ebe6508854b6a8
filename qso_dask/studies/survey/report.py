"""The report with which a run ends."""

import os
from pathlib import Path

from qso_dask.engine.display import Display
from qso_dask.errors import cause_of
from qso_dask.options import PathName


def end_with_report(run: PathName, display: Display, wanted: bool) -> None:
    """The results are safe, so a report that fails is only a caution.

    The environment variable QSO_DASK_NO_REPORT does for every run what `--no-report` does for one.
    """
    if not wanted or os.environ.get("QSO_DASK_NO_REPORT"):
        return
    try:
        from qso_dask.analysis import Run, write_report

        write_report(Run(run))
    except Exception as error:
        cause = cause_of(error)
        display.caution(
            f"The report could not be written ({cause}); `qso-dask report` tries again."
        )
    else:
        display.conclude(f"Report:  {Path(run, 'report.html')}")
