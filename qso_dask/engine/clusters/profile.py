"""A SLURM profile: the YAML file that says which jobs to ask for."""

import math
import re
from pathlib import Path
from typing import Annotated, Any, Self

from dask.utils import parse_bytes, parse_timedelta
from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from qso_dask.yaml_file import Strict, load_yaml

_WALLTIME = re.compile(r"(?:(\d+)-)?(\d+(?::\d+){0,2})")
_LEAST_MEMORY = 400 * 2**20
"""For each worker."""


def walltime_seconds(walltime: str) -> int:
    """A time limit as sbatch reads it.

    >>> [walltime_seconds(text) for text in ("30", "30:15", "02:00:00", "1-12", "1-00:30")]
    [1800, 1815, 7200, 129600, 88200]
    """
    match = _WALLTIME.fullmatch(walltime)
    if not match:
        raise ValueError(f'{walltime!r} is not a time limit such as "02:00:00" or "1-12:00:00"')
    fields = [int(field) for field in match[2].split(":")]
    units = (3600, 60, 1) if match[1] or len(fields) == 3 else (60, 1)
    return int(match[1] or 0) * 86400 + sum(
        f * unit for f, unit in zip(fields, units, strict=False)
    )


def _word(value: Any) -> Any:
    if isinstance(value, str) and not re.fullmatch(r"[^\s\"'#\\]+", value):
        raise ValueError(f"{value!r} must be one word, without quotes")
    if type(value) is int:
        raise ValueError("put it in quotes, or YAML reads it as a number")
    return value


def _lines(value: Any) -> Any:
    return [] if value is None else value.splitlines() if isinstance(value, str) else value


def _directive(line: str) -> str:
    line = line.strip().removeprefix("#SBATCH").strip()
    if not line.startswith("-") or "\n" in line:
        raise ValueError(f"{line!r} is not one sbatch option, such as '--qos=normal'")
    return line


Word = Annotated[str, BeforeValidator(_word)]
Count = Annotated[int, Field(ge=1), BeforeValidator(lambda v: str(v) if type(v) is bool else v)]
Directive = Annotated[str, AfterValidator(_directive)]
Lines = BeforeValidator(_lines)


class _Options(Strict):
    @model_validator(mode="before")
    @classmethod
    def _other_spellings(cls, options: Any) -> Any:
        """dask-jobqueue's YAML has hyphens for underscores, and SLURM calls a queue a partition."""
        if not isinstance(options, dict):
            return options
        renamed: dict[str, Any] = {}
        for key, value in options.items():
            name = "queue" if key == "partition" else str(key).replace("-", "_")
            if name in renamed:
                raise ValueError(f"{name} is given twice, once as {key!r}")
            renamed[name] = value
        return renamed


class SchedulerOptions(_Options):
    """Where the driver listens for workers."""

    interface: Word | None = None
    host: Word | None = None
    port: int = Field(default=0, ge=0, le=65535)
    contact_address: Word | None = None

    @model_validator(mode="after")
    def _one_place(self) -> Self:
        if self.interface and self.host:
            raise ValueError("give either interface or host, not both")
        return self


class Profile(_Options):
    """The names are dask-jobqueue's, apart from `jobs`."""

    cores: Count
    memory: str
    walltime: str
    jobs: Count = 1
    queue: Word | None = None
    account: Word | None = None
    processes: Count | None = None
    job_cpu: Count | None = None
    job_mem: Word | None = None
    interface: Word | None = None
    scheduler_options: SchedulerOptions = SchedulerOptions()
    job_script_prologue: Annotated[tuple[str, ...], Lines] = ()
    job_extra_directives: Annotated[tuple[Directive, ...], Lines] = ()
    job_directives_skip: Annotated[tuple[Annotated[str, Field(min_length=1)], ...], Lines] = ()
    python: str | None = None
    shebang: str = Field("#!/usr/bin/env bash", pattern=r"^#![^\n]+$")
    local_directory: str | None = None
    death_timeout: Annotated[float, Field(gt=0)] = 60.0

    @property
    def workers(self) -> int:
        """In one job. Each has one thread."""
        return self.processes or self.cores

    def with_workers(self, workers: int) -> Self:
        return self.model_copy(update={"jobs": math.ceil(workers / self.workers)})

    def smallest(self) -> Self:
        """One job of one core, with that core's share of the memory."""
        memory = f"{parse_bytes(self.memory) // self.workers // 2**20}MiB"
        return self.model_copy(update={"jobs": 1, "cores": 1, "processes": 1, "memory": memory})

    @field_validator("walltime", mode="before")
    @classmethod
    def _check_walltime(cls, walltime: Any) -> str:
        if not isinstance(walltime, str):
            raise ValueError('put it in quotes, as in "12:00:00", or YAML reads it as a number')
        if not walltime_seconds(walltime):
            raise ValueError("it must be more than zero")
        return walltime

    @field_validator("memory", mode="before")
    @classmethod
    def _check_memory(cls, memory: Any) -> str:
        if not re.fullmatch(r"\d+(\.\d+)? *[kmgt](i?b)?", str(memory), re.IGNORECASE):
            raise ValueError(f"{memory!r} is not an amount with its unit, such as 8GiB")
        return str(memory)

    @field_validator("death_timeout", mode="before")
    @classmethod
    def _seconds(cls, timeout: Any) -> Any:
        try:
            return parse_timedelta(timeout) if isinstance(timeout, str) else timeout
        except KeyError, IndexError:
            raise ValueError(f"{timeout!r} is not a time such as 60s") from None

    @model_validator(mode="after")
    def _check_job(self) -> Self:
        if self.workers > self.cores:
            raise ValueError(f"processes is {self.workers}, but cores only {self.cores}")
        if parse_bytes(self.memory) < _LEAST_MEMORY * self.workers:
            raise ValueError(
                f"memory is that of a whole job, and {self.memory} is too little for "
                f"{self.workers} workers; allow 1GiB for each"
            )
        return self


class _File(Strict):
    slurm: Profile


def load_profile(path: Path) -> Profile:
    return load_yaml(path, _File, "cluster profile").slurm
