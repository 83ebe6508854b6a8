"""Trying a SLURM profile with one small job."""

import platform
import socket
import time
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from uuid import uuid4

import qso_dask
from qso_dask.engine.clusters.profile import Profile
from qso_dask.engine.clusters.slurm import Slurm
from qso_dask.engine.clusters.slurm_job import refusal_of
from qso_dask.errors import InputError, cause_of
from qso_dask.runs.folder import RunFolder

_PACKAGES = ("dask", "distributed", "numba", "numpy", "scipy", "zarr")
_ANSWER_SECONDS = 60


def check_profile(profile: Profile, run: Path, say: Callable[[str], None]) -> None:
    """Tell `say` each thing that works, and raise InputError at the first that does not.

    The trial has a folder of its own in `run`, or in the nearest parent of `run` that exists.
    """
    run = RunFolder.at(run).path
    parent = next(folder for folder in (run, *run.parents) if folder.is_dir())
    # The trial keeps the walltime, since only a queued job shows that one is too long.
    cluster = Slurm(profile.smallest(), patient=False)
    try:
        trial = TemporaryDirectory(prefix=".check-", dir=parent, ignore_cleanup_errors=True)
    except OSError as error:
        raise InputError(f"Cannot write to {parent}: {error.strerror}") from None
    with trial as path, cluster.reserve(RunFolder(Path(path)), models=()):
        if refusal := refusal_of(Slurm(profile).job_script(cluster.folder)):
            raise InputError(f"SLURM would refuse the profile's jobs. {refusal}")
        say("ok: SLURM accepts jobs of the profile's size")

        cluster.connect()
        _wait_for_worker(cluster, say)
        host = _ask(cluster, socket.gethostname)
        say(f"ok: a worker connected from {host}")

        ours, theirs = _versions(), _ask(cluster, _versions)
        if differing := [name for name in ours if ours[name] != theirs.get(name)]:
            listed = "; ".join(
                f"{n} is {theirs.get(n)} there and {ours[n]} here" for n in differing
            )
            raise InputError(
                f"The worker runs other versions: {listed}. Make the profile's `python` and "
                "`job_script_prologue` lead to this installation"
            )
        say(f"ok: it runs the same versions (qso-dask {ours['qso-dask']})")

        question, word = Path(path, "question"), uuid4().hex
        question.write_text(word)
        try:
            shared = _ask(cluster, _copy, question).read_text() == word
        except OSError:
            shared = False
        if not shared:
            raise InputError(f"The worker's {parent} is not this host's; use a shared file system")
        say(f"ok: it can read and write {parent}")


def _wait_for_worker(cluster: Slurm, say: Callable[[str], None]) -> None:
    said = ""
    while not cluster.cores():
        cluster.tend(1)
        if cluster.note not in ("", said):
            say(said := cluster.note)
        time.sleep(0.1)


def _ask(cluster: Slurm, function: Callable[..., Any], *arguments: object) -> Any:
    future = cluster.client.submit(function, *arguments, pure=False)
    try:
        return future.result(timeout=_ANSWER_SECONDS)
    except TimeoutError:
        raise InputError(
            "The worker reached the driver, but gives no answer: the driver must also be able to "
            "connect to the compute nodes. Try another `interface`, or cluster/driver.sbatch"
        ) from None
    except Exception as error:
        raise InputError(f"On the worker: {cause_of(error)}") from None
    finally:
        future.release()


def _versions() -> dict[str, str]:
    own = {"qso-dask": qso_dask.__version__, "python": platform.python_version()}
    return own | {package: version(package) for package in _PACKAGES}


def _copy(question: Path) -> Path:
    answer = question.with_name("answer")
    answer.write_text(question.read_text())
    return answer
