import subprocess
import sys

SCRIPT = """
import gc
import qso_dask as qd
from qso_dask.inference.estimate import warm_up
from qso_dask.models.registry import select_models
from qso_dask.engine.clusters import compiling
from tests.truth import arrays, simulated

def compiled():
    found = [item for item in gc.get_objects() if type(item).__name__ == "CPUDispatcher"]
    return {f.__name__: len(f.signatures) for f in found if f.targetoptions.get("nogil")}

compiling._compile_filter()
warm_up(select_models("all"))
before = compiled()
curve = simulated("sinusoid_noise", 0, scatter=0.4, amplitude=0.5, period=9, phase=0)
for estimator in ("adaptive", "prior"):
    qd.evidence(*arrays(curve), "all", fit="all", estimator=estimator)
assert before["kalman_filter"] == 1, before
assert compiled() == before, (compiled(), before)
"""


def test_warm_up_leaves_nothing_for_a_worker_to_compile(pytestconfig):
    subprocess.run([sys.executable, "-c", SCRIPT], check=True, cwd=pytestconfig.rootpath)
