"""Runs on a real SLURM, which is started for them on loopback."""

import os
import random
import signal
import stat
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import psutil
import pytest
import yaml
from distributed import Client, Security

from cluster.throwaway_slurm import obstacle, throwaway_slurm
from qso_dask.runs.progress import read_progress
from tests.conftest import require
from tests.survey.harness import (
    PARTITION,
    Survey,
    assert_same_bits,
    invoke,
    is_alive,
    until,
)

AWKWARD = "my run; $(touch x) 'q' \"%j\" \\ #1"
DRIVER_SCRIPT = Path(__file__).parents[2] / "cluster" / "driver.sbatch"


@pytest.fixture(scope="module")
def slurm():
    require(obstacle() is None, obstacle())
    with throwaway_slurm() as variables, pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("SLURM_", "SBATCH_"))]:
            patch.delenv(name)
        patch.setenv("SLURM_CONF", variables["SLURM_CONF"])
        yield


@pytest.fixture(autouse=True)
def empty_queue(slurm, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    command("scancel", "--partition=debug")
    until(lambda: not jobs("all"))


def command(*words, **options):
    return subprocess.run(words, capture_output=True, text=True, check=True, **options).stdout


def jobs(states="PENDING,RUNNING"):
    selection = [] if states == "all" else [f"--states={states}"]
    return command("squeue", "--noheader", "--format=%i", *selection).split()


def profile(**changes):
    options = {"queue": "debug", "cores": 1, "memory": "2GiB", "walltime": "00:10:00", "jobs": 2}
    Path("profile.yaml").write_text(yaml.dump({"slurm": options | {"interface": "lo"} | changes}))
    return "profile.yaml"


def test_the_run_survives_all_that_a_night_can_bring(tmp_path, source, undisturbed):
    moments = iter(sorted(random.Random(2).sample(range(10, 200), 5)))
    with closing(Survey(tmp_path, source, AWKWARD)) as survey:

        def advance():
            survey.hold_at(max(next(moments), len(survey.calls) + 1))
            survey.until(lambda: len(jobs("RUNNING")) == 2)
            return survey.calls[-1][1]

        survey.allow(0)
        survey.start("--cluster", profile())
        worker = advance()
        command("scancel", *jobs())
        until(lambda: not is_alive(worker))

        worker = advance()
        # SLURM's own walltime kill, brought forward from the minute that is its shortest limit.
        expiring = jobs()
        for job in expiring:
            command("scontrol", "update", f"JobId={job}", "EndTime=now+2")
        until(lambda: set(expiring) <= set(jobs("TIMEOUT")) and not is_alive(worker))

        os.kill(advance(), signal.SIGKILL)
        launcher = psutil.Process(advance()).parent()
        for process in (launcher, *launcher.children()):
            process.kill()

        advance()
        orphans = jobs()
        survey.driver.kill()
        survey.driver.wait()
        survey.start("--cluster", profile(cores=2, jobs=1))
        until(lambda: not set(orphans) & set(jobs()))
        survey.finish()

    assert_same_bits(survey.out, undisturbed)
    assert len(dict(survey.calls)) == 240
    assert len(survey.calls) - 240 <= (2 + 2 + 1 + 1 + 2) * 2 * PARTITION
    assert not jobs()
    assert not list(survey.out.glob(".*"))
    assert not (tmp_path / "x").exists()


def test_keys_waiting_and_ctrl_c(survey):
    survey.allow(0)
    survey.start("--cluster", profile(cores=8, memory="8GiB", processes=1))
    survey.hold_at(30)
    survey.until(lambda: "1 waiting in the queue (Resources)" in survey.output)
    survey.until(lambda: "(Resources)" in read_progress(survey.out).driver.note)

    (keys,) = survey.out.glob(".keys-*")
    assert stat.S_IMODE(keys.stat().st_mode) == 0o700
    key, certificate = str(keys / "key.pem"), str(keys / "certificate.pem")
    assert stat.S_IMODE(Path(key).stat().st_mode) == 0o600
    address = yaml.safe_load((keys / "orders.json").read_text().splitlines()[1])["address"]
    ours = Security(tls_ca_file=certificate, tls_client_cert=certificate, tls_client_key=key)
    with Client(address, security=ours, set_as_default=False) as client:
        assert list(client.nthreads().values()) == [1]
    # This one trusts the scheduler, so it is the scheduler that refuses.
    stranger = Security.temporary()
    stranger.tls_ca_file = certificate
    for protocol, security in (("tls", stranger), ("tcp", None)):
        with pytest.raises(OSError):
            Client(address.replace("tls", protocol), security=security, timeout=1)

    survey.driver.send_signal(signal.SIGINT)
    assert "To resume:" in survey.wait(130)
    assert not jobs()
    assert not keys.exists()
    assert survey.n_done() >= 30 - PARTITION


def test_a_spell_of_refusals_does_not_end_a_run(survey):
    survey.allow(0)
    survey.start("--cluster", profile(jobs=1))
    survey.hold_at(10)
    command("scontrol", "update", "PartitionName=debug", "State=DRAIN")
    try:
        command("scancel", *jobs())
        survey.until(lambda: "no more are taken for now (sbatch: error" in survey.output)
    finally:
        command("scontrol", "update", "PartitionName=debug", "State=UP")
    survey.finish()
    assert survey.n_done() == 240


def test_jobs_are_released_as_work_runs_out(survey):
    survey.allow(0)
    survey.start("--cluster", profile(jobs=3))
    survey.until(lambda: len(jobs("RUNNING")) == 3)
    survey.hold_at(200)
    for allowed in range(len(survey.calls) + 1, 240):
        survey.hold_at(allowed)
    survey.until(lambda: len(jobs()) <= 1)
    survey.finish()
    assert not jobs()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"queue": "nowhere"}, "invalid partition"),
        (
            {"walltime": "02:00:00"},
            "will never start these jobs, for the reason PartitionTimeLimit",
        ),
        ({"job_script_prologue": ["echo no such module", "exit 3"]}, "\n  no such module"),
        ({"interface": "ib7"}, "no network interface 'ib7'"),
    ],
)
def test_hopeless_jobs_end_the_run(source, capsys, changes, message):
    options = ["--models", "ou", "--cluster", profile(**changes)]
    status, _, error = invoke(capsys, "run", source, "--out", "run", *options)
    assert status == 1
    assert message in error
    assert not jobs()
    assert not list(Path("run").glob(".keys-*"))


def test_a_failing_squeue_does_not_read_as_dead_jobs(source, monkeypatch):
    from qso_dask.engine.clusters.profile import load_profile
    from qso_dask.engine.clusters.slurm import Slurm
    from qso_dask.runs.folder import RunFolder

    cluster = Slurm(load_profile(Path(profile(job_extra_directives=["--hold"]))))
    with cluster.reserve(RunFolder.at("."), ()):
        cluster.connect()
        until(lambda: cluster.tend(9) or "2 waiting" in cluster.note)
        held = jobs()
        Path("broken.conf").write_text("nonsense")
        with monkeypatch.context() as patch:
            patch.setenv("SLURM_CONF", "broken.conf")
            until(lambda: cluster.tend(9) or "squeue does not answer" in cluster.note)
        until(lambda: cluster.tend(9) or "squeue" not in cluster.note)
        assert jobs() == held
    assert not jobs()


def test_check_passes_a_good_profile(capsys, tmp_path):
    status, output, error = invoke(capsys, "cluster", "check", profile(), "--out", "runs/new")
    assert status == 0, error
    assert [line for line in output.splitlines() if line.startswith("ok")][2:] == [
        f"ok: it runs the same versions (qso-dask {sys.modules['qso_dask'].__version__})",
        f"ok: it can read and write {tmp_path}",
    ]
    assert [path.name for path in tmp_path.iterdir()] == ["profile.yaml"]
    assert not jobs()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"cores": 64, "memory": "64GiB"}, "SLURM would refuse the profile's jobs"),
        ({"walltime": "02:00:00"}, "PartitionTimeLimit"),
        ({"shebang": "#!/no/shell"}, "It wrote no log"),
        ({"python": "/no/python"}, "/no/python: No such file"),
        ({"job_script_prologue": ['export PYTHONPATH="$PWD"']}, "qso-dask is 0.0.1 there"),
        (
            {"scheduler_options": {"contact_address": "tls://127.0.0.1:{}"}, "death_timeout": 1},
            "Cannot connect to the driver at tls://127.0.0.1:",
        ),
    ],
)
def test_check_says_what_is_wrong(capsys, changes, message, closed_port):
    Path("sitecustomize.py").write_text("import qso_dask; qso_dask.__version__ = '0.0.1'")
    path = Path(profile(**changes))
    path.write_text(path.read_text().replace("{}", str(closed_port)))
    status, _, error = invoke(capsys, "cluster", "check", path)
    assert status == 1
    assert message in error
    assert not jobs()


def test_the_driver_runs_in_the_queue_and_outlasts_its_walltime(survey, undisturbed):
    environment = survey.environment
    environment["PATH"] = f"{Path(sys.executable).parent}:{environment['PATH']}"
    survey.allow(40)
    arguments = [*survey.arguments, "--cluster", profile(jobs=1)]
    job = command("sbatch", "--parsable", "--time=30", DRIVER_SCRIPT, *arguments, env=environment)
    job = job.strip()
    until(lambda: len(survey.calls) >= 40)
    # The signal that SLURM sends before the walltime.
    command("scancel", "--batch", "--signal=USR1", job)
    until(lambda: jobs() == jobs("PENDING") == [job])
    survey.allow()
    # SLURM would wait two minutes. In the same second, the node takes the job for the old one.
    command("scontrol", "update", f"JobId={job}", "StartTime=now+3")
    until(lambda: job in jobs("COMPLETED,FAILED"))
    assert "Model comparison on 79 of 80" in Path(f"qso-dask-{job}.log").read_text()
    assert_same_bits(survey.out, undisturbed)
