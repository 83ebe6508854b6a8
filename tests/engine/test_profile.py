import subprocess
from pathlib import Path

import pytest

from qso_dask import InputError
from qso_dask.engine.clusters.choose import choose_cluster
from qso_dask.runs.folder import RunFolder

SHIPPED = Path(__file__).parents[2] / "cluster" / "slurm.yaml"
BASE = {"cores": "4", "memory": "8GiB", "walltime": '"01:00:00"'}


def script(tmp_path, out="/runs/a", **lines):
    path = tmp_path / "profile.yaml"
    path.write_text("slurm:\n" + "".join(f"  {k}: {v}\n" for k, v in (BASE | lines).items() if v))
    return choose_cluster(path).job_script(RunFolder(Path(out)))


def test_the_shipped_profile_is_valid_with_every_line_in_use(tmp_path):
    assert choose_cluster(SHIPPED).planned_cores == 32
    assert choose_cluster(SHIPPED, workers=100).planned_cores == 104
    (tmp_path / "all.yaml").write_text(SHIPPED.read_text().replace("\n  # ", "\n  "))
    lines = choose_cluster(tmp_path / "all.yaml").job_script(RunFolder(tmp_path)).splitlines()
    assert {"#SBATCH -p normal", "#SBATCH -A my-project", "#SBATCH --qos=normal"} <= set(lines)
    assert not any("--mem" in line for line in lines)
    assert lines[-2] == "module load python/3.14"
    assert "--interface=ib0" in lines[-1]


def test_other_spellings(tmp_path):
    lines = {"partition": "short", "account": "'0123'", "job-extra-directives": '"#SBATCH -C avx"'}
    expected = {"#SBATCH -p short", "#SBATCH -A 0123", "#SBATCH -C avx"}
    assert expected <= set(script(tmp_path, **lines).splitlines())


def test_paths_reach_the_job_as_text(tmp_path):
    out = tmp_path / "a b;$(touch x)`touch y`'\"%j\\\nID"
    (out / "logs").mkdir(parents=True)
    python = tmp_path / "my python"
    python.write_text('#!/bin/sh\nprintf "%s" "$4"')
    python.chmod(0o755)
    job = script(tmp_path, out, python=python)
    subprocess.run(["/bin/bash", "-c", job], env={"SLURM_JOB_ID": "7"}, cwd=tmp_path, check=True)
    assert (out / "logs" / "slurm-7.log").read_text() == f"{out}/.keys-XXXXXXXX/orders.json"
    assert not {"x", "y"} & {path.name for path in tmp_path.iterdir()}


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ({"walltime": "12:00:00"}, "walltime: put it in quotes"),
        ({"walltime": "2h"}, "'2h' is not a time limit"),
        ({"walltime": None}, "walltime: Field required"),
        ({"memory": "4000"}, "not an amount with its unit"),
        ({"memory": "1GiB"}, "memory is that of a whole job"),
        ({"jobs": "0"}, "jobs: .* greater than or equal to 1"),
        ({"jobs": "yes"}, "jobs: .* valid integer"),
        ({"processes": "5"}, "processes is 5, but cores only 4"),
        ({"account": "0123"}, "account: put it in quotes"),
        ({"acount": "x"}, "unknown key 'slurm.acount'"),
        ({"queue": "a", "partition": "b"}, "queue is given twice"),
        ({"queue": '"a\\nrm x"'}, "must be one word"),
        ({"job_extra_directives": "[qos=normal]"}, "not one sbatch option"),
    ],
)
def test_a_bad_profile_names_its_fault(tmp_path, lines, message):
    with pytest.raises(InputError, match=message):
        script(tmp_path, **lines)
