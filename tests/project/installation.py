"""Installs the last commit as users do, and runs the demo and a SLURM run from each installation.

    python tests/project/installation.py PYTHON [PYTHON ...] [--from wheel|git]

Each Python gets a wheel and a git URL, in new environments outside the checkout, which the user
cannot write to. Run by root, that user is `nobody`, who must be able to run PYTHON. It needs what
cluster/throwaway_slurm.py needs, and takes about two minutes for each installation.
"""

import argparse
import os
import pwd
import shutil
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

ROOT = Path(__file__).resolve().parents[2]
PROFILE = (
    'slurm: {queue: debug, cores: 1, memory: 2GiB, walltime: "00:10:00", jobs: 2, interface: lo}'
)
SAME_RESULTS = """
import qso_dask as qd, xarray as xr
demo, slurm = qd.open_results("demo"), qd.open_results("slurm")
assert demo.status.shape == (200, 23) and demo.status.isin([1, 2]).all()
xr.testing.assert_equal(slurm.log10_evidence, demo.log10_evidence[:10])
"""


def call(*command, **options):
    """Returns the seconds that it took. A failure or a warning ends the script."""
    start = time.perf_counter()
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    done = subprocess.run(list(map(str, command)), **pipes, **options)
    if done.returncode or "Warning: " in done.stdout or "Traceback" in done.stdout:
        sys.exit(f"{' '.join(map(str, command))}\n{done.stdout}")
    return time.perf_counter() - start


def install(python, route, folder):
    venv, url = folder / "venv", f"git+{ROOT.as_uri()}"
    call(python, "-m", "venv", venv)
    pip = [venv / "bin/python", "-m", "pip"]
    if route == "wheel":
        call(*pip, "wheel", "--no-deps", "--wheel-dir", folder, url, cwd=folder)
    call(*pip, "install", next(folder.glob("*.whl"), url), cwd=folder)
    call("chmod", "-R", "a+rX,a-w", venv)
    return venv


def as_a_user(venv, home):
    """The options of a process that has a home, and nothing else to write to."""
    home.mkdir()
    path = f"{venv / 'bin'}:/usr/bin:/bin"
    options = {"cwd": home, "env": {"HOME": str(home), "PATH": path, "LANG": "C.UTF-8"}}
    if os.getuid() == 0:
        nobody = pwd.getpwnam("nobody")
        os.chown(home, nobody.pw_uid, nobody.pw_gid)
        options |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
    return options


def compiled(home):
    return {path: path.stat().st_mtime_ns for path in home.rglob("*.nbc")}


def check(python, route, folder):
    folder.chmod(0o755)
    venv, home = install(python, route, folder), folder / "home"
    user = as_a_user(venv, home)
    call("sh", "-c", '! test -w "$0"', venv, **user)
    first = call("qso-dask", "run", "demo", "--out", "demo", **user)
    assert (home / "demo/report.html").exists(), "The demo wrote no report"
    assert (kernels := compiled(home)), "No kernel was cached in the user's home"

    shutil.copy(ROOT / "cluster/throwaway_slurm.py", home)
    (home / "slurm.yaml").write_text(PROFILE)
    run = "qso-dask run demo --limit 10 --out slurm --cluster slurm.yaml --no-report"
    slurm = call("python", "throwaway_slurm.py", *run.split(), **user)
    assert compiled(home) == kernels, "The jobs compiled again"
    call("python", "-c", SAME_RESULTS, **user)
    version = subprocess.check_output([python, "--version"], text=True).strip()
    print(f"{version}, {route}: first demo {first:.0f} s, SLURM run {slurm:.0f} s", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("pythons", nargs="+")
    parser.add_argument("--from", dest="route", choices=["wheel", "git"])
    arguments = parser.parse_args()
    for python in arguments.pythons:
        for route in [arguments.route] if arguments.route else ["wheel", "git"]:
            with TemporaryDirectory(prefix="qso-dask-") as scratch:
                check(shutil.which(python) or python, route, Path(scratch))
