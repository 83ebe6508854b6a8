"""A small simulation-based calibration; tests/benchmarks/intervals.py is the whole one."""

import pytest

from qso_dask.models.registry import MODELS
from tests.benchmarks.intervals import trials


@pytest.mark.parametrize(
    ("name", "curves"), [("ou", 800), ("ou_garch", 300), ("ou_outliers", 300), ("dho", 200)]
)
def test_68_per_cent_intervals_hold_the_truth_that_often(name, curves):
    coverage = trials(MODELS[name], curves).mean().drop("mean")
    three_sigma = 3 * (0.68 * 0.32 / curves) ** 0.5
    assert coverage.tolist() == pytest.approx([0.68] * len(coverage), abs=three_sigma)
