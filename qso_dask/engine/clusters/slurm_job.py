"""One SLURM job: its script, and SLURM's word on it."""

import os
import shlex
import subprocess
import sys
from collections.abc import Iterable
from hashlib import blake2b
from pathlib import Path
from typing import Any, NamedTuple

from distributed import Status

from qso_dask.engine.clusters import launcher
from qso_dask.engine.clusters.profile import Profile
from qso_dask.engine.internals import import_jobqueue
from qso_dask.runs.folder import RunFolder

_JOBQUEUE: Any = import_jobqueue()
_COMMAND_SECONDS = 60


class Job(_JOBQUEUE.SLURMJob):
    """Runs the launcher, with every path quoted, and keeps a refusal by sbatch for the driver."""

    refusal: str | None = None

    def __init__(self, *args: Any, body: str, **options: Any) -> None:
        super().__init__(*args, **options)
        self.body = body

    def job_script(self) -> str:
        return f"{self.shebang}\n\n{self.job_header}\n\n{self.body}\n"

    async def start(self) -> None:
        try:
            await super().start()
        except (RuntimeError, ValueError, OSError) as error:
            self.refusal = " ".join(str(error).rpartition("stderr:\n")[2].split())

    async def close(self) -> None:
        await super().close()
        self.status = Status.closed  # A cluster asserts this of its jobs when it closes.


def make_cluster(**options: Any) -> Any:
    return _JOBQUEUE.SLURMCluster(**{**options, "job_cls": Job})


def job_name(folder: RunFolder) -> str:
    """The same for every driver of a run, so that each can cancel what a dead one left."""
    return f"qso-dask-{blake2b(bytes(folder.path), digest_size=5).hexdigest()}"


def log_path(folder: RunFolder, job_id: str) -> Path:
    return folder.logs / f"slurm-{job_id}.log"


def job_options(profile: Profile, folder: RunFolder, orders: Path) -> dict[str, Any]:
    """The arguments of `Job`."""
    python = os.path.expanduser(profile.python or sys.executable)  # noqa: PTH111
    command = [python, "-P", "-m", launcher.MODULE, str(orders)]
    for option in ("interface", "local_directory", "death_timeout"):
        if value := getattr(profile, option):
            command.append(f"--{option.replace('_', '-')}={value}")
    # sbatch gives `%` and `\` in --output a meaning, so the shell opens the log instead.
    before, _, after = str(log_path(folder, "ID")).rpartition("ID")
    body = [
        f'exec >>{shlex.quote(before)}"$SLURM_JOB_ID"{after} 2>&1',
        *profile.job_script_prologue,
        f'exec {shlex.join(command)} --name="$SLURM_JOB_ID"',
    ]
    shared = {"cores", "memory", "walltime", "queue", "account", "job_cpu", "job_mem", "shebang"}
    return {
        **profile.model_dump(include={*shared, "job_directives_skip"}),
        "job_extra_directives": ["--output=/dev/null", *profile.job_extra_directives],
        "job_name": job_name(folder),
        "processes": 1,
        "body": "\n".join(body),
    }


def refusal_of(script: str) -> str | None:
    """What sbatch has against a job script, which is not submitted."""
    trial = subprocess.run(["sbatch", "--test-only"], input=script, capture_output=True, text=True)
    return " ".join(trial.stderr.split()) if trial.returncode else None


class State(NamedTuple):
    name: str
    reason: str


def query() -> dict[str, State] | None:
    """The user's jobs by id, recently ended ones included; None if SLURM does not answer."""
    output = _call("squeue", "--all", "--noheader", "--states=all", "--format=%i|%T|%r")
    if output is None:
        return None
    rows = (line.split("|", 2) for line in output.splitlines())
    return {row[0].strip(): State(row[1], row[2].strip()) for row in rows if len(row) == 3}


def cancel(*, name: str | None = None, ids: Iterable[str] = ()) -> None:
    if selection := [f"--name={name}"] if name else list(ids):
        _call("scancel", "--quiet", *selection)


def _call(program: str, *arguments: str) -> str | None:
    """Run squeue or scancel on this user's jobs, without the filters that a shell may set."""
    environment = {k: v for k, v in os.environ.items() if not k.startswith(f"{program.upper()}_")}
    try:
        return subprocess.run(
            [program, f"--user={os.getuid()}", *arguments],
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            check=True,
            timeout=_COMMAND_SECONDS,
            start_new_session=True,
        ).stdout
    except subprocess.SubprocessError, OSError:
        return None
