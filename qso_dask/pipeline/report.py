"""The report with which a run ends."""

import os
from pathlib import Path

from qso_dask.errors import cause_of


def closing_report(run: str | os.PathLike[str]) -> tuple[Path | None, str | None]:
    """The report's path, or why there is none. The results are safe, so nothing here is an error.

    The environment variable QSO_DASK_NO_REPORT does for every run what `--no-report` does for one.
    """
    if os.environ.get("QSO_DASK_NO_REPORT"):
        return None, None
    try:
        from qso_dask.analysis import Run, write_report

        return write_report(Run(run)), None
    except Exception as error:
        cause = cause_of(error)
        return None, f"The report could not be written ({cause}); `qso-dask report` tries again."
