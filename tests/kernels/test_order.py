import math

import numpy as np
import pytest

from qso_dask.kernels.coordinates import in_order


@pytest.mark.parametrize("count", [2, 5, 9])
def test_the_map_sorts_and_its_jacobian_is_the_numerical_one(count):
    z = np.random.default_rng(count).normal(0, 1.2, (count + 2, 50))
    ordered, log_jacobian = in_order(z, 1, count + 1)
    assert (np.diff(ordered[1:-1], axis=0) > 0).all()
    assert np.array_equal(ordered[[0, -1]], z[[0, -1]])
    steps = 1e-4 * np.eye(len(z))[:, :, None]
    slopes = [(in_order(z + h, 1, count + 1)[0] - in_order(z - h, 1, count + 1)[0]) for h in steps]
    numerical = np.linalg.slogdet(np.transpose(slopes) / 2e-4)[1] + math.lgamma(count + 1)
    np.testing.assert_allclose(log_jacobian, numerical, atol=1e-3)


def test_far_points_stay_finite():
    assert np.isfinite(np.vstack(in_order(np.array([[-80.0, 80, -80], [-80, 80, 80]]), 0, 2))).all()
