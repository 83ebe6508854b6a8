"""Whether the kernels vectorise on an x86 CPU that has AVX2 and nothing newer.

    python -m tests.benchmarks.vectors

They are compiled afresh for Haswell, with LLVM's vectorisers on and then off. For each kernel it
prints the share of arithmetic instructions that take four doubles, and for each model the time of
a likelihood of 60 epochs. It fails if a filter is not at least twice as fast with them on.
"""

import gc
import json
import os
import re
import subprocess
import sys
from tempfile import TemporaryDirectory
from time import process_time

import numpy as np

import qso_dask as qd

HASWELL = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma"}
SCALAR = {"NUMBA_LOOP_VECTORIZE": "0", "NUMBA_SLP_VECTORIZE": "0"}
NAMES = ["ou", "ou_garch", "sinusoid_ou", "ou_x2", "dho", "cauchy", "stable"]
ARITHMETIC = re.compile(r"\bv(?:add|sub|mul|div|fn?m(?:add|sub)\d+)([sp])d\s+(.*)")


def nanoseconds(name):
    from qso_dask.models.priors import load_priors
    from qso_dask.models.registry import MODELS
    from qso_dask.models.simulation import draw_parameters

    rng, priors = np.random.default_rng(0), load_priors()
    curve = np.sort(rng.uniform(0, 3000, 60)), 20 + rng.normal(0, 0.04, 60).cumsum(), 0.02
    draws = [draw_parameters(MODELS[name], priors, rng, 20, 3000) for _ in range(256)]
    values = {key: np.tile([draw[key] for draw in draws], 32) for key in draws[0]}
    times = []
    for _ in range(8):
        start = process_time()
        heights = qd.log_likelihood(name, *curve, **values)
        times.append(process_time() - start)
    return min(times) / heights.size * 1e9


def packed_shares():
    """Scalar instructions remain for the last few samples of a block, and outside the loops."""
    shares = {}
    for kernel in gc.get_objects():
        if type(kernel).__name__ == "CPUDispatcher" and kernel.targetoptions.get("nogil"):
            for code in kernel.inspect_asm().values():
                assert "zmm" not in code, "AVX-512 was used"
                wide = [kind == "p" and "ymm" in rest for kind, rest in ARITHMETIC.findall(code)]
                shares[kernel.__name__] = sum(wide) / max(len(wide), 1)
    return shares


def compiled_afresh(mode, variables):
    with TemporaryDirectory() as cache:
        environment = os.environ | variables | {"NUMBA_CACHE_DIR": cache}
        command = [sys.executable, "-m", "tests.benchmarks.vectors", mode]
        return json.loads(subprocess.check_output(command, env=environment))


def main():
    fast, shares = compiled_afresh("all", HASWELL)
    slow, _ = compiled_afresh("filters", HASWELL | SCALAR)
    print(", ".join(f"{name} {share:.0%}" for name, share in sorted(shares.items())))
    for name in NAMES:
        ratio = slow[name] / fast[name]
        print(f"{name:<12}{fast[name]:6.0f} ns; scalar {slow[name]:6.0f} ns; ratio {ratio:.1f}")
    sys.exit(any(slow[name] < 2 * fast[name] for name in NAMES if name not in ("cauchy", "stable")))


if __name__ == "__main__":
    if not sys.argv[1:]:
        main()
    if sys.argv[1] == "all":
        qd.evidence(np.arange(20.0) ** 2, np.sin(np.arange(20)), 0.1, "two_sinusoids,sinusoid_ou")
    print(json.dumps([{name: nanoseconds(name) for name in NAMES}, packed_shares()]))
