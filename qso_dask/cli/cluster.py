"""`qso-dask cluster`."""

from pathlib import Path
from typing import Annotated

from qso_dask.options import Option, output


def check(
    profile: Annotated[Path, Option("A cluster profile.", "PROFILE", positional=True)],
    out: Annotated[Path, output("Where the run will be written.", "RUN")] = Path(),
) -> None:
    """Submit one small job, and see that a run could use it."""
    from qso_dask.engine.clusters.check import check_profile
    from qso_dask.engine.clusters.profile import load_profile
    from qso_dask.engine.display import Display

    check_profile(load_profile(profile), out, Display().say)
    print("The profile works.")
