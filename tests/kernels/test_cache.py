"""Numba's cache, as unlike nodes and users without a writable folder meet it."""

import os
import subprocess
import sys

CALL = """
from qso_dask.kernels.jit import awaits_caching
from qso_dask.kernels.quantiles import np, quantiles
awaited = awaits_caching(quantiles)
print(quantiles(np.ones((1, 3)), np.arange(3)[None], np.ones(3), np.full(1, 0.5)).item())
print(hits := sum(quantiles.stats.cache_hits.values()))
assert awaited == bool(quantiles.stats.cache_path and not hits) and not awaits_caching(quantiles)
"""


def loaded_from_cache(script=CALL, **variables):
    output = subprocess.check_output([sys.executable, "-c", script], env=os.environ | variables)
    median, hits = output.split()
    assert float(median) == 1
    return int(hits) == 1


def test_unlike_nodes_share_no_file(tmp_path):
    """If they shared the index, two that compile at once could both take the file numbered 1."""
    assert not loaded_from_cache(NUMBA_CACHE_DIR=str(tmp_path))
    first = {path: path.read_bytes() for path in tmp_path.rglob("*.nb?")}
    assert not loaded_from_cache(NUMBA_CACHE_DIR=str(tmp_path), NUMBA_CPU_NAME="generic")
    assert {path: path.read_bytes() for path in first} == first
    assert len(list(tmp_path.rglob("*.nb?"))) == 2 * len(first) == 4
    assert loaded_from_cache(NUMBA_CACHE_DIR=str(tmp_path))


def test_kernels_work_with_nowhere_to_cache_them():
    read_only = """
import numba, tempfile
def refuse(**_):
    raise PermissionError
tempfile.TemporaryFile = refuse
"""
    assert not loaded_from_cache(read_only + CALL)
