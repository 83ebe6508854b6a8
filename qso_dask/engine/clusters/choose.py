"""From `--cluster`, `--workers` and `client=` to a cluster."""

import os
import re
from pathlib import Path
from typing import TYPE_CHECKING

from qso_dask.engine.clusters.base import Cluster
from qso_dask.errors import InputError

if TYPE_CHECKING:
    from distributed import Client

_ADDRESS = re.compile(r"\w+://.+|[\w.-]+:\d+")


def choose_cluster(
    cluster: str | os.PathLike[str] = "local",
    workers: int | None = None,
    client: Client | None = None,
) -> Cluster:
    """`cluster` is "local", a scheduler's address, or else the path of a profile."""
    name = os.fspath(cluster)
    if workers is not None and workers < 1:
        raise InputError(f"--workers must be at least 1, but is {workers}")
    if client is not None and name != "local":
        raise InputError("Give either `client` or `cluster`, not both")
    if client is not None or _ADDRESS.fullmatch(name):
        from qso_dask.engine.clusters.existing import Existing

        if workers is not None:
            raise InputError("--workers has no effect on an existing scheduler; leave it out")
        return Existing(name if client is None else client)
    if name == "local":
        from qso_dask.engine.clusters.local import Local

        return Local(workers)
    path = Path(name).expanduser()
    if not path.exists() and path.suffix not in (".yaml", ".yml"):
        raise InputError(
            "--cluster takes 'local', a profile such as cluster/slurm.yaml, or an address such "
            f"as tcp://HOST:8786, but is {name!r}"
        )
    from qso_dask.engine.clusters.profile import load_profile
    from qso_dask.engine.clusters.slurm import Slurm

    profile = load_profile(path)
    return Slurm(profile if workers is None else profile.with_workers(workers))
