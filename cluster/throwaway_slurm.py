"""A real SLURM of one node on the loopback interface, for as long as one command runs.

    python cluster/throwaway_slurm.py bash

It needs Debian's slurmctld, slurmd, slurm-client and munge, and touches no other SLURM. Its one
partition, `debug`, has 8 CPUs, 16 GiB and a time limit of an hour, whatever the machine has.
"""

import getpass
import ipaddress
import os
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

PATH = f"{os.environ.get('PATH', '')}:/usr/sbin"
PROGRAMS = ("munged", "mungekey", "slurmctld", "slurmd", "sbatch", "sinfo", "squeue", "scancel")


def obstacle() -> str | None:
    """Why it cannot run here, if it cannot."""
    if missing := [program for program in PROGRAMS if not shutil.which(program, path=PATH)]:
        return f"SLURM is not installed (no {', '.join(missing)})"
    try:
        on_loopback = ipaddress.ip_address(_host_address()).is_loopback
    except OSError:
        on_loopback = False
    return None if on_loopback else "SLURM listens at the host's name, which is not on loopback"


@contextmanager
def throwaway_slurm() -> Iterator[dict[str, str]]:
    """Yields the environment variables that point SLURM's commands at it."""
    if reason := obstacle():
        raise RuntimeError(reason)
    with ExitStack() as cleanup:
        # munge wants every parent of its socket open to all, which a private TMPDIR is not.
        home = Path(cleanup.enter_context(TemporaryDirectory(prefix="slurm-", dir="/tmp")))
        home.chmod(0o755)
        (home / "slurm.conf").write_text(_configuration(home))
        variables = {"SLURM_CONF": str(home / "slurm.conf")}
        environment = {"PATH": PATH, **variables}
        log = cleanup.enter_context((home / "daemons.log").open("w"))

        def output(*command: str) -> str:
            return subprocess.run(command, env=environment, capture_output=True, text=True).stdout

        def daemon(*command: str) -> None:
            process = subprocess.Popen(
                command, env=environment, stdout=log, stderr=log, start_new_session=True
            )
            cleanup.callback(process.wait)
            cleanup.callback(process.terminate)

        def await_(condition: Callable[[], bool], what: str) -> None:
            deadline = time.monotonic() + 60
            while not condition():
                if time.monotonic() > deadline:
                    raise RuntimeError(f"{what}:\n{Path(log.name).read_text()[-2000:]}")
                time.sleep(0.1)

        output("mungekey", "--create", f"--keyfile={home}/munge.key")
        files = (f"--{name}-file={home}/munge.{name}" for name in ("key", "pid", "seed"))
        daemon("munged", "-F", f"--socket={home}/munge", f"--origin={_host_address()}", *files)
        await_((home / "munge").exists, "munge did not start")
        daemon("slurmctld", "-D")
        await_(lambda: "debug" in output("sinfo"), "slurmctld did not start")
        daemon("slurmd", "-D", "-N", "node")
        await_(lambda: output("sinfo", "-h", "-o%t").strip() == "idle", "slurmd did not start")
        try:
            yield variables
        finally:
            output("scancel", "--partition=debug")
            await_(lambda: not output("squeue", "-h"), "jobs did not end")


def _host_address() -> str:
    return socket.gethostbyname(socket.gethostname())


def _configuration(home: Path) -> str:
    host, address, user = socket.gethostname().split(".")[0], _host_address(), getpass.getuser()
    with socket.create_server((address, 0)) as one, socket.create_server((address, 0)) as two:
        controller_port, node_port = one.getsockname()[1], two.getsockname()[1]
    settings = {
        "ClusterName": "throwaway",
        "SlurmctldHost": f"{host}({address})",
        "SlurmctldPort": controller_port,
        "SlurmdPort": node_port,
        "CommunicationParameters": "NoCtldInAddrAny,NoInAddrAny",
        "AuthInfo": f"socket={home}/munge",
        "SlurmUser": user,
        "SlurmdUser": user,
        "StateSaveLocation": home,
        "SlurmdSpoolDir": home / "spool",
        "SlurmctldPidFile": home / "slurmctld.pid",
        "SlurmdPidFile": home / "slurmd.pid",
        # No cgroups, mail or MPI, which a container may lack.
        "ProctrackType": "proctrack/linuxproc",
        "MailProg": shutil.which("true"),
        "MpiDefault": "none",
        # Several jobs share the node, whose stated size is believed, and start at once.
        "SelectType": "select/cons_tres",
        "SelectTypeParameters": "CR_CPU_Memory",
        "DefMemPerCPU": 1024,
        "SlurmdParameters": "config_overrides",
        "SchedulerParameters": "batch_sched_delay=0,sched_min_interval=0,sched_interval=1",
        "KillWait": 10,
        "NodeName": f"node NodeHostname={host} NodeAddr={address} CPUs=8 RealMemory=16384",
        "PartitionName": "debug Nodes=node Default=YES MaxTime=60",
    }
    return "".join(f"{name}={value}\n" for name, value in settings.items())


if __name__ == "__main__":
    if problem := (obstacle() if sys.argv[1:] else __doc__):
        sys.exit(problem)
    with throwaway_slurm() as pointers:
        sys.exit(subprocess.run(sys.argv[1:], env=os.environ | pointers).returncode)
