"""Workers in SLURM jobs, which are replaced when they die and released when work runs out."""

import math
import re
import shutil
import stat
import time
from collections import Counter
from pathlib import Path
from tempfile import mkdtemp

import psutil

from qso_dask.engine.clusters import launcher, slurm_job
from qso_dask.engine.clusters.base import OwnCluster, log_tail, web_options
from qso_dask.engine.clusters.profile import Profile, walltime_seconds
from qso_dask.engine.clusters.slurm_job import Job, State
from qso_dask.engine.clusters.tls import Keys
from qso_dask.engine.internals import asked_jobs, remove_jobs, started_jobs
from qso_dask.errors import InputError
from qso_dask.runs.claim import KEYS_PREFIX, remove_keys
from qso_dask.runs.folder import RunFolder

START_SECONDS = 900.0
"""A job that runs this long without a worker is given up."""

REFUSAL_SECONDS = 1800.0
"""How long to bear with an sbatch that worked before and refuses now, when no job is left."""

_ORDERS = "orders.json"
_JOBS_AT_ONCE = 10
_POLL_SECONDS = 1.0, 30.0
"""The time between calls of squeue just after a change, and when all has long been quiet."""

_ENDED = re.compile(
    "BOOT_FAIL|CANCELLED|COMPLETED|DEADLINE|FAILED|NODE_FAIL|OUT_OF_MEMORY|PREEMPTED|TIMEOUT|GONE"
)
_NOT_ITS_FAULT = ("CANCELLED", "PREEMPTED", "NODE_FAIL")
_HOPELESS = re.compile(
    r"PartitionTimeLimit|Invalid(Account|QOS)|(Account|QOS)NotAllowed|DependencyNeverSatisfied"
    r"|(QOS|Assoc)Max\w+Per(Job|Node)(Limit)?|QOSMin\w+"
)
"""Reasons for which a job waits for ever."""


class Slurm(OwnCluster):
    def __init__(self, profile: Profile, patient: bool = True) -> None:
        """Unless `patient`, the first job that ends before it connects is an error."""
        self.profile = profile
        self.longest_partition = min(
            self.longest_partition, walltime_seconds(profile.walltime) / 10
        )
        self._allowed_failures = profile.jobs + 2 if patient else 0.1
        self._failures = 0.0
        """Jobs that ended unconnected since one last connected; one ended by others counts less."""
        self._last_failure = ""
        self._refusal, self._refused_since = "", math.inf
        self._accepted: set[str] = set()
        self._states: dict[str, State] = {}
        self._last_sign: dict[str, float] = {}
        """When each running job started, or last had a worker."""
        self._connected: set[str] = set()
        self._n_ever_connected = 0
        self._changed = self._polled = self._submit_after = 0.0
        self._slurm_answers = True

    @property
    def planned_cores(self) -> int:
        return self.profile.jobs * self.profile.workers

    def describe(self) -> str:
        jobs, workers = self.profile.jobs, self.profile.workers
        return f"up to {jobs} SLURM job{'s' * (jobs > 1)} of {workers} worker{'s' * (workers > 1)}"

    def job_script(self, folder: RunFolder) -> str:
        orders = folder.path / f"{KEYS_PREFIX}XXXXXXXX" / _ORDERS
        return Job(**slurm_job.job_options(self.profile, folder, orders)).job_script()

    def _prepare(self) -> None:
        for program in ("sbatch", "squeue", "scancel"):
            if not shutil.which(program):
                raise InputError(
                    f"SLURM's {program} is not on the PATH. Run this on a login node of the "
                    "cluster, or leave out --cluster to use this machine"
                )
        self._listen = self._listening_options()
        slurm_job.cancel(name=slurm_job.job_name(self.folder))

    def connect(self) -> None:
        self.folder.logs.mkdir(exist_ok=True)
        keys = Path(mkdtemp(prefix=KEYS_PREFIX, dir=self.folder.path))
        self._cleanup.callback(remove_keys, keys)
        security = _write_keys(keys)
        try:
            self._start_scheduler(
                slurm_job.make_cluster,
                security=security,
                scheduler_options=self._listen | web_options(),
                **slurm_job.job_options(self.profile, self.folder, keys / _ORDERS),
            )
        except RuntimeError as error:
            while error.__cause__:
                error = error.__cause__  # type: ignore[assignment]
            raise InputError(
                f"The driver cannot listen for workers: {error}. Check scheduler_options"
            ) from None
        self._cleanup.callback(self._cancel_all)
        address = self._dask.scheduler.contact_address or self._dask.scheduler_address
        orders = launcher.loading_orders(self.models)
        orders += launcher.connection_orders(address, security, self.profile.workers)
        _write_private(keys / _ORDERS, orders)

    def tend(self, partitions_left: int) -> None:
        now = time.monotonic()
        if (connected := self.roll.connected()) != self._connected:
            if not connected:
                self._failures = self._submit_after = 0.0
            self._connected, self._changed = connected, now
        if len(self.roll.ever_connected) > self._n_ever_connected:
            self._n_ever_connected, self._failures = len(self.roll.ever_connected), 0.0
        self._drop_refused(now)
        shortest, longest = _POLL_SECONDS
        if now - self._polled > min(max((now - self._changed) / 5, shortest), longest):
            self._poll(now)
        self._give_up_if_hopeless(now)

        wanted = min(self.profile.jobs, math.ceil(partitions_left / self.profile.workers))
        asked = asked_jobs(self._dask)
        if asked > wanted:
            self._release(asked - wanted)
        elif (
            asked < wanted and asked == len(started_jobs(self._dask)) and now >= self._submit_after
        ):
            self._dask.scale(jobs=min(wanted, asked + (1 if self._refusal else _JOBS_AT_ONCE)))
            self._changed = now if not self._refusal else self._changed
        self.note = self._waiting_for()

    def _jobs(self) -> dict[str, str]:
        """The id of each job that SLURM accepted, by its name in the dask cluster."""
        return {name: job.job_id for name, job in started_jobs(self._dask).items() if job.job_id}

    def _drop_refused(self, now: float) -> None:
        """A refusal may be a limit on the user's jobs, so carry on with those that were taken."""
        refused = {name: job for name, job in started_jobs(self._dask).items() if job.refusal}
        if new := set(self._jobs().values()) - self._accepted:
            self._accepted |= new
            self._refusal, self._refused_since = "", math.inf
        for job in refused.values():
            self._refusal, self._refused_since = job.refusal, min(self._refused_since, now)
            self._submit_after = now + min(max(now - self._refused_since, 2), 300)
        remove_jobs(self._dask, list(refused))

    def _poll(self, now: float) -> None:
        jobs = self._jobs()
        states = slurm_job.query()
        self._polled, self._slurm_answers = time.monotonic(), states is not None
        if states is None:
            return
        before, self._states, dead = self._states, {}, []
        for name, job_id in jobs.items():
            state = states.get(job_id, State("GONE", ""))
            if job_id in self._connected or state.name not in ("RUNNING", "COMPLETING"):
                self._last_sign[job_id] = now
            if job_id not in self._connected and (ending := self._ending(job_id, state, now)):
                dead.append(name)
                self._count_failure(job_id, ending, now)
            else:
                self._states[job_id] = state
        remove_jobs(self._dask, dead)
        if self._states != before:
            self._changed = now

    def _ending(self, job_id: str, state: State, now: float) -> str | None:
        """What became of a job without workers, if it is of no more use."""
        # A job can stay COMPLETING for hours. Only an unconnected one's final state matters.
        completing = state.name == "COMPLETING" and job_id in self.roll.ever_connected
        if completing or _ENDED.fullmatch(state.name):
            return state.name
        if "launch failed" in state.reason.replace("_", " "):
            return "LAUNCH_FAILED"
        if now - self._last_sign.setdefault(job_id, now) > START_SECONDS:
            return f"no worker for {START_SECONDS / 60:.0f} minutes"
        return None

    def _count_failure(self, job_id: str, ending: str, now: float) -> None:
        if job_id in self.roll.ever_connected:
            return
        self._failures += 0.1 if ending in _NOT_ITS_FAULT else 1
        log = slurm_job.log_path(self.folder, job_id)
        details = log_tail(log) if log.exists() else _no_log(ending, self.folder)
        self._last_failure = f"Job {job_id} ended ({ending}) before a worker connected. {details}"
        if self._connected:
            self._submit_after = now + min(10 * self._failures, 300)

    def _give_up_if_hopeless(self, now: float) -> None:
        if self._connected:
            return
        if self._failures >= self._allowed_failures:
            repeated = "Jobs keep dying. " if self._allowed_failures > 1 else ""
            raise InputError(repeated + self._last_failure)
        given_up = not self._accepted or now - self._refused_since > REFUSAL_SECONDS
        if self._refusal and not asked_jobs(self._dask) and given_up:
            raise InputError(f"SLURM refused the job; check the profile. {self._refusal}")
        states = list(self._states.values())
        if states and all(s.name == "PENDING" and _HOPELESS.fullmatch(s.reason) for s in states):
            raise InputError(
                f"SLURM will never start these jobs, for the reason {states[0].reason}. "
                "Change the profile's walltime, cores, memory, queue or account to fit the limits"
            )

    def _release(self, surplus: int) -> None:
        """Cancel jobs that are still waiting first, then idle ones, and never one at work."""
        busy, jobs = self.roll.busy(), self._jobs()
        spare = sorted(
            (name for name, job_id in jobs.items() if job_id not in busy),
            key=lambda name: jobs[name] in self._connected,
        )
        remove_jobs(self._dask, spare[:surplus])

    def _waiting_for(self) -> str:
        jobs = set(self._jobs().values()) - self._connected
        states = [state for job_id, state in self._states.items() if job_id in jobs]
        reasons = Counter(state.reason for state in states if state.name == "PENDING")
        notes = [f"{n} waiting in the queue ({reason})" for reason, n in reasons.most_common(3)]
        if starting := sum(state.name == "RUNNING" for state in states):
            notes.append(f"{starting} starting")
        if self._failures >= 1:
            notes.append(f"{self._failures:.0f} died before connecting")
        if self._refusal:
            notes.append(f"no more are taken for now ({self._refusal})")
        if not self._slurm_answers:
            notes.append("squeue does not answer")
        if not notes:
            return "" if self._connected else "SLURM jobs: submitting"
        return f"SLURM jobs: {', '.join(notes)}"

    def _cancel_all(self) -> None:
        """By name too, for a job whose sbatch was interrupted before it gave the id."""
        slurm_job.cancel(ids=self._jobs().values())
        slurm_job.cancel(name=slurm_job.job_name(self.folder))

    def _listening_options(self) -> dict[str, object]:
        options = self.profile.scheduler_options.model_dump(exclude_none=True)
        if "host" not in options:
            interface = options.setdefault("interface", self.profile.interface)
            if interface and interface not in (known := psutil.net_if_addrs()):
                raise InputError(
                    f"This host has no network interface {interface!r}, only {', '.join(known)}. "
                    "If the compute nodes' differs, name this host's as "
                    "`scheduler_options: {interface: NAME}` in the profile"
                )
        return options


def _no_log(ending: str, folder: RunFolder) -> str:
    if ending in _NOT_ITS_FAULT:
        return "It never started."
    return (
        f"It wrote no log: most likely the compute nodes cannot see or write to {folder.path}. "
        "Give --out a folder on a file system that they share."
    )


def _write_keys(keys: Path) -> Keys:
    if keys.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO):
        raise InputError(
            f"The file system of {keys.parent} cannot keep the run's keys private; "
            "give --out a folder on another"
        )
    made = Keys.temporary()
    key, certificate = keys / "key.pem", keys / "certificate.pem"
    _write_private(key, made.tls_worker_key.encode())
    _write_private(certificate, made.tls_worker_cert.encode())
    files = {"tls_ca_file": str(certificate)}
    for role in ("client", "scheduler", "worker"):
        files |= {f"tls_{role}_key": str(key), f"tls_{role}_cert": str(certificate)}
    return Keys(require_encryption=True, **files)


def _write_private(path: Path, content: bytes) -> None:
    path.touch(mode=0o600, exist_ok=False)
    path.write_bytes(content)
